"""Which engine runs. A workspace stays with its own, and a plan with the binary that made it."""

import os
import signal

import pytest

from harness import wait_until
from harness.bare import Bare
from harness.sources import script
from infra.install import ALL_ENGINES, VERSIONS
from infra.paths import EXAMPLES, TERRAFORM, TOFU

HELLO = EXAMPLES / "hello"
OTHER = {"FURROW_ENGINE": str(TERRAFORM)}
OLD_TERRAFORM, OLD_TOFU = ALL_ENGINES["terraform@1.9.8"], ALL_ENGINES["opentofu@1.9.1"]
THING = 'resource "terraform_data" "a" {}\n'


def engine_of(run):
    return "{name}@{version}".format(**run["plan"]["engine"])


def test_another_engine_makes_a_plan_stale(embedded):
    run = embedded.plan(HELLO, "w")
    assert embedded.json("run", "approve", run["id"], env=OTHER, ok=False)["status"] == "stale"
    assert embedded.resources("w") == {}


def test_a_switch_or_a_downgrade_must_be_named(embedded):
    embedded.apply(HELLO, "w")
    assert "engine=terraform@" in embedded.plan(HELLO, "w", env=OTHER, ok=False)["error"]
    embedded.set("w", f"engine=terraform@{VERSIONS['engines']['terraform']}")
    embedded.apply(HELLO, "w", "--var", "name=switched", env=OTHER)

    embedded.run(
        "state", "push", "-", "-w", "copy", input=embedded.run("state", "pull", "-w", "w").stdout
    )
    assert VERSIONS["engines"]["terraform"] in embedded.plan(HELLO, "copy", ok=False)["error"]


def test_an_engine_that_is_too_old_is_refused_by_name(embedded, tmp_path):
    old = script(tmp_path / "terraform", "echo Terraform v1.3.9")
    error = embedded.plan(HELLO, "w", env={"FURROW_ENGINE": old}, ok=False)["error"]
    assert "terraform 1.5 or later" in error and "terraform@1.3.9" in error
    assert "opentofu 1.6 or later" in embedded.set("w", "engine=tofu@1.5.0", ok=False).stderr


def test_a_wrapper_that_hides_every_exit_status_hides_nothing(embedded, tmp_path, probe):
    embedded.env["FURROW_ENGINE"] = script(tmp_path / "tofu", f'{TOFU} "$@"; exit 0')
    assert embedded.apply(probe.source, "w")["status"] == "applied"
    assert embedded.apply(probe.source, "w")["status"] == "no_changes"
    (probe.source / "more.tf").write_text('output "more" { value = 1 }')
    assert embedded.apply(probe.source, "w")["status"] == "applied"

    probe.fail_once("it broke")
    assert "it broke" in embedded.apply(probe.source, "w", "--var=value=2", ok=False)["error"]
    (probe.source / "more.tf").write_text('output "more" { value = var.absent }')
    assert "undeclared" in embedded.plan(probe.source, "w", ok=False)["error"]


def test_a_cancel_reaches_the_engine_behind_a_wrapper(embedded, tmp_path, probe):
    embedded.env["FURROW_ENGINE"] = script(tmp_path / "tofu", f'{TOFU} "$@"; exit $?')
    probe.close_gate()
    applying = embedded.spawn("apply", probe.source, "-w", "w", "--auto-approve")
    wait_until(probe.applied)
    applying.send_signal(signal.SIGINT)
    wait_until(
        lambda: "nterrupt" in embedded.run("run", "logs", embedded.runs("w")[0]["id"]).stdout
    )
    probe.open_gate()
    applying.wait(60)
    assert embedded.runs("w")[0]["status"] == "cancelled"


def test_a_version_manager_is_asked_in_the_runs_directory(embedded, tmp_path, source):
    choose = f'[ -e old ] && exec {OLD_TOFU} "$@"; exec {TOFU} "$@"'
    embedded.env["FURROW_ENGINE"] = script(tmp_path / "tofu", choose)
    old = source({"main.tf": THING + 'variable "v" {}', "old": ""})
    assert engine_of(embedded.apply(old, "old", "--var=v=a")) == "opentofu@1.9.1"
    assert engine_of(embedded.plan(HELLO, "new")) == f"opentofu@{VERSIONS['engines']['tofu']}"


@pytest.mark.parametrize(
    ("file", "text"),
    [(".terraform-version", "1.9.8\r\n"), (".tool-versions", "nodejs 20.1.0\nterraform 1.9.8\n")],
)
def test_a_version_file_chooses_the_engine_below_the_setting(embedded, source, file, text):
    embedded.env["PATH"] = f"{OLD_TERRAFORM.parent}{os.pathsep}{embedded.env['PATH']}"
    root = source({file: text, ".git/HEAD": "", "app/main.tf": THING})
    assert engine_of(embedded.apply(root / "app", "w")) == "terraform@1.9.8"
    assert embedded.json("drift", "-w", "w")["status"] == "no_changes"

    (root / "app/.opentofu-version").write_text("latest")
    assert "last applied with terraform" in embedded.plan(root / "app", "w", ok=False)["error"]
    embedded.set("other", f"engine=opentofu@{VERSIONS['engines']['tofu']}")
    (root / "app/.opentofu-version").write_text("1.9.1")
    assert engine_of(embedded.plan(root / "app", "other")) != "opentofu@1.9.1"


@pytest.mark.parametrize(("writer", "reader"), [(OLD_TERRAFORM, TOFU), (TOFU, TERRAFORM)])
def test_a_state_that_the_other_engine_wrote_is_refused(embedded, source, writer, reader):
    files = {"main.tf": 'resource "random_pet" "a" {}'}
    bare = Bare(writer, source(files)).init()
    bare.run("apply", "-auto-approve")
    embedded.run("state", "push", bare.directory / "terraform.tfstate", "-w", "w")
    embedded.env["FURROW_ENGINE"] = str(reader)
    error = embedded.plan(source(files), "w", ok=False)["error"]
    assert "has a state that" in error
    assert "has a state that" in embedded.run("state", "rm", "a.b", "-w", "w", ok=False).stderr

    embedded.set("w", next(word for word in error.split() if "engine=" in word).strip("`"))
    assert embedded.plan(source(files), "w")["status"] == "no_changes"


def test_a_source_that_the_engine_would_not_read_destroys_nothing(embedded, source):
    embedded.env.update(OTHER)
    embedded.apply(source({"main.tf": THING}), "w")
    error = embedded.apply(source({"main.tofu": THING}), "w", ok=False)["error"]
    assert "only .tofu files needs opentofu 1.8" in error
    emptied = source({"main.tf": THING, "prerun.sh": "rm main.tf"})
    assert "no configuration" in embedded.apply(emptied, "w", ok=False)["error"]
    assert list(embedded.resources("w")) == ["terraform_data.a"]
