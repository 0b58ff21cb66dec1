"""One deployment of template.yaml on the emulator, as a plain AWS client sees it.

Functions go by short names (`render`, `plan`, ...), and so do queues (`uploads`, `plan`, `apply`).
"""

import contextlib
import functools
import http.client
import json
import subprocess
import time
import uuid
from urllib.parse import urlencode, urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from harness import events, identities
from harness.waiting import wait_until
from infra import isolation, local_stack
from infra.paths import ROOT, TEMPLATE

CONSUMERS = {"uploads": "render", "plan": "plan", "apply": "apply"}
WORKING = {"queued", "planning", "approved", "applying"}


class InvocationError(Exception):
    """The handler failed, or its process died."""


class Stack:
    def __init__(self, endpoint, directory, binaries, parameters, variables, template=TEMPLATE):
        self.name = f"furrow-{uuid.uuid4().hex[:8]}"
        self.endpoint = endpoint
        self.directory = directory
        self.variables = {**local_stack.local_variables(directory), **variables}
        self.env = {**isolation.environment(endpoint), "FURROW_STACK": self.name}
        self.client = functools.cache(lambda service: local_stack.client(service, endpoint))
        self._given = (endpoint, self.name, directory, binaries, parameters, self.variables)
        self.deploy(template, "create")

    def deploy(self, template, verb):
        local_stack.deploy(*self._given, template, verb)
        cloudformation = self.client("cloudformation")
        outputs = cloudformation.describe_stacks(StackName=self.name)["Stacks"][0]["Outputs"]
        self.outputs = {output["OutputKey"]: output["OutputValue"] for output in outputs}
        found = cloudformation.describe_stack_resources(StackName=self.name)["StackResources"]
        self.resources = {each["LogicalResourceId"]: each["PhysicalResourceId"] for each in found}

    def close(self):
        """The emulator would keep a process and two busy threads for each function for ever."""
        self.set_triggers(False)
        for logical_id, name in self.resources.items():
            if logical_id.endswith("Function"):
                self.client("lambda").delete_function(FunctionName=name)

    def function(self, name):
        return self.resources[f"{name.title()}Function"]

    def invoke(self, function, event):
        response = self.client("lambda").invoke(
            FunctionName=self.function(function), Payload=json.dumps(event)
        )
        payload = json.loads(response["Payload"].read() or "null")
        if "FunctionError" in response:
            raise InvocationError(payload)
        return payload

    def describe(self, query, **arguments):
        return self.invoke("describe", {"query": query, **arguments})

    def rested(self, workspace, count=1):
        """The newest run, once the workspace has `count` and none of them is working."""

        def newest():
            runs = self.describe("runs", workspace=workspace).get("runs", [])
            return len(runs) >= count and not any(r["status"] in WORKING for r in runs) and runs[0]

        return wait_until(newest, 120, 0.2)

    def signature(self, method, path, body, keys=isolation.KEYS):
        """The headers that take a request at the emulator's address to this stack's API."""
        url = self.outputs["ApiUrl"]
        headers = {"Host": urlsplit(url).netloc, "Content-Type": "application/json"}
        request = AWSRequest(method, url + path, headers, body)
        credentials = Credentials(keys["AWS_ACCESS_KEY_ID"], keys["AWS_SECRET_ACCESS_KEY"])
        SigV4Auth(credentials, "execute-api", isolation.REGION).add_auth(request)
        return dict(request.headers)

    def api(self, method, name, arguments=None, keys=isolation.KEYS, prefix="/v1"):
        """A signed call of /v1/`name`, as (status, parsed body)."""
        query = f"?{urlencode(arguments)}" if method == "GET" and arguments else ""
        body = json.dumps(arguments or {}) if method == "POST" else None
        path = f"{prefix}/{name}{query}"
        # Not every resolver knows that *.localhost is this machine.
        connection = http.client.HTTPConnection(urlsplit(self.endpoint).netloc, timeout=60)
        try:
            connection.request(method, path, body, self.signature(method, path, body, keys))
            response = connection.getresponse()
            return response.status, json.loads(response.read() or "null")
        finally:
            connection.close()

    def start_build(self, variables):
        """What a build's buildspec runs."""
        return subprocess.Popen([self.binary("runner"), "build"], env=variables)

    def upload(self, key, body):
        return self.client("s3").put_object(
            Bucket=self.outputs["UploadsBucket"], Key=key, Body=body
        )

    def artifact(self, key):
        found = self.client("s3").get_object(Bucket=self.outputs["ArtifactsBucket"], Key=key)
        return found["Body"].read()

    def send(self, queue, body):
        """Sends text, or a value as JSON, to `plan` or `apply`. SQS drops no repeat of it."""
        self.client("sqs").send_message(
            QueueUrl=self.resources[f"{queue.title()}Queue"],
            MessageBody=body if isinstance(body, str) else json.dumps(body),
            MessageGroupId=uuid.uuid4().hex,
            MessageDeduplicationId=uuid.uuid4().hex,
        )

    def take(self, queue):
        """Empties a queue whose trigger is off, and returns one Lambda event for each message."""
        sqs, url, taken = self.client("sqs"), self.resources[f"{queue.title()}Queue"], []
        while messages := sqs.receive_message(QueueUrl=url).get("Messages"):
            sqs.delete_message(QueueUrl=url, ReceiptHandle=messages[0]["ReceiptHandle"])
            taken.append(events.sqs(messages[0]["Body"]))
            taken[-1]["Records"][0]["attributes"]["SentTimestamp"] = str(int(time.time() * 1000))
        return taken

    def deliver(self, queue):
        """Plays the trigger's part for each waiting message, and waits for its runner."""
        for event in self.take(queue):
            self.invoke(CONSUMERS[queue], event)
            self.settle()

    def runners(self, phase):
        """The runs that have a slot."""
        found = self.client("dynamodb").query(
            TableName=self.resources["Table"],
            KeyConditionExpression="pk = :pk",
            ExpressionAttributeValues={":pk": {"S": f"slots#{phase}"}},
        )
        return [json.loads(item["body"]["S"])["value"] for item in found["Items"]]

    def settle(self):
        wait_until(lambda: not self.runners("plan") + self.runners("apply"), 120, 0.1)

    @contextlib.contextmanager
    def configured(self, function, **changes):
        """Gives one function other variables for a while."""
        declared = self.declared_variables(function)
        configure = functools.partial(
            self.client("lambda").update_function_configuration,
            FunctionName=self.function(function),
        )
        configure(Environment={"Variables": {**declared, **changes}})
        try:
            yield
        finally:
            configure(Environment={"Variables": declared})

    @contextlib.contextmanager
    def holding_tickets(self):
        """Lets no runner start. It gives a function that waits for the next one's ticket."""
        sqs, lambdas = self.client("sqs"), self.client("lambda")
        url = sqs.create_queue(QueueName=f"tickets-{uuid.uuid4().hex[:8]}")["QueueUrl"]
        arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]
        lambdas.put_function_event_invoke_config(
            FunctionName=self.function("runner"),
            MaximumRetryAttempts=0,
            DestinationConfig={"OnFailure": {"Destination": arn["QueueArn"]}},
        )

        def ticket():
            (message,) = wait_until(lambda: sqs.receive_message(QueueUrl=url).get("Messages"))
            sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
            return json.loads(message["Body"])["requestPayload"]

        with self.configured("runner", FURROW_CACHE_MB="none"):
            yield ticket

    @contextlib.contextmanager
    def denying(self, function, action, resource):
        """Injects a fault: takes one right from a function's role."""
        iam = self.client("iam")
        names = {"RoleName": self.role(function), "PolicyName": "fault"}
        statement = {"Effect": "Deny", "Action": action, "Resource": resource}
        document = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        iam.put_role_policy(**names, PolicyDocument=document)
        try:
            yield
        finally:
            iam.delete_role_policy(**names)

    def dead_letters(self):
        """How many messages the three dead-letter queues hold."""
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        total = 0
        for queue in CONSUMERS:
            url = self.resources[f"{queue.title()}DeadLetters"]
            counts = self.client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=names)
            total += sum(int(counts["Attributes"][name]) for name in names)
        return total

    def set_triggers(self, enabled, functions=("render", "sync", "plan", "apply", "sweep")):
        """Turns the event source mappings, and the schedule of `sweep`, on or off."""
        for function in functions:
            if function == "sweep":
                rules = self.client("events")
                switch = rules.enable_rule if enabled else rules.disable_rule
                switch(Name=self.resources["SweepFunctionSchedule"])
            # An earlier release's template may lack it.
            elif mapping := self.resources.get(f"{function.title()}FunctionQueue"):
                self.client("lambda").update_event_source_mapping(UUID=mapping, Enabled=enabled)

    def user(self, policy):
        """Keys, as variables, of a new user with one of the stack's policies, such as `reader`."""
        return identities.user(self.client("iam"), [self.outputs[f"{policy.title()}PolicyArn"]])

    def role_keys(self, name):
        """Keys, as variables, that may do just what a function's role may."""
        return identities.like_role(self.client("iam"), self.role(name))

    def role(self, function):
        shared = {"broker": "build", "door": "control"}
        return self.resources[f"{shared.get(function, function).title()}Role"]

    def workspace_roles(self, *policies, trusted=None):
        """The ARNs of a `role` and a `plan_role`, from the template that users are given."""
        name = f"role-{uuid.uuid4().hex[:8]}"
        workers = [self.outputs[f"{each}RoleArn"] for each in ("Plan", "Apply", "Build")]
        parameters = {
            "RoleName": name,
            "TrustedRoleArns": ",".join(trusted or workers),
            "PolicyArns": ",".join(f"arn:aws:iam::aws:policy/{each}" for each in policies),
        }
        cloudformation = self.client("cloudformation")
        cloudformation.create_stack(
            StackName=name,
            TemplateBody=(ROOT / "infra/workspace-role.yaml").read_text(),
            Parameters=[{"ParameterKey": k, "ParameterValue": v} for k, v in parameters.items()],
            Capabilities=["CAPABILITY_NAMED_IAM"],
        )
        waiter = cloudformation.get_waiter("stack_create_complete")
        waiter.wait(StackName=name, WaiterConfig={"Delay": 0.2})
        outputs = cloudformation.describe_stacks(StackName=name)["Stacks"][0]["Outputs"]
        arns = {each["OutputKey"]: each["OutputValue"] for each in outputs}
        return arns["RoleArn"], arns["RoleForPlansArn"]

    def declared_variables(self, function):
        """The variables that the template gives a function."""
        lambdas = self.client("lambda")
        configuration = lambdas.get_function_configuration(FunctionName=self.function(function))
        return configuration["Environment"]["Variables"]

    def binary(self, function):
        return self.directory / f"furrow-{function}"

    def function_env(self, function):
        """The whole environment for running a function's binary by hand, with its role's rights."""
        return self._worker_env(function, self.declared_variables(function))

    def builds(self):
        """For each StartBuild so far, oldest first, the whole environment of that build."""
        codebuild = self.client("codebuild")
        ids = codebuild.list_builds_for_project(projectName=self.resources["BuildProject"])["ids"]
        builds = codebuild.batch_get_builds(ids=ids)["builds"] if ids else []
        return [
            self._worker_env(
                "runner", {v["name"]: v["value"] for v in b["environment"]["environmentVariables"]}
            )
            for b in sorted(builds, key=lambda build: build["buildNumber"])
        ]

    def log(self, function):
        path = self.directory / f"{function}.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def _worker_env(self, role, declared):
        base = {**isolation.environment(self.endpoint), "HOME": str(self.directory)}
        return {**base, **self.role_keys(role), **declared, **self.variables}
