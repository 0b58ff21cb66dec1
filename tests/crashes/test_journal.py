"""The write-ahead journal, gentle stops, and other ways to lose something."""

import json
import os
import random
import signal
import subprocess
import time
import uuid

import pytest

from harness import SHORT_LEASE, processes, wait_until
from harness.state_server import serving_states
from infra.install import ALL_ENGINES

CANCELS = int(os.environ.get("FURROW_CANCELS", "1"))

# It holds the apply with nothing in flight: `time_static` has answered, and its provisioner waits.
GATE = """
resource "time_static" "gate" {
  rfc3339    = "2020-01-02T03:04:05Z"
  depends_on = [%s]
  provisioner "local-exec" {
    command = "cd FOLDER; touch reached; until [ -e open ]; do sleep 0.05; done"
  }
}
resource "null_resource" "later" { depends_on = [time_static.gate] }
"""

VARIED = {
    "main.tf": """
        variable "hidden" {
          default   = "a-canary-in-the-journal"
          sensitive = true
        }
        provider "time" { alias = "other" }
        locals { day = time_static.first.day }
        resource "time_static" "first" {
          provider = time.other
          rfc3339  = "2020-01-02T03:04:05Z"
          triggers = { open = "a", hidden = var.hidden }
          lifecycle { create_before_destroy = true }
        }
        module "m" {
          source    = "./m"
          for_each  = toset(["a.b]"])
          day       = local.day
          providers = { time = time.other }
        }
        resource "random_shuffle" "alike" {
          count = 4
          input = ["a", "b"]
          seed  = module.m["a.b]"].hour
        }
        resource "local_sensitive_file" "key" {
          filename = "FOLDER/key"
          content  = "a-canary-in-the-journal"
        }
    """
    + GATE % "random_shuffle.alike, local_sensitive_file.key",
    "m/main.tf": """
        terraform {
          required_providers {
            time = { source = "hashicorp/time" }
          }
        }
        variable "day" {}
        resource "time_offset" "a" {
          for_each     = toset(["x"])
          base_rfc3339 = "2020-01-02T03:04:05Z"
          offset_days  = var.day
        }
        output "hour" { value = time_offset.a["x"].hour }
    """,
}
PASSWORD = 'resource "random_password" "db" { length = 20 }\n' + GATE % "random_password.db"


@pytest.fixture
def gated(source, tmp_path):
    return lambda files: source({n: t.replace("FOLDER", str(tmp_path)) for n, t in files.items()})


def kill_at_the_gate(home, directory, folder, victim, workspace="w"):
    run = home.plan(directory, workspace)
    home.spawn("run", "approve", run["id"])
    wait_until((folder / "reached").exists, 120)
    processes.kill(processes.parts(home.worker_pid(workspace))[victim])
    if victim in ("proxy", "provider"):
        (folder / "open").touch()
    run = processes.ended(home, run)
    (folder / "open").touch()
    return run


def blocks(state):
    for block in state["resources"]:
        for each in block["instances"]:
            each["sensitive_attributes"].sort(key=str)
    return {(b.get("module"), b["type"], b["name"]): b for b in state["resources"]}


@pytest.mark.parametrize("name", ALL_ENGINES)
@pytest.mark.one_case
def test_the_repaired_state_is_the_one_that_the_engine_would_have_written(
    site, gated, tmp_path, name
):
    home, directory = site.home(env={"FURROW_ENGINE": str(ALL_ENGINES[name])}), gated(VARIED)
    run = kill_at_the_gate(home, directory, tmp_path, "engine")
    assert (run["status"], run["unrecorded"], home.workspace("w")["hold"]) == ("lost", [], None)
    repaired = blocks(home.state("w"))
    assert repaired[None, "time_static", "gate"]["instances"][0].pop("status") == "tainted"
    assert (
        home.plan(directory, "w")["changes"] | {"add": 2, "change": 0, "destroy": 1}
        == home.runs("w")[0]["changes"]
    )

    home.apply(directory, "whole")
    whole = blocks(home.state("whole"))
    del whole[None, "null_resource", "later"]
    for each in (each for block in whole.values() for each in block["instances"]):
        # Terraform writes it for an object that has no identity too.
        if "identity" not in each:
            each.pop("identity_schema_version", None)
    assert repaired == whole
    views = (home.directory / "h/store/state/views").rglob("*")
    assert not [path for path in views if path.is_file() and b"a-canary" in path.read_bytes()]


@pytest.mark.both_homes
def test_a_dead_worker_needs_no_hold_and_its_password_is_kept(new_home, gated, tmp_path):
    home = new_home(SHORT_LEASE)
    leak = "echo '${random_password.db.result}' > password; touch reached"
    directory = gated({"main.tf": PASSWORD.replace("touch reached", leak)})
    run = kill_at_the_gate(home, directory, tmp_path, "worker")
    assert (run["status"], run["unrecorded"], home.workspace("w")["hold"]) == ("lost", [], None)
    password = (tmp_path / "password").read_text().strip()
    assert home.apply(directory, "w")["changes"]["add"] == 2
    assert (tmp_path / "password").read_text().strip() == password
    assert password not in json.dumps(
        [home.json("run", "logs", run["id"]), home.json("describe", "-w", "w")], ensure_ascii=False
    )


def test_a_build_that_dies_is_repaired_by_a_function(site, new_stack, gated, tmp_path):
    stack = new_stack(env=SHORT_LEASE)
    home = site.home(stack)
    home.set("w", "runner=codebuild")
    run = home.plan(gated({"main.tf": PASSWORD}), "w")
    home.spawn("run", "approve", run["id"])
    (variables,) = wait_until(stack.builds)
    build = stack.start_build(variables)
    wait_until((tmp_path / "reached").exists, 120)
    build.kill()
    build.wait()
    run = processes.ended(home, run)
    assert (run["status"], run["unrecorded"], home.workspace("w")["hold"]) == ("lost", [], None)
    assert set(home.resources("w")) == {"random_password.db", "time_static.gate"}
    assert len(stack.builds()) == 1


RELEASE = """
provider "helm" {
  kubernetes = { config_path = "FOLDER/kubeconfig" }
}
resource "helm_release" "a" {
  name  = "greeting"
  chart = "./chart"
  wait  = false
}
"""


def test_an_object_of_a_provider_of_protocol_6_is_repaired(embedded, cluster, gated, tmp_path):
    cluster.kubeconfig(tmp_path / "kubeconfig")
    chart = {
        "chart/Chart.yaml": "apiVersion: v2\nname: chart\nversion: 1.0.0\n",
        "chart/templates/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n",
    }
    directory = gated({"main.tf": RELEASE + GATE % "helm_release.a", **chart})
    run = kill_at_the_gate(embedded, directory, tmp_path, "engine")
    assert (run["status"], run["unrecorded"]) == ("lost", [])
    (release,) = blocks(embedded.state("w"))[None, "helm_release", "a"]["instances"]
    assert release["attributes"]["metadata"]["revision"] == 1
    changes = embedded.plan(directory, "w")["changes"]
    assert (changes["add"], changes["change"], changes["destroy"]) == (2, 0, 1)


def test_under_its_own_backend_recover_writes_the_journal(site, gated, tmp_path):
    home = site.home(env=SHORT_LEASE)
    with serving_states("a:b") as server:
        backend = {"address": f"{server.url}/s", "username": "a", "password": "b"}
        declared = json.dumps({"terraform": {"backend": {"http": backend}}})
        home.set("w", "state=own")
        run = kill_at_the_gate(
            home, gated({"main.tf": PASSWORD, "b.tf.json": declared}), tmp_path, "worker"
        )
        assert not run["unrecorded"] and home.workspace("w")["hold"]
        home.run("recover", "-w", "w")
        assert {block["name"] for block in json.loads(server.states["/s"])["resources"]} == {
            "db",
            "gate",
        }


SLOW = """
resource "time_sleep" "slow" { create_duration = "%s" }
resource "null_resource" "later" { depends_on = [time_sleep.slow] }
"""


def start_slow(home, source, workspace, duration):
    process = home.spawn(
        "apply", source({"main.tf": SLOW % duration}), "-w", workspace, "--auto-approve"
    )
    next(line for line in process.stderr if "time_sleep.slow: Creating" in line)
    return process, home.runs(workspace)[0]


def test_a_cancel_lets_a_running_create_finish(home, workspace, source):
    _, run = start_slow(home, source, workspace, "8s")
    assert "Waiting for time_sleep.slow" in home.run("run", "cancel", run["id"]).stderr
    assert (home.show(run)["status"], home.workspace(workspace)["hold"]) == ("cancelled", None)
    (block,) = home.state(workspace)["resources"]
    assert block["name"] == "slow" and "status" not in block["instances"][0]


@pytest.mark.parametrize("is_proxied", [True, False])
def test_a_create_that_a_stop_cuts_off_is_named(home, workspace, source, is_proxied):
    home.set(workspace, f"provider_proxy={json.dumps(is_proxied)}")
    process, run = start_slow(home, source, workspace, "1h")
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    if is_proxied:
        next(line for line in process.stderr if "Waiting for time_sleep.slow" in line)
        process.send_signal(signal.SIGINT)
    assert process.wait(60) == 1
    assert [each["address"] for each in home.show(run)["unrecorded"]] == ["time_sleep.slow"]
    assert home.workspace(workspace)["hold"]


def test_cancels_during_creates_leave_no_orphan_and_no_taint(embedded, source, moto):
    name, ec2, chance = uuid.uuid4().hex, moto.client("ec2"), random.Random(0)
    embedded.env["AWS_ENDPOINT_URL"] = moto.endpoint
    main = f"""resource "aws_vpc" "a" {{
      count      = 80
      cidr_block = "10.0.0.0/16"
      tags       = {{ Round = "{name}-${{var.round}}" }}
    }}
    variable "round" {{ type = string }}"""
    for turn in range(CANCELS):
        workspace = f"w{turn}"
        run = embedded.plan(source({"main.tf": main}), workspace, f"--var=round={turn}")
        approver = embedded.spawn("run", "approve", run["id"])
        next(line for line in approver.stderr if "Creating" in line)
        time.sleep(chance.uniform(0, 0.5))
        approver.terminate()
        approver.communicate(timeout=120)
        assert embedded.show(run)["status"] == "cancelled"
        found = ec2.describe_vpcs(Filters=[{"Name": "tag:Round", "Values": [f"{name}-{turn}"]}])
        known = embedded.json("describe", "-w", workspace)["resources"]
        assert {vpc["VpcId"] for vpc in found["Vpcs"]} == {each["id"] for each in known}
        assert known and not any(each["tainted"] for each in known)
        for each in known:
            ec2.delete_vpc(VpcId=each["id"])


def test_a_dead_proxy_ends_the_apply_and_names_its_call(embedded, source):
    process, run = start_slow(embedded, source, "w", "1h")
    time.sleep(1)
    processes.kill(processes.parts(process.pid)["proxy"])
    assert process.wait(60) == 1
    assert [each["address"] for each in embedded.show(run)["unrecorded"]] == ["time_sleep.slow"]
    assert not processes.engine_processes(embedded)


def test_no_change_is_sent_while_the_journal_cannot_be_written(embedded, gated, tmp_path):
    main = 'resource "local_file" "a" {\n filename = "FOLDER/made"\n content = "a"\n}'
    embedded.set("w", "retries=0")
    run = embedded.plan(gated({"main.tf": main}), "w")
    (embedded.directory / "h/store/state/plans/w" / run["id"] / "journal").touch()
    assert "journal" in embedded.run("run", "approve", run["id"], ok=False).stderr
    assert not (tmp_path / "made").exists() and embedded.workspace("w")["hold"] is None


def test_an_import_needs_nothing_that_the_crash_left_unmade(site, gated, tmp_path, engine):
    home = site.home(env={**SHORT_LEASE, "FURROW_ENGINE": engine})
    rest = """resource "random_id" "kept" { byte_length = 4 }
    resource "random_id" "unmade" {
      for_each    = toset(["a"])
      byte_length = 4
      depends_on  = [time_static.gate]
    }
    resource "terraform_data" "each" { for_each = random_id.unmade }
    resource "random_password" "db" { length = 9 }"""
    home.set("w", "provider_proxy=false")
    waiting = (GATE % "random_id.kept, random_password.db").replace("touch", "sleep 1; touch")
    run = kill_at_the_gate(home, gated({"main.tf": waiting + rest}), tmp_path, "worker")
    ids = {each["address"]: each["id"] for each in run["unrecorded"] if each["id"]}
    assert list(ids) == ["random_id.kept"]
    flags = ["--ignore=time_static.gate", "--ignore=random_password.db", "--ignore-not-seen"]
    home.run("recover", "-w", "w", "--import-finished", *flags)
    assert home.resources("w") == ids


def test_a_state_that_fits_on_no_disk_is_taken_from_the_engines_output(embedded, probe):
    probe.close_gate()
    applying = embedded.spawn("apply", probe.source, "-w", "w", "--auto-approve")
    wait_until(probe.applied)
    (main,) = (embedded.directory / "h/work/w").rglob("main.tf")
    main.with_name("errored.tfstate").mkdir()
    with embedded.refusing_states("w"):
        probe.open_gate()
        assert applying.wait(120) == 1
    embedded.run("recover", "-w", "w", "--accept-state")
    assert list(embedded.resources("w")) == ["terraform_data.probe"]


def provisioned(source, command):
    block = {"provisioner": {"local-exec": {"command": command}}}
    return source({"main.tf.json": json.dumps({"resource": {"terraform_data": {"a": block}}})})


def test_a_reader_that_pauses_does_not_stop_the_work(site, source):
    home = site.home(env=SHORT_LEASE)
    directory = provisioned(source, "seq 5000; sleep 8")
    unread = home.spawn("apply", directory, "-w", "w", "--auto-approve")
    wait_until(lambda: "applied" in home.run("run", "list", "-w", "w", ok=None).stdout, 90, 0.5)
    assert unread.poll() is None
    unread.communicate(timeout=60)
    assert unread.returncode == 0


JUMP = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
  int (*real)(clockid_t, struct timespec *) = dlsym(RTLD_NEXT, "clock_gettime");
  int status = real(clock, time);
  if (clock == CLOCK_REALTIME && access("%s", F_OK) == 0) time->tv_sec += 3600;
  return status;
}"""


def test_a_step_of_the_clock_ends_no_apply(embedded, source, tmp_path):
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-ldl", "-o", tmp_path / "jump.so"]
    subprocess.run(compiler, input=JUMP % (tmp_path / "jump"), text=True, check=True)
    directory = provisioned(source, f"touch {tmp_path}/jump; sleep 2")
    run = embedded.apply(directory, "w", env={"LD_PRELOAD": str(tmp_path / "jump.so")})
    assert run["status"] == "applied" and run["trail"][-1]["at"][:13] != run["trail"][0]["at"][:13]


@pytest.mark.parametrize("is_killed", [True, False])
def test_a_child_in_a_session_of_its_own_ends_with_the_worker(
    embedded, source, tmp_path, is_killed
):
    daemon = f"setsid sh -c 'touch {tmp_path}/up; sleep 600' >/dev/null 2>&1 &"
    directory = provisioned(source, f"{daemon} sleep {600 if is_killed else 1}")
    applying = embedded.spawn("apply", directory, "-w", "w", "--auto-approve")
    wait_until((tmp_path / "up").exists)
    if is_killed:
        applying.kill()
    applying.wait(60)
    wait_until(lambda: not processes.engine_processes(embedded), 10)


def test_a_state_past_a_limit_is_stored_and_planned_against(home, workspace, source):
    deep = "[" * 150 + "1" + "]" * 150
    main = f'resource "terraform_data" "a" {{}}\noutput "a" {{ value = jsondecode("{deep}") }}'
    directory = source({"main.tf": main})
    home.apply(directory, workspace)
    assert home.state(workspace)["resources"][0]["name"] == "a"
    assert home.plan(directory, workspace)["status"] == "no_changes"
    assert "too deep" in home.run("output", "-w", workspace, ok=False).stderr
    held = main + f'\nresource "terraform_data" "b" {{ input = jsondecode("{deep}") }}'
    home.apply(source({"main.tf": held + '\nresource "null_resource" "c" {}'}), workspace)
    assert len(home.state(workspace)["resources"]) == 3


@pytest.mark.parametrize("is_empty", [True, False])
def test_a_home_without_its_database_is_refused(embedded, probe, is_empty):
    embedded.apply(probe.source, "w")
    for path in (embedded.directory / "h/store").glob("furrow.db*"):
        path.write_bytes(b"") if is_empty else path.unlink()
    assert "state push" in embedded.run("plan", probe.source, "-w", "w", ok=False).stderr
    assert "state push" in embedded.run("doctor", ok=False).stdout


def test_a_read_only_home_can_be_read(embedded, probe):
    embedded.apply(probe.source, "w")
    subprocess.run(["chmod", "-R", "a=rX", embedded.directory], check=True)
    # Permissions do not bind root.
    unbound = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    try:
        for words, is_allowed in [
            (["state", "pull"], True),
            (["workspace", "set", "retries=1"], False),
        ]:
            command = [*unbound, embedded.binary, *words, "-w", "w"]
            done = subprocess.run(command, env=embedded.env, capture_output=True, text=True)
            assert (done.returncode == 0, "terraform_data" in done.stdout) == (is_allowed,) * 2, (
                done
            )
    finally:
        subprocess.run(["chmod", "-R", "u+w", embedded.directory], check=True)
