"""Signing in, in Chromium at a real OpenID provider, which Gitea is."""

import base64
import contextlib
import json
import re
import time
import uuid
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from playwright.sync_api import expect

from harness import dashboard, wait_until
from harness.dashboard import expect_status, press
from harness.door import Door
from harness.forges.gitea import PASSWORD, GiteaHub
from harness.forges.hub import BOT, serving
from harness.forges.team import project, valued
from harness.listener import Listener
from harness.terminal import Terminal
from infra.install import ALL_ENGINES
from infra.paths import EXAMPLES

HELLO = EXAMPLES / "hello"


def gitea_door(site, gitea, emulator=None):
    def register(callback):
        fields = {
            "name": uuid.uuid4().hex,
            "redirect_uris": [callback],
            "confidential_client": True,
        }
        made = gitea.call(BOT, "POST", "/user/applications/oauth2", fields)
        issuer = gitea.session.get(f"{gitea.origin}/.well-known/openid-configuration").json()
        return issuer["issuer"], made["client_id"], made["client_secret"]

    return Door(site, emulator, register)


@contextlib.contextmanager
def signed_in(browser, user, address):
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(dashboard.PATIENCE_MILLISECONDS)
        page = context.new_page()
        page.goto(address)
        page.get_by_role("link", name="Sign in").click()
        page.locator("#user_name").fill(user)
        page.locator("#password").fill(PASSWORD)
        page.locator("#password").press("Enter")
        page.locator("#authorize-app").click()
        expect(page.locator("#home")).to_contain_text(f"{user}@example.com")
        yield page


def log_in(page, client, *command):
    """Gives the browser's consent to a `login`."""
    terminal = Terminal(client, *command)
    if client.env.get("TF_CLI_CONFIG_FILE") == "":
        terminal.answer("Enter a value", "yes")
    terminal.expect("/oauth/authorize")
    terminal.expect("\n")
    page.goto(re.search(r"https://\S+/oauth/authorize\S+", terminal.text)[0])
    press(page, "Give it a token")
    assert terminal.wait() == 0, terminal.text
    return client


@pytest.mark.both_homes
def test_two_people_see_their_own_and_approve_each_others(
    request, home_kind, site, gitea, browser, workspace
):
    door = gitea_door(site, gitea, home_kind == "stack" and request.getfixturevalue("emulator"))
    home, listener = door.home, Listener(door.home, "both")
    gitea.call(BOT, "POST", "/orgs", {"username": workspace})
    team = {"name": "ops", "permission": "read", "units": ["repo.code"]}
    team = gitea.call(BOT, "POST", f"/orgs/{workspace}/teams", team)["id"]
    for user in ("ada", "bob"):
        gitea.call(BOT, "PUT", f"/teams/{team}/members/{user}")
        home.set(f"of-{user}")
        home.run("access", "grant", "reader", f"user:{user}@example.com", "-w", f"of-{user}")
    home.set("both", "allow_self_approval=false")
    for role in ("deployer", "approver"):
        home.run("access", "grant", role, f"group:{workspace}:ops", "-w", "both")

    with signed_in(browser, "ada", door.url) as ada:
        run = log_in(ada, door.command(), "login", door.url).plan(HELLO, "both")
        link = listener.events()[0]["url"]
        ada.goto(f"{door.url}/app/acme/both/runs/run-{run['id']}")
        expect_status(ada, "Needs approval")
        press(ada, "Approve")
        press(ada, "Approve and apply")
        expect(ada.get_by_role("dialog")).to_contain_text("allow_self_approval")

        with signed_in(browser, "bob", link) as bob:
            press(bob, "Approve")
            press(bob, "Approve and apply")
            expect_status(bob, "Applied")
            expect(bob.locator(".trail li", has_text="Approved")).to_contain_text("bob@example.com")
            for page, own, other in [(ada, "of-ada", "of-bob"), (bob, "of-bob", "of-ada")]:
                page.goto(f"{door.url}/#/")
                page.reload()
                expect(page.get_by_role("link", name=own)).to_be_visible()
                assert other not in page.content()
                page.goto(f"{door.url}/#/workspaces/{other}")
                expect(page.locator("#trouble")).to_contain_text("lacks the role reader")

        # Another site's page can have the browser send its cookie, and gains nothing by that.
        waiting = home.plan(HELLO, "both", "--var", "name=again")
        ada.goto(f"{door.url}/#/")
        (cookie,) = (each for each in ada.context.cookies() if each["name"] == "__Host-furrow")
        headers = {"Cookie": f"{cookie['name']}={cookie['value']}"}
        approve = {"json": {"run": waiting["id"]}}
        for origin in ({}, {"Origin": "https://example.com"}, {"Origin": "null"}):
            answer = door.send("POST", "/api/approve", headers=headers | origin, **approve)
            assert answer.status_code == 403
        elsewhere = headers | {"Sec-Fetch-Site": "cross-site"}
        assert door.send("GET", "/api/workspaces", headers=elsewhere).status_code == 403
        assert door.send("GET", "/member/v1/workspaces", cookie["value"]).status_code == 401
        assert door.send("GET", "/api/workspaces", headers=headers).status_code == 200
        press(ada, "Sign out")
        expect(ada.get_by_role("link", name="Sign in")).to_be_visible()
        assert door.send("GET", "/api/workspaces", headers=headers).status_code == 401
        assert home.show(waiting)["status"] == "planned"


def test_each_engine_logs_in(site, gitea, browser, source):
    door = gitea_door(site, gitea)
    door.home.set("known")
    door.home.run("access", "grant", "reader", "user:cat@example.com")
    with signed_in(browser, "cat", door.url) as page:
        for program in ALL_ENGINES.values():
            engine = door.engine(program, source({}), 'name = "known"')
            engine.env.update(TF_CLI_CONFIG_FILE="", TF_CLI_ARGS="", BROWSER="true")
            (folder := Path(engine.env["HOME"], ".terraform.d")).mkdir()
            log_in(page, engine, "login", door.host)
            assert "furrow_" in (folder / "credentials.tfrc.json").read_text()
            assert engine.init().run("workspace", "list") == "* known"


def test_a_pull_requests_comment_links_to_its_rollout(site, gitea, workspace):
    door, hub = gitea_door(site, gitea), GiteaHub(gitea, site.directory(), workspace)
    hub.push("main", project("a"))
    connect = ("repo", "connect", hub.url, "--forge", "gitea", "--on", f"{workspace}-*")
    door.home.run(*connect, input=hub.credential)
    number = hub.propose("change", valued("a", "two"))
    # Connecting again has it look at once.
    door.home.run(*connect, input=hub.credential)
    wait_until(lambda: f"]({door.url}/#/rollouts/" in "".join(hub.comments(number)), 120, 0.5)


def encoded(value):
    if isinstance(value, int):
        value = value.to_bytes((value.bit_length() + 7) // 8)
    text = value if isinstance(value, bytes) else json.dumps(value).encode()
    return base64.urlsafe_b64encode(text).decode().rstrip("=")


class Forger:
    """A provider that issues any ID token, which no real one can be made to."""

    def __init__(self, site):
        self.key, self.token = rsa.generate_private_key(65537, 2048), None
        self.issuer = site.enter_context(serving(self.answer))

    def answer(self, request, _body):
        numbers = self.key.public_key().public_numbers()
        document = {
            **{"issuer": self.issuer, "jwks_uri": self.issuer, "token_endpoint": self.issuer},
            **{"authorization_endpoint": self.issuer, "response_types_supported": ["code"]},
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256", "none"],
            "keys": [{"kty": "RSA", "n": encoded(numbers.n), "e": encoded(numbers.e)}],
        }
        if request.command == "POST":
            document = {"access_token": "a", "token_type": "bearer", "id_token": self.token}
        return 200, {"Content-Type": "application/json"}, json.dumps(document).encode()

    def sign_in(self, door, alg="RS256", key=None, state=None, **changes):
        """Who the door then takes the browser for, if anyone."""
        door.session.cookies.clear()
        asked = dict(parse_qsl(urlsplit(door.send("GET", "/sign-in").headers["Location"]).query))
        assert asked["code_challenge_method"] == "S256"
        now = int(time.time())
        claims = {"iss": self.issuer, "sub": "7", "aud": "furrow", "nonce": asked["nonce"]}
        claims.update(iat=now, exp=now + 60, email="ada@example.com", email_verified=True)
        signed = f"{encoded({'alg': alg})}.{encoded(claims | changes)}"
        signature = (key or self.key).sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        self.token = f"{signed}.{'' if alg == 'none' else encoded(signature)}"
        door.send("GET", f"/sign-in/callback?code=a&state={state or asked['state']}")
        return door.send("GET", "/api/home").json().get("user")


def test_only_an_id_token_for_this_sign_in_opens_a_session(site):
    forger = Forger(site)
    door = Door(site, provider=lambda _: (forger.issuer, "furrow", "secret"))
    assert forger.sign_in(door) == "user:ada@example.com"
    assert forger.sign_in(door, email_verified=False) == "user:7"
    assert forger.sign_in(door, sub="ada@example.com", email=None) != "user:ada@example.com"
    for wrong in (
        {"aud": "another"},
        {"aud": ["furrow", "another"]},
        {"iss": "https://example.com"},
        {"nonce": "another"},
        {"state": "another"},
        {"exp": 1},
        {"alg": "none"},
        {"key": rsa.generate_private_key(65537, 2048)},
    ):
        assert forger.sign_in(door, **wrong) is None, wrong
