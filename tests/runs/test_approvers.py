"""Who may do what, as people with the stack's policies meet it."""

import json

from harness import archive, events
from harness.instances import spec
from infra import local_stack
from infra.paths import EXAMPLES

HELLO = EXAMPLES / "hello"
SECRET = 'output "token" {\n  value = "s3cr3t-value"\n  sensitive = true\n}'


class Person:
    def __init__(self, home, name, policy):
        self.home = home
        if home.stack:
            self.env = home.stack.user(policy)
            caller = local_stack.client("sts", home.stack.endpoint, self.env).get_caller_identity()
            self.name, self.id = caller["Arn"], caller["UserId"]
        else:
            self.env, self.name, self.id = {"USER": name}, name, name

    def does(self, *arguments, **options):
        return self.home.json(*arguments, env=self.env, **options)

    def is_refused(self, *arguments):
        return self.home.run(*arguments, env=self.env, ok=False).stderr


def test_each_policy_stops_where_it_should(site, stack, workspace, source):
    home = site.home(stack)
    names = ("reader", "previewer", "deployer", "approver")
    reader, previewer, deployer, approver = (Person(home, name, name) for name in names)
    directory, scope = source({"main.tf": SECRET}), ("-w", workspace)

    assert "may not call" in reader.is_refused("plan", directory, *scope, "--preview")
    assert previewer.does("plan", directory, *scope, "--preview")["status"] == "previewed"
    assert "may not call `submit`" in previewer.is_refused("plan", directory, *scope)
    assert "may not call" in approver.is_refused("plan", directory, *scope)
    run = deployer.does("plan", directory, *scope)
    for person in (reader, previewer, deployer):
        assert "may not call `approve`" in person.is_refused("run", "approve", run["id"])
    trail = approver.does("run", "approve", run["id"])["trail"]
    by = {step["status"]: step["by"] for step in trail}
    assert (by["queued"], by["approved"]) == (deployer.name, approver.name)

    assert previewer.does("drift", *scope)["status"] == "no_changes"
    assert "may not call" in reader.is_refused("destroy", *scope, "--auto-approve")
    assert reader.does("output", *scope)["token"]["value"] is None
    assert "s3cr3t" not in home.run("run", "show", run["id"], env=reader.env).stdout
    for command in [
        ("output", "--show-sensitive"),
        ("state", "pull"),
        ("secret", "show", "secret.a"),
    ]:
        assert "may not call" in reader.is_refused(*command, *scope)


def test_only_an_approver_who_did_not_submit_may_approve(home, workspace):
    first, second, third = (Person(home, name, "administrator") for name in ("one", "two", "three"))
    home.set(workspace, "allow_self_approval=false", f"approvers={first.id},{second.name}")
    refusal = first.is_refused("apply", HELLO, "-w", workspace, "--auto-approve")
    (run,) = home.runs(workspace)
    assert "allow_self_approval=false" in refusal and run["status"] == "planned"
    assert third.does("run", "approve", run["id"], ok=False)["error"]["code"] == "forbidden"

    # The changes are still those of whoever first submitted them.
    assert third.does("run", "cancel", run["id"])["trail"][-1]["by"] == third.name
    again = third.does("run", "retry", run["id"])
    assert "allow_self_approval=false" in first.is_refused("run", "approve", again["id"])
    assert second.does("run", "approve", again["id"])["status"] == "applied"


def test_whoever_asked_for_any_of_a_runs_instances_is_its_submitter(embedded, workspace):
    first, second, third = (Person(embedded, name, None) for name in ("one", "two", "three"))
    embedded.set(workspace, "allow_self_approval=false")
    for person in (first, second):
        person.does(
            "instance", "provision", "-", "-w", workspace, "--no-wait", input=json.dumps(spec())
        )
    embedded.run("work")
    (run,) = embedded.runs(workspace)
    for person in (first, second):
        assert "allow_self_approval=false" in person.is_refused("run", "approve", run["id"])
    assert third.does("run", "approve", run["id"])["status"] == "applied"


def test_senders_to_the_queue_are_compared_by_id(site, stack, workspace):
    """The emulator gives every message the account's id, so the handler gets events made here."""
    home = site.home(stack)
    home.set(workspace, "allow_self_approval=false", "approvers=AROADEPLOY,AROAREVIEW")
    stack.upload(f"{workspace}/v1.tar.gz", archive(HELLO))
    stack.rested(workspace)

    def send(function, sender, **job):
        id = f"job-{len(sent)}"
        event = events.sqs(json.dumps({"id": id, "workspace": workspace, **job}))
        attributes = {"SenderId": sender, "SentTimestamp": "4000000000000"}
        event["Records"][0]["attributes"].update(attributes)
        sent.append(stack.invoke(function, event))
        return stack.describe("job", workspace=workspace, id=id)

    sent = []
    run = send("plan", "AROADEPLOY:pipeline", action="plan", release="v1")["run"]
    home.run("run", "wait", run)
    for sender, cause in [
        ("AROADEPLOY:other", "allow_self_approval"),
        ("AROAX:AROAREVIEW", "`approvers`"),
    ]:
        job = send("apply", sender, action="apply", run=run)
        assert job["status"] == "rejected" and cause in job["reason"]
    assert send("apply", "AROAREVIEW:any", action="apply", run=run)["status"] == "accepted"
    assert home.json("run", "wait", run)["status"] == "applied"
