"""Deploys dist/ to the AWS account and region that the environment names."""

import argparse
import base64
import contextlib
import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from infra import account, image, releases
from infra.install import VERSIONS
from infra.package import RUNNER_BINARIES
from infra.paths import DEBUG, LOCAL, ROOT, SAM

KEPT_IMAGES = 30


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make deploy ARGS=...", description=__doc__)
    parser.add_argument("--stack", required=True)
    parser.add_argument("--base-image", help="what the runner image is built on")
    parser.add_argument("--opentofu", default=VERSIONS["runner"]["tofu"], metavar="VERSION")
    parser.add_argument("--image", metavar="URI", help="use this runner image and build none")
    parser.add_argument(
        "--providers", type=Path, metavar="DIR", help="a provider mirror to put in the image"
    )
    parser.add_argument(
        "--terragrunt", type=Path, metavar="PATH", help="a linux/amd64 Terragrunt for the image"
    )
    parser.add_argument("--yes", action="store_true", help="do not ask before changing the stack")
    parser.add_argument("parameters", nargs="*", metavar="Name=value", help="of template.yaml")
    options = parser.parse_intermixed_args()
    if options.providers and (options.image or not options.providers.is_dir()):
        parser.error("--providers takes a folder, for an image that this builds")
    if options.terragrunt and (options.image or not options.terragrunt.is_file()):
        parser.error("--terragrunt takes a program, for an image that this builds")
    return options


def build_runner(tag: str, options: argparse.Namespace) -> None:
    version, base = options.opentofu, options.base_image
    tofu = LOCAL / "runner" / version / "tofu"
    if not tofu.exists():
        releases.download("tofu", version, "linux_amd64", tofu)
    # Lambda refuses other architectures, and the image index that attestations bring.
    os.environ.update(DOCKER_DEFAULT_PLATFORM="linux/amd64", BUILDX_NO_DEFAULT_ATTESTATIONS="1")
    image.build(tag, RUNNER_BINARIES, tofu, version, base, options.providers, options.terragrunt)


def repository(ecr: Any, stack: str) -> str:
    """Its address. It is not part of the stack, whose functions need the image to exist first."""
    name = f"{stack.lower()}-runner"
    with contextlib.suppress(ecr.exceptions.RepositoryAlreadyExistsException):
        ecr.create_repository(
            repositoryName=name,
            imageTagMutability="IMMUTABLE",
            imageScanningConfiguration={"scanOnPush": True},
        )
    found = ecr.describe_repositories(repositoryNames=[name])["repositories"][0]
    admit_lambda(ecr, name, found["registryId"])
    try:
        ecr.get_lifecycle_policy(repositoryName=name)
    except ecr.exceptions.LifecyclePolicyNotFoundException:
        old = {"tagStatus": "any", "countType": "imageCountMoreThan", "countNumber": KEPT_IMAGES}
        rules = [{"rulePriority": 1, "selection": old, "action": {"type": "expire"}}]
        ecr.put_lifecycle_policy(
            repositoryName=name, lifecyclePolicyText=json.dumps({"rules": rules})
        )
    return str(found["repositoryUri"])


def admit_lambda(ecr: Any, name: str, owner: str) -> None:
    """Otherwise each function adds such a statement as it is made, and they undo each other's."""
    try:
        policy = json.loads(ecr.get_repository_policy(repositoryName=name)["policyText"])
    except ecr.exceptions.RepositoryPolicyNotFoundException:
        policy = {"Version": "2012-10-17", "Statement": []}
    statement = {
        "Sid": "LambdaECRImageRetrievalPolicy",
        "Effect": "Allow",
        "Principal": {"Service": "lambda.amazonaws.com"},
        "Action": ["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"],
        "Condition": {"StringLike": {"aws:sourceArn": f"arn:*:lambda:*:{owner}:function:*"}},
    }
    others = [each for each in policy["Statement"] if each.get("Sid") != statement["Sid"]]
    text = json.dumps({**policy, "Statement": [*others, statement]})
    ecr.set_repository_policy(repositoryName=name, policyText=text)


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
    number = session.client("sts").get_caller_identity()["Account"]
    print(f"Deploying {options.stack} to account {number} in {region}", flush=True)
    stack = account.deployed(session.client("cloudformation"), options.stack)
    limits = session.client("lambda").get_account_settings()["AccountLimit"]
    free = limits["UnreservedConcurrentExecutions"]
    parameters = account.fit_concurrency(free, options.parameters, stack)
    account.require_no_build_to_lose_its_role(session, stack)

    if not (runner := options.image):
        ecr = session.client("ecr")
        # A new tag is what tells CloudFormation that the functions changed.
        runner = f"{repository(ecr, options.stack)}:{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}"
        build_runner(runner, options)
        push(ecr, runner)
    command = sam_deploy(options.stack, region, runner, parameters, not options.yes)
    subprocess.run(command, cwd=ROOT, check=True)
    account.smoke_run(DEBUG / "furrow", options.stack, {**os.environ, "AWS_REGION": region})


if __name__ == "__main__":
    try:
        main()
    except (BotoCoreError, ClientError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"error: {error}") from error
