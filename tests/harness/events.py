"""Lambda events, made from the samples in events/ so that those stay true."""

import json

from infra.paths import ROOT

SAMPLES = ROOT / "events"


def sample(name):
    return json.loads((SAMPLES / f"{name}.json").read_text())


def sqs(body, sender=None):
    """The event for one message. `body` is text, or a value to send as JSON."""
    event = sample("plan-job")
    record = event["Records"][0]
    record["body"] = body if isinstance(body, str) else json.dumps(body)
    if sender:
        record["attributes"]["SenderId"] = sender
    return event
