"""A home with a connected repository. Deliveries pass a relay, which can hold them back."""

import http.client
import json
import time
from urllib.parse import urlsplit

from harness.forges.hub import serving
from harness.waiting import wait_until

SECONDS = 180


VALUE = """resource "terraform_data" "it" { triggers_replace = %s }
output "value" { value = terraform_data.it.triggers_replace }
"""


def valued(name, value):
    """The one file of a workspace whose output is `value`."""
    return {f"{name}/main.tf": VALUE % f'"{value}"'}


def project(*names):
    """Workspaces that depend on nothing, each with the value `one`."""
    files = {path: text for name in names for path, text in valued(name, "one").items()}
    return {"furrow.yaml": 'workspaces: [{name: "@{name}", directory: "{name}"}]', **files}


class Team:
    def __init__(self, site, home, hub):
        self.home, self.hub = home, hub
        self.deliveries, self.answer_times, self.is_holding = [], [], False
        self.public_url = site.enter_context(serving(self.relay))
        if home.stack:
            self.gateway = urlsplit(home.stack.endpoint).netloc
            site.callback(self.run, "repo", "disconnect", hub.url, ok=None)
        else:
            self.serve()

    def serve(self):
        self.server = self.home.spawn(
            "--json", "serve", "--port=0", "--poll-every=3600", stderr=None
        )
        lines = iter(self.server.stdout.readline, "}\n")
        self.gateway = urlsplit(json.loads("".join(lines) + "}")["url"]).netloc

    def sweep(self):
        """`furrow serve` polls as it starts."""
        if self.home.stack:
            return self.home.sweep()
        self.stop()
        self.serve()

    def stop(self):
        self.server.terminate()
        assert self.server.wait(SECONDS) == 0

    def relay(self, request, body):
        self.deliveries.append(delivery := (request.path, dict(request.headers), body))
        return 200 if self.is_holding else self.deliver(*delivery), {}, b""

    def deliver(self, path, headers, body):
        headers = {k: v for k, v in headers.items() if k.lower().startswith("x-")}
        if self.home.stack:
            headers["Host"] = urlsplit(self.home.stack.outputs["GatewayUrl"]).netloc
        connection, started = http.client.HTTPConnection(self.gateway, timeout=60), time.monotonic()
        try:
            connection.request("POST", path, body, {**headers, "Content-Type": "application/json"})
            return connection.getresponse().status
        except ConnectionError:
            return 502
        finally:
            self.answer_times.append(time.monotonic() - started)
            connection.close()

    def run(self, *args, **options):
        __tracebackhide__ = True
        return self.home.run(*map(self.hub.fill, args), **options)

    def connect(self, **options):
        hub = self.hub
        where = ["--forge", hub.kind, "--on", "@*", "--public-url", self.public_url]
        return self.run(
            "repo",
            "connect",
            hub.url,
            *where,
            *hub.connect_options,
            input=hub.credential,
            **options,
        )

    def start(self, files, deployed=True):
        """Pushes the first commit, deploys it by hand as a team would have, and connects."""
        self.hub.push("main", files)
        if deployed:
            self.home.directory = self.hub.work
            self.hub.set_origin()
            self.run("apply", "--all", "--auto-approve")
        self.connect()
        return self

    def connection(self):
        (found,) = (
            it for it in self.home.json("repo", "list")["repositories"] if it["url"] == self.hub.url
        )
        return found

    def said(self, number, *words):
        """furrow's comment with all those words, once there is one."""
        __tracebackhide__ = True

        def matching():
            found = (it for it in self.hub.comments(number) if all(word in it for word in words))
            return next(found, None)

        try:
            return self.wait_until(matching)
        except AssertionError:
            raise AssertionError((words, self.hub.comments(number), self.connection())) from None

    def previewed(self, number, commit=""):
        __tracebackhide__ = True
        return self.said(number, "### Preview", "| Workspace |", commit[:16])

    def wait_until(self, condition):
        __tracebackhide__ = True
        return wait_until(condition, SECONDS, 1)

    def wait_for_status(self, commit, state):
        self.wait_until(lambda: self.hub.statuses(commit) == {"furrow": state})

    def output(self, name):
        return self.home.outputs(self.hub.fill(f"@{name}")).get("value")

    def runs(self, name, mode):
        """None while there is no such workspace."""
        listed = json.loads(self.run("--json", "run", "list", "-w", f"@{name}", ok=None).stdout)
        return [run for run in listed.get("runs", []) if run["mode"] == mode]
