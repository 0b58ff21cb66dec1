"""Terragrunt units as sources, with Terragrunt itself as the oracle."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from harness.home import Home
from harness.moto import Moto
from infra import isolation
from infra.paths import TERRAGRUNT, TOFU

Write = Callable[[dict[str, str]], Path]

CANARY = "canary-of-an-input"
MODULE = """
variable "place" {}
variable "size" { type = number }
variable "zones" { type = list(string) }
variable "tag-line" { default = "" }
variable "keys" {
  type      = map(string)
  sensitive = true
  default   = { a = "" }
}
module "part" { source = "../part" }
resource "terraform_data" "it" {
  input = [var.place, var.size, var.zones, var.tag-line, module.part.name, local.generated]
  provisioner "local-exec" { command = "echo ${nonsensitive(var.keys.a)}" }
}
output "all" { value = terraform_data.it.input }
"""
ROOT = """
locals {
  env = yamldecode(file(find_in_parent_folders("env.yaml")))
}
generate "more" {
  path      = "more.tf"
  if_exists = "overwrite"
  contents  = "locals { generated = \\"${local.env.name}\\" }"
}
inputs = {
  place = "${path_relative_to_include()} ${get_path_from_repo_root()} ${basename(get_repo_root())}"
  size  = 1
  zones = ["a", "$${b}"]
}
"""
UNIT = """
include "root" {
  path = find_in_parent_folders("root.hcl")
}
terraform {
  source = "${get_repo_root()}/modules//app"
  %s
}
%s
"""
ARGUMENTS = """
  extra_arguments "sizes" {
    commands           = get_terraform_commands_that_need_vars()
    arguments          = ["-var", "size=2", "-lock-timeout=1m"]
    required_var_files = ["${get_parent_terragrunt_dir()}/sizes.tfvars"]
  }
"""
REMOTE_STATE = """
remote_state {
  backend = "s3"
  %s
  config = {
    bucket                      = "%s"
    key                         = "${path_relative_to_include()}/state"
    region                      = "us-east-1"
    endpoint                    = "%s"
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
  }
}
"""


def make_unit(source: Write, block: str = "", rest: str = "", **files: str) -> Path:
    repository = source(
        {
            "root.hcl": ROOT,
            "sizes.tfvars": "size = 3",
            "live/env.yaml": "name: prod",
            "live/app/terragrunt.hcl": UNIT % (block, rest),
            "modules/app/main.tf": MODULE,
            "modules/part/main.tf": 'output "name" { value = "part" }',
            **files,
        }
    )
    subprocess.run(["git", "init", "--quiet", repository], check=True)
    return repository / "live/app"


def terragrunt(unit: Path, *arguments: str, endpoint: str | None = None) -> str:
    environment = {**isolation.environment(endpoint), "TG_NO_AUTO_PROVIDER_CACHE_DIR": "true"}
    command = [TERRAGRUNT, "run", "--non-interactive", "--tf-path", TOFU, "--", *arguments]
    return subprocess.check_output(command, cwd=unit, env=environment, text=True)


def refusal(home: Home, *arguments: str | Path) -> str:
    failed = home.run(*arguments, ok=False)
    return failed.stdout + failed.stderr


@pytest.mark.both_homes
def test_a_unit_applies_as_terragrunt_does(home: Home, source: Write, workspace: str) -> None:
    rest = f"""
terraform_binary = "/bin/false"
inputs = {{ tag-line = "a \\"b\\"\\n$${{c}}", keys = {{ a = "{CANARY}" }} }}
"""
    unit = make_unit(source, ARGUMENTS, rest)
    run = home.apply(unit, workspace)
    assert CANARY not in home.run("run", "logs", run["id"]).stdout + json.dumps(run)
    assert home.plan(unit, workspace)["changes"]["change"] == 0
    home.run("drift", "-w", workspace)

    terragrunt(unit, "apply", "-auto-approve")
    assert home.outputs(workspace)["all"] == json.loads(terragrunt(unit, "output", "-json", "all"))
    home.run("destroy", "-w", workspace, "--auto-approve")
    assert home.resources(workspace) == {}


def test_a_unit_is_prepared_once_and_furrows_own_variables_win(
    embedded: Home, source: Write, workspace: str, tmp_path: Path
) -> None:
    count = tmp_path / "count"
    rest = f'inputs = {{ tag-line = run_cmd("sh", "-c", "echo >> {count}; echo prepared") }}'
    prerun = """echo 'output "hook" { value = "ran" }' > hook.tf"""
    unit = make_unit(source, "", rest, **{"live/app/prerun.sh": prerun})
    embedded.set(workspace, "var.place=set")
    embedded.apply(unit, workspace, "--var", "size=7")
    outputs = embedded.outputs(workspace)
    assert outputs["all"][:2] == ["set", 7] and outputs["all"][3] == "prepared"
    assert (outputs["hook"], count.read_text()) == ("ran", "\n")


@pytest.mark.parametrize("is_generated", [False, True])
def test_a_state_that_terragrunt_made_is_kept_or_moved_in(
    embedded: Home, source: Write, workspace: str, moto: Moto, is_generated: bool
) -> None:
    moto.client("s3").create_bucket(Bucket=workspace)
    generate = 'generate = { path = "backend.tf", if_exists = "overwrite" }' if is_generated else ""
    files = {"root.hcl": ROOT + REMOTE_STATE % (generate, workspace, moto.endpoint)}
    if not is_generated:
        files["modules/app/backend.tf"] = 'terraform {\n  backend "s3" {}\n}'
    unit = make_unit(source, **files)
    terragrunt(unit, "apply", "-auto-approve", endpoint=moto.endpoint)
    embedded.env["AWS_ENDPOINT_URL"] = moto.endpoint
    assert "`s3` backend in ../../root.hcl" in refusal(embedded, "plan", unit, "-w", workspace)

    embedded.set(own := f"{workspace}-own", "state=own")
    assert embedded.plan(unit, own)["changes"]["add"] == 0
    embedded.run("state", "migrate", "-w", workspace, "--to", "managed", unit)
    moto.client("s3").delete_object(Bucket=workspace, Key="live/app/state")
    changes = embedded.apply(unit, workspace, "--var", "size=2")["changes"]
    assert (changes["add"], changes["change"]) == (0, 1)


HOOK = 'after_hook "tell" {\n commands = ["apply"]\n execute = ["true"]\n}'
EXTRA = 'extra_arguments "more" {\n commands = ["%s"]\n %s\n}'
SKIPPED = """dependency "net" {
  config_path  = "../net"
  skip_outputs = true
  mock_outputs = { id = "mock" }
}
inputs = { place = dependency.net.outputs.id }"""


@pytest.mark.parametrize(
    ("block", "rest", "words", "previews"),
    [
        (HOOK, "", "after_hook `tell`", True),
        (EXTRA % ("apply", 'arguments = ["-var=size=9"]'), "", "extra_arguments `more`", True),
        ("", SKIPPED, "`mock_outputs` of the dependency `net`", True),
        (EXTRA % ("plan", 'arguments = ["-refresh=false"]'), "", "`-refresh`", False),
        ("", 'iam_role = "arn:aws:iam::123456789012:role/a"', "`iam_role`", False),
        ("", 'exclude {\n if = true\n actions = ["all"]\n}', "`exclude`", False),
        ("", 'dependency "net" {\n config_path = "../net"\n}', "`../net`", False),
        ("", f'inputs = {{ keys = {{ a = "{CANARY}" }}, size = local.no }}', "attribute", False),
    ],
    ids=["hook", "apply", "mock", "argument", "role", "exclude", "unlisted", "broken"],
)
def test_what_cannot_be_honoured_is_named(
    embedded: Home, source: Write, workspace: str, block: str, rest: str, words: str, previews: bool
) -> None:
    unit = make_unit(source, block, rest, **{"live/net/terragrunt.hcl": ""})
    said = refusal(embedded, "apply", unit, "-w", workspace, "--auto-approve")
    assert words in said and CANARY not in said
    if previews:
        assert words in embedded.plan(unit, workspace)["warning"]


def test_prevent_destroy_stops_a_destroy(embedded: Home, source: Write, workspace: str) -> None:
    embedded.apply(make_unit(source, rest="prevent_destroy = true"), workspace)
    assert "prevent_destroy" in refusal(embedded, "destroy", "-w", workspace, "--auto-approve")
    assert embedded.resources(workspace)


def test_a_missing_terragrunt_is_named(embedded: Home, source: Write, workspace: str) -> None:
    embedded.env["FURROW_TERRAGRUNT"] = str(embedded.directory / "absent")
    assert "FURROW_TERRAGRUNT" in refusal(embedded, "plan", make_unit(source), "-w", workspace)
