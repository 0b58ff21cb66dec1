"""Where the engines' API surprises, and most of all where a failure could pass for success."""

import base64
import hashlib
import io
import json
import uuid
import zipfile
from urllib.parse import urlsplit

import pytest

from harness import processes, wait_until
from harness.door import REMOTE, Door
from harness.terminal import Terminal
from infra.paths import EXAMPLES, TOFU

HELLO = EXAMPLES / "hello"
RULE = 'package main\n%s contains "not today" if count(input.resource_changes) > 0'


@pytest.fixture
def client(served, engine, probe, workspace):
    return served.engine(engine, probe.source, f'name = "{workspace}"').init()


def push_policy(home, source, workspace, level):
    folder = source({"main.rego": RULE % level})
    home.run("policy", "push", folder, "--name", workspace, "--on", workspace)


def test_a_run_that_did_not_apply_fails_the_engine(served, client, probe, workspace):
    home = served.home
    probe.fail_once("out of luck")
    assert "out of luck" in client.run("apply", "-auto-approve", status=1)

    for mishap in (["run", "abort"], ["run", "cancel"], None):
        terminal = Terminal(client, "apply")
        terminal.expect("Enter a value")
        run = home.runs(workspace)[0]
        home.run(*mishap, run["id"]) if mishap else home.plan(probe.source, workspace)
        assert terminal.wait() == 1, terminal.text
    assert probe.applied() == ["1"]


def test_a_run_that_is_superseded_while_it_plans_fails_the_engine(served, client, probe, workspace):
    (probe.source / "prerun.sh").write_text(
        f"while [ -e {probe.directory}/gate ]; do sleep 0.05; done"
    )
    probe.close_gate()
    terminal = Terminal(client, "apply", "-auto-approve")
    wait_until(lambda: [run["status"] for run in served.home.runs(workspace)] == ["planning"])
    served.data("POST", "runs", relationships=served.upload(workspace, HELLO))
    probe.open_gate()
    assert terminal.wait() == 1 and "superseded" in terminal.text, terminal.text
    assert probe.applied() == []


def test_an_approval_from_elsewhere_is_followed_to_its_end(served, client, probe, workspace):
    probe.fail_once("out of luck")
    terminal = Terminal(client, "apply")
    terminal.expect("Enter a value")
    run = served.data("GET", f"workspaces/ws-{workspace}/runs")[0]["id"]
    assert served.api("POST", f"runs/{run}/actions/apply").status_code == 202
    assert terminal.wait() == 1 and "out of luck" in terminal.text, terminal.text


@pytest.mark.both_homes
def test_auto_approve_needs_an_approver(door, engine, probe, workspace):
    home, name = door.home, f'name = "{workspace}"'
    deployer = door.token("--role=deployer", "--on", workspace)
    client = door.engine(engine, probe.source, name, deployer).init()
    assert "-auto-approve is an approval" in client.run("apply", "-auto-approve", status=1)
    assert "waits for an approver" in client.run("apply", input="yes\n", status=1)
    assert [run["status"] for run in home.runs(workspace)] == ["planned"]

    home.set(workspace, "allow_self_approval=false")
    owner = door.engine(engine, probe.source, name)
    assert "allow_self_approval" in owner.run("apply", "-auto-approve", status=1)
    assert probe.applied() == []
    home.set(workspace, "auto_approve=true")
    client.run("apply", "-auto-approve")
    client.run("destroy", "-auto-approve", status=1)
    assert probe.applied() == ["1"] and home.resources(workspace)


@pytest.mark.parametrize("block", ["cloud", "remote"])
@pytest.mark.one_case
def test_auto_approve_overrides_no_policy(served, engine, block, probe, source, workspace):
    options = {"block": REMOTE} if block == "remote" else {}
    client = served.engine(engine, probe.source, f'name = "{workspace}"', **options).init()
    push_policy(served.home, source, workspace, "deny")
    for command in (["plan"], ["apply", "-auto-approve"], ["apply"]):
        assert "not today" in client.run(*command, input="yes\n", status=1)
    push_policy(served.home, source, workspace, "review")
    assert "not today" in client.run("apply", "-auto-approve", status=1)
    assert probe.applied() == []
    if block == "cloud":
        client.run("apply", input="yes\n")
        assert probe.applied() == ["1"]


def test_a_hold_and_a_pause_stop_an_engine(site, engine, probe, workspace):
    door = Door(site)
    home, client = door.home, door.engine(engine, probe.source, f'name = "{workspace}"').init()
    home.set(workspace, "paused=true", "pause_reason=a freeze")
    assert "a freeze" in client.run("apply", "-auto-approve", status=1)
    home.set(workspace, "paused=false", "provider_proxy=false")

    probe.close_gate()
    terminal = Terminal(client, "apply", "-auto-approve")
    wait_until(probe.events)
    processes.kill(processes.parts(home.worker_pid(workspace))["engine"])
    assert terminal.wait() == 1, terminal.text
    probe.open_gate()
    assert home.workspace(workspace)["hold"]
    for command in (["apply", "-auto-approve"], ["apply"], ["state", "rm", "terraform_data.probe"]):
        assert "furrow recover" in client.run(*command, input="yes\n", status=1)
    assert probe.applied() == ["1"]


@pytest.mark.both_homes
def test_a_log_is_framed_only_grows_and_needs_its_own_address(door, probe, workspace):
    door.home.set(workspace)
    token = door.token("--on", workspace)
    probe.close_gate()
    related = door.upload(workspace, probe.source)
    run = door.data("POST", "runs", attributes={"auto-apply": True}, relationships=related)["id"]
    url = door.data("GET", f"applies/{run}", token)["attributes"]["log-read-url"]

    def read(**query):
        return door.send("GET", url, params=query).content

    early = wait_until(lambda: b"Executing" in (text := read()) and text)
    assert read(offset=0) == b"\2"
    probe.open_gate()
    whole = wait_until(lambda: (text := read()).endswith(b"\3") and text)
    assert whole.startswith(early) and early.startswith(b"\2\n\n\n") and b"\3" not in early
    assert read(offset=0) == whole
    assert read(offset=7, limit=9) == whole[7:16] and read(offset=len(whole)) == b""

    assert not urlsplit(url).query
    guesses = [url[:-1] + "x", url.rpartition("/")[0], url.replace("/apply/", "/plan/")]
    assert [door.send("GET", guess).status_code for guess in guesses] == [404] * 3
    door.home.run("token", "revoke", token.split("_")[1])
    assert door.send("GET", url).status_code == 404


@pytest.mark.both_homes
def test_an_upload_is_noticed_and_serves_one_run_however_often_that_is_asked_for(door, workspace):
    door.home.set(workspace)
    version = door.data("POST", f"workspaces/ws-{workspace}/configuration-versions", attributes={})
    assert door.data("GET", f"configuration-versions/{version['id']}")["attributes"]["status"] == (
        "pending"
    )
    related = door.upload(workspace, HELLO)
    path = f"configuration-versions/{related['configuration-version']['data']['id']}"
    assert door.data("GET", path)["attributes"]["status"] == "uploaded"
    ids = {door.data("POST", "runs", relationships=related)["id"] for _ in range(3)}
    assert ids == {f"run-{run['id']}" for run in door.home.runs(workspace)} and len(ids) == 1


def test_a_download_leaves_the_doors_host_before_it_reaches_s3(stack_door, workspace):
    stack_door.home.apply(HELLO, workspace)
    version = stack_door.data("GET", f"workspaces/ws-{workspace}/current-state-version")
    url = version["attributes"]["hosted-state-download-url"]
    assert url.startswith(stack_door.url) and stack_door.send("GET", url).status_code == 401
    moved = stack_door.send("GET", url, stack_door.root)
    assert moved.status_code == 307 and urlsplit(moved.headers["Location"]).hostname != "localhost"
    assert stack_door.send("GET", moved.headers["Location"]).json() == stack_door.home.state(
        workspace
    )


def test_what_cannot_be_honoured_is_refused_by_name(served, client, workspace):
    assert "-generate-config-out" in client.run("plan", "-generate-config-out=a.tf", status=1)
    related = served.upload(workspace, HELLO)
    for name, value in [("allow-empty-apply", True), ("terraform-version", "1.5.7")]:
        answer = served.api("POST", "runs", attributes={name: value}, relationships=related)
        assert answer.status_code == 422 and name in answer.text
    found = served.data("GET", f"workspaces/ws-{workspace}")["attributes"]
    assert found["terraform-version"] == "latest" and not found["structured-run-output-enabled"]
    assert not served.home.workspace(workspace)["settings"].get("engine")


def test_variables_and_private_files_stay_out_of_a_release(stack_door, source, workspace):
    main = """variable "plain" { type = list(string) }
    module "near" { source = "../modules/near" }
    output "length" { value = length(var.plain[0]) }"""
    files = {
        "live/main.tf": main,
        "modules/near/main.tf": "",
        "live/.env": "KEY=canary-in-a-file",
        "live/terraform.tfvars": 'plain = ["canary"]',
    }
    root = source(files)
    stack_door.home.set(workspace, "working_directory=live")
    client = stack_door.engine(TOFU, root / "live", f'name = "{workspace}"').init()
    shown = client.run("apply", "-auto-approve", '-var=plain=["canary-${"$"}{text}"]')
    assert "length = 14" in shown and "canary" not in shown
    release = stack_door.home.runs(workspace)[0]["release"]
    packed = stack_door.home.stack.artifact(f"{workspace}/{release}/terraform-archive.zip")
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        assert "live/cloud.tf" in archive.namelist()
        assert not [name for name in archive.namelist() if b"canary" in archive.read(name)]

    smuggled = {"variables": [{"key": "plain", "value": '[]\nother = "canary"'}]}
    related = stack_door.upload(workspace, root)
    answer = stack_door.api("POST", "runs", attributes=smuggled, relationships=related)
    assert answer.status_code == 422 and "canary" not in answer.text


def test_a_log_line_that_is_json_is_shown(served, client, probe):
    (probe.source / "prerun.sh").write_text("""echo '{"type": "planned_change", "x": "kept"}'""")
    assert '"x": "kept"' in client.run("plan")


@pytest.mark.both_homes
def test_a_state_is_written_only_under_its_lock_and_never_backwards(door, workspace):
    home, place = door.home, f"workspaces/ws-{workspace}"
    home.apply(HELLO, workspace)
    state = home.state(workspace)

    def write(**changes):
        text = json.dumps({**state, **changes}).encode()
        fields = {"md5": hashlib.md5(text).hexdigest(), "state": base64.b64encode(text).decode()}
        return door.api("POST", f"{place}/state-versions", attributes=fields).status_code

    assert write(serial=9) == 409
    assert [door.api("POST", f"{place}/actions/lock").status_code for _ in range(2)] == [200, 409]
    assert [write(outputs={}), write(serial=9), write(serial=8)] == [409, 201, 409]
    assert home.state(workspace)["serial"] == 9
    assert "the state lock of" in home.run("state", "unlock", "any", "-w", workspace).stdout
    assert write(serial=10) == 409


def test_a_forced_push_of_another_lineage_can_be_undone(served, client, source, workspace):
    client.run("apply", "-auto-approve")
    state = served.home.state(workspace)
    foreign = {**state, "lineage": str(uuid.uuid4()), "resources": []}
    (path := source({}) / "foreign").write_text(json.dumps(foreign))
    client.run("state", "push", path, status=1)
    assert served.home.resources(workspace)
    version = served.home.workspace(workspace)["state"]["version"]
    client.run("state", "push", "-force", path)
    assert served.home.resources(workspace) == {}
    served.home.run("state", "rollback", version, "--force", "-w", workspace)
    assert served.home.state(workspace)["resources"] == state["resources"]


def test_a_server_that_is_stopping_lets_an_engine_see_its_apply_end(site, engine, probe):
    door = Door(site)
    probe.close_gate()
    terminal = Terminal(
        door.engine(engine, probe.source, 'name = "w"').init(), "apply", "-auto-approve"
    )
    wait_until(probe.events)
    door.server.terminate()
    probe.open_gate()
    assert terminal.wait() == 0 == door.server.wait(60), terminal.text


def test_no_promotion_leaves_an_uploads_template_behind(served, source, workspace):
    main, home, target = 'output "text" { value = file("text") }', served.home, f"{workspace}-prod"
    home.apply(source({"main.tf": main, "text": "old"}), target)
    uploaded = source({"main.tf": main, "text": "new"})
    served.engine(TOFU, uploaded, f'name = "{workspace}"').init().run("apply", "-auto-approve")
    promote = ("release", "deploy", home.runs(workspace)[0]["release"], "--from", workspace)
    refusal = home.run(*promote, "-w", target, "--auto-approve", ok=False).stderr
    assert "`text` is sealed, because an engine" in refusal and len(home.runs(target)) == 1
