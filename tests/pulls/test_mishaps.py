"""Deliveries that are lost or forged, sources that cannot be planned, and forges that refuse."""

import json
import re
import ssl
import subprocess
import urllib.error
import urllib.request

import pytest

from harness import git_servers
from harness.forges.team import VALUE, project, valued


@pytest.mark.one_case
def test_dropped_doubled_and_reordered_deliveries_leave_one_comment_and_the_newest_commit(team):
    hub = team.start(project("net"), deployed=False).hub
    team.is_holding = True
    number = hub.propose("change", valued("net", "two"))
    team.sweep()
    team.previewed(number)
    hub.push("change", valued("net", "three"))
    head = hub.push("change", valued("net", "four"))
    team.wait_until(lambda: len(team.deliveries) >= 3)
    assert {team.deliver(*each) for each in 2 * team.deliveries[::-1]} == {200}
    assert "four" in team.previewed(number, head) and len(hub.comments(number)) == 1

    hub.approve(number, "bob")
    hub.merge(number)
    team.sweep()
    team.said(number, "### Deploy of 1 workspace: applied")
    # A replay of all that there has been, and then something new to wait for.
    assert {team.deliver(*each) for each in team.deliveries[::-1]} == {200}
    team.is_holding = False
    team.wait_for_status(hub.push("main", {"README": "More"}), "success")
    assert (len(team.runs("net", "deploy")), len(hub.comments(number))) == (1, 2)
    assert team.output("net") == "four"


@pytest.mark.one_case
def test_a_forged_delivery_changes_nothing(team):
    hub = team.start(project("net"), deployed=False).hub
    if team.home.stack:
        team.home.stack.set_triggers(False, ["sync"])
    team.is_holding = True
    number = hub.propose("change", valued("net", "two"))
    path, headers, body = team.wait_until(
        lambda: [it for it in team.deliveries if re.search(rb'"(number|iid)": \d', it[2])]
    )[0]
    try:
        wrong = {name: value[:-1] + "g" for name, value in headers.items()}
        assert team.deliver(path, wrong, body) == team.deliver(path, {}, body) == 403
        assert team.deliver(path, headers, body.replace(hub.name.encode(), b"another")) == 403
        assert team.deliver(f"/hooks/{'0' * 16}", headers, body) == 403
        assert team.deliver(path, headers, body + b" " * (4 << 20)) in (400, 502)
        assert team.runs("net", "preview") == hub.comments(number) == []
    finally:
        if team.home.stack:
            team.home.stack.set_triggers(True, ["sync"])
    assert team.deliver(path, headers, body) == 200
    team.previewed(number)


@pytest.mark.one_case
def test_what_cannot_be_planned_is_said_and_nothing_outside_is_touched(team):
    hub = team.start(project("net", "logs")).hub
    team.run("workspace", "set", "-w", "@theirs", "repository=example.com/other/infra")
    conflict = hub.propose("conflict", valued("net", "two"))
    hub.push("main", {"net/main.tf": "# A remark\n" + VALUE % '"one" '})
    team.said(conflict, "### Preview: failed", "conflicts with `main`", "net/main.tf")

    head = hub.push("broken", {"furrow.yaml": "workspaces:\n  - nam: a\n"})
    team.said(hub.open("broken"), "### Preview: failed", "furrow.yaml: line 2")
    team.wait_for_status(head, "failure")

    entries = [("@net", "net"), ("@theirs", "new"), ("elsewhere", "new")]
    listing = json.dumps({"workspaces": [{"name": n, "directory": d} for n, d in entries]})
    number = hub.propose(
        "moves", {"furrow.yaml": listing, **valued("new", "one"), **valued("net", "two")}
    )
    text = team.previewed(number)
    assert "no longer lists" in text and "connected only on" in text and "other/infra" in text
    assert team.runs("theirs", "preview") == []
    team.home.run("workspace", "show", "-w", "elsewhere", ok=False)
    hub.merge(number)
    team.said(number, "### Deploy", "no longer lists")
    assert len(team.runs("logs", "deploy")) == 1 and team.runs("logs", "destroy") == []


@pytest.mark.parametrize(
    "team", ["gitea-stack", "gitea-embedded", "app-embedded", "gitlab-embedded"], indirect=True
)
@pytest.mark.one_case
def test_a_revoked_credential_is_reported_and_a_new_one_catches_up(team):
    hub = team.start(project("net"), deployed=False).hub
    hub.revoke()
    number = hub.propose("change", valued("net", "two"))
    assert "revoked" in team.wait_until(lambda: team.connection()["problem"])
    assert "revoked" in team.run("doctor", ok=False).stdout
    assert "revoked" in team.connect(ok=False).stderr
    if not team.home.stack:
        events = (team.home.directory / "h/events.jsonl").read_text()
        assert events.count("Repository Failing") == 1 and hub.credential not in events

    credential = hub.new_credential()
    team.run(
        "repo", "connect", hub.url, "--forge", hub.kind, *hub.connect_options, input=credential
    )
    team.previewed(number)
    found = team.connection()
    assert (found["problem"], found["on"], hub.webhooks()) == (
        None,
        hub.fill("@*"),
        [found["webhook"]],
    )
    assert credential not in team.run("audit").stdout


@pytest.mark.parametrize("team", ["github-embedded", "gitlab-embedded"], indirect=True)
@pytest.mark.one_case
def test_a_passing_fault_is_retried_and_a_rate_limit_is_waited_out(team):
    hub = team.start(project("net"), deployed=False).hub
    hub.faults += [(502, {}), (429, {"Retry-After": "1"})]
    number = hub.propose("change", valued("net", "two"))
    team.wait_for_status(hub.pulls[number].versions[0][0], "success")

    hub.faults += 2 * [(403 if hub.kind == "github" else 429, {"Retry-After": "3000"})]
    hub.push("change", valued("net", "three"))
    assert "rate limit" in team.wait_until(lambda: team.connection()["problem"])
    team.sweep()
    team.sweep()
    assert len(hub.faults) == 1


@pytest.mark.parametrize("team", ["gitea-embedded"], indirect=True)
def test_a_readers_token_is_refused_before_it_is_stored(team):
    team.hub.credential = team.hub.gitea.tokens["eve"]
    assert "lacks the permission" in team.connect(ok=False).stderr
    assert team.home.json("repo", "list")["repositories"] == []


def test_serve_speaks_tls(embedded, tmp_path):
    key, chain = tmp_path / "key.pem", tmp_path / "chain.pem"
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names]
    subprocess.run([*request, "-keyout", key, "-out", chain], check=True)
    assert (
        "--tls-key"
        in embedded.run("serve", "--tls-cert", chain, "--tls-key", chain, ok=False).stderr
    )
    url = embedded.spawn(
        "serve", "--port=0", "--tls-cert", chain, "--tls-key", key
    ).stdout.readline()
    trusting = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=chain))
    opener = urllib.request.build_opener(trusting, urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        opener.open(f"{url.strip()}/hooks/{'0' * 16}", b"{}")


@pytest.mark.parametrize("team", ["github-embedded"], indirect=True)
def test_a_submodule_gets_the_shared_git_credential_and_never_the_connections(team):
    hub = team.start(project("net"), deployed=False).hub
    library = hub.directory / "acme/library.git"
    commit = git_servers.repository(library, {"main.tf": 'output "text" { value = "shared" }'})
    user = 'module "it" { source = "./library" }\n' + VALUE % "module.it.text"
    hub.commit("borrow", {"net/main.tf": user})
    submodules = {"net/library": (f"{hub.origin}/acme/library.git", commit)}
    git_servers.repository(hub.work, {}, "borrow", submodules=submodules)
    git_servers.git(hub.work, "push", "--quiet", hub.remote, "borrow")
    number = hub.open("borrow")
    team.said(number, "a submodule cannot be fetched", "denied")

    host = hub.origin.removeprefix("http://")
    team.run("secret", "set", host, "--git-host", "--shared", input=hub.credential)
    hub.comment(number, "ada", "furrow plan")
    assert "shared" in team.previewed(number)


@pytest.mark.parametrize("team", ["gitea-embedded"], indirect=True)
def test_a_long_lived_branch_is_merged_and_a_forced_push_is_deployed(team):
    hub = team.start(project("net", "logs")).hub
    team.run("workspace", "set", "-w", "@logs", "auto_approve=true")
    hub.push("old", valued("net", "two"))
    start = git_servers.git(hub.work, "rev-parse", "main")
    hub.commit("main", valued("logs", "two"))
    for _ in range(110):
        git_servers.git(hub.work, "commit", "--quiet", "--allow-empty", "--message=More")
    git_servers.git(hub.work, "push", "--quiet", hub.remote, "main")
    team.wait_until(lambda: team.output("logs") == "two")
    assert "### Preview of 1 workspace" in team.previewed(hub.open("old"))

    git_servers.git(hub.work, "push", "--quiet", "--force", hub.remote, f"{start}:main")
    team.wait_until(lambda: team.output("logs") == "one")
