"""Pushing, pulling, editing and protecting a state."""

import json

import pytest

from harness import wait_until
from harness.listener import Listener
from infra.paths import EXAMPLES

HELLO = EXAMPLES / "hello"
TWO = {"main.tf": 'resource "terraform_data" "a" { count = 2 }'}


def state(serial=1, lineage="one", resources=None, **fields):
    instance = {"schema_version": 0, "attributes": {"id": "i-1"}}
    provider = 'provider["terraform.io/builtin/terraform"]'
    block = {"mode": "managed", "type": "terraform_data", "name": "a", "provider": provider}
    resources = [{**block, "instances": [instance]}] if resources is None else resources
    header = {"version": 4, "terraform_version": "1.5.7", "serial": serial, "lineage": lineage}
    return json.dumps({**header, "outputs": {}, "resources": resources, **fields})


def push(home, workspace, text, *args, **options):
    return home.run("state", "push", "-", "-w", workspace, *args, input=text, **options)


def pull(home, workspace, *args):
    return home.run("state", "pull", "-w", workspace, *args).stdout


def test_a_pushed_state_comes_back_byte_for_byte(home, workspace):
    odd = state(note="é", big=12345678901234567890123).replace(", ", " ,\r\n\t").encode() + b"\n\n"
    (home.directory / "odd.tfstate").write_bytes(odd)
    home.run("state", "push", "odd.tfstate", "-w", workspace)
    assert home.spawn("state", "pull", "-w", workspace, text=False).communicate()[0] == odd

    (home.directory / "wide.tfstate").write_bytes(state(2).encode("utf-16"))
    home.run("state", "push", "wide.tfstate", "-w", workspace)
    assert pull(home, workspace) == state(2)
    versions = json.loads(pull(home, workspace, "--all"))
    assert {name: each["serial"] for name, each in versions.items()} == {
        f"{workspace}.1": 1,
        f"{workspace}.2": 2,
    }
    home.run("state", "pull", "--all", "--out", "backup")
    assert (home.directory / f"backup/{workspace}.tfstate").read_text() == state(2)


def test_a_bad_state_never_replaces_a_good_one(home, workspace):
    good = state(5)
    push(home, workspace, good)
    for bad, reason in [
        ("", "empty"),
        (state(6)[:-20], "cut short"),
        ('{"name": "a package"}', "not a state"),
        ('{"version": 1, "serial": 9}', "too old"),
        (state(6, version=5), "newer"),
        (state(6, version=3, backend={"type": "s3"}), "which backend"),
        (state(6, "other"), "lineage"),
        (state(4), "serial"),
        (state(6, resources=[]), "no resources"),
    ]:
        assert reason in push(home, workspace, bad, ok=False).stderr
    assert "empty" in push(home, workspace, "", "--force", ok=False).stderr
    assert pull(home, workspace) == good

    push(home, workspace, state(1, "other"), "--force")
    assert "--force" in home.run("state", "rollback", "1", "-w", workspace, ok=False).stderr
    home.run("state", "rollback", "1", "--force", "-w", workspace)
    assert pull(home, workspace) == good
    history = home.json("state", "history", "-w", workspace)["versions"]
    assert [each["version"] for each in history] == [3, 2, 1]


def test_edits_append_versions_and_deleting_keeps_the_fence(home, workspace, source):
    home.apply(source(TWO), workspace)
    before = home.resources(workspace)
    moved = 'module.m.terraform_data.b["x.\\"y\\""]'
    home.run("state", "mv", "terraform_data.a[0]", moved, "-w", workspace)
    home.run("state", "rm", "terraform_data.a[1]", "-w", workspace)
    assert home.run("state", "list", "-w", workspace).stdout == f"{moved}\n"
    home.run("state", "rm", "terraform_data.absent", "-w", workspace, ok=False)
    home.run("state", "rollback", "1", "-w", workspace)
    assert home.resources(workspace) == before
    assert home.apply(source(TWO), workspace)["status"] == "no_changes"

    assert "2 resources" in home.run("workspace", "delete", "-w", workspace, ok=False).stderr
    home.run("destroy", "-w", workspace, "--auto-approve")
    old = home.workspace(workspace)
    home.run("workspace", "delete", "-w", workspace)
    assert workspace not in home.run("workspace", "list").stdout
    home.apply(source(TWO), workspace)
    new = home.workspace(workspace)
    assert new["fence"] > old["fence"] and new["state"]["version"] > old["state"]["version"]


def test_a_state_that_cannot_be_read_is_never_taken_for_none(home, workspace):
    home.set(workspace, "retries=0")
    home.apply(HELLO, workspace)
    with home.refusing_states(workspace):
        run = home.plan(HELLO, workspace, ok=False)
    assert (run["status"], run["changes"]) == ("failed", None)
    assert "cannot read" in run["error"] and f"states/{workspace}/versions" in run["error"]


def test_an_encrypted_state_is_kept_and_never_shown_as_empty(embedded, source):
    encryption = """
    variable "passphrase" { sensitive = true }
    terraform {
      encryption {
        key_provider "pbkdf2" "key" {
          passphrase    = var.passphrase
          iterations    = 200000
          hash_function = "sha256"
        }
        method "aes_gcm" "aes" { keys = key_provider.pbkdf2.key }
        state { method = method.aes_gcm.aes }
        plan { method = method.aes_gcm.aes }
      }
    }"""
    embedded.run("secret", "set", "passphrase", "--var", "-w", "w", input="correct horse battery")
    configuration = source({**TWO, "encryption.tf": encryption})
    embedded.apply(configuration, "w")
    assert embedded.plan(configuration, "w")["status"] == "no_changes"
    assert "encrypted" in embedded.run("describe", "-w", "w", ok=False).stderr
    push(embedded, "copy", pull(embedded, "w"))
    for name in ("w", "copy"):
        assert "encrypted" in embedded.run("workspace", "delete", "-w", name, ok=False).stderr
    embedded.run("destroy", "-w", "w", "--auto-approve")
    embedded.run("workspace", "delete", "-w", "w")


def test_a_copy_is_published_for_remote_state(home, workspace, stack):
    if not home.stack:
        home.env["AWS_ENDPOINT_URL"] = stack.endpoint
    key = f"_published/{workspace}.tfstate"
    home.apply(HELLO, workspace)
    home.set(workspace, f"publish_state=s3://{stack.outputs['ArtifactsBucket']}/{key}")
    assert home.apply(HELLO, workspace)["warning"] is None
    assert stack.artifact(key).decode() == pull(home, workspace)

    home.set(workspace, "publish_state=s3://no-such-bucket/key")
    listener = Listener(home, workspace)
    run = home.apply(HELLO, workspace, "--var", "name=again")
    assert run["status"] == "applied" and "publish_state" in run["warning"]
    (event,) = wait_until(
        lambda: [
            each
            for each in listener.events()
            if each["needs_person"] and each["status"] == "applied"
        ]
    )
    assert event["run"] == run["id"]


@pytest.mark.parametrize(
    "files",
    [
        {"backend.tf": 'terraform {\n  backend "gcs" {}\n}'},
        {"cloud.tf": 'terraform {\n  cloud {\n    organization = "a"\n  }\n}'},
        {"zz_override.tf": 'terraform {\n  backend "local" {}\n}'},
        {"terraform.tfstate": state()},
        {"terraform.tfstate.d/prod/terraform.tfstate": state()},
    ],
    ids=["backend", "cloud", "override", "local state", "local workspace"],
)
def test_a_source_with_a_state_of_its_own_needs_a_choice(embedded, source, files):
    configuration = source({**TWO, **files})
    assert "state=managed" in embedded.apply(configuration, "w", ok=False)["error"]
    embedded.set("w", "state=managed")
    embedded.apply(configuration, "w")
    assert len(embedded.resources("w")) == 2
    assert "state migrate" in embedded.set("w", "state=own", ok=False).stderr


def test_a_backend_that_appears_after_rendering_is_caught(embedded, source):
    script = r"""printf 'terraform {\n backend "local" {}\n}\n' > zz_override.tf"""
    run = embedded.apply(source({**TWO, "prerun.sh": script}), "w", ok=False)
    assert "`local` backend" in run["error"]
