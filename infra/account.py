"""Checks an AWS account before furrow is deployed there, and the stack afterwards."""

import subprocess
import uuid
from pathlib import Path
from typing import Any

from botocore.exceptions import ClientError

from infra import local_template
from infra.paths import EXAMPLES

# As `furrow doctor` counts: a render, two runners, and a call of the broker's for each runner.
INVOCATIONS_PER_SLOT = 5
LEAST_CONCURRENCY = 2


def deployed(cloudformation: Any, stack: str) -> dict[str, Any]:
    """The stack as it is now, or nothing if this is its first deployment."""
    try:
        return dict(cloudformation.describe_stacks(StackName=stack)["Stacks"][0])
    except ClientError as error:
        if "does not exist" in str(error):
            return {}
        raise


def fit_concurrency(limit: int, given: list[str], stack: dict[str, Any]) -> list[str]:
    """The parameters, with a `Concurrency` that leaves room for the broker and the API."""
    most = limit // INVOCATIONS_PER_SLOT
    if most < LEAST_CONCURRENCY:
        least = LEAST_CONCURRENCY * INVOCATIONS_PER_SLOT
        raise SystemExit(
            f"the account runs {limit} Lambda invocations at once; ask AWS for {least}"
        )
    asked = dict(each.partition("=")[::2] for each in given).get("Concurrency", "")
    if asked.isdigit() and int(asked) > most:
        raise SystemExit(
            f"the account runs {limit} Lambda invocations at once, which is enough for "
            f"Concurrency={most}; lower it, or ask AWS for more"
        )
    default = local_template.load()["Parameters"]["Concurrency"]["Default"]
    values = {each["ParameterKey"]: each["ParameterValue"] for each in stack.get("Parameters", [])}
    if asked or int(values.get("Concurrency", default)) <= most:
        return given
    print(f"The account runs {limit} Lambda invocations at once, so Concurrency is {most}")
    return [*given, f"Concurrency={most}"]


def require_no_build_to_lose_its_role(session: Any, stack: dict[str, Any]) -> None:
    """A build that has the role behind BuildRoleArn could not renew its keys afterwards."""
    if not stack or any(each["OutputKey"] == "RunnerRoleArn" for each in stack.get("Outputs", [])):
        return
    found = session.client("cloudformation").describe_stack_resource(
        StackName=stack["StackName"], LogicalResourceId="BuildProject"
    )
    codebuild, project = session.client("codebuild"), found["StackResourceDetail"]
    ids = codebuild.list_builds_for_project(projectName=project["PhysicalResourceId"])["ids"]
    for build in codebuild.batch_get_builds(ids=ids)["builds"] if ids else []:
        if build["buildStatus"] == "IN_PROGRESS":
            raise SystemExit(f"the build {build['id']} is working; deploy once it has ended")


def smoke_run(furrow: Path, stack: str, env: dict[str, str]) -> None:
    """Plans, applies and destroys an example that needs no cloud, and leaves nothing behind."""
    workspace = f"smoke-{uuid.uuid4().hex[:8]}"
    for command in (
        ["apply", str(EXAMPLES / "hello"), "--auto-approve"],
        ["destroy", "--auto-approve"],
        ["workspace", "delete", "--purge"],
    ):
        arguments = [str(furrow), "--stack", stack, "-w", workspace, *command]
        if subprocess.run(arguments, env=env, stdin=subprocess.DEVNULL).returncode:
            raise SystemExit(
                f"the stack is deployed, but `furrow {command[0]}` failed in its workspace "
                f"{workspace}; `furrow --stack {stack} doctor` may say why"
            )
    print(f"The stack {stack} planned, applied and destroyed an example.")
