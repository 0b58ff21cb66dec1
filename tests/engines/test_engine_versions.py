"""The main job on every engine: plan, approve, apply, recover from a kill, and destroy."""

import json
import os
import signal
import uuid

import pytest

from harness import SHORT_LEASE, archive, wait_until
from harness.processes import engine_processes
from harness.stack import WORKING
from infra.install import ALL_ENGINES
from oracle.selection import STACK_ENGINES

SECRET = "correct-horse-battery"
# Without defaults, so that a command which is not given the variables fails.
VARIABLES = """
variable "password" {
  type      = string
  sensitive = true
}
variable "length" { type = number }

resource "random_string" "name" { length = var.length }

output "password" {
  value     = var.password
  sensitive = true
}
output "length" { value = length(random_string.name.result) }
"""


class ByCommand:
    def __init__(self, home, source):
        self.home, self.source = home, source

    def plan(self, value):
        return self.home.plan(self.source, "w", "--var", f"value={value}", "--var", "length=9")

    def approve(self, run):
        self.approver = self.home.spawn("run", "approve", run["id"])

    def kill_worker(self):
        self.approver.kill()

    def plan_destroy(self):
        # With no terminal to ask at, it leaves the plan waiting.
        return self.home.json("destroy", "-w", "w", ok=False)


class ByUpload:
    def __init__(self, home, source):
        self.home, self.stack, self.source = home, home.stack, source

    def plan(self, value):
        count = len(self.home.runs("w"))
        variables = {"variables": {"value": value, "length": 9}}
        (self.source / "furrow.yaml").write_text(json.dumps(variables))
        self.stack.upload(f"w/v{count}.tar.gz", archive(self.source))
        return self.stack.rested("w", count + 1)

    def approve(self, run):
        self._send("apply", run=run["id"])

    def kill_worker(self):
        os.kill(self.home.worker_pid("w"), signal.SIGKILL)

    def plan_destroy(self):
        count = len(self.home.runs("w"))
        self._send("plan", mode="destroy")
        return self.stack.rested("w", count + 1)

    def _send(self, action, **fields):
        self.stack.send(
            action, {"id": uuid.uuid4().hex, "action": action, "workspace": "w", **fields}
        )


def worker_variables(label):
    return {"FURROW_ENGINE": str(ALL_ENGINES[label]), **SHORT_LEASE}


def apply(client, run):
    assert run["status"] == "planned", run["error"]
    client.approve(run)
    wait_until(lambda: client.home.show(run)["status"] not in WORKING | {"planned"}, 120, 0.2)
    ended = client.home.show(run)
    assert ended["status"] == "applied", ended["error"]


def assert_the_main_job_is_done(client, probe, label):
    home = client.home
    (probe.source / "variables.tf").write_text(VARIABLES)
    home.set("w", "retries=0")
    home.run("secret", "set", "password", "--var", "-w", "w", input=SECRET)

    first = client.plan("1")
    assert first["status"] == "planned", first["error"]
    assert "{name}@{version}".format(**first["plan"]["engine"]) == label
    assert first["changes"]["add"] == 2 and probe.applied() == []
    apply(client, first)
    assert home.outputs("w") == {"value": "1", "length": 9, "password": SECRET}
    made = home.resources("w")

    probe.close_gate()
    killed = client.plan("2")
    client.approve(killed)
    wait_until(lambda: "start 2" in probe.events())
    wait_until(lambda: "Creating" in home.run("run", "logs", killed["id"]).stdout)
    client.kill_worker()
    wait_until(lambda: not engine_processes(home), 10)
    wait_until(lambda: home.sweep() and home.show(killed)["status"] == "lost", interval=0.5)
    assert [each["address"] for each in home.show(killed)["unrecorded"]] == ["terraform_data.probe"]
    probe.open_gate()

    home.run("recover", "-w", "w", "--import", "terraform_data.probe=found")
    assert home.workspace("w")["hold"] is None
    assert home.resources("w") == {**made, "terraform_data.probe": "found"}
    apply(client, client.plan("3"))
    assert home.outputs("w") == {"value": "3", "length": 9, "password": SECRET}
    assert probe.applied() == ["1", "2", "3"]

    destroy = client.plan_destroy()
    apply(client, destroy)
    assert destroy["changes"]["destroy"] == 2 and home.resources("w") == {}
    for run in home.runs("w"):
        assert SECRET not in "".join(home.run("run", v, run["id"]).stdout for v in ("show", "logs"))


@pytest.mark.parametrize("label", ALL_ENGINES)
@pytest.mark.one_case
def test_the_main_job_is_done_by_command(site, probe, label):
    home = site.home(env=worker_variables(label))
    assert_the_main_job_is_done(ByCommand(home, probe.source), probe, label)


@pytest.mark.parametrize("label", STACK_ENGINES)
@pytest.mark.large
def test_the_main_job_is_done_by_upload_and_jobs(site, new_stack, probe, label):
    home = site.home(new_stack(env=worker_variables(label)))
    assert_the_main_job_is_done(ByUpload(home, probe.source), probe, label)
