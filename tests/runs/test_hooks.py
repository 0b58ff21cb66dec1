"""prerun.sh and postrun.sh."""

import pytest

from harness.instances import listed, provision, spec


@pytest.fixture
def hooked(probe):
    counts = "$(cat PLAN)/$(cat CHANGE)/$(cat DESTROY)"
    report = f'echo "post {counts} $(grep -c probe tfplan) $(head -c 12 ERROR)"'
    events = probe.directory / "events"
    # As Windows saves it, and with no interpreter named.
    (probe.source / "prerun.sh").write_bytes(f"echo pre >> {events}\r\n".encode("utf-8-sig"))
    (probe.source / "postrun.sh").write_text(f"#!/bin/sh\n{report} >> {events}\n")
    return probe


def test_hooks_run_first_and_last_and_see_the_result(home, workspace, hooked):
    home.apply(hooked.source, workspace)
    home.apply(hooked.source, workspace)
    hooked.fail_once("broken")
    home.apply(hooked.source, workspace, "--var", "value=2", ok=False)
    assert hooked.events() == [
        *("pre", "start 1", "end 1", "post 1/0/0 2 "),
        *("pre", "post 0/0/0 0 "),
        *("pre", "start 2", "post 1/0/1 2 apply failed"),
    ]


def test_a_preview_or_an_aborted_plan_has_no_postrun(embedded, hooked):
    embedded.plan(hooked.source, "w", "--preview")
    embedded.run("run", "abort", embedded.plan(hooked.source, "w")["id"])
    assert hooked.events() == ["pre", "pre"]


@pytest.mark.parametrize(("hook", "applied"), [("prerun.sh", []), ("postrun.sh", ["1"])])
def test_a_failing_hook_fails_the_run(embedded, probe, hook, applied):
    (probe.source / hook).write_text("echo no licence >&2; exit 3")
    run = embedded.apply(probe.source, "w", ok=False)
    assert f"{hook} failed: no licence" in run["error"]
    assert probe.applied() == applied and len(embedded.resources("w")) == len(applied)


def test_a_failing_postrun_does_not_hide_what_the_engine_did(home, workspace, source):
    def release(hook):
        return source({"main.tf": 'resource "terraform_data" "a" {}', "postrun.sh": hook})

    home.apply(release("true"), workspace)
    home.set(workspace, "auto_approve_instances=true")
    provision(home, workspace, spec())
    unchanged = home.apply(release("exit 3"), workspace, ok=False)
    assert home.workspace(workspace)["base_release"] == unchanged["release"]

    assert home.json("destroy", "-w", workspace, "--auto-approve", ok=False)["status"] == "failed"
    assert listed(home, workspace) == {}
    assert home.plan(release("true"), workspace)["changes"]["add"] == 1


def test_a_failing_postrun_only_warns_when_the_run_has_failed(embedded, probe):
    (probe.source / "postrun.sh").write_text("echo no licence >&2; exit 3")
    probe.fail_once("broken")
    run = embedded.apply(probe.source, "w", ok=False)
    assert "broken" in run["error"] and run["warning"].startswith("postrun.sh failed: no licence")
