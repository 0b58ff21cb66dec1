"""Lambda's clock, the hand-over to CodeBuild, the sweep, and a stack under load."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import IS_MATRIX, archive, events, wait_until
from infra.paths import EXAMPLES

HELLO = EXAMPLES / "hello"

DATABASE = """
provider "aws" {
  region                      = "us-east-1"
  access_key                  = "test"
  secret_key                  = "test"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}

resource "aws_db_instance" "main" {
  identifier          = "%s"
  engine              = "postgres"
  instance_class      = "db.t3.micro"
  allocated_storage   = 10
  username            = "app"
  password            = "not-a-secret"
  skip_final_snapshot = true
}
"""


def test_an_apply_that_meets_the_deadline_is_saved_and_goes_on_in_codebuild(site, new_stack, probe):
    stack = new_stack({"Timeout": "30"})
    home = site.home(stack)
    home.set("w", "auto_approve=true")
    (probe.source / "quick.tf").write_text('resource "terraform_data" "quick" {}')
    probe.close_gate()
    stack.upload("w/v1.tar.gz", archive(probe.source))
    (build,) = wait_until(stack.builds, 120, 0.5)

    second, first = home.runs("w")
    assert (first["status"], first["follow_up"]) == ("interrupted", second["id"])
    assert (second["status"], home.workspace("w")["hold"]) == ("approved", None)
    quick = home.resources("w")["terraform_data.quick"]
    probe.open_gate()
    assert stack.start_build(build).wait() == 0
    assert home.show(second)["status"] == "applied"
    assert home.resources("w")["terraform_data.quick"] == quick


@pytest.mark.long
def test_a_plan_that_meets_the_deadline_moves_to_codebuild(new_stack, source):
    stack = new_stack({"Timeout": "30"})
    script = "sleep 24"
    slow = source({"main.tf": 'resource "terraform_data" "a" {}', "prerun.sh": script})
    stack.upload("w/v1.tar.gz", archive(slow))
    (build,) = wait_until(stack.builds, 120, 0.5)
    assert build["FURROW_PHASE"] == "plan"
    assert stack.start_build(build).wait() == 0
    assert stack.rested("w")["status"] == "planned"


@pytest.mark.long
def test_a_database_goes_to_codebuild_before_it_starts(site, new_stack, source, moto, workspace):
    stack, rds = new_stack(), moto.client("rds")
    home = site.home(stack)

    home.set("w", f"env.AWS_ENDPOINT_URL={moto.endpoint}")

    def databases():
        found = rds.describe_db_instances()["DBInstances"]
        return [each for each in found if each["DBInstanceIdentifier"] == workspace]

    run = home.plan(source({"main.tf": DATABASE % workspace}), "w")
    approver = home.spawn("run", "approve", run["id"])
    (build,) = wait_until(stack.builds)
    assert (home.show(run)["status"], databases()) == ("approved", [])
    assert stack.start_build({**build, "FURROW_TOKEN": "wrong"}).wait() == 0
    assert home.show(run)["status"] == "approved"

    assert [twin.wait() for twin in [stack.start_build(build) for _ in range(2)]] == [0, 0]
    assert approver.wait(60) == 0
    assert stack.start_build(build).wait() == 0
    assert len(databases()) == 1
    assert home.run("run", "logs", run["id"]).stdout.count("Creating...") == 1


def test_a_refused_build_fails_the_run_with_no_hold(site, stack, workspace, probe):
    home = site.home(stack)
    home.set(workspace, "runner=codebuild")
    with stack.denying("apply", "codebuild:StartBuild", "*"):
        assert "CodeBuild" in home.apply(probe.source, workspace, ok=False)["error"]
    home.set(workspace, "runner=lambda")
    home.apply(probe.source, workspace)
    assert probe.applied() == ["1"]


def test_a_build_that_fails_before_it_starts_ends_its_run_at_once(site, new_stack):
    stack = new_stack()
    home = site.home(stack)
    home.set("w", "runner=codebuild")
    approver = home.spawn("run", "approve", home.plan(HELLO, "w")["id"])
    (build,) = wait_until(stack.builds)
    event = events.sample("broker-build-failed")
    for variable in event["detail"]["additional-information"]["environment"][
        "environment-variables"
    ]:
        variable["value"] = build[variable["name"]]
    stack.invoke("broker", event)
    assert "FAULT before it took the run" in approver.communicate(timeout=60)[1]
    assert home.workspace("w")["hold"] is None


def test_a_runner_that_never_starts_is_replaced(site, new_stack):
    stack = new_stack()
    home = site.home(stack)
    # Only the first hand-over is short, so that a busy machine cannot fail the next runner too.
    with stack.holding_tickets() as next_ticket, stack.configured("plan", FURROW_LEASE_SECONDS="1"):
        home.spawn("plan", HELLO, "-w", "w")
        lost = next_ticket()
        # Five leases, by when it has expired, whatever the emulator still does with it.
        time.sleep(5)
    wait_until(lambda: home.sweep() and home.runs("w")[0]["status"] == "planned", 120, 1)
    assert home.runs("w")[0]["workers_lost"] >= 1
    before = home.workspace("w")
    stack.invoke("runner", lost)
    assert home.workspace("w") == before


def test_the_command_rides_out_an_api_that_fails_for_a_while(site, new_stack, probe):
    stack = new_stack()
    home = site.home(stack)
    probe.close_gate()
    applying = home.spawn("apply", probe.source, "-w", "w", "--auto-approve")
    wait_until(probe.applied)
    with stack.denying("describe", "dynamodb:*", "*"):
        wait_until(lambda: stack.log("describe").count("request failed") > 5)
    probe.open_gate()
    assert applying.wait(60) == 0


def test_the_sweep_replaces_wake_ups_answers_dead_letters_and_clears_snapshots(new_stack):
    stack = new_stack(triggers=False)

    def snapshots():
        bucket = stack.resources["StateBucket"]
        return stack.client("s3").list_objects_v2(Bucket=bucket, Prefix="plans/")["KeyCount"]

    def bury(queue, event):
        stack.client("sqs").send_message(
            QueueUrl=stack.resources[f"{queue.title()}DeadLetters"],
            MessageBody=event["Records"][0]["body"],
            **(
                {} if queue == "uploads" else {"MessageGroupId": "a", "MessageDeduplicationId": "a"}
            ),
        )

    stack.upload("w/v1.tar.gz", archive(HELLO))
    stack.deliver("uploads")
    assert stack.take("plan")
    stack.invoke("sweep", {})
    stack.deliver("plan")
    run = stack.rested("w")
    stack.invoke("sweep", {})
    assert (run["status"], snapshots()) == ("planned", 1)

    stack.api("POST", "approve", {"run": run["id"]})
    bury("apply", *stack.take("apply"))
    stack.upload("w/v2.tar.gz", archive(HELLO))
    bury("uploads", *stack.take("uploads"))
    stack.invoke("sweep", {})
    errors = [each["error"] for each in stack.describe("runs", workspace="w")["runs"]]
    assert (
        "render function kept failing" in errors[0] and "apply function kept failing" in errors[1]
    )
    assert (snapshots(), stack.dead_letters()) == (0, 0)


@pytest.mark.large
def test_many_workspaces_at_once_all_finish(new_stack):
    stack, body, most = new_stack({"Concurrency": "3"}), archive(HELLO), []
    # Without the sweep, each run that waits must be woken by one that ends. The emulator's triggers
    # would deliver one message a second, so no two would compete for a slot.
    stack.set_triggers(False, ["sweep", "plan", "apply"])
    names = [f"w{number}" for number in range(200 if IS_MATRIX else 12)]

    def submit(name):
        settings = {"workspace": name, "settings": {"auto_approve": "true"}}
        assert stack.api("POST", "set-settings", settings)[0] == 200
        stack.upload(f"{name}/v1.tar.gz", body)

    def all_of(query, key):
        found, after = [], None
        while page := stack.describe(query, after=after):
            found += page[key]
            if not (after := page["next"]):
                return found

    def finished():
        for queue in ("plan", "apply"):
            list(pool.map(lambda event, queue=queue: stack.invoke(queue, event), stack.take(queue)))
            most.append(len(stack.runners(queue)))
        return all(
            each["state"] and not each["open_runs"] for each in all_of("workspaces", "workspaces")
        )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(submit, names))
        wait_until(finished, 1000, 0.3)
    runs = all_of("runs", "runs")
    assert sorted((run["workspace"], run["status"]) for run in runs) == [
        (name, "applied") for name in sorted(names)
    ], json.dumps([run["error"] for run in runs if run["error"]])
    assert len(all_of("resources", "resources")) == len(names)
    assert (stack.dead_letters(), max(most)) == (0, 3)
