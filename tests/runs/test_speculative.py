"""Previews and drift runs, which run beside each other and beside an apply."""

import json
from pathlib import Path

import pytest

from harness import SHORT_LEASE, processes, sources, wait_until

MAIN = 'resource "terraform_data" "it" { input = "%s" }\n'
NO_CHANGES = dict.fromkeys(["add", "change", "destroy", "import", "move", "forget"], 0)
GATE = """resource "terraform_data" "gate" {
  provisioner "local-exec" { command = "%s" }
}"""


class Gate:
    """Whoever runs `command` waits there until it is opened."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.go = folder, folder.with_suffix(".go")
        self.command = f"pwd > `mktemp -p {folder}`; until test -e {self.go}; do sleep 0.1; done"

    def await_(self, count=1):
        wait_until(lambda: len(self.directories()) >= count, 180)

    def directories(self):
        return set(filter(None, (file.read_text() for file in self.folder.iterdir())))


def finished(command):
    stdout, stderr = command.communicate(timeout=300)
    assert command.returncode == 0, stderr
    run = json.loads(stdout)
    assert (run["warning"] or "") in stderr
    return run


@pytest.mark.both_homes
def test_previews_run_beside_each_other_an_apply_and_a_pause(home, source, workspace, tmp_path):
    home.apply(source({"main.tf": MAIN % "one"}), workspace)
    gate, waiting = Gate(tmp_path / "gate"), source({"main.tf": MAIN % "preview"})
    sources.script(waiting / "prerun.sh", gate.command)
    home.set(workspace, "paused=true")
    previews = [home.spawn("--json", "plan", waiting, "-w", workspace, "--preview") for _ in "abc"]
    gate.await_(3)
    found = home.workspace(workspace)
    assert (
        found["lease"] is None and [it["status"] for it in found["open_runs"]] == ["planning"] * 3
    )

    home.set(workspace, "paused=false")
    home.apply(source({"main.tf": MAIN % "two"}), workspace)
    gate.go.touch()
    for run in map(finished, previews):
        assert (
            "the state moved" in run["warning"]
            and run["plan"]["state_version"] == found["state"]["version"]
        )
        assert '"one" -> "preview"' in home.run("run", "show", run["id"]).stdout
    assert home.workspace(workspace)["open_runs"] == []


@pytest.mark.both_homes
def test_a_drift_run_that_overlaps_an_apply_is_repeated(home, source, workspace, tmp_path):
    gate, applying = Gate(tmp_path / "gate"), Gate(tmp_path / "applying")
    first = source({"main.tf": MAIN % "one"})
    sources.script(first / "prerun.sh", gate.command)
    gate.go.touch()
    home.apply(first, workspace)
    gate.go.unlink()
    drift = home.spawn("--json", "drift", "-w", workspace)
    gate.await_(2)
    second = source({"main.tf": MAIN % "two" + GATE % applying.command})
    apply = home.spawn("--json", "apply", second, "-w", workspace, "--auto-approve")
    applying.await_()
    gate.go.touch()
    (run,) = (it for it in home.runs(workspace) if it["mode"] == "drift")
    wait_until(lambda: home.show(run)["status"] == "queued", 120)
    assert home.workspace(workspace)["drift"] is None

    applying.go.touch()
    assert finished(drift)["status"] == "no_changes"
    assert home.show(run)["release"] == finished(apply)["release"]
    assert home.workspace(workspace)["drift"]["run"] == run["id"]


def test_a_directory_of_its_own_is_no_change(home, source, workspace):
    directory = source({"main.tf": MAIN % "${abspath(path.module)} ${path.cwd}"})
    home.apply(directory, workspace)
    assert home.json("drift", "-w", workspace)["status"] == "no_changes"
    sources.write(directory, {"main.tf": MAIN % "${path.cwd}/more"})
    preview, plan = home.plan(directory, workspace, "--preview"), home.plan(directory, workspace)
    assert preview["plan"]["changes_sha256"] == plan["plan"]["changes_sha256"]


@pytest.mark.parametrize(
    "files",
    [
        {"main.tf": MAIN % '${md5(templatefile("t.tpl", {}))}', "t.tpl": '${abspath(".")}'},
        {"main.tf": MAIN % '${filemd5("written")}', "prerun.sh": "pwd > written"},
    ],
    ids=["template", "hook"],
)
def test_a_path_that_no_configuration_file_reads_is_no_drift(embedded, source, files):
    embedded.apply(source(files), "w")
    assert embedded.json("drift", "-w", "w")["status"] == "no_changes"


def test_a_plan_that_reads_no_path_is_made_once(embedded, source):
    directory = source({"main.tf": MAIN % "one", "notes.txt": "", "prerun.sh": "true"})
    run = embedded.plan(directory, "w", "--preview")
    assert embedded.run("run", "logs", run["id"]).stdout.count("Planning release") == 1


def test_a_value_computed_from_the_path_is_no_change_and_blocks_no_apply(
    embedded, source, tmp_path
):
    hashed, gate = MAIN % "${md5(path.cwd)}", Gate(tmp_path / "gate")
    directory = source({"main.tf": hashed})
    embedded.apply(directory, "w")
    assert embedded.json("drift", "-w", "w")["status"] == "no_changes"
    assert not embedded.plan(directory, "w", "--preview")["plan"]["has_changes"]

    # It waits only once it has borrowed the workspace's own directory.
    sources.script(directory / "prerun.sh", f"case $PWD in */work/w/*) {gate.command}; esac")
    preview = embedded.spawn("--json", "plan", directory, "-w", "w", "--preview")
    gate.await_()
    more = source({"main.tf": hashed + 'resource "terraform_data" "more" {}'})
    assert embedded.apply(more, "w")["changes"] == {**NO_CHANGES, "add": 1}
    assert finished(preview)["warning"]


@pytest.mark.parametrize("count", [4, 64])
@pytest.mark.one_case(index=0)
def test_waiting_previews_block_no_deploy_and_no_repair(
    site, new_stack, source, workspace, tmp_path, count
):
    """Four are more than the slots, and 64 are as many runs as a workspace may have open."""
    home = site.home(new_stack({"Concurrency": "2"}, SHORT_LEASE))
    gate, waiting = Gate(tmp_path / "gate"), source({"main.tf": MAIN % "preview"})
    sources.script(waiting / "prerun.sh", gate.command)
    home.spawn("plan", waiting, "-w", workspace, "--preview")
    gate.await_()
    release = home.runs(workspace)[0]["release"]
    job = {"action": "plan", "workspace": workspace, "mode": "preview", "release": release}
    for number in range(count - 1):
        home.stack.send("plan", {**job, "id": f"p{number}"})
    wait_until(lambda: len(home.workspace(workspace)["open_runs"]) == count, 600, 1)
    assert home.apply(source({"main.tf": MAIN % "one"}), workspace)["status"] == "applied"
    assert len(gate.directories()) == 1

    held = Gate(tmp_path / "held")
    journalled = GATE.replace("terraform_data", "time_static") % held.command
    run = home.plan(source({"main.tf": MAIN % "one" + journalled}), workspace)
    home.spawn("run", "approve", run["id"])
    held.await_()
    processes.kill([home.worker_pid(workspace)])
    assert processes.ended(home, run)["status"] == "lost"
    assert "time_static.gate" in home.resources(workspace)
    assert len(home.workspace(workspace)["open_runs"]) >= count - 1
    home.run("destroy", "-w", workspace, "--auto-approve")
    home.run("workspace", "delete", "-w", workspace)
    gate.go.touch()


def test_a_killed_preview_leaves_no_secret_and_no_work_once_purged(embedded, source, tmp_path):
    gate, waiting = Gate(tmp_path / "gate"), source({"main.tf": 'variable "pw" {}'})
    sources.script(waiting / "prerun.sh", gate.command)
    embedded.env["FURROW_LEASE_SECONDS"] = "6"
    embedded.run("secret", "set", "pw", "--var", "-w", "w", input="hunter2-on-disk")
    command = embedded.spawn("plan", waiting, "-w", "w", "--preview")
    gate.await_()
    command.kill()
    command.wait()
    embedded.run("workspace", "delete", "-w", "w", "--purge")
    embedded.run("work")
    files = (it for it in Path(embedded.env["FURROW_HOME"]).rglob("*") if it.is_file())
    assert not [it for it in files if b"hunter2" in it.read_bytes()]


def test_a_cancel_ends_a_hook_that_waits(embedded, source, tmp_path):
    gate, waiting = Gate(tmp_path / "gate"), source({"main.tf": MAIN % "one"})
    sources.script(waiting / "prerun.sh", f"trap '' INT; {gate.command}")
    command = embedded.spawn("plan", waiting, "-w", "w", "--preview")
    gate.await_()
    embedded.run("run", "cancel", embedded.runs("w")[0]["id"])
    assert "is cancelled" in command.communicate(timeout=120)[1]


def test_no_lock_is_taken_in_the_users_own_backend(embedded, moto, backend, source, workspace):
    embedded.set(workspace, "state=own", "retries=0")
    directory = source({"main.tf": backend + MAIN % "one"})
    embedded.apply(directory, workspace)
    lock = json.dumps({"ID": "someone-elses"})
    moto.client("s3").put_object(Bucket=workspace, Key="prod.tfstate.tflock", Body=lock)
    assert embedded.plan(directory, workspace, "--preview")["status"] == "previewed"
    assert embedded.json("drift", "-w", workspace)["status"] == "no_changes"
    assert "lock" in embedded.plan(directory, workspace, ok=False)["error"]
