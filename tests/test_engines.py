"""A workspace stays with its engine, and a plan with the binary that made it."""

from infra.install import VERSIONS
from infra.paths import EXAMPLES, TERRAFORM

HELLO = EXAMPLES / "hello"
OTHER = {"FURROW_ENGINE": str(TERRAFORM)}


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
