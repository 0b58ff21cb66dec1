"""Events, notifications, and the lines that the alarms read."""

import json

from harness import wait_until
from harness.listener import Listener
from infra import local_template
from infra.paths import EXAMPLES

HELLO = EXAMPLES / "hello"
FAILING = """
variable "token" {}
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo ${var.token}; exit 1" }
}"""


def test_each_step_of_each_run_is_announced_with_no_secret(home, workspace, source):
    listener = Listener(home, workspace)
    home.run("secret", "set", "token", "--var", "-w", workspace, input="hunter2-hunter2")
    home.plan(HELLO, workspace)
    home.set(workspace, "auto_approve=true")
    home.apply(source({"main.tf": FAILING}), workspace, ok=False)

    runs = reversed(home.runs(workspace))
    steps = [(run["id"], step["status"], step["by"]) for run in runs for step in run["trail"]]
    wait_until(lambda: len(listener.events()) == len(steps))
    events = listener.events()
    assert [(each["run"], each["status"], each["by"]) for each in events] == steps
    assert [each["status"] for each in events if each["needs_person"]] == ["planned", "failed"]
    assert "superseded" in {each["status"] for each in events}
    assert "hunter2" not in json.dumps(events)


def test_an_event_outlives_an_outage_and_reaches_the_topic(site, new_stack, workspace):
    stack = new_stack({"Notifications": "true"})
    stack.set_triggers(False, ["sweep"])
    home = site.home(stack)
    everything = Listener(home, workspace)
    topic = Listener(home, workspace, stack.outputs["NotificationsTopicArn"])
    with stack.denying("broker", "events:PutEvents", "*"):
        run = home.plan(HELLO, workspace)
        wait_until(lambda: stack.log("broker").count("could not send the event") == 2)
    assert [each["status"] for each in everything.events()] == ["queued"]

    home.sweep()
    wait_until(lambda: len(everything.events()) == 3)
    assert [(each["run"], each["status"]) for each in wait_until(topic.events)] == [
        (run["id"], "planned")
    ]

    lines = [
        json.loads(line)
        for name in ("control", "plan", "broker")
        for line in stack.log(name).splitlines()
    ]
    assert {(line["span"]["workspace"], line["span"]["run"]) for line in lines} == {
        (workspace, run["id"])
    }


def test_the_alarms_read_what_the_sweep_logs(site, new_stack, workspace):
    stack = new_stack()
    stack.set_triggers(False, ["sweep"])
    home = site.home(stack)
    run = home.plan(HELLO, workspace)
    with home.refusing_states(workspace):
        home.run("run", "approve", run["id"], ok=False)
    dead = {"MessageBody": "?", "MessageGroupId": "a", "MessageDeduplicationId": "a"}
    stack.client("sqs").send_message(QueueUrl=stack.resources["PlanDeadLetters"], **dead)
    home.sweep()

    line = [
        each
        for each in map(json.loads, stack.log("sweep").splitlines())
        if each["message"] == "swept"
    ][-1]
    resources = {
        name: each.get("Properties") for name, each in local_template.load()["Resources"].items()
    }
    for name in ("DeadLetters", "Holds"):
        (metric,) = resources[f"{name}Metric"]["MetricTransformations"]
        alarm = resources[f"{name}Alarm"]
        assert resources[f"{name}Metric"]["FilterPattern"] == '{ $.message = "swept" }'
        assert (alarm["Namespace"], alarm["MetricName"]) == (
            metric["MetricNamespace"],
            metric["MetricName"],
        )
        assert line[metric["MetricValue"].removeprefix("$.")] == 1 > alarm["Threshold"]
