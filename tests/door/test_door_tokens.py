"""Tokens, and the clients that need nothing else: furrow's own command, and pytfe."""

import time
from pathlib import Path

import pytest
import pytfe
from pytfe import models

from harness import wait_until
from infra.paths import EXAMPLES

HELLO = EXAMPLES / "hello"
ROLES = ["reader", "previewer", "deployer", "approver", "administrator"]
ALL, PREVIEW = set(ROLES), {"previewer", "deployer", "administrator"}
DEPLOY, APPROVE, ADMINISTER = PREVIEW - {"previewer"}, {"approver", "administrator"}, {ROLES[-1]}
SECRET = """resource "terraform_data" "a" { input = sensitive("canary-in-the-state") }
output "open" { value = "for all" }
output "closed" {
  value     = "canary-in-an-output"
  sensitive = true
}"""


@pytest.mark.both_homes
def test_the_command_needs_only_a_token(door, workspace):
    person = door.command()
    person.run("login", door.host, "--with-token", input="furrow_wrong", ok=False)
    person.run("login", door.host, "--with-token", input=door.token("--on", f"{workspace}*") + "\n")
    saved = Path(person.env["HOME"], ".config/furrow/login.json")
    assert saved.stat().st_mode & 0o77 == 0
    run = person.apply(HELLO, workspace, "--var", "name=door")
    assert person.outputs(workspace) == door.home.outputs(workspace) != {}
    assert person.state(workspace) == door.home.state(workspace)
    assert "(token token-" in run["trail"][0]["by"]
    assert "Creation complete" in person.run("run", "logs", run["id"]).stdout
    assert "lacks the role" in person.run("plan", HELLO, "-w", "another", ok=False).stderr

    child = door.command(door.token("--role=reader", by=person))
    assert [each["name"] for each in child.json("workspace", "list")["workspaces"]] == [workspace]
    child.run("token", "create", "more", "--role=deployer", ok=False)
    person.run("logout")
    assert not saved.exists() and "revoked" in child.run("whoami", ok=False).stderr


@pytest.mark.both_homes
def test_an_expired_a_revoked_or_a_foreign_token_gets_nothing(door, embedded, workspace):
    door.home.set(workspace)
    brief, revoked, foreign = door.token("--expires=1s"), door.token(), door.token(by=embedded)
    paths = [f"/api/v2/workspaces/ws-{workspace}", f"/member/v1/workspace?workspace={workspace}"]
    assert [door.send("GET", path, revoked).status_code for path in paths] == [200, 200]
    door.home.run("token", "revoke", revoked.split("_")[1])
    time.sleep(1)
    for token in (brief, revoked, foreign, door.root[:-1], None):
        assert [door.send("GET", path, token).status_code for path in paths] == [401, 401]
    listed = door.home.run("--json", "token", "list").stdout
    assert door.root.split("_")[1] in listed and door.root.split("_")[2] not in listed


def engine_routes(workspace, run, output, upload):
    """Each route of the engines' API that names a workspace, with the roles that it is open to."""
    place, by_name = f"workspaces/ws-{workspace}", f"organizations/acme/workspaces/{workspace}"
    reads = ["", "/tag-bindings", "/effective-tag-bindings", "/vars", "/all-vars", "/runs"]
    reads += ["/current-state-version", "/current-state-version-outputs"]
    paths = [by_name, *(place + each for each in reads), f"applies/{run}"]
    paths += [f"runs/{run}", f"runs/{run}/run-events", f"state-version-outputs/{output['open']}"]
    paths += [f"plans/{run}{each}" for each in ("", "/json-output", "/json-output-redacted")]
    paths += [f"state-versions/sv-1-{workspace}{each}" for each in ("", "/download")]
    yield from (("GET", path, {}, ALL) for path in paths)
    yield "GET", f"configuration-versions/{upload}", {}, PREVIEW
    yield "GET", f"state-version-outputs/{output['closed']}", {}, ADMINISTER
    for is_preview, roles in [(True, PREVIEW), (False, DEPLOY)]:
        attributes = {"attributes": {"speculative": is_preview}}
        yield "POST", f"{place}/configuration-versions", attributes, roles
        # Without a configuration version, this is refused once it has got through.
        attributes = {"plan-only": is_preview, "variables": [{"key": "a", "value": "1"}]}
        related = {"workspace": {"data": {"id": f"ws-{workspace}"}}}
        yield "POST", "runs", {"attributes": attributes, "relationships": related}, roles
    yield "POST", "organizations/acme/workspaces", {"attributes": {"name": workspace}}, DEPLOY
    yield "POST", f"{place}/relationships/tags", {}, DEPLOY
    yield "PATCH", f"{place}/tag-bindings", {}, DEPLOY
    for path in (place, by_name):
        yield "PATCH", path, {"attributes": {"auto-apply": False}}, ADMINISTER
        yield "DELETE", path, {}, ADMINISTER
    for action in ("lock", "unlock", "force-unlock"):
        yield "POST", f"{place}/actions/{action}", {}, ADMINISTER
    yield "POST", f"{place}/state-versions", {}, ADMINISTER
    for action in ("apply", "discard", "cancel", "force-cancel"):
        yield "POST", f"runs/{run}/actions/{action}", {}, DEPLOY | APPROVE


def test_each_role_has_its_share_of_the_engines_api_and_no_secret(served, source, workspace):
    run = "run-" + served.home.apply(source({"main.tf": SECRET}), workspace)["id"]
    listed = served.data("GET", f"workspaces/ws-{workspace}/current-state-version-outputs")
    outputs = {each["attributes"]["name"]: each["id"] for each in listed}
    upload = served.upload(workspace, HELLO)["configuration-version"]["data"]["id"]
    routes = list(engine_routes(workspace, run, outputs, upload))
    for role in ROLES:
        inside, outside = (served.token("--role", role, "--on", on) for on in (workspace, "x-*"))
        assert served.data("GET", "organizations/acme/workspaces", outside) == []
        for method, path, data, roles in routes:
            answer = served.api(method, path, inside, **data)
            assert (answer.status_code != 403) == (role in roles), (role, method, path, answer.text)
            assert answer.status_code not in (401, 404) and answer.status_code < 500, path
            assert role == "administrator" or "canary" not in answer.text, path
            assert served.api(method, path, outside, **data).status_code == 403, (method, path)
            assert served.api(method, path, "none", **data).status_code == 401


@pytest.mark.both_homes
@pytest.mark.filterwarnings("ignore:`verify=<str>` is deprecated")
def test_pytfe_lists_workspaces_starts_a_run_approves_it_and_reads_its_outputs(
    door, workspace, monkeypatch
):
    for name, value in door.trust.items():
        monkeypatch.setenv(name, value)
    door.home.set(workspace)
    settings = {"address": door.url, "token": door.token("--on", workspace)}
    client = pytfe.TFEClient(pytfe.TFEConfig(**settings, ca_bundle=str(door.certificate)))
    (found,) = client.workspaces.list("acme")
    assert found.name == workspace

    options = models.ConfigurationVersionCreateOptions(auto_queue_runs=False)
    version = client.configuration_versions.create(found.id, options)
    client.configuration_versions.upload(version.upload_url, str(HELLO))
    variables = [models.RunVariable(key="name", value='"pytfe"')]
    run = client.runs.create(
        models.RunCreateOptions(workspace=found, configuration_version=version, variables=variables)
    )
    wait_until(lambda: client.runs.read(run.id).actions.is_confirmable)
    client.runs.apply(run.id)
    wait_until(lambda: client.runs.read(run.id).status == "applied")
    outputs = client.state_version_outputs.read_current(found.id)
    assert {each.name: each.value for each in outputs}["greeting"] == "Hello, pytfe!"


def test_a_refusal_that_reads_no_body_says_that_the_connection_ends(served):
    answer = served.send("POST", "/api/v2/runs", "none", json={})
    assert (answer.status_code, answer.headers["Connection"]) == (401, "close")
