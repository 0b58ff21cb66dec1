"""Slips that must not destroy or overwrite anything."""

import hashlib
import json
import signal

from harness import git_servers
from harness.instances import listed, provision, spec
from harness.terminal import Terminal
from infra.paths import EXAMPLES

HELLO = EXAMPLES / "hello"


def resources(name, count, backend=None):
    block = f'terraform {{\n backend "s3" {{\n bucket = "b"\n key = "{backend}"\n }}\n}}\n'
    text = f'resource "terraform_data" "{name}" {{ count = {count} }}'
    return {"main.tf": (block if backend else "") + text}


def test_a_setting_approves_no_wipe(home, workspace, source):
    def apply(count):
        directory = source(resources("a", count))
        return json.loads(home.run("--json", "apply", directory, "-w", workspace, ok=None).stdout)

    home.set(workspace, "auto_approve=true")
    assert apply(20)["status"] == apply(10)["status"] == "applied"
    for count in (4, 0):
        waiting = apply(count)
        assert waiting["status"] == "planned" and "`auto_approve` does not" in waiting["warning"]
    refused = home.run("apply", source(resources("a", 0)), "-w", workspace, ok=False).stderr
    assert "right source" in refused and "--auto-approve" not in refused
    home.set(workspace, "auto_approve_destroy=true")
    assert apply(0)["status"] == "applied"


def test_the_source_of_another_backend_is_refused_until_it_is_accepted(home, workspace, source):
    home.set(workspace, "state=managed")
    home.apply(source(resources("a", 1, "prod")), workspace)
    other = source(resources("a", 2, "dns"))
    assert "'backend=s3:bucket=b,key=dns'" in home.apply(other, workspace, ok=False)["error"]
    # As in a workspace from before the setting, the base release tells.
    home.set(workspace, "backend=")
    assert "key=prod" in home.plan(other, workspace, "--preview")["warning"]
    home.set(workspace, "backend=s3:bucket=b,key=dns")
    assert home.apply(other, workspace)["changes"]["add"] == 1


def test_a_published_state_replaces_only_its_own_copies(embedded, moto, workspace):
    s3, home = moto.client("s3"), embedded
    s3.create_bucket(Bucket=workspace)
    home.env["AWS_ENDPOINT_URL"] = moto.endpoint
    for name in ("first", "second"):
        home.set(name, f"publish_state=s3://{workspace}/state")
    assert home.apply(HELLO, "first")["warning"] is None
    assert "did not write" in home.apply(HELLO, "second")["warning"]
    s3.put_object(Bucket=workspace, Key="other", Body=json.dumps(home.state("second")))
    home.set("third", f"publish_state=s3://{workspace}/other")
    assert "did not write" in home.apply(HELLO, "third")["warning"]
    clone = json.dumps(home.state("first"))
    home.run("state", "push", "-", "--force", "-w", "second", input=clone)
    assert "did not write" in home.apply(HELLO, "second", "--var", "name=clone")["warning"]
    assert home.apply(HELLO, "first", "--var", "name=again")["warning"] is None
    assert home.json("state", "rollback", "1", "-w", "first")["warning"] is None
    published = s3.get_object(Bucket=workspace, Key="state")["Body"].read()
    assert json.loads(published) == home.state("first")


def test_an_instance_has_its_say_in_its_own_destruction(home, workspace, tmp_path):
    home.set(workspace, "auto_approve_instances=true")
    farewell = {"local-exec": {"when": "destroy", "command": f"touch {tmp_path}/gone"}}
    kept = provision(home, workspace, spec(body={"lifecycle": {"prevent_destroy": True}}))
    polite = provision(home, workspace, spec(body={"provisioner": [farewell]}))
    home.run("instance", "destroy", kept, "-w", workspace, ok=False)
    home.run("instance", "destroy", polite, "-w", workspace)
    assert list(home.resources(workspace)) == [f"terraform_data.{kept}"]
    assert "prevent_destroy" in listed(home, workspace)[kept]["Error"]
    assert (tmp_path / "gone").exists()

    home.run("state", "rm", f"terraform_data.{kept}", "-w", workspace)
    home.run("instance", "destroy", kept, "-w", workspace)
    assert listed(home, workspace) == {}


def test_an_ssh_host_whose_key_changes_is_refused(home, workspace, source, tmp_path):
    git_servers.repository(tmp_path / "module.git", {"main.tf": ""})
    with git_servers.ssh_server(tmp_path) as server:
        store = ["secret", "set", server.host, "--git-host", "-w", workspace]
        home.run(*store, input=server.private_key)
        url = server.url("module.git")
        directory = source({"main.tf": f'module "m" {{ source = "git::{url}" }}'})
        home.plan(directory, workspace)
        server.change_host_key()
        assert (
            "key verification failed" in home.plan(directory, workspace, ok=False)["error"].lower()
        )
        if home.stack:
            home.stack.upload(f"{workspace}/a.request.json", json.dumps({"source": {"git": url}}))
            refusal = home.stack.rested(workspace, 3)["error"]
        else:
            refusal = home.run("plan", url, "-w", workspace, ok=False).stderr
        assert "not the one that is known" in refusal
        home.run(*store, input=server.private_key)
        home.plan(directory, workspace)


def test_a_new_workspace_and_anothers_plan_are_asked_about_or_named(embedded):
    terminal = Terminal(embedded, "workspace", "set", "-w", "prdo", "paused=true")
    terminal.answer("so this creates it", "n")
    assert terminal.wait() == 1 and embedded.json("workspace", "list")["workspaces"] == []
    stored = embedded.run("secret", "set", "A", "--env", "-w", "w", input="value")
    assert "There is no workspace `w`" in stored.stderr
    assert "no workspace" not in embedded.set("w", "retries=0").stderr

    theirs = embedded.plan(HELLO, "w", env={"USER": "colleague"})
    terminal = Terminal(embedded, "plan", HELLO, "-w", "w")
    terminal.answer(f"supersedes run {theirs['id']} of colleague", "")
    assert terminal.wait() == 1 and embedded.show(theirs)["status"] == "planned"
    assert "of colleague" in embedded.run("plan", HELLO, "-w", "w").stderr

    terminal = Terminal(embedded, "apply", HELLO, "-w", "w")
    terminal.expect("Only `yes` approves")
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.wait() == 1 and "supersedes" not in terminal.text
    assert embedded.runs("w")[0]["status"] == "aborted"


def test_wrong_bytes_cannot_take_a_releases_name(stack, workspace):
    contents = {"sha256": hashlib.sha256(b"right").hexdigest(), "directory": "."}
    stage = {"workspace": workspace, "contents": {**contents, "import_existing": False}}
    for body, status in [(b"wrong", 409), (b"right", 200)]:
        name = stack.api("POST", "stage-release", stage)[1]["release"]
        key = f"staged/{workspace}/{name}/terraform-archive.zip"
        stack.client("s3").put_object(Bucket=stack.resources["StateBucket"], Key=key, Body=body)
        publish = {"workspace": workspace, "release": name}
        assert stack.api("POST", "publish-release", publish)[0] == status
    assert stack.artifact(f"{workspace}/{name}/terraform-archive.zip") == b"right"
