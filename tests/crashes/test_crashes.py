"""Workers that are killed or frozen while the engine makes objects that no proxy sees."""

import json
import os
import random
import signal
import subprocess
import time

import pytest

from harness import SHORT_LEASE, wait_until
from harness.processes import engine_processes
from harness.terminal import Terminal

ROUNDS = 4

# Each object writes its id when it is made, and marks the moment when it is finished.
OBJECTS = """
variable "folder" { type = string }
variable "seconds" { type = string }

resource "terraform_data" "object" {
  count = 60
  provisioner "local-exec" {
    environment = { FILE = "${var.folder}/${count.index}" }
    command     = "echo ${self.id} > $FILE.made; sleep ${var.seconds}; : > $FILE.finished"
  }
}
"""


def kill(home, workspace, run, wait):
    """Approves `run`, kills its worker when `wait` returns, and waits for the lease to go."""
    approver = home.spawn("run", "approve", run["id"], stderr=subprocess.DEVNULL)
    wait()
    pid = home.worker_pid(workspace) if home.stack else approver.pid
    killed_at = time.time()
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not engine_processes(home), 10)
    wait_until(lambda: (not home.stack or home.sweep()) and not home.workspace(workspace)["lease"])
    return home.show(run), killed_at


def assert_nothing_is_lost(home, run, folder, killed_at):
    known = home.resources(run["workspace"])
    unrecorded = {each["address"]: each["id"] for each in run["unrecorded"]}
    for made in folder.glob("*.made"):
        address, finished = f"terraform_data.object[{made.stem}]", made.with_suffix(".finished")
        assert address in known or address in unrecorded
        if finished.exists() and finished.stat().st_mtime < killed_at - 1:
            assert known.get(address, unrecorded.get(address)) == made.read_text().strip()
    return known, unrecorded


def assert_nothing_applies(home, workspace, source, folder):
    made = {path.name: path.read_text() for path in folder.glob("*.made")}
    home.set(workspace, "auto_approve=true")
    refused = home.run("apply", source, "-w", workspace, "--auto-approve", ok=False)
    assert "furrow recover" in refused.stderr
    home.sweep()
    assert {path.name: path.read_text() for path in folder.glob("*.made")} == made


def objects(source, folder, seconds):
    return source(
        {"main.tf": OBJECTS, "a.auto.tfvars": f'folder = "{folder}"\nseconds = {seconds}'}
    )


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.one_case
def test_a_kill_at_any_moment_loses_no_object(site, source, tmp_path, seed, record_property):
    home, configuration = site.home(env=SHORT_LEASE), objects(source, tmp_path, 0.4)
    chance = random.Random(seed)
    # By progress rather than by the clock, so that a slow machine is not always killed early.
    after, delay = chance.choice([0, *range(0, 61, 2), 60]), chance.uniform(0, 0.7)

    def wait():
        wait_until(lambda: len(list(tmp_path.glob("*.made"))) >= after, interval=0.02)
        time.sleep(delay)

    run, killed_at = kill(home, "w", home.plan(configuration, "w"), wait)
    known, unrecorded = assert_nothing_is_lost(home, run, tmp_path, killed_at)
    record_property("crash", f"{run['status']} {len(list(tmp_path.glob('*.made')))} {len(known)}")
    if run["status"] == "lost":
        assert len(known) + len(unrecorded) == 60
        if unrecorded:
            assert_nothing_applies(home, "w", configuration, tmp_path)
        assert home.workspace("w")["hold"]["run"] == run["id"]
    elif run["status"] == "applied":
        assert len(known) == 60
    else:
        assert run["status"] in ("planned", "approved") and not list(tmp_path.glob("*.made"))


@pytest.mark.long
def test_a_kill_after_a_checkpoint_lists_only_the_rest(new_home, source, tmp_path):
    home, configuration = new_home(SHORT_LEASE), objects(source, tmp_path, 6)

    def wait():
        wait_until(lambda: home.workspace("w")["state"], 120, 0.5)
        wait_until(lambda: len(list(tmp_path.glob("*.finished"))) >= 40, 120)
        time.sleep(1.5)

    run, killed_at = kill(home, "w", home.plan(configuration, "w"), wait)
    known, unrecorded = assert_nothing_is_lost(home, run, tmp_path, killed_at)
    assert known and unrecorded and not known.keys() & unrecorded.keys()
    assert_nothing_applies(home, "w", configuration, tmp_path)
    waiting = home.runs("w")[0]

    assert "still held" in home.run("recover", "-w", "w", ok=False).stderr
    assert "was not to create" in home.run("recover", "-w", "w", "--ignore=a.b", ok=False).stderr
    first, *rest = unrecorded
    partly = home.json("recover", "-w", "w", "--import", f"{first}=found", ok=False)
    assert [each["address"] for each in partly["unrecorded"]] == rest
    home.run("recover", "-w", "w", *(f"--ignore={address}" for address in rest))
    assert home.resources("w") == {**known, first: "found"}
    assert home.show(waiting)["status"] == "stale"


def test_a_killed_replacement_is_recovered_at_a_terminal(new_home, probe):
    home = new_home(SHORT_LEASE)
    home.apply(probe.source, "w")
    probe.close_gate()
    run = home.plan(probe.source, "w", "--var", "value=2")

    def wait():
        wait_until(lambda: "start 2" in probe.events())
        wait_until(lambda: "Creating" in home.run("run", "logs", run["id"]).stdout)

    run, _ = kill(home, "w", run, wait)
    # The old object is still in the state, and confirms nothing.
    assert run["unrecorded"] == [
        {"address": "terraform_data.probe", "id": None, "progress": "begun"}
    ]
    assert "held" in home.run("workspace", "delete", "-w", "w", ok=False).stderr
    guide = Terminal(home, "recover", "-w", "w")
    guide.answer("terraform_data.probe: its id", "new-id")
    assert guide.wait() == 0, guide.text
    assert home.resources("w") == {"terraform_data.probe": "new-id"}


def test_an_object_that_was_to_be_destroyed_after_its_replacement_is_not_forgotten(site, probe):
    home, main = site.home(env=SHORT_LEASE), probe.source / "main.tf"
    lifecycle = "  lifecycle { create_before_destroy = true }\n  provisioner"
    main.write_text(main.read_text().replace("  provisioner", lifecycle))
    home.apply(probe.source, "w")
    (old,) = home.resources("w").values()
    probe.close_gate()
    run = home.plan(probe.source, "w", "--var", "value=2")
    kill(home, "w", run, lambda: wait_until(lambda: "start 2" in probe.events()))

    home.run("recover", "-w", "w", "--import", "terraform_data.probe=new")
    objects = home.json("describe", "-w", "w")["resources"]
    assert {each["id"]: bool(each["deposed"]) for each in objects} == {old: True, "new": False}
    probe.open_gate()
    home.apply(probe.source, "w", "--var", "value=2")
    assert old not in home.run("describe", "-w", "w").stdout


def test_objects_whose_keys_are_secret_are_told_apart_and_imported(site, source, tmp_path):
    home = site.home(env=SHORT_LEASE)
    configuration = f"""resource "terraform_data" "a" {{
      for_each = toset(["alice", "robert"])
      provisioner "local-exec" {{ command = "touch {tmp_path}/${{each.key}}; sleep 600" }}
    }}"""
    for name in ("alice", "robert"):
        home.run("secret", "set", name.upper(), "--env", "-w", "w", input=name)
    run = home.plan(source({"main.tf": configuration}), "w")
    approver = home.spawn("run", "approve", run["id"])
    wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
    assert "still applying" in home.run("recover", "-w", "w", ok=False).stderr
    approver.kill()

    # Asked at once, it waits for the lease rather than give an all-clear.
    _, masked = (
        each["address"] for each in home.json("recover", "-w", "w", ok=False)["unrecorded"]
    )
    assert "robert" not in masked
    assert "held" in home.json("destroy", "-w", "w", "--auto-approve", ok=False)["error"]
    home.run("recover", "-w", "w", '--import=terraform_data.a["alice"]=1', f"--import={masked}=2")
    (block,) = json.loads(home.run("state", "pull", "-w", "w").stdout)["resources"]
    ids = {each["index_key"]: each["attributes"]["id"] for each in block["instances"]}
    assert ids == {"alice": "1", "robert": "2"}
    assert home.json("destroy", "-w", "w", "--auto-approve")["changes"]["destroy"] == 2


@pytest.mark.parametrize("is_killed", [True, False])
def test_an_apply_does_not_outrun_its_journal(site, probe, is_killed):
    home = site.home(env=SHORT_LEASE)
    home.set("w", "retries=0")
    probe.close_gate()
    run = home.plan(probe.source, "w")
    # A folder in the way of the apply's first chunk.
    (log,) = (home.directory / "h/store/state/views/w/runs").glob("*/log")
    (obstacle := log / f"{2:012}-{0:08}").mkdir()

    def behind():
        wait_until(lambda: probe.applied() and home.show(run)["journal_is_behind"])

    if is_killed:
        assert kill(home, "w", run, behind)[0]["unrecorded"][0]["progress"] == "begun"
        return
    approver = home.spawn("run", "approve", run["id"])
    behind()
    wait_until(lambda: not engine_processes(home))
    obstacle.rmdir()
    assert approver.wait(60) == 1
    assert "could not store its log" in home.show(run)["error"]
    assert list(home.resources("w")) == ["terraform_data.probe"]


@pytest.mark.both_homes
def test_a_frozen_worker_changes_nothing_when_it_wakes(new_home, probe):
    home = new_home(SHORT_LEASE)
    probe.close_gate()
    run = home.plan(probe.source, "w")
    approver = home.spawn("run", "approve", run["id"])
    wait_until(probe.applied)
    wait_until(lambda: "probe: Creating" in home.run("run", "logs", run["id"]).stdout)
    pid = home.worker_pid("w")
    os.kill(pid, signal.SIGSTOP)
    try:
        assert engine_processes(home)
        wait_until(lambda: not engine_processes(home), 20)
        wait_until(lambda: home.sweep() and home.show(run)["status"] == "lost")
        home.run("recover", "-w", "w", "--ignore", "terraform_data.probe")
        probe.open_gate()
        home.apply(probe.source, "w", "--var", "value=2")

        def records():
            return home.workspace("w"), home.runs("w"), home.json("state", "history", "-w", "w")

        before = records()
    finally:
        os.kill(pid, signal.SIGCONT)
    assert approver.wait(60) == 1
    if home.stack:
        wait_until(lambda: "the lease has ended" in home.stack.log("runner"))
    assert records() == before
    assert probe.events() == ["start 1", "start 2", "end 2"]


def test_a_killed_planner_is_replaced_with_no_hold(new_home, source, tmp_path):
    home = new_home(SHORT_LEASE)
    script = f"[ -e {tmp_path}/seen ] && exit 0; touch {tmp_path}/seen; sleep 600"
    slow = source({"main.tf": 'resource "terraform_data" "a" {}', "prerun.sh": script})
    home.spawn("plan", slow, "-w", "w")
    wait_until((tmp_path / "seen").exists)
    os.kill(home.worker_pid("w"), signal.SIGKILL)
    wait_until(lambda: home.sweep() and home.runs("w")[0]["status"] == "planned")
    assert home.workspace("w")["hold"] is None and not engine_processes(home)


def test_a_refused_last_write_is_kept_and_holds_the_workspace(home, workspace, probe):
    probe.close_gate()
    applying = home.spawn("apply", probe.source, "-w", workspace, "--auto-approve")
    wait_until(probe.applied)
    with home.refusing_states(workspace):
        probe.open_gate()
        assert applying.wait(120) == 1
    (run,) = home.runs(workspace)
    assert run["status"] == "failed" and "--accept-state" in run["error"]
    assert home.resources(workspace) == {}
    dismissal = ["--ignore", "terraform_data.probe"]
    assert home.json("recover", "-w", workspace, *dismissal, ok=False)["errored_state"]

    home.run("recover", "-w", workspace, "--accept-state")
    assert home.resources(workspace) == {each["address"]: each["id"] for each in run["unrecorded"]}
    assert home.apply(probe.source, workspace)["status"] == "no_changes"
