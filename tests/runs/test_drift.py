"""Drift: what has changed from outside since the last deploy."""

import json

from harness import wait_until
from harness.listener import Listener
from harness.tasks import TaskSource

NETWORK = """
resource "aws_vpc" "main" {
  cidr_block = "10.7.0.0/16"
  tags       = { team = "net" }
}
resource "aws_subnet" "untagged" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.7.0.0/24"
}
"""


def test_a_change_from_outside_is_named_announced_and_left_alone(home, workspace, moto, source):
    TaskSource(home, workspace, None).on(moto)
    listener, ec2 = Listener(home, workspace), moto.client("ec2")
    home.apply(source({"main.tf": NETWORK}), workspace)
    home.set(workspace, "auto_approve=true")
    # The engine's own list has drift already: the subnet's tags went from null to {}.
    assert "has not drifted" in home.run("drift", "-w", workspace, "--detailed-exitcode").stdout
    assert home.workspace(workspace)["drift"]["drifted"] is False

    waiting = home.plan(
        source({"main.tf": NETWORK + 'resource "terraform_data" "a" {}'}), workspace
    )
    vpc, before = home.resources(workspace)["aws_vpc.main"], home.workspace(workspace)
    ec2.create_tags(Resources=[vpc], Tags=[{"Key": "team", "Value": "rogue"}])
    done = home.run("drift", "-w", workspace, "--detailed-exitcode", ok=False)
    assert done.returncode == 2
    assert done.stdout.startswith("update aws_vpc.main\n    tags.team: rogue -> net\n")
    assert "terraform_data" not in done.stdout and "aws_subnet" not in done.stdout

    after = home.workspace(workspace)
    (event,) = wait_until(lambda: listener.events("Drift Found"))
    assert (event["run"], event["changes"]["change"]) == (after["drift"]["run"], 1)
    assert after["drift"]["drifted"] and event["needs_person"]
    assert ec2.describe_vpcs(VpcIds=[vpc])["Vpcs"][0]["Tags"] == [{"Key": "team", "Value": "rogue"}]
    assert all(after[field] == before[field] for field in ("state", "base_release", "open_runs"))
    assert "never applied" in home.run("run", "approve", event["run"], ok=False).stderr

    home.run("run", "approve", waiting["id"])
    assert home.workspace(workspace)["drift"] is None


def test_a_schedule_looks_for_drift_and_shows_no_secret(home, workspace, source, tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("first")
    configuration = f"""
    variable "token" {{}}
    resource "terraform_data" "a" {{
      input = {{
        marked = sensitive(file("{outside}"))
        known  = "${{var.token}} ${{filemd5("{outside}")}}"
      }}
    }}"""
    home.run("secret", "set", "token", "--var", "-w", workspace, input="hunter2-hunter2")
    assert "nothing is deployed" in home.run("drift", "-w", workspace, ok=False).stderr
    home.apply(source({"main.tf": configuration}), workspace)
    outside.write_text("second-value")
    home.set(workspace, "drift_every=1h")
    for _ in range(2):
        home.sweep()
        drift = wait_until(lambda: home.workspace(workspace)["drift"])
    scheduled, _ = home.runs(workspace)
    assert drift["drifted"] and scheduled["trail"][0]["by"] == "setting:drift_every"

    report = home.json("drift", "-w", workspace)
    attributes = {each["path"]: each["after"] for each in report["drift"][0]["attributes"]}
    assert attributes["input.marked"] == "(sensitive)"
    assert attributes["input.known"].startswith("(sensitive) ")
    assert "hunter2" not in json.dumps(report) and "second-value" not in json.dumps(report)
    assert "first" not in json.dumps(report)
