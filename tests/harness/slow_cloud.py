"""Two AWS services on loopback that take time to answer, and may throttle. They keep no objects:
every name exists, and each tenth has drifted."""

import asyncio
import collections
import contextlib
import json
import threading
import time

from infra.server import LOOPBACK

SERVICES = {"AmazonSSM": "ssm", "Logs_20140328": "logs"}
PROVIDER = """provider "aws" {
  region                      = "us-east-1"
  access_key                  = "test"
  secret_key                  = "test"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
  %s
}
"""
RESOURCES = {
    "ssm": ("aws_ssm_parameter", 'type = "String"\n value = "a"'),
    "logs": ("aws_cloudwatch_log_group", "retention_in_days = 1"),
}
ATTRIBUTES = {
    "ssm": {"type": "String", "value": "a", "version": 1, "tier": "Standard", "data_type": "text"},
    "logs": {"retention_in_days": 1, "skip_destroy": False, "deletion_protection_enabled": False},
}
ARN = "arn:aws:%s:us-east-1:000000000000:%s"
THROTTLED = {"__type": "ThrottlingException", "message": "Rate exceeded"}


def answer(action, asked):
    name = asked.get("Name") or asked.get("logGroupNamePrefix") or ""
    name = asked["ParameterFilters"][0]["Values"][0] if "ParameterFilters" in asked else name
    has_drifted = name.endswith("7")
    parameter = {"Name": name, "ARN": ARN % ("ssm", name), "Type": "String", "Version": 1}
    described = {**parameter, "Tier": "Standard", "DataType": "text"}
    group = {
        "logGroupName": name,
        "arn": ARN % ("logs", name),
        "retentionInDays": 3 if has_drifted else 1,
    }
    return {
        "GetParameter": {"Parameter": {**parameter, "Value": "b" if has_drifted else "a"}},
        "DescribeParameters": {"Parameters": [described]},
        "DescribeLogGroups": {"logGroups": [group]},
    }.get(action, {})


class Bucket:
    """So many calls a second, after a burst."""

    def __init__(self, rate, burst):
        self.rate, self.burst, self.tokens, self.at = rate, burst, burst, time.monotonic()

    def allows(self, _under_way):
        now = time.monotonic()
        self.tokens, self.at = min(self.burst, self.tokens + (now - self.at) * self.rate), now
        allowed = self.tokens >= 1
        self.tokens -= allowed
        return allowed


class SlowCloud:
    """`limits` has a function for each throttled service, of the calls that it has under way."""

    def __init__(self):
        self.loop, self.under_way = asyncio.new_event_loop(), collections.Counter()
        self.impatience = asyncio.Event()
        self.behave(0)

    def __enter__(self):
        start = asyncio.start_server(self._converse, LOOPBACK, 0, backlog=1024)
        self.server = self.loop.run_until_complete(start)
        # An `endpoints` block would cost the provider seconds to validate.
        url = f"http://{LOOPBACK}:{self.server.sockets[0].getsockname()[1]}"
        self.env, self.setting = {"AWS_ENDPOINT_URL": url}, f"env.AWS_ENDPOINT_URL={url}"
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.loop.call_soon_threadsafe(self.server.close)
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()

    def behave(self, latency, **limits):
        """Also starts the counts anew. `most` has the most calls at once of each action."""
        self.latency, self.limits = latency, limits
        self.most, self.calls, self.throttled = collections.Counter(), collections.Counter(), 0

    def hurry(self):
        """Answers the calls that are under way now."""
        waiting, self.impatience = self.impatience, asyncio.Event()
        self.loop.call_soon_threadsafe(waiting.set)

    async def _converse(self, reader, writer):
        try:
            while True:
                lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[1:-2]
                headers = {k.lower(): v.strip() for k, v in (it.split(":", 1) for it in lines)}
                asked = json.loads(await reader.readexactly(int(headers["content-length"])))
                status, body = await self._serve(*headers["x-amz-target"].split("."), asked)
                text = json.dumps(body)
                head = f"HTTP/1.1 {status} -\r\nContent-Length: {len(text)}\r\n\r\n"
                writer.write((head + text).encode())
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def _serve(self, target, action, asked):
        service = SERVICES[target]
        self.under_way.update([service, action])
        self.most |= self.under_way
        is_allowed = service not in self.limits or self.limits[service](self.under_way[service])
        self.throttled += not is_allowed
        self.calls[action] += is_allowed
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.impatience.wait(), self.latency)
        self.under_way.subtract([service, action])
        return (200, answer(action, asked)) if is_allowed else (400, THROTTLED)

    def provider(self, more=""):
        return PROVIDER % more

    def configuration(self, counts, more=""):
        block = 'resource "%s" "each" {\n count = %d\n name = "item-${count.index}"\n %s\n}\n'
        blocks = (block % (RESOURCES[it][0], n, RESOURCES[it][1]) for it, n in counts.items())
        return {"main.tf": self.provider(more) + "".join(blocks)}


def state(counts):
    """As OpenTofu leaves it after applying `SlowCloud.configuration(counts)`."""

    def instance(service, number):
        name = f"item-{number}"
        named = {"id": name, "name": name, "arn": ARN % (service, name), "region": "us-east-1"}
        attributes = {**named, "tags": {}, "tags_all": {}, **ATTRIBUTES[service]}
        return {"index_key": number, "schema_version": 0, "attributes": attributes}

    resources = [
        {
            "mode": "managed",
            "type": RESOURCES[service][0],
            "name": "each",
            "provider": 'provider["registry.opentofu.org/hashicorp/aws"]',
            "instances": [instance(service, number) for number in range(count)],
        }
        for service, count in counts.items()
    ]
    return json.dumps({"version": 4, "serial": 1, "lineage": "slow", "resources": resources})
