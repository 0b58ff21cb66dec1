"""Signing in, in Chromium at a real OpenID provider, which Gitea is."""

import contextlib
import http.client
import json
import re
import ssl
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from playwright.sync_api import expect

from harness import dashboard, wait_until
from harness.dashboard import expect_status, press
from harness.door import Door
from harness.forges.gitea import PASSWORD, GiteaHub
from harness.forges.hub import BOT
from harness.forges.team import project, valued
from harness.listener import Listener
from harness.openid import Forger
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


def let_pass(door, **span):
    """For the sign-ins alone, so that no token expires."""

    def change(body):
        record = json.loads(body)
        for field in filter(record["value"].get, ("vouched_at", "ask_at")):
            moment = datetime.fromisoformat(record["value"][field]) - timedelta(**span)
            record["value"][field] = moment.isoformat()
        return json.dumps(record)

    door.home.backdate("sign-ins", change)


@pytest.mark.both_homes
def test_tokens_lose_a_group_with_their_maker_and_end_with_the_account(
    request, home_kind, site, gitea, browser
):
    door = gitea_door(site, gitea, home_kind == "stack" and request.getfixturevalue("emulator"))
    home, user, organization = door.home, f"u{uuid.uuid4().hex[:8]}", f"o{uuid.uuid4().hex[:8]}"
    gitea.add_user(user)
    gitea.call(BOT, "POST", "/orgs", {"username": organization})
    team = {"name": "ops", "permission": "read", "units": ["repo.code"]}
    team = gitea.call(BOT, "POST", f"/orgs/{organization}/teams", team)["id"]
    gitea.call(BOT, "PUT", f"/teams/{team}/members/{user}")
    for name, principal in [
        ("ops", f"group:{organization}:ops"),
        ("own", f"user:{user}@example.com"),
    ]:
        home.set(name)
        home.run("access", "grant", "reader", principal, "-w", name)

    def seen(token):
        answer = door.api("GET", "organizations/acme/workspaces", token)
        return answer.ok and [each["attributes"]["name"] for each in answer.json()["data"]]

    with signed_in(browser, user, door.url) as page:
        laptop = log_in(page, door.command(), "login", door.url)
        pipeline = door.token(by=laptop)
        let_pass(door, days=3)
        assert seen(pipeline) == ["ops", "own"]
        gitea.call(BOT, "DELETE", f"/teams/{team}/members/{user}")
        let_pass(door, minutes=5)
        assert seen(pipeline) == ["own"]

        gitea.call(BOT, "DELETE", f"/admin/users/{user}?purge=true")
        let_pass(door, minutes=5)
        assert "furrow login" in laptop.run("whoami", ok=False).stderr
        assert not seen(pipeline)
        page.goto(door.url)
        expect(page.get_by_role("link", name="Sign in")).to_be_visible()
    assert user not in home.run("token", "list").stdout
    assert f"all of user:{user}@example.com" in home.run("audit").stdout
    assert seen(door.root) == ["ops", "own"]
    if home.stack:
        listed = home.stack.client("ssm").get_parameters_by_path
        path = f"/furrow/{home.stack.resources['Table']}/sign_in"
        assert len(listed(Path=path)["Parameters"]) == 1
        home.sweep()
        assert not listed(Path=path)["Parameters"]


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


def test_only_a_refusal_of_the_person_ends_a_sign_in(site):
    forger = Forger(site, ["offline_access"])
    door = Door(site, provider=lambda _: (forger.issuer, "furrow", "secret"))
    forger.sign_in(door)

    def statuses():
        with ThreadPoolExecutor(8) as pool:
            return set(pool.map(lambda _: door.send("GET", "/api/home").status_code, range(8)))

    failures = [None, (503, "invalid_grant"), (401, "unauthorized_client"), None]
    for count, failure in enumerate(failures, 1):
        forger.failure = failure
        let_pass(door, hours=12)
        assert (statuses(), forger.refreshes) == ({403 if failure else 200}, count), failure
    forger.failure = (400, "invalid_request")
    let_pass(door, minutes=5)
    assert statuses() == {401}


def test_a_sign_in_that_is_not_confirmed_lapses_and_says_why(site, capfd):
    forger = Forger(site)
    door = Door(site, provider=lambda _: (forger.issuer, "furrow", "secret"))
    asked = "redirect_uri=http://localhost:1/login&code_challenge_method=S256&code_challenge="
    consent = f"{door.url}/oauth/authorize?{asked}{'a' * 43}"
    for scopes, why in [([], "no refresh token"), (["offline_access"], "ID token is refused")]:
        forger.scopes = scopes
        forger.sign_in(door)
        assert ("12 hours" in door.send("GET", consent).text) == (not scopes)
        forger.issue(key=rsa.generate_private_key(65537, 2048), email="root@example.com")
        let_pass(door, hours=11)
        assert door.send("GET", "/api/home").json()["user"] == "user:ada@example.com"
        assert door.send("GET", consent).headers["Location"].startswith("/sign-in")
        let_pass(door, hours=1)
        assert why in door.send("GET", "/api/home").json()["error"]["message"]
    assert why in capfd.readouterr().err
    forger.issue()
    let_pass(door, minutes=1)
    assert door.send("GET", "/api/home").ok


@pytest.mark.parametrize("caller", ["waits", "leaves"])
def test_the_server_stops_only_once_it_has_kept_the_next_refresh_token(site, caller):
    forger = Forger(site, ["offline_access"])
    door = Door(site, provider=lambda _: (forger.issuer, "furrow", "secret"))
    forger.sign_in(door)
    let_pass(door, minutes=5)
    trade = forger.trade
    context = ssl.create_default_context(cafile=door.certificate)
    connection = http.client.HTTPSConnection(door.host, context=context)

    def slowly(body):
        if caller == "leaves":
            connection.close()
        door.server.terminate()
        time.sleep(1.5)
        return trade(body)

    forger.trade = slowly
    cookie = f"__Host-furrow={door.session.cookies['__Host-furrow']}"
    with contextlib.closing(connection):
        connection.request("GET", "/api/home", headers={"Cookie": cookie})
        assert caller == "leaves" or connection.getresponse().status == 200
        assert door.server.wait() == 0
    (kept,) = (door.home.directory / "h/store/secrets").iterdir()
    assert forger.refreshes == 1 and forger.refresh_token in kept.read_text()
