"""`furrow ui`, and a headless Chromium that can reach nothing else."""

import contextlib
import http.client
import json
import re
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from infra import system

# A busy machine may take this long over a plan or an apply.
PATIENCE_MILLISECONDS = 120_000
OFFLINE = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


class Dashboard:
    """The home ends the process when it closes."""

    def __init__(self, home, *args, env=None):
        self.process = home.spawn("ui", *args, env=env)
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.stderr.read()
        self.address, self.root = urlsplit(self.url).netloc, urlsplit(self.url).path

    def request(self, method, path, body=None, **headers):
        """A response whose `body` has been read."""
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.body = response.read().decode()
            return response

    def get(self, path, **headers):
        return self.request("GET", self.root + path, **headers)

    def post(self, action, fields, **headers):
        headers = {"Origin": f"http://{self.address}", **headers}
        return self.request("POST", f"{self.root}api/{action}", json.dumps(fields), **headers)


@contextlib.contextmanager
def browser():
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=system.program("chromium"), args=OFFLINE)


@contextlib.contextmanager
def page(browser, **options):
    """Fails if a script throws, a file is missing, or the page breaks its own security policy."""
    problems = []

    def hear(message):
        # The page itself reports a refusal by the API, and a server that has stopped.
        has_stopped = re.search("ERR_(CONNECTION|EMPTY_RESPONSE|SOCKET)", message.text)
        is_reported = "/api/" in message.location["url"] or has_stopped
        if message.type == "error" and not is_reported:
            problems.append(message.text)

    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        opened = context.new_page()
        opened.on("pageerror", lambda error: problems.append(error))
        opened.on("console", hear)
        yield opened
    assert not problems, problems


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")


def expect_status(page, text):
    expect(page.get_by_role("status")).to_have_text(text)
