"""Deploys template.yaml to an emulator, with binaries built on this machine."""

import functools
import io
import json
import os
import shlex
import shutil
import threading
import zipfile
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import WaiterError

from infra import isolation, local_template
from infra.paths import MIRROR, TEMPLATE, TERRAGRUNT, TOFU

UNUSED_IMAGE = "registry.example.com/team/runner:unused"
_SESSION_LOCK = threading.Lock()


def client(service: str, endpoint: str, keys: dict[str, str] = isolation.KEYS) -> Any:
    # A retry would invoke a slow function twice.
    config = Config(read_timeout=900, retries={"total_max_attempts": 1}, proxies={})
    with _SESSION_LOCK:
        return _session().client(
            service,
            endpoint_url=endpoint,
            config=config,
            aws_access_key_id=keys["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=keys["AWS_SECRET_ACCESS_KEY"],
            aws_session_token=keys.get("AWS_SESSION_TOKEN"),
        )


@functools.cache
def _session() -> Any:
    """Each one reads all that it knows of AWS from files. It is not safe for threads."""
    return boto3.session.Session(region_name=isolation.REGION)


def local_variables(directory: Path) -> dict[str, str]:
    """What a function needs here in place of the runner image and Lambda's private /tmp."""
    return {
        "FURROW_ENGINE": str(TOFU),
        "FURROW_TERRAGRUNT": str(TERRAGRUNT),
        "FURROW_PROVIDER_MIRROR": str(MIRROR),
        "FURROW_WORK_DIR": str(directory / "w"),
    }


def deploy(
    endpoint: str,
    name: str,
    directory: Path,
    binaries: Path,
    parameters: dict[str, str],
    variables: dict[str, str],
    source: Path = TEMPLATE,
    verb: str = "create",
) -> None:
    """Creates or updates the stack. Each function gets `variables`, and a log in `directory`."""
    s3, bucket = client("s3", endpoint), f"{name}-code"
    s3.create_bucket(Bucket=bucket)
    template = local_template.with_zips(f"s3://{bucket}", source)
    for function in local_template.functions(template):
        binary = directory / f"furrow-{function}"
        if not binary.exists():
            _keep(binaries / binary.name, binary)
        package = _package(str(binary), variables, directory / f"{function}.log")
        s3.put_object(Bucket=bucket, Key=f"{function}.zip", Body=package)

    # It is too large to be sent in the call.
    s3.put_object(Bucket=bucket, Key="template.json", Body=json.dumps(template))
    cloudformation = client("cloudformation", endpoint)
    getattr(cloudformation, f"{verb}_stack")(
        StackName=name,
        TemplateURL=f"{endpoint}/{bucket}/template.json",
        Parameters=[
            {"ParameterKey": key, "ParameterValue": value}
            for key, value in {"RunnerImage": UNUSED_IMAGE, **parameters}.items()
        ],
        Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
    )
    try:
        waiter = cloudformation.get_waiter(f"stack_{verb}_complete")
        waiter.wait(StackName=name, WaiterConfig={"Delay": 0.2, "MaxAttempts": 600})
    except WaiterError as error:
        events = cloudformation.describe_stack_events(StackName=name)["StackEvents"]
        failures = [
            f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason')}"
            for event in events
            if event["ResourceStatus"].endswith("FAILED")
        ]
        raise RuntimeError("\n".join([f"{name} did not deploy", *failures])) from error


def _keep(built: Path, kept: Path) -> None:
    """Workers re-execute their binary, which a rebuild would take away. Copies would be 1 GB."""
    try:
        os.link(built, kept)
    except OSError:
        shutil.copy(built, kept)


def _package(binary: str, variables: dict[str, str], log: Path) -> bytes:
    """A zip that only starts `binary`, which is too large to pack for every test stack."""
    command = shlex.join(["env", *(f"{k}={v}" for k, v in variables.items()), binary])
    bootstrap = zipfile.ZipInfo("bootstrap")
    bootstrap.external_attr = 0o100755 << 16
    package = io.BytesIO()
    with zipfile.ZipFile(package, "w") as archive:
        archive.writestr(bootstrap, f"#!/bin/sh\nexec {command} >>{shlex.quote(str(log))} 2>&1\n")
    return package.getvalue()
