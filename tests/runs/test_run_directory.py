"""What a configuration sees of where it runs, and what becomes of the files that it writes."""

import json
import shutil

import pytest
from test_formats import restore

from harness import archive, sources
from harness.state_server import serving_states
from infra.install import ALL_ENGINES
from infra.paths import TERRAFORM

NAMED = 'output "name" { value = "${basename(dirname(path.cwd))}/${basename(path.cwd)}" }\n'
WRITER = """
variable "text" { default = "one" }
resource "local_file" "config" {
  filename = "${path.module}/out/config"
  content  = var.text
}
resource "terraform_data" "key" {
  provisioner "local-exec" { command = "echo only-copy > key; echo above > ../note" }
}
"""


def test_the_folder_keeps_the_names_of_the_first_source(home, workspace, tmp_path):
    first = sources.write(tmp_path / "prod/network", {"main.tf": NAMED})
    home.apply(first, workspace)
    assert home.outputs(workspace) == {"name": "prod/network"}

    moved = shutil.copytree(first, tmp_path / "ci/checkout")
    sources.write(
        tmp_path, {"m/main.tf": "", "ci/checkout/m.tf": 'module "m" { source = "../../m" }'}
    )
    assert home.plan(first, workspace, "--preview")["plan"]["has_changes"] is False
    (moved / "m.tf").rename(first / "m.tf")
    assert home.plan(moved, workspace)["status"] == "no_changes"
    assert home.plan(first, workspace)["status"] == "no_changes"


def test_an_uploads_folder_serves_a_later_job(stack, workspace, source):
    stack.upload(f"{workspace}/v1.tar.gz", archive(source({"network/main.tf": NAMED})))
    stack.rested(workspace)
    stack.send("plan", {"id": "a", "action": "plan", "workspace": workspace, "release": "v1"})
    assert "/network" in stack.describe("plan", run=stack.rested(workspace, 2)["id"])["text"]


def test_a_workspace_of_an_earlier_release_keeps_its_folder_and_default(embedded, source):
    restore(embedded, "1.json")
    reads = 'output "workspace" { value = terraform.workspace }'
    embedded.apply(source({"main.tf": NAMED + reads}), "app")
    assert embedded.outputs("app") == {"name": "app/source", "workspace": "default"}


@pytest.mark.parametrize("state", ["managed", "own"])
def test_the_engines_workspace_is_the_settings(home, workspace, source, moto, state):
    moto.client("s3").create_bucket(Bucket=workspace)
    backend = {"bucket": workspace, "key": "a", "region": "us-east-1", "use_path_style": True}
    backend |= {"access_key": "test", "secret_key": "test"}
    backend["endpoints"] = dict.fromkeys(["s3", "sts", "iam"], moto.endpoint)
    directory = source(
        {
            "backend.tf.json": json.dumps({"terraform": {"backend": {"s3": backend}}}),
            "main.tf": 'module "m" { source = "./m" }\noutput "name" { value = module.m.name }',
            "m/main.tf.json": '{"output": {"name": {"value": "logs-${terraform.workspace}"}}}',
        }
    )
    home.set(workspace, f"state={state}")
    assert "engine_workspace=NAME" in home.apply(directory, workspace, ok=False)["error"]
    empty = {"version": 4, "serial": 1, "lineage": "a", "terraform_version": "1.5.7"}
    moto.client("s3").put_object(Bucket=workspace, Key="env:/eu/a", Body=json.dumps(empty))
    home.set(workspace, "engine_workspace=eu")
    home.apply(directory, workspace)
    assert home.outputs(workspace) == {"name": "logs-eu"}


def test_another_http_state_is_read_with_the_users_credentials(home, workspace, source):
    with serving_states("reader:letmein") as server:
        outputs = {"id": {"value": "n-1", "type": "string"}}
        server.states["/net"] = json.dumps({"version": 4, "serial": 1, "outputs": outputs}).encode()
        given = {"USERNAME": "reader", "PASSWORD": "letmein", "LOCK_ADDRESS": f"{server.url}/lock"}
        for name, value in given.items():
            home.run("secret", "set", f"TF_HTTP_{name}", "--env", "-w", workspace, input=value)

        def reading(config):
            data = {"terraform_remote_state": {"net": {"backend": "http", "config": config}}}
            output = {"id": {"value": "${data.terraform_remote_state.net.outputs.id}"}}
            return source({"main.tf.json": json.dumps({"data": data, "output": output})})

        home.apply(reading({"address": f"{server.url}/net"}), workspace)
        assert home.outputs(workspace) == {"id": "n-1"}
        assert set(server.asked) == {("GET", "/net", "reader:letmein")}
    # It would find the workspace's own address in the environment.
    assert "an `address`" in home.run("plan", reading({}), "-w", workspace, ok=False).stderr


def test_written_files_are_kept_and_those_in_the_state_come_back(home, workspace, source, tmp_path):
    directory = source({"main.tf": WRITER})
    run = home.apply(directory, workspace)
    assert run["files"] == ["../note", "key", "out/config"]
    home.run("run", "files", run["id"], "--out", tmp_path)
    found = {name: (tmp_path / name).read_text() for name in ("_parent/note", "key", "out/config")}
    assert found == {"_parent/note": "above\n", "key": "only-copy\n", "out/config": "one"}
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600
    assert home.json("drift", "-w", workspace)["status"] == "no_changes"

    second = home.apply(directory, workspace, "--var", "text=two")
    assert (
        "other content"
        in home.run("run", "files", second["id"], "--out", tmp_path, ok=False).stderr
    )
    assert "files" not in home.apply(directory, workspace, "--var", "text=two")
    assert home.json("drift", "-w", workspace)["status"] == "no_changes"
    # As in a working copy, a file that the user has put there since is what the engine finds.
    sources.write(directory, {"out/config": "edited"})
    assert home.plan(directory, workspace, "--var", "text=two")["changes"]["add"] == 1
    if home.stack:
        reader = home.stack.user("approver")
        refused = home.run("run", "files", run["id"], "--out", tmp_path, env=reader, ok=False)
        assert "may not call" in refused.stderr


def test_a_provisioners_file_comes_back_and_a_sensitive_name_is_hidden(embedded, source):
    main = """resource "terraform_data" "a" {
      provisioner "local-exec" { command = "echo id-123 > id.txt" }
      provisioner "local-exec" {
        when    = destroy
        command = "grep id-123 id.txt"
      }
    }
    resource "local_file" "a" {
      filename = sensitive("hush.txt")
      content  = "a"
    }"""
    run = embedded.apply(source({"main.tf": main}), "w")
    assert run["files"] == ["(sensitive)", "id.txt"]
    assert "hush" not in embedded.run("run", "logs", run["id"]).stdout
    embedded.run("destroy", "-w", "w", "--auto-approve")


def test_a_selected_workspace_must_be_named(embedded, source):
    directory = source({"main.tf": NAMED, ".terraform/environment": "prod"})
    assert "engine_workspace=prod" in embedded.run("plan", directory, "-w", "w", ok=False).stderr
    embedded.set("w", "engine_workspace=prod")
    embedded.apply(directory, "w")


def test_a_number_is_as_secret_as_a_text(embedded, source):
    main = """variable "pin" { type = number }
    variable "code" { sensitive = true }
    resource "terraform_data" "a" { input = nonsensitive(var.code) }
    output "pin" { value = { pin = var.pin } }"""
    embedded.run("secret", "set", "pin", "--var", "-w", "w", input="73915824")
    directory = source({"main.tf": main, "a.auto.tfvars": "code = 98765432"})
    said = embedded.run("apply", directory, "-w", "w", "--auto-approve")
    shown = said.stdout + said.stderr + embedded.run("output", "-w", "w").stdout
    assert "(sensitive)" in shown and "73915824" not in shown and "98765432" not in shown


def test_files_outlive_a_failure_and_one_too_large_is_named(embedded, source):
    command = "echo a > small; truncate -s 65M large; exit 1"
    failing = f"""resource "terraform_data" "a" {{
      provisioner "local-exec" {{ command = "{command}" }}
    }}"""
    run = embedded.apply(source({"main.tf": failing}), "w", ok=False)
    assert run["files"] == ["small"] and "large" in run["warning"] and "64 MiB" in run["warning"]


def test_a_computed_path_above_the_source_fails_with_the_cure(embedded, source):
    reads = 'variable "up" { default = ".." }\noutput "a" { value = file("${var.up}/a.txt") }'
    root = source({"a.txt": "a", "app/main.tf": reads})
    assert "--directory" in embedded.run("plan", root / "app", "-w", "w", ok=False).stderr
    embedded.apply(root, "w", "--directory", "app")


def test_a_variable_that_nothing_declares_is_named(home, workspace, source):
    directory = source({"main.tf": 'variable "region" { default = "a" }\n' + NAMED})
    refused = home.run("apply", directory, "-w", workspace, "--var", "regoin=b", ok=False)
    assert "`regoin`" in refused.stderr and "`region`" in refused.stderr
    home.run("secret", "set", "tokn", "--var", "-w", workspace, input="a-long-value")
    run = home.apply(directory, workspace)
    assert "`tokn`" in run["warning"] and len(home.runs(workspace)) == 1


def test_a_variable_has_one_rank_in_every_command(embedded, source):
    embedded.env["FURROW_ENGINE"] = str(TERRAFORM)
    main = """variable "kind" {
      type  = string
      const = true
    }
    module "m" { source = "./${var.kind}" }"""
    files = {"main.tf": main, "z.auto.tfvars": 'kind = "absent"'}
    embedded.apply(
        source({**files, "a/main.tf": 'resource "terraform_data" "a" {}'}), "w", "--var=kind=a"
    )
    embedded.run("state", "mv", "module.m.terraform_data.a", "module.m.terraform_data.b", "-w", "w")
    assert list(embedded.resources("w")) == ["module.m.terraform_data.b"]


def test_an_older_opentofu_gets_the_key_to_its_plan_at_the_apply(embedded, source):
    embedded.env["FURROW_ENGINE"] = str(ALL_ENGINES["opentofu@1.9.1"])
    main = """variable "phrase" {}
    terraform {
      encryption {
        key_provider "pbkdf2" "a" {
          passphrase = var.phrase
          iterations = 200000
        }
        method "aes_gcm" "a" { keys = key_provider.pbkdf2.a }
        plan { method = method.aes_gcm.a }
      }
    }
    resource "terraform_data" "a" {}"""
    embedded.run("secret", "set", "phrase", "--var", "-w", "w", input="the right phrase, and long")
    files = {"main.tf": main, "z.auto.tfvars": 'phrase = "a wrong phrase, and long too"'}
    assert "files" not in embedded.apply(source(files), "w")
    assert list(embedded.resources("w")) == ["terraform_data.a"]
