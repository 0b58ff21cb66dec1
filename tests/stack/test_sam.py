"""Every sample in events/, through `sam local invoke` and the real runner image."""

import json
import time
import uuid
from datetime import datetime, timezone

import pytest

from harness import archive, containers, events
from harness.sam import SamLocal
from infra import image
from infra.install import VERSIONS
from infra.paths import DEBUG, EXAMPLES, TOFU

pytestmark = [pytest.mark.docker, pytest.mark.timeout(1500)]

SAMPLE_RUN = "prod-0123456789abcd"


@pytest.fixture
def images():
    base, runner = containers.base_image(), f"furrow-test-runner-{uuid.uuid4().hex[:8]}"
    image.build(runner, DEBUG, TOFU, VERSIONS["engines"]["tofu"], base)
    yield f"{runner}:latest", base
    # SAM leaves an image of its own in the same repository.
    made = containers.docker("images", "--format", "{{.Repository}}:{{.Tag}}", runner)
    containers.docker("rmi", *made.split())


@pytest.fixture
def sam(images, site):
    # SAM cannot put a function on the host's network, so the emulator joins the function's.
    network, address = site.enter_context(containers.network())
    stack = site.stack(
        site.emulator(address), {"PublicGateway": "true", "FrontDoor": "true"}, triggers=False
    )
    return SamLocal(stack, site.directory(), network, *images)


@pytest.fixture
def next_ticket(sam):
    with sam.stack.holding_tickets() as next_ticket:
        yield next_ticket


class Samples:
    """Invokes samples with their placeholders filled in, and remembers which it has."""

    def __init__(self, sam):
        self.sam = sam
        self.used = set()

    def invoke(self, name, placeholders=None):
        now = datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        values = {
            "example-uploads": self.sam.stack.outputs["UploadsBucket"],
            # Deploys are ordered by these.
            "2026-01-01T12:00:00.000Z": now,
            "1767268800000": str(int(time.time() * 1000)),
            **(placeholders or {}),
        }
        text = json.dumps(events.sample(name))
        for placeholder, value in values.items():
            text = text.replace(placeholder, value)
        self.used.add(name)
        return self.sam.invoke(name.split("-")[0], json.loads(text))


def test_the_samples_take_uploads_to_outputs(sam, source, next_ticket):
    stack, samples = sam.stack, Samples(sam)

    def upload(sample, release, directory):
        version = stack.upload(f"prod/{release}.tar.gz", archive(directory))["VersionId"]
        samples.invoke(sample, {"example-version": version})
        assert stack.artifact(f"prod/{release}/terraform-archive.zip").startswith(b"PK")
        run = stack.describe("runs", workspace="prod")["runs"][0]
        assert (run["release"], run["status"]) == (release, "queued")
        return run["id"]

    def status(run):
        return stack.describe("run", run=run)["status"]

    def run_in_a_container():
        ticket = next_ticket()
        values = {SAMPLE_RUN: ticket["run"], "example-token": ticket["token"]}
        samples.invoke("runner-ticket", {**values, '"plan"': f'"{ticket["phase"]}"'})

    # An upload is planned, a job plans it again, and another job approves that plan.
    uploaded = upload("render-queue", "v1", EXAMPLES / "hello")
    samples.invoke("plan-wake-up", {SAMPLE_RUN: uploaded})
    run_in_a_container()
    assert status(uploaded) == "planned"

    stack.take("plan")
    samples.invoke("plan-job")
    submitted = stack.describe("job", workspace="prod", id="ci-41")["run"]
    for wake_up in stack.take("plan"):
        sam.invoke("plan", wake_up)
    run_in_a_container()
    assert (status(uploaded), status(submitted)) == ("superseded", "planned")

    samples.invoke("apply-job", {SAMPLE_RUN: submitted})
    for wake_up in stack.take("apply"):
        sam.invoke("apply", wake_up)
    run_in_a_container()
    listed = samples.invoke("describe-direct")["runs"]
    assert [run["status"] for run in listed] == ["applied", "superseded"]

    # With automatic approval, a wake-up is all that the next upload needs.
    assert samples.invoke("control-api")["statusCode"] == 200
    configuration = (EXAMPLES / "hello/main.tf").read_text().replace('"world"', '"container"')
    second = upload("render-s3", "v2", source({"main.tf": configuration}))
    samples.invoke("plan-wake-up", {SAMPLE_RUN: second})
    run_in_a_container()
    assert status(second) == "approved"
    samples.invoke("apply-wake-up", {SAMPLE_RUN: second})
    run_in_a_container()
    assert status(second) == "applied"
    assert "Hello, container!" in samples.invoke("describe-api")["body"]

    # The ticket of a run that has ended does nothing.
    assert samples.invoke("broker-call", {SAMPLE_RUN: second}) == {"Err": "LeaseLost"}
    samples.invoke("broker-build-failed", {SAMPLE_RUN: second})
    assert status(second) == "applied"

    # A job that never reached its function gets an answer from the sweeper.
    job = {"id": "ci-43", "action": "plan", "workspace": "prod", "release": "v2"}
    stack.client("sqs").send_message(
        QueueUrl=stack.resources["PlanDeadLetters"],
        MessageBody=json.dumps(job),
        MessageGroupId="prod",
        MessageDeduplicationId=job["id"],
    )
    samples.invoke("sweep-schedule")
    assert stack.dead_letters() == 0
    assert stack.describe("job", workspace="prod", id="ci-43")["status"] in ("accepted", "rejected")

    # The gateway turns a wrong signature away, and sync records that it cannot reach the forge.
    connect = {"url": "http://localhost:9/acme/infra", "forge": "gitea", "credential": "token"}
    hook = stack.api("POST", "connect-repository", {**connect, "public_url": "https://example.com"})
    connection = {"0123456789abcdef": hook[1]["webhook"].split("/")[-1]}
    assert samples.invoke("gateway-delivery", connection)["statusCode"] == 403
    samples.invoke("sync-poll", connection)
    assert "/api/v1/user failed" in stack.describe("repositories")["repositories"][0]["problem"]

    token = stack.api("POST", "create-token", {"name": "sample"})[1]["token"]
    assert samples.invoke("door-request")["statusCode"] == 401
    assert '"ws-prod"' in samples.invoke("door-request", {"example-token": token})["body"]

    assert samples.used == {path.stem for path in events.SAMPLES.glob("*.json")}
