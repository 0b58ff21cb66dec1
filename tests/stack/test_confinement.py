"""What a run's code can do with all that it can get: the runner's role, its ticket and its keys."""

import base64
import json
import urllib.request
import uuid

import pytest
from botocore.exceptions import ClientError

from harness import sources
from infra import local_stack

SOURCE = """
variable "sealed" { sensitive = true }
resource "terraform_data" "a" { input = var.sealed }
"""
STATE = json.dumps({"version": 4, "serial": 99, "lineage": "forged", "resources": []})
POINTER = {"sha256": "0" * 64, "serial": 99, "lineage": "forged"}
NOTHING_MEASURED = {"stages": {}, "calls": {}, "longest_seconds": {}, "read_limits": {}}


class Runner:
    """Stands where a runner would, with its rights and its ticket."""

    def __init__(self, stack, ticket):
        self.stack, self.ticket, self.key = stack, ticket, uuid.uuid4().hex
        self.lambdas = local_stack.client("lambda", stack.endpoint, stack.role_keys("runner"))
        claim = {"phase": ticket["phase"], "token": ticket["token"], "holder": "a test"}
        self.leased = self.ask({"claim": claim})["Ok"]["inline"]

    def ask(self, request, run=None):
        call = {"run": run or self.ticket["run"], "key": self.key, "request": request}
        function = self.stack.function("broker")
        return json.load(
            self.lambdas.invoke(FunctionName=function, Payload=json.dumps(call))["Payload"]
        )

    def may(self, request, run=None):
        answer = self.ask(request, run)
        assert "errorType" not in answer, "the broker did not understand the test"
        return "Ok" in answer

    def update(self, update):
        return self.may({"update": {"number": 1, "update": update}})

    def finish(self, outcome):
        return self.update({"Finish": {"outcome": outcome, "measured": NOTHING_MEASURED}})

    def reaches(self, bucket, key, accesses):
        return any(self.may({"object": [bucket, key, access]}) for access in accesses)

    def reads(self, bucket, key):
        return self.reaches(bucket, key, ["get", "size", {"link": "Get"}])

    def writes(self, bucket, key):
        body = base64.b64encode(STATE.encode()).decode()
        return self.reaches(bucket, key, [{"put": body}, "stage", {"link": "Put"}, "delete"])

    def secrets(self):
        return {value for _, value in self.ask("secrets")["Ok"]["inline"]["values"]}

    def cloud_keys(self, role):
        keys = self.ask({"keys": {"role": role}})["Ok"]["inline"]
        names = {"ACCESS_KEY_ID": "AccessKeyId", "SECRET_ACCESS_KEY": "SecretAccessKey"}
        names["SESSION_TOKEN"] = "SessionToken"
        return {f"AWS_{variable}": keys[field] for variable, field in names.items()}


class World:
    """Two deployed workspaces, whose roles may do everything in furrow's own account."""

    def __init__(self, site, emulator):
        # The test stands in for the runner, and renews no lease.
        self.stack = site.stack(emulator, env={"FURROW_LEASE_SECONDS": "900"})
        self.home = home = site.home(self.stack)
        self.source = sources.write(site.directory(), {"main.tf": SOURCE})
        self.roles, self.applied = {}, {}
        for name in ("ours", "theirs"):
            self.roles[name], _ = self.stack.workspace_roles("AdministratorAccess")
            home.set(name, f"role={self.roles[name]}")
            for secret, flags in [("PLAIN", []), ("FOR_APPLY", ["--apply-only"])]:
                home.run(
                    "secret", "set", secret, "--env", "-w", name, *flags, input=f"{name} {secret}"
                )
            shared = ("SHARED", "--env", "--shared", "--on", f"{name}*")
            home.run("secret", "set", *shared, input=f"{name} SHARED")
            self.applied[name] = home.apply(
                self.source, name, "--var=sealed=first", "--log-level=info"
            )
        self.waiting = home.plan(self.source, "ours", "--var=sealed=second")
        self.next_ticket = site.enter_context(self.stack.holding_tickets())

    def runner(self, *command, env=None):
        self.home.spawn(*command, env=env)
        return Runner(self.stack, self.next_ticket())

    def preview(self, workspace="ours", env=None):
        return self.runner(
            "plan", self.source, "-w", workspace, "--var=sealed=x", "--preview", env=env
        )

    def objects(self, workspace):
        for bucket in ("State", "Artifacts"):
            listed = self.stack.client("s3").list_objects_v2(
                Bucket=self.stack.resources[f"{bucket}Bucket"]
            )
            keys = (each["Key"] for each in listed["Contents"])
            yield from ((bucket, key) for key in keys if workspace in key.split("/")[:2])

    def open_to(self, keys):
        """The calls on furrow's own resources that succeed with these keys."""
        stack, table = self.stack, self.stack.resources["Table"]
        item = {"pk": {"S": "workspace#theirs"}, "sk": {"S": "workspace"}}
        of_theirs = [
            {"Bucket": stack.resources[f"{bucket}Bucket"], "Key": key}
            for bucket, key in self.objects("theirs")
            if not key.endswith("results.json")
        ]
        message = {"MessageBody": "{}", "MessageGroupId": "a"}
        calls = [
            *(("s3", "get_object", each) for each in of_theirs),
            ("s3", "put_object", {"Bucket": stack.resources["StateBucket"], "Key": "states/a"}),
            ("s3", "list_objects_v2", {"Bucket": stack.resources["StateBucket"]}),
            ("dynamodb", "get_item", {"TableName": table, "Key": item}),
            ("dynamodb", "put_item", {"TableName": table, "Item": {**item, "sk": {"S": "a"}}}),
            ("ssm", "get_parameter", {"Name": f"/furrow/{table}/env/theirs/PLAIN"}),
            ("sqs", "send_message", {"QueueUrl": stack.outputs["ApplyQueueUrl"], **message}),
            ("sqs", "receive_message", {"QueueUrl": stack.outputs["ApplyQueueUrl"]}),
            ("codebuild", "start_build", {"projectName": stack.resources["BuildProject"]}),
            *(
                (
                    "lambda",
                    "invoke",
                    {"FunctionName": stack.function(name), "InvocationType": "DryRun"},
                )
                for name in ("control", "describe", "plan", "apply", "runner")
            ),
            *(
                ("sts", "assume_role", {"RoleArn": role, "RoleSessionName": "test"})
                for role in [*self.roles.values(), stack.outputs["ApplyRoleArn"]]
            ),
        ]
        services = {service for service, _, _ in calls}
        clients = {each: local_stack.client(each, stack.endpoint, keys) for each in services}
        succeeded = set()
        for service, operation, arguments in calls:
            try:
                getattr(clients[service], operation)(**arguments)
                succeeded.add(f"{service}:{operation}")
            except ClientError as error:
                assert "AccessDenied" in error.response["Error"]["Code"], error
        return succeeded


@pytest.fixture
def world(site, emulator):
    return World(site, emulator)


def assert_kept_from_theirs(world, runner):
    theirs = list(world.objects("theirs"))
    assert {"states", "sealed", "views", "theirs"} <= {key.split("/")[0] for _, key in theirs}
    assert [each for each in theirs if runner.reads(*each) or runner.writes(*each)] == []
    for prefix in ("", "states/", "views/theirs/"):
        assert not runner.reaches("State", prefix, [{"sizes": {"limit": 9}}])
    their_run = world.applied["theirs"]["id"]
    assert not runner.may({"run": their_run}) and not runner.may("secrets", run=their_run)
    for role in (world.roles["theirs"], world.stack.outputs["ApplyRoleArn"]):
        assert not runner.may({"keys": {"role": role}})


def assert_dead(world, runner):
    assert not any(runner.may(each) for each in ("workspace", "secrets", "publish_copy"))
    assert not runner.may({"keys": {"role": world.roles["ours"]}}) and not runner.update("Renew")
    own = [*world.objects("ours"), ("State", "tools/packages/a")]
    assert [each for each in own if runner.reads(*each) or runner.writes(*each)] == []
    assert Runner(world.stack, runner.ticket).leased is None


def test_no_runner_reaches_past_its_run(world):
    stack, home = world.stack, world.home
    before = home.workspace("ours")
    assert world.open_to(stack.role_keys("runner")) == set()
    assert world.open_to(stack.role_keys("describe")) == {
        "dynamodb:get_item",
        "s3:get_object",
        "s3:list_objects_v2",
    }
    assert stack.api("GET", "workspaces", keys=stack.role_keys("runner"))[0] == 403

    preview = world.preview()
    assert_kept_from_theirs(world, preview)
    assert world.open_to(preview.cloud_keys(world.roles["ours"])) == set()
    assert preview.secrets() == {"ours PLAIN", "ours SHARED"}
    ours = list(world.objects("ours"))
    assert [each for each in ours if preview.writes(*each)] == []
    releases = {preview.leased["run"]["release"], before["base_release"]}
    needed = [before["state"]["sha256"], *releases]
    read = [key for bucket, key in ours if preview.reads(bucket, key)]
    assert read and all(any(part in key for part in needed) for key in read)
    assert not preview.update({"State": POINTER})
    assert not preview.update({"BeginApply": {"writes_ahead": False}})
    assert not preview.finish("Applied") and not preview.may("secrets", run=world.waiting["id"])
    material = {"task": "secret.a", "serial": 1, "made": {"secret": "x"}}
    assert not preview.may({"amend": {"StoreMaterial": material}})
    assert preview.finish("Stopped")
    assert_dead(world, preview)
    assert {**home.workspace("ours"), "fence": 0} == {**before, "fence": 0}

    applier = world.runner("run", "approve", world.waiting["id"])
    assert applier.update({"BeginApply": {"writes_ahead": False}})
    assert_kept_from_theirs(world, applier)
    assert applier.secrets() == {"ours PLAIN", "ours SHARED", "ours FOR_APPLY"}
    # Whoever makes a workspace's role an administrator of this account has given these away.
    given = {"sqs:send_message", "lambda:invoke", "sts:assume_role", "codebuild:start_build"}
    assert world.open_to(applier.cloud_keys(world.roles["ours"])) <= given
    assert applier.finish("Applied")
    assert_dead(world, applier)


def test_what_a_run_leaves_meets_only_runs_with_the_same_rights(world):
    entry, package = "tools/index/fetched/linux_amd64/a/b/c/1.0.0.json", "tools/packages/a.tar.lz4"
    other_author, seen, tenants = world.stack.user("previewer"), [], []

    def visit(runner):
        found = [
            runner.ask({"object": ["State", key, "size"]})["Ok"]["inline"]
            for key in (entry, package)
        ]
        seen.append([size is not None for size in found])
        tenants.append(runner.ticket["tenant"])
        assert runner.may({"object": ["State", entry, {"put": "e30="}]})
        link = runner.ask({"object": ["State", package, {"link": "Put"}]})["Ok"]["inline"]
        urllib.request.urlopen(
            urllib.request.Request(link, b"x", {"Content-Type": ""}, method="PUT")
        ).close()
        assert not runner.writes("State", entry.replace("fetched", "pushed"))
        assert runner.finish("Stopped")

    visit(world.preview())
    visit(world.preview(env=other_author))
    visit(world.preview("theirs"))
    visit(world.runner("drift", "-w", "ours"))
    assert seen == [[False, False]] * 4
    # An apply finds its plan's packages, which it checks by their digests, and not their names.
    visit(world.runner("run", "approve", world.waiting["id"]))
    visit(world.preview())
    assert seen[4:] == [[False, True], [True, True]]
    assert len(set(tenants)) == 5 and tenants[0] == tenants[-1]
