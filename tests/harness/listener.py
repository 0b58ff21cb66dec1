"""Hears a home's events: from its file, or through a rule on the stack's bus."""

import json
import uuid


def new_queue(stack, service):
    """The URL and ARN of a queue that `service` may send to."""
    sqs = stack.client("sqs")
    url = sqs.create_queue(QueueName=f"heard-{uuid.uuid4().hex[:8]}")["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]["QueueArn"]
    grant = {"Effect": "Allow", "Principal": {"Service": service}, "Action": "sqs:SendMessage"}
    policy = {"Version": "2012-10-17", "Statement": [{**grant, "Resource": arn}]}
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"Policy": json.dumps(policy)})
    return url, arn


class Listener:
    def __init__(self, home, workspace, topic=None):
        self.home, self.workspace, self._heard = home, workspace, []
        if topic:
            self._url, arn = new_queue(home.stack, "sns.amazonaws.com")
            raw = {"RawMessageDelivery": "true"}
            home.stack.client("sns").subscribe(
                TopicArn=topic, Protocol="sqs", Endpoint=arn, Attributes=raw
            )
        elif home.stack:
            self._url, arn = new_queue(home.stack, "events.amazonaws.com")
            bus, name = home.stack.client("events"), arn.rpartition(":")[2]
            pattern = {"source": ["furrow"], "detail": {"stack": [home.stack.name]}}
            bus.put_rule(Name=name, EventPattern=json.dumps(pattern))
            bus.put_targets(Rule=name, Targets=[{"Id": "queue", "Arn": arn}])

    def events(self, kind="Run Status Changed"):
        """The details of those heard so far, each once, in the order of runs and their steps."""
        if self.home.stack:
            sqs = self.home.stack.client("sqs")
            while batch := sqs.receive_message(QueueUrl=self._url, VisibilityTimeout=3600).get(
                "Messages"
            ):
                self._heard += [message["Body"] for message in batch]
        else:
            self._heard = (self.home.directory / "h/events.jsonl").read_text().splitlines()
        details = (
            each["detail"] for each in map(json.loads, self._heard) if each["detail-type"] == kind
        )
        ours = [each for each in details if each.get("workspace", each.get("on")) == self.workspace]
        once = {each["id"]: each for each in ours}.values()
        return sorted(once, key=lambda each: (each.get("run", each["id"]), each.get("step")))
