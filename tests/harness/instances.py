"""Specs, and the instance commands."""

import json


def spec(value="x", type="terraform_data", body=None, **fields):
    return {"Properties": {"type": type, "value": body or {"input": value}}, **fields}


def provision(home, workspace, given, *args, **options):
    """The new instance's id."""
    arguments = ("instance", "provision", "-", "-w", workspace, *args)
    return json.loads(home.run(*arguments, input=json.dumps(given), **options).stdout)["ID"]


def listed(home, workspace, *args):
    found = json.loads(home.run("instance", "list", "-w", workspace, *args).stdout)
    return {each["ID"]: each for each in found}


def progress(home, workspace):
    return {id: each["Progress"] for id, each in listed(home, workspace).items()}
