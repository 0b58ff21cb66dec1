"""The provider proxy changes nothing: each case runs with it and without, on both engines."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.processes import descendants
from infra.paths import MIRROR, TERRAFORM

EPOCH = "2020-01-02T03:04:05Z"


class Side:
    """One workspace, with the proxy on (the default) or off."""

    def __init__(self, home, workspace, proxied):
        self.home, self.workspace, self.proxied = home, workspace, proxied
        if not proxied:
            home.run("workspace", "set", "-w", workspace, "provider_proxy=false")

    def run(self, *arguments, **options):
        return self.home.run(*arguments, "-w", self.workspace, **options)

    def latest(self):
        return self.home.json("run", "list", "-w", self.workspace)["runs"][0]

    def log(self):
        return self.home.run("run", "logs", self.latest()["id"]).stdout

    def state(self):
        state = json.loads(self.run("state", "pull").stdout.replace(self.workspace, "WS"))
        state["check_results"] = sorted(state.get("check_results") or [], key=str)
        return {key: value for key, value in state.items() if key not in ["lineage", "serial"]}

    def deploy(self, *arguments):
        """The plan as a person reads it, its counts, and the state after it."""
        printed = self.run(*arguments, "--auto-approve").stdout
        run = self.latest()
        assert (run["status"], run["plan"]["proxy"]) == ("applied", self.proxied)
        printed = printed.replace(run["id"], "RUN").replace(self.workspace, "WS")
        return {"plan": printed, "changes": run["changes"], "state": self.state()}

    def start_a_long_create(self, source):
        process = self.home.spawn("apply", source, "-w", self.workspace, "--auto-approve")
        for line in process.stderr:
            if "time_sleep.long: Creating" in line:
                # The engine says so just before it calls the provider.
                time.sleep(1)
                return process
        raise AssertionError(self.log())


@pytest.fixture
def sides(site, engine, workspace):
    env = {"FURROW_ENGINE": engine}
    return [Side(site.home(env=env), f"{workspace}-{on:d}", on) for on in [True, False]]


def same(sides, *arguments):
    proxied, direct = (side.deploy(*arguments) for side in sides)
    assert proxied == direct
    return proxied


def addresses(state):
    parts = ((each.get("module"), each["type"], each["name"]) for each in state["resources"])
    return {".".join(filter(None, each)) for each in parts}


FIRST = {
    "main.tf": f"""
        terraform {{
          required_providers {{
            time = {{ source = "hashicorp/time" }}
          }}
        }}
        module "outer" {{ source = "./outer" }}
        data "local_file" "note" {{ filename = "note.txt" }}
        ephemeral "random_password" "passing" {{ length = 12 }}
        resource "time_static" "old_name" {{
          rfc3339  = "{EPOCH}"
          triggers = {{ note = data.local_file.note.content }}
          provisioner "local-exec" {{
            command     = "test $(printf %s \\"$WORD\\" | wc -c) = 12"
            environment = {{ WORD = ephemeral.random_password.passing.result }}
          }}
        }}
        resource "random_shuffle" "forgotten" {{
          input = ["a", "b", "c"]
          seed  = "1"
        }}
        output "year" {{ value = provider::time::rfc3339_parse("{EPOCH}").year }}
        check "note" {{
          data "local_sensitive_file" "again" {{ filename = "note.txt" }}
          assert {{
            condition     = nonsensitive(data.local_sensitive_file.again.content) == "other"
            error_message = "The note differs."
          }}
        }}
    """,
    "note.txt": "hello",
    "outer/main.tf": 'module "inner" { source = "./inner" }',
    "outer/inner/main.tf.json": json.dumps(
        {"resource": {"time_offset": {"deep": {"base_rfc3339": EPOCH, "offset_days": 1}}}}
    ),
}

# It never names `time_offset`, which is now only in the state.
SECOND = {
    "main.tf": f"""
        resource "time_static" "new_name" {{
          rfc3339  = "{EPOCH}"
          triggers = {{ note = "hello" }}
        }}
        moved {{
          from = time_static.old_name
          to   = time_static.new_name
        }}
        removed {{
          from = random_shuffle.forgotten
          lifecycle {{ destroy = false }}
        }}
        import {{
          to = random_integer.found
          id = "4,1,9"
        }}
        resource "random_integer" "found" {{
          min = 1
          max = 9
        }}
    """
}


def test_the_language_gives_the_same_plans_and_states(sides, source):
    first = same(sides, "apply", source(FIRST))
    assert "module.outer.module.inner.time_offset.deep" in addresses(first["state"])
    assert first["state"]["outputs"]["year"]["value"] == 2020
    assert [check["status"] for check in first["state"]["check_results"]] == ["fail"]

    second = same(sides, "apply", source(SECOND))
    counts = {"add": 0, "change": 0, "destroy": 1, "import": 1, "move": 1, "forget": 1}
    assert second["changes"] == counts
    assert addresses(second["state"]) == {"time_static.new_name", "random_integer.found"}

    assert same(sides, "destroy")["state"]["resources"] == []


def test_a_committed_lock_file_is_honoured_and_left_alone(sides, source, engine):
    directory = source({"main.tf": f'resource "time_static" "a" {{ rfc3339 = "{EPOCH}" }}'})
    init = [engine, "init", f"-plugin-dir={MIRROR}"]
    subprocess.run(init, cwd=directory, env=sides[0].home.env, check=True, capture_output=True)
    locked = (directory / ".terraform.lock.hcl").read_text()
    assert "h1:" in locked

    assert addresses(same(sides, "apply", directory)["state"]) == {"time_static.a"}
    assert (directory / ".terraform.lock.hcl").read_text() == locked
    assert "Warning" not in sides[0].log()


def test_the_types_of_a_module_from_git_are_kept(sides, source):
    module = source({"main.tf": f'resource "time_static" "a" {{ rfc3339 = "{EPOCH}" }}'})
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in [["init"], ["add", "."], [*author, "commit", "-m", "Add"]]:
        subprocess.run(["git", *command], cwd=module, check=True, capture_output=True)
    directory = source({"main.tf": f'module "far" {{ source = "git::file://{module}" }}'})
    assert addresses(same(sides, "apply", directory)["state"]) == {"module.far.time_static.a"}


def test_an_encrypted_state_is_planned_without_the_proxy(embedded, source):
    encryption = """
        terraform {
          encryption {
            key_provider "pbkdf2" "a" {
              passphrase = "sixteen or more letters"
              iterations = 200000
            }
            method "aes_gcm" "a" { keys = key_provider.pbkdf2.a }
            state { method = method.aes_gcm.a }
          }
        }
    """
    first = source({"main.tf": encryption + 'resource "null_resource" "a" {}'})
    embedded.run("apply", first, "-w", "w", "--auto-approve")
    run = embedded.json("plan", source({"main.tf": encryption}), "-w", "w")
    assert (run["plan"]["proxy"], run["changes"]["destroy"]) == (False, 1)
    assert "is encrypted" in embedded.run("run", "logs", run["id"]).stdout


def test_two_aliases_keep_to_their_own_accounts(sides, source, moto):
    accounts = {"a": "111111111111", "b": "222222222222"}
    text = "".join(
        f"""
        provider "aws" {{
          alias = "{alias}"
          assume_role {{ role_arn = "arn:aws:iam::{account}:role/deployer" }}
        }}
        resource "aws_ssm_parameter" "{alias}" {{
          provider = aws.{alias}
          name     = "${{var.name}}-{alias}"
          type     = "String"
          value    = "{alias}"
        }}
        """
        for alias, account in accounts.items()
    )
    directory, results = source({"main.tf": text + 'variable "name" {}'}), []
    for side in sides:
        side.home.env["AWS_ENDPOINT_URL"] = moto.endpoint
        results.append(side.deploy("apply", directory, "--var", f"name={side.workspace}"))
    assert results[0] == results[1]
    resources = results[0]["state"]["resources"]
    made = {r["name"]: r["instances"][0]["attributes"]["arn"].split(":")[4] for r in resources}
    assert made == accounts


def test_a_provider_of_protocol_6(sides, source):
    files = {
        "main.tf": """
            data "helm_template" "chart" {
              name  = "greeting"
              chart = "./chart"
            }
            output "manifest" { value = data.helm_template.chart.manifest }
        """,
        "chart/Chart.yaml": "apiVersion: v2\nname: chart\nversion: 1.0.0\n",
        "chart/templates/map.yaml": "kind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n",
    }
    outputs = same(sides, "apply", source(files))["state"]["outputs"]
    assert "name: greeting" in outputs["manifest"]["value"]


@pytest.mark.parametrize("engine", [str(TERRAFORM)], ids=["terraform"])
def test_an_action_streams_its_progress(sides, source):
    text = """
        action "local_command" "count" {
          config {
            command   = "expr"
            arguments = ["4200", "+", "42"]
          }
        }
        resource "random_integer" "a" {
          min = 1
          max = 1
          lifecycle {
            action_trigger {
              events  = [after_create]
              actions = [action.local_command.count]
            }
          }
        }
    """
    same(sides, "apply", source({"main.tf": text}))
    for side in sides:
        logs = side.home.json("run", "logs", side.latest()["id"])
        assert any("4242" in entry["message"].split() for entry in logs["logs"])


LONG = {
    "main.tf": f"""
        resource "time_static" "first" {{ rfc3339 = "{EPOCH}" }}
        resource "time_sleep" "long" {{
          create_duration = "1h"
          depends_on      = [time_static.first]
        }}
    """
}


def test_a_provider_that_dies_is_not_taken_for_one_that_failed(sides, source):
    for side in sides:
        process = side.start_a_long_create(source(LONG))
        programs = {pid: Path(f"/proc/{pid}/exe").resolve() for pid in descendants(process.pid)}
        [provider] = [pid for pid, program in programs.items() if MIRROR in program.parents]
        os.kill(provider, signal.SIGKILL)
        process.communicate(timeout=120)
        assert side.latest()["status"] == "lost", side.log()


def test_the_engine_sees_only_the_types_in_use_whatever_is_set_after_the_plan(
    sides, source, engine, tmp_path
):
    text = f"""
        resource "time_static" "a" {{
          provisioner "local-exec" {{
            command = "{engine} providers schema -json > {tmp_path}/schema.json"
          }}
        }}
    """
    seen = []
    for side in sides:
        side.run("plan", source({"main.tf": text}))
        side.run("workspace", "set", f"provider_proxy={json.dumps(not side.proxied)}")
        side.run("run", "approve", side.latest()["id"])
        [schema] = json.loads((tmp_path / "schema.json").read_text())["provider_schemas"].values()
        seen.append(set(schema["resource_schemas"]))
    assert seen[0] == {"time_static"} < seen[1]


def test_a_plan_that_wants_a_type_is_made_again_without_the_proxy(sides, source):
    # An escape hides the type's name from a search of the text.
    text = f'{{"resource": {{"time_st\\u0061tic": {{"a": {{"rfc3339": "{EPOCH}"}}}}}}}}'
    sides[0].proxied = False
    assert addresses(same(sides, "apply", source({"main.tf.json": text}))["state"]) == {
        "time_static.a"
    }
    assert ["without the provider proxy" in side.log() for side in sides] == [True, False]
    assert "Error" not in sides[0].log()


def test_a_mistake_gets_the_same_error(sides, source):
    directory = source({"main.tf": 'resource "time_statik" "a" {}'})
    for side in sides:
        side.run("plan", directory, ok=False)
    assert sides[0].latest()["error"] == sides[1].latest()["error"]
    assert "time_static" in sides[0].latest()["error"]
