"""How many calls a plan has under way, on a cloud that is slow to answer."""

import pytest

from harness import sources, wait_until
from harness.bare import Bare
from harness.slow_cloud import SlowCloud, state
from infra.paths import TOFU

USUAL, COUNT = 10, 60
STATE = state({"ssm": COUNT})
DATA = (
    'data "aws_ssm_parameter" "%s" {\n provider = %s\n count = 25\n name = "a${count.index}"\n}\n'
)


@pytest.fixture
def cloud():
    with SlowCloud() as cloud:
        yield cloud


@pytest.fixture
def pushed(cloud, tmp_path, workspace):
    """`pushed(home)` gives it the state, and returns the source."""

    def push(home, more=""):
        home.set(workspace, cloud.setting)
        home.run("state", "push", "-", "-w", workspace, input=STATE)
        return sources.write(tmp_path / "source", cloud.configuration({"ssm": COUNT}, more))

    return push


@pytest.mark.both_homes
def test_reads_speed_up_and_the_plan_is_the_engines(home, cloud, pushed, workspace):
    source = pushed(home)
    cloud.behave(1)
    run = home.plan(source, workspace)
    assert cloud.most["ssm"] > USUAL and cloud.calls["GetParameter"] == COUNT
    (timing,) = run["timings"]
    assert [it["stage"] for it in timing["stages"]] == [
        "source",
        "init",
        "providers",
        "plan",
        "show",
        "save",
    ]
    (slowest,) = timing["types"]
    assert (slowest["type"], slowest["count"]) == ("aws_ssm_parameter", COUNT)
    assert slowest["milliseconds"] >= 3000 * COUNT
    shown = home.run("run", "show", run["id"]).stdout
    assert f"in {COUNT} reads" in shown

    # No read is answered meanwhile, so these are what the workspace has learnt.
    cloud.behave(600)
    command = home.spawn("plan", source, "-w", workspace, "--preview")
    wait_until(lambda: cloud.under_way["ssm"] > USUAL, 120)
    cloud.behave(0)
    cloud.hurry()
    assert command.communicate() and command.returncode == 0

    bare = Bare(TOFU, sources.write(source, {"terraform.tfstate": STATE}), cloud.env).init()
    bare.run("plan", "-out=saved")
    assert bare.run("show", "-no-color", "saved").stdout.strip() in shown


def test_a_parallelism_that_is_given_wins(embedded, cloud, pushed, workspace):
    source = pushed(embedded)
    for setting, arguments in [(50, ["--parallelism=4"]), (4, [])]:
        embedded.set(workspace, f"parallelism={setting}")
        cloud.behave(0.03)
        embedded.plan(source, workspace, *arguments)
        assert 0 < cloud.most["ssm"] <= 4


def test_data_sources_of_all_aliases_and_an_apply_keep_the_usual_limit(
    embedded, cloud, source, workspace
):
    both = cloud.provider('alias = "b"') + DATA % ("a", "aws") + DATA % ("b", "aws.b")
    directory = source({**cloud.configuration({"logs": 30}), "data.tf": both})
    embedded.set(workspace, cloud.setting)
    cloud.behave(0.1)
    applied = embedded.apply(directory, workspace)
    assert 1 < cloud.most["ssm"] <= USUAL and 1 < cloud.most["logs"] <= USUAL
    stages = [it["stage"] for it in applied["timings"][1]["stages"]]
    assert stages == ["source", "providers", "apply", "save"]


def test_haste_fails_no_plan_whose_provider_does_not_retry(embedded, cloud, pushed, workspace):
    source = pushed(embedded, "max_retries = 1")
    cloud.behave(0.2, ssm=lambda under_way: under_way <= USUAL)
    assert embedded.plan(source, workspace)["changes"]["change"] == COUNT // 10
    assert cloud.throttled > 0


def test_a_cancel_sends_none_of_the_reads_that_wait(embedded, cloud, pushed, workspace):
    source = pushed(embedded)
    cloud.behave(600)
    command = embedded.spawn("plan", source, "-w", workspace)
    wait_until(lambda: cloud.under_way["ssm"] == USUAL, 120)
    embedded.run("run", "cancel", embedded.runs(workspace)[0]["id"])
    command.communicate(timeout=120)
    cloud.hurry()
    assert cloud.calls["GetParameter"] == USUAL
    assert embedded.runs(workspace)[0]["status"] == "cancelled"
