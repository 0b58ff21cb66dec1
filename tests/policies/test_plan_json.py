"""`run show --format plan-json`, beside the engine's own."""

import json

import pytest

from harness import sources
from harness.bare import Bare
from infra.install import ALL_ENGINES

MASK = "(sensitive)"
FILES = {
    "main.tf": """
        variable "size" { default = "1" }
        variable "token" {
          default   = "canary-in-a-default"
          sensitive = true
        }
        resource "time_static" "open" {
          rfc3339  = "2020-01-02T03:04:05Z"
          triggers = { size = var.size, hidden = var.token }
        }
        resource "local_sensitive_file" "key" {
          filename = "FOLDER/written"
          content  = "canary-that-a-schema-marks"
        }
        data "local_sensitive_file" "read" { filename = "FOLDER/read" }
        module "m" {
          source = "./m"
          given  = "canary-for-a-module"
        }
        output "whole" {
          value     = { canary_as_a_key = var.token }
          sensitive = true
        }
        output "size" { value = var.size }
    """,
    "m/main.tf": """
        variable "given" { sensitive = true }
        resource "terraform_data" "copy" { input = var.given }
    """,
}


def differences(ours, theirs, path=""):
    """Where they differ, other than by a mask."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        pairs = {key: (ours.get(key), theirs.get(key)) for key in ours.keys() | theirs.keys()}
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        pairs = dict(enumerate(zip(ours, theirs, strict=True)))
    else:
        is_masked = ours == MASK and "canary" in json.dumps(theirs).replace("Y2FuYXJ5", "canary")
        return [] if ours == theirs or is_masked else [(path, ours, theirs)]
    return [it for key, pair in pairs.items() for it in differences(*pair, f"{path}.{key}")]


@pytest.mark.parametrize("label", ALL_ENGINES)
@pytest.mark.one_case
def test_it_is_the_engines_own_with_every_secret_masked(site, source, tmp_path, label):
    (tmp_path / "read").write_text("canary-that-is-read")
    files = {name: text.replace("FOLDER", str(tmp_path)) for name, text in FILES.items()}
    home, directory = site.home(env={"FURROW_ENGINE": str(ALL_ENGINES[label])}), source(files)
    bare = Bare(ALL_ENGINES[label], source(files)).init()

    def assert_same(run, *flags):
        ours = home.run("run", "show", run["id"], "--format", "plan-json").stdout
        bare.run("plan", "-out=saved", *flags)
        theirs = json.loads(bare.run("show", "-json", "saved").stdout)
        assert "canary" not in ours and "Y2FuYXJ5" not in ours
        ours = json.loads(ours)
        for plan in (ours, theirs):
            del plan["timestamp"]
            plan.get("relevant_attributes", []).sort(key=str)
        assert differences(ours, theirs) == []

    first = home.plan(directory, "w")
    assert_same(first)
    home.run("run", "approve", first["id"])
    sources.write(bare.directory, {"terraform.tfstate": json.dumps(home.state("w"))})
    assert_same(home.plan(directory, "w", "--preview"))
    assert_same(home.plan(directory, "w", "--var=size=two"), "-var=size=two")
