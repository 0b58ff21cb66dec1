"""`furrow describe` across workspaces."""

import csv
import io
import json

from harness import wait_until


def state(serial, *resources):
    def block(module, type, attributes):
        hidden = [
            [
                {"type": "get_attr", "value": "tags"},
                {"type": "index", "value": {"value": "pin", "type": "string"}},
            ]
        ]
        instances = [{"attributes": attributes, "sensitive_attributes": hidden}]
        return {
            "module": module,
            "mode": "managed",
            "type": type,
            "name": "a",
            "instances": instances,
        }

    blocks = [block(*resource) for resource in resources]
    return json.dumps({"version": 4, "serial": serial, "lineage": "l", "resources": blocks})


def test_filters_work_alone_and_together_and_follow_the_state(home, workspace):
    one, two, team = f"{workspace}-1", f"{workspace}-2", f"team={workspace}"
    tags, module = {"team": workspace, "pin": "hidden-1234"}, f"module.{workspace}"
    machine = (
        module,
        "aws_instance",
        {"id": f"i-{workspace}", "arn": f"arn:{workspace}", "tags": tags},
    )
    volume = (None, "aws_ebs_volume", {"id": '=1+1,"x"', "tags": tags})
    home.run("state", "push", "-", "-w", one, input=state(1, machine, volume))
    home.run("state", "push", "-", "-w", two, input=state(1, volume))

    def found(*filters):
        return [
            (each["workspace"], each["type"])
            for each in home.json("describe", *filters)["resources"]
        ]

    def indexed(name):
        current = home.workspace(name)
        return current["indexed_states"] == [current["state"]["sha256"]]

    wait_until(lambda: indexed(one) and indexed(two))
    assert found("--tag", team) == [
        (one, "aws_instance"),
        (one, "aws_ebs_volume"),
        (two, "aws_ebs_volume"),
    ]
    for filters in (
        ["--id", f"i-{workspace}"],
        ["--id", f"arn:{workspace}"],
        ["--module", workspace],
        ["--address", f"{module}.aws_instance"],
        ["--tag", team, "--type", "aws_instance"],
    ):
        assert found(*filters) == [(one, "aws_instance")]
    assert found("--tag", team, "-w", two) == [(two, "aws_ebs_volume")]
    assert found("--tag", "pin=hidden-1234") == found("--tag", team, "--id", "other") == []

    text = home.run("describe", "-w", two, "--format", "csv").stdout
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["id"], json.loads(row["tags"])["team"]) == ('\'=1+1,"x"', workspace)
    assert "hidden" not in text

    home.run("state", "push", "-", "-w", one, input=state(2, volume))
    assert found("--id", f"i-{workspace}") == []
