"""The stack as a plain AWS client sees it: uploads, jobs and direct queries."""

import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import archive, events, wait_until
from infra.paths import EXAMPLES

HELLO = EXAMPLES / "hello"


def with_value(probe, value):
    (probe.source / "furrow.yaml").write_text(f"variables:\n  value: {value}\n")
    return archive(probe.source)


def test_an_upload_is_planned_applied_by_a_job_and_described(stack, workspace):
    stack.upload(f"{workspace}/v1.tar.gz", archive(HELLO))
    run = stack.rested(workspace)
    assert (run["status"], run["release"], run["changes"]["add"]) == ("planned", "v1", 1)
    assert "will be created" in stack.describe("plan", run=run["id"])["text"]
    result = json.loads(stack.artifact(f"{workspace}/v1/results.json"))
    assert result["resultStatus"] == "SUCCEEDED"
    manifest = yaml.safe_load(stack.artifact(f"{workspace}/v1/deployment.yaml"))
    assert manifest["name"] == f"workspaces/{workspace}/releases/v1"

    stack.send(
        "apply", {"id": "ci 1+", "action": "apply", "workspace": workspace, "run": run["id"]}
    )
    wait_until(lambda: stack.describe("run", run=run["id"])["status"] == "applied")
    job = stack.api("GET", "job", {"workspace": workspace, "id": "ci 1+"})[1]
    assert (job["status"], job["run"]) == ("accepted", run["id"])
    outputs = stack.describe("outputs", workspace=workspace)["outputs"]
    (resource,) = stack.describe("resources", id=outputs["id"]["value"])["resources"]
    assert (resource["workspace"], resource["address"]) == (workspace, "terraform_data.greeting")


def test_an_awkward_key_is_decoded_once_and_the_content_decides_the_format(stack, workspace):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as zipped:
        zipped.write(HELLO / "main.tf", "main.tf")
    stack.upload(f"{workspace}/a b+c=1.TGZ", packed.getvalue())
    run = stack.rested(workspace)
    assert (run["status"], run["release"]) == ("planned", "a b+c=1")


def test_duplicated_events_and_jobs_apply_once(new_stack, probe):
    stack = new_stack(triggers=False)

    def deliver_thrice_at_once(queue, function):
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda event: stack.invoke(function, event), stack.take(queue) * 3))
        stack.settle()

    for _ in range(2):
        stack.upload("w/v1.tar.gz", archive(probe.source))
    deliver_thrice_at_once("uploads", "render")
    deliver_thrice_at_once("plan", "plan")
    (run,) = stack.describe("runs", workspace="w")["runs"]
    for id in ("first", "first", "second"):
        stack.send("apply", {"id": id, "action": "apply", "workspace": "w", "run": run["id"]})
    for _ in range(2):
        deliver_thrice_at_once("apply", "apply")
    stack.invoke("apply", events.sqs({"ring": run["id"]}))
    stack.settle()

    assert probe.applied() == ["1"]
    verdicts = [stack.describe("job", workspace="w", id=id)["status"] for id in ("first", "second")]
    assert sorted(verdicts) == ["accepted", "rejected"]


def test_a_late_event_never_rolls_back_but_a_job_may(new_stack, probe):
    stack = new_stack(triggers=False)
    stack.api("POST", "set-settings", {"workspace": "w", "settings": {"auto_approve": "true"}})
    stack.upload("w/v1.tar.gz", with_value(probe, "old"))
    stack.upload("w/v2.tar.gz", with_value(probe, "new"))
    for event in reversed(stack.take("uploads")):
        stack.invoke("render", event)
        stack.deliver("plan"), stack.deliver("apply")
    runs = stack.describe("runs", workspace="w")["runs"]
    assert [(r["release"], r["status"]) for r in runs] == [("v2", "applied"), ("v1", "superseded")]

    stack.send("plan", {"id": "back", "action": "plan", "workspace": "w", "release": "v1"})
    stack.deliver("plan"), stack.deliver("plan"), stack.deliver("apply")
    assert probe.applied() == ["new", "old"]


def test_a_release_name_is_claimed_by_its_first_good_render(stack, workspace, probe):
    stack.upload(f"{workspace}/v1.zip", b"not an archive")
    assert stack.rested(workspace)["status"] == "failed"
    stack.upload(f"{workspace}/v1.zip", with_value(probe, "first"))
    good = stack.rested(workspace, count=2)
    kept = stack.artifact(f"{workspace}/v1/terraform-archive.zip")
    stack.upload(f"{workspace}/v1.zip", with_value(probe, "second"))
    assert "a release never changes" in stack.rested(workspace, count=3)["error"]
    assert stack.artifact(f"{workspace}/v1/terraform-archive.zip") == kept
    assert b"SUCCEEDED" in stack.artifact(f"{workspace}/v1/results.json")
    assert stack.describe("run", run=good["id"])["status"] == "planned"


@pytest.mark.parametrize(
    ("name", "body", "status", "cause"),
    [
        ("v1.tar.gz", archive(HELLO)[:-9], "FAILED", "archive"),
        ("v1.tar.gz", archive(EXAMPLES), "FAILED", "hello"),
        ("v1.request.json", b'{"source": {"archive": "_sources/no.zip"}}', "FAILED", "no.zip"),
        ("v1.request.json", b'{"sorce": {}}', "NOT_SUPPORTED", "`source`"),
    ],
    ids=["cut short", "no configuration", "missing source", "unknown key"],
)
def test_a_bad_upload_ends_as_a_result_and_a_failed_run(
    stack, workspace, name, body, status, cause
):
    stack.upload(f"{workspace}/{name}", body)
    run = stack.rested(workspace)
    result = json.loads(stack.artifact(f"{workspace}/v1/results.json"))
    assert (run["status"], result["resultStatus"]) == ("failed", status)
    assert cause in run["error"] and result["failureMessage"] == run["error"]
    assert stack.describe("workspace", workspace=workspace)["state"] is None


def test_a_request_names_an_archive_an_overlay_and_a_mode(stack, workspace, source):
    stack.upload(f"_sources/{workspace}.tgz", archive(EXAMPLES))
    extra = source({"extra.tf": 'output "name" { value = file("note/.name") }', "note/.name": "a"})
    stack.upload(f"_sources/{workspace}-extra.tgz", archive(extra))
    request = {
        "source": {"archive": f"_sources/{workspace}.tgz", "directory": "hello"},
        "mode": "preview",
        "variables": {"name": "request"},
        "overlay_archive": f"_sources/{workspace}-extra.tgz",
        "overlay": {"note/.name": "overlaid"},
    }
    stack.upload(f"{workspace}/v1.request.json", json.dumps(request).encode("utf-16"))
    run = stack.rested(workspace)
    text = stack.describe("plan", run=run["id"])["text"]
    assert run["status"] == "previewed" and "Hello, request!" in text and "overlaid" in text


def test_bad_jobs_are_recorded_and_never_come_round_again(stack, workspace):
    job = {"action": "plan", "workspace": workspace, "release": "v1"}
    bad = {
        "typo": ({"mod": "x"}, "`mode`"),
        "absent": ({}, "no release"),
        "v": ({"version": 2}, "2"),
    }
    for id, (fields, _) in bad.items():
        stack.send("plan", {**job, "id": id, **fields})
    stack.send("plan", "not json")
    stack.upload("misplaced.zip", b"")
    for id, (_, cause) in bad.items():
        found = wait_until(
            lambda id=id: stack.describe("job", workspace=workspace, id=id).get("reason")
        )
        assert cause in found

    def reasons():
        return " ".join(each["reason"] for each in stack.describe("rejections")["rejections"])

    wait_until(lambda: "JSON object" in reasons() and "misplaced.zip" in reasons())
    stack.send("plan", {**job, "id": "absent", "release": "v2"})
    wait_until(lambda: "the id `absent` was used" in reasons())
    assert "`v1`" in stack.describe("job", workspace=workspace, id="absent")["reason"]
    assert stack.dead_letters() == 0


def test_uploads_may_be_kept_from_creating_workspaces(new_stack):
    stack = new_stack({"UploadsCreateWorkspaces": "false"})
    stack.upload("typo/v1.tar.gz", archive(HELLO))
    wait_until(lambda: stack.describe("rejections")["rejections"])
    assert b"may not create" in stack.artifact("typo/v1/results.json")
    assert stack.describe("workspaces")["workspaces"] == []


def test_the_command_line_keeps_to_each_policy(site, stack, workspace):
    homes = {
        name: site.home(stack, stack.user(name)) for name in ("previewer", "deployer", "approver")
    }
    assert homes["previewer"].plan(HELLO, workspace, "--preview")["status"] == "previewed"
    assert "`submit`" in homes["previewer"].run("plan", HELLO, "-w", workspace, ok=False).stderr
    run = homes["deployer"].apply(HELLO, workspace, ok=False)
    assert homes["approver"].json("run", "approve", run["id"])["status"] == "applied"
    assert (
        "`read-state`" in homes["approver"].run("state", "pull", "-w", workspace, ok=False).stderr
    )
