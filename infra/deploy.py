"""Deploys dist/ to the AWS account and region that the environment names."""

import argparse
import base64
import contextlib
import os
import subprocess
import time
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from infra import image, releases
from infra.install import VERSIONS
from infra.package import RUNNER_BINARIES
from infra.paths import LOCAL, ROOT, SAM


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make deploy ARGS=...", description=__doc__)
    parser.add_argument("--stack", required=True)
    parser.add_argument("--base-image", help="what the runner image is built on")
    parser.add_argument("--opentofu", default=VERSIONS["runner"]["tofu"], metavar="VERSION")
    parser.add_argument("--image", metavar="URI", help="use this runner image and build none")
    parser.add_argument("--yes", action="store_true", help="do not ask before changing the stack")
    parser.add_argument("parameters", nargs="*", metavar="Name=value", help="of template.yaml")
    return parser.parse_intermixed_args()


def build_runner(tag: str, version: str, base: str | None) -> None:
    tofu = LOCAL / "runner" / version / "tofu"
    if not tofu.exists():
        releases.download("tofu", version, "linux_amd64", tofu)
    # Lambda refuses other architectures, and the image index that attestations bring.
    os.environ.update(DOCKER_DEFAULT_PLATFORM="linux/amd64", BUILDX_NO_DEFAULT_ATTESTATIONS="1")
    image.build(tag, RUNNER_BINARIES, tofu, version, base)


def repository(ecr: Any, stack: str) -> str:
    """Its address. It is not part of the stack, whose functions need the image to exist first."""
    name = f"{stack.lower()}-runner"
    with contextlib.suppress(ecr.exceptions.RepositoryAlreadyExistsException):
        ecr.create_repository(
            repositoryName=name,
            imageTagMutability="IMMUTABLE",
            imageScanningConfiguration={"scanOnPush": True},
        )
    found = ecr.describe_repositories(repositoryNames=[name])["repositories"]
    return str(found[0]["repositoryUri"])


def push(ecr: Any, tag: str) -> None:
    token = ecr.get_authorization_token()["authorizationData"][0]["authorizationToken"]
    user, password = base64.b64decode(token).decode().split(":", 1)
    login = ["docker", "login", "--username", user, "--password-stdin", tag.split("/")[0]]
    subprocess.run(login, input=password, text=True, check=True)
    subprocess.run(["docker", "push", tag], check=True)


def sam_deploy(stack: str, region: str, runner: str, parameters: list[str], ask: bool) -> list[str]:
    return [
        *(str(SAM), "deploy"),
        *("--stack-name", stack, "--region", region, "--resolve-s3"),
        # SAM insists on a repository for image functions, even when it has nothing to push.
        *("--image-repository", runner.split("@")[0].split(":")[0]),
        *("--capabilities", "CAPABILITY_IAM", "--no-fail-on-empty-changeset"),
        "--confirm-changeset" if ask else "--no-confirm-changeset",
        *("--parameter-overrides", f"RunnerImage={runner}", *parameters),
    ]


def main() -> None:
    options = parse_arguments()
    # boto3 reads only AWS_DEFAULT_REGION, where the furrow command prefers AWS_REGION.
    session = boto3.session.Session(region_name=os.environ.get("AWS_REGION"))
    if not (region := session.region_name):
        raise SystemExit("no region is chosen: set AWS_REGION")
    account = session.client("sts").get_caller_identity()["Account"]
    print(f"Deploying {options.stack} to account {account} in {region}", flush=True)

    if not (runner := options.image):
        ecr = session.client("ecr")
        # A new tag is what tells CloudFormation that the functions changed.
        runner = f"{repository(ecr, options.stack)}:{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}"
        build_runner(runner, options.opentofu, options.base_image)
        push(ecr, runner)
    command = sam_deploy(options.stack, region, runner, options.parameters, not options.yes)
    subprocess.run(command, cwd=ROOT, check=True)


if __name__ == "__main__":
    try:
        main()
    except (BotoCoreError, ClientError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"error: {error}") from error
