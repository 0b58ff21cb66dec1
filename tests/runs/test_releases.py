"""Promotion, going back, defaults, and the shorter ways to name a run or a workspace."""

import pytest

from infra.paths import EXAMPLES

MAIN = """variable "size" {}
variable "password" { sensitive = true }
resource "terraform_data" "it" { input = "%s" }
output "value" { value = "%s ${var.size}" }
output "password" {
  value     = var.password
  sensitive = true
}
"""


@pytest.mark.both_homes
def test_a_promotion_keeps_the_targets_variables_and_an_earlier_release_rolls_back(
    home, workspace, source
):
    def deploy(name, version, size):
        files = {"main.tf": MAIN % (version, version), "terraform.tfvars": f'size = "{size}"'}
        return home.apply(source(files), name, f"--var=password=password-of-{size}")["release"]

    staging, own = f"{workspace}-staging", {"password": "password-of-large"}
    first, tried = deploy(workspace, "one", "large"), deploy(staging, "two", "small")
    mistyped = (
        "release",
        "deploy",
        tried,
        "--from",
        staging,
        "-w",
        f"{workspace}o",
        "--auto-approve",
    )
    assert "no deploy to take variables from" in home.run(*mistyped, ok=False).stderr
    home.run("release", "deploy", tried, "--from", staging, "-w", workspace, "--auto-approve")
    assert home.outputs(workspace) == {"value": "two large", **own}
    listed = home.json("release", "list", "-w", workspace)["releases"]
    assert [each["is_base"] for each in listed] == [True, False] and listed[1]["name"] == first

    home.run("release", "deploy", first, "-w", workspace, "--auto-approve")
    assert home.outputs(workspace) == {"value": "one large", **own}
    blamed = home.json("blame", "terraform_data.it", "-w", workspace)["runs"]
    assert [run["touched"][0]["actions"] for run in blamed] == [["update"], ["update"], ["create"]]


def test_defaults_reach_new_workspaces_and_those_with_no_setting_of_their_own(home, workspace):
    plain, chosen, new, other = (f"{workspace}{end}" for end in ("-a", "-b", "-c", "x"))
    home.set(plain)
    home.set(chosen, "retries=7")
    home.run("workspace", "defaults", "--on", f"{workspace}-*", "retries=5")
    home.run("workspace", "defaults", "--on", new, "retries=6")
    home.plan(EXAMPLES / "hello", new)
    home.set(other)
    retries = [home.workspace(name)["settings"]["retries"] for name in (plain, chosen, new, other)]
    assert retries == [5, 7, 6, 2]
    assert "no such setting" in home.run("workspace", "defaults", "retrys=1", ok=False).stderr


def test_a_run_is_named_by_the_end_of_its_id_and_a_pause_has_an_owner(embedded):
    env = {"FURROW_WORKSPACE": "w"}
    run = embedded.json("plan", EXAMPLES / "hello", env=env)
    embedded.plan(EXAMPLES / "hello", "other")
    assert "2 runs wait" in embedded.run("run", "approve", ok=False).stderr
    assert embedded.json("run", "show", run["id"][-5:])["id"] == run["id"]
    assert embedded.json("run", "approve", env=env)["id"] == run["id"]
    waiting = embedded.json("run", "list", "--status", "planned,failed")["runs"]
    assert [each["workspace"] for each in waiting] == ["other"]

    embedded.set("w", "paused=true", "pause_reason=incident 7", env={"USER": "operator"})
    listed = embedded.run("workspace", "list").stdout
    assert "by operator since" in listed and "incident 7" in listed
    embedded.set("w", "paused=false")
    assert embedded.workspace("w")["settings"]["pause_reason"] is None
