"""Instances, from request to resource, in both homes."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SHORT_LEASE, events, wait_until
from harness.instances import listed, progress, provision, spec
from infra.paths import EXAMPLES

HELLO = EXAMPLES / "hello"


def failing(command):
    return spec(body={"provisioner": [{"local-exec": {"command": command}}]})


def test_instances_alone_are_provisioned_labelled_and_destroyed(home, workspace):
    assert listed(home, workspace) == {}
    first = provision(home, workspace, spec(Tags={"team": "a"}, LogicalID="one"))
    second = provision(home, workspace, spec())
    assert progress(home, workspace) == {first: "pending", second: "pending"}
    waiting, superseded = home.runs(workspace)
    assert (waiting["changes"]["add"], superseded["status"]) == (2, "superseded")
    home.run("run", "approve", waiting["id"])

    home.set(workspace, "auto_approve_instances=true")
    home.run("instance", "label", first, "team=b", "role=a:b=c", "-w", workspace)
    (found,) = listed(home, workspace, "--tag", "team=b").values()
    assert found["Tags"] == {"Name": first, "LogicalID": "one", "team": "b", "role": "a:b=c"}
    assert (found["LogicalID"], found["Progress"]) == ("one", "applied")
    assert found["CloudID"] == home.resources(workspace)[f"terraform_data.{first}"]
    assert listed(home, workspace, "--tag", "absent=") == {}

    home.run("instance", "destroy", first, "-w", workspace)
    assert list(home.resources(workspace)) == [f"terraform_data.{second}"]
    for command in (["destroy", first], ["label", first, "a=b"]):
        assert "there is no" in home.run("instance", *command, "-w", workspace, ok=False).stderr
    home.run("destroy", "-w", workspace, "--auto-approve")
    assert home.resources(workspace) == listed(home, workspace) == {}
    assert provision(home, workspace, spec()) > second
    assert len(home.resources(workspace)) == 1


def test_instances_refer_to_the_base_release_and_outlive_its_deploys(home, workspace):
    home.apply(HELLO, workspace)
    home.set(workspace, "auto_approve_instances=true")
    id = provision(home, workspace, spec("${terraform_data.greeting.output}"))
    assert home.run("state", "pull", "-w", workspace).stdout.count("Hello, world!") == 5

    home.set(workspace, "auto_approve_instances=false")
    pending = provision(home, workspace, spec())
    changes = home.apply(HELLO, workspace, "--var", "name=next")["changes"]
    assert (changes["add"], changes["change"], changes["destroy"]) == (0, 2, 0)
    assert progress(home, workspace) == {id: "applied", pending: "pending"}


def test_a_bad_instance_is_set_aside_and_blocks_nothing(home, workspace):
    home.set(workspace, "auto_approve_instances=true", "paused=true")
    bad = {
        "nonsense": spec(body={"nonsense": 1}),
        "nimbus": spec(type="nimbus_machine"),
        "nosuch": spec(body={"provider": "nosuch"}),
        "undeclared": spec("${var.undeclared}"),
        "exit status 7": failing("exit 7 # hunter2"),
    }
    ids = {cause: provision(home, workspace, given, "--no-wait") for cause, given in bad.items()}
    dependent = spec(f"${{terraform_data.{ids['exit status 7']}.id}}")
    ids["undeclared resource"] = provision(home, workspace, dependent, "--no-wait")
    good = provision(home, workspace, spec(), "--no-wait")
    home.set(workspace, "paused=false")
    home.run("run", "wait", home.runs(workspace)[0]["id"], ok=False)

    found = listed(home, workspace)
    assert found[good]["Progress"] == "applied"
    assert all(cause in found[id]["Error"] for cause, id in ids.items()), found
    assert "hunter2" not in json.dumps(found)
    assert list(home.resources(workspace)) == [f"terraform_data.{good}"]
    referrer = provision(home, workspace, spec(f"${{terraform_data.{good}.id}}"))
    assert set(home.resources(workspace)) == {f"terraform_data.{id}" for id in (good, referrer)}

    # One that cannot be destroyed comes back into the list.
    assert "set aside" in home.run("instance", "destroy", good, "-w", workspace, ok=False).stderr
    assert progress(home, workspace)[good] == "failed"
    for id in (*ids.values(), referrer, good):
        home.run("instance", "destroy", id, "--no-wait", "-w", workspace)
    wait_until(lambda: home.sweep() and not home.resources(workspace))
    assert listed(home, workspace) == {}


def test_an_instance_run_applies_nothing_else_without_a_person(home, workspace, probe):
    home.set(workspace, "auto_approve_instances=true")
    first = provision(home, workspace, spec())
    probe.fail_once("broken")
    home.apply(probe.source, workspace, ok=False)
    home.set(workspace, "reconcile_every=1s")
    count = len(home.runs(workspace))
    home.sweep()
    assert len(home.runs(workspace)) == count

    second = provision(home, workspace, spec())
    assert home.runs(workspace)[0]["status"] == "planned"
    assert progress(home, workspace) == {first: "applied", second: "pending"}
    assert probe.applied() == ["1"]


def test_an_instance_that_stops_planning_is_left_alone(embedded, tmp_path):
    embedded.set("w", "auto_approve_instances=true")
    (key := tmp_path / "key").write_text("a")
    first = provision(embedded, "w", spec(f'${{file("{key}")}}'))
    key.unlink()
    second = provision(embedded, "w", spec())
    assert progress(embedded, "w") == {first: "failed", second: "applied"}
    assert len(embedded.resources("w")) == 2
    key.write_text("a")
    provision(embedded, "w", spec())
    assert set(progress(embedded, "w").values()) == {"applied"}


def test_a_declined_destroy_stays_declined(home, workspace):
    home.set(workspace, "auto_approve_instances=true")
    id = provision(home, workspace, spec())
    home.set(workspace, "auto_approve_instances=false")
    home.run("instance", "destroy", id, "-w", workspace)
    home.run("run", "abort", home.runs(workspace)[0]["id"])
    home.set(workspace, "auto_approve_instances=true")
    provision(home, workspace, spec())
    assert "declined" in listed(home, workspace)[id]["Error"]
    home.run("instance", "label", id, "kept=yes", "-w", workspace)
    assert progress(home, workspace)[id] == "applied" and len(home.resources(workspace)) == 2


def test_a_refused_abort_declines_nothing(site, stack, workspace):
    home = site.home(stack)
    id = provision(home, workspace, spec(), "--job-id", "used")
    job = {"id": "used", "action": "abort", "workspace": workspace}
    job["run"] = home.runs(workspace)[0]["id"]
    stack.invoke("apply", events.sqs(json.dumps(job)))
    assert home.runs(workspace)[0]["status"] == "planned"
    assert progress(home, workspace) == {id: "pending"}


def test_a_destroy_swallows_no_pending_request(embedded):
    embedded.set("w", "auto_approve_instances=true")
    provision(embedded, "w", spec())
    destroy = embedded.json("destroy", "-w", "w", ok=False)
    late = provision(embedded, "w", spec(), "--no-wait")
    embedded.run("run", "approve", destroy["id"])
    embedded.run("work")
    assert progress(embedded, "w") == {late: "applied"}


def test_a_waiting_deploy_does_not_bring_back_a_destroyed_instance(embedded):
    embedded.set("w", "auto_approve_instances=true")
    id = provision(embedded, "w", spec())
    embedded.run("state", "rm", f"terraform_data.{id}", "-w", "w")
    deploy = embedded.plan(HELLO, "w")
    embedded.run("instance", "destroy", id, "-w", "w")
    assert (
        "other changes"
        in embedded.run("run", "approve", deploy["id"], "--or-identical", ok=False).stderr
    )


def test_a_request_replaces_no_other_instance_without_a_person(embedded, tmp_path):
    embedded.set("w", "auto_approve_instances=true")
    (image := tmp_path / "image").write_text("1")
    provision(embedded, "w", spec(body={"triggers_replace": f'${{file("{image}")}}'}))
    image.write_text("2")
    provision(embedded, "w", spec())
    assert embedded.runs("w")[0]["status"] == "planned"


def test_a_state_with_no_release_is_not_planned_away(embedded):
    embedded.apply(HELLO, "a")
    embedded.run(
        "state", "push", "-", "-w", "b", input=embedded.run("state", "pull", "-w", "a").stdout
    )
    provision(embedded, "b", spec(), ok=False)
    assert "deploy their source first" in embedded.runs("b")[0]["error"]


def test_a_stream_of_instances_does_not_starve_a_deploy(home, workspace, probe):
    home.set(workspace, "auto_approve_instances=true")
    seen = home.plan(probe.source, workspace)
    provision(home, workspace, spec())
    assert "planned again" in home.run("run", "approve", seen["id"], ok=False).stderr

    streaming = True

    def stream():
        while streaming:
            provision(home, workspace, spec())

    with ThreadPoolExecutor(2) as pool:
        streams = [pool.submit(stream) for _ in range(2)]
        try:
            home.run("run", "approve", seen["id"], "--or-identical")
            home.apply(probe.source, workspace, "--var", "value=2")
        finally:
            streaming = False
    assert [each.result() for each in streams] == [None, None]
    assert probe.applied() == ["1", "2"]
    assert set(progress(home, workspace).values()) == {"applied"}


@pytest.mark.parametrize(("is_same", "status"), [(True, "applied"), (False, "planned")])
def test_an_approval_is_inherited_only_by_identical_changes(
    embedded, source, probe, is_same, status
):
    embedded.set("w", "auto_approve_instances=true")
    wait = "echo start 1 >> events; while [ -e gate ]; do sleep 0.05; done"
    id = provision(embedded, "w", failing(f"cd {probe.directory}; {wait}"))
    embedded.run("state", "rm", f"terraform_data.{id}", "-w", "w")
    value = '"same"' if is_same else f'file("{probe.directory}/events")'
    main = f'resource "terraform_data" "a" {{ input = {value} }}'
    deploy = embedded.plan(source({"main.tf": main}), "w", "--target", "terraform_data.a")

    # The approval comes while a reconciliation is applying.
    probe.close_gate()
    embedded.set("w", "reconcile_every=1s")
    embedded.spawn("work", "--watch")
    wait_until(lambda: len(probe.applied()) == 2)
    embedded.set("w", "reconcile_every=")
    approver = embedded.spawn("--json", "run", "approve", deploy["id"])
    wait_until(lambda: embedded.show(deploy)["status"] == "approved")
    probe.open_gate()
    again = json.loads(approver.communicate(timeout=60)[0])
    assert (again["parent"], again["status"]) == (deploy["id"], status)


def test_a_killed_instance_run_is_recovered(site, probe):
    home = site.home(env=SHORT_LEASE)
    home.set("w", "auto_approve_instances=true")
    id = provision(
        home, "w", failing(f"echo start 1 >> {probe.directory}/events; sleep 600"), "--no-wait"
    )
    worker = home.spawn("work")
    wait_until(probe.applied)
    worker.send_signal(signal.SIGKILL)
    home.run("recover", "-w", "w", "--import", f"terraform_data.{id}=found")
    assert listed(home, "w")[id]["CloudID"] == "found"


@pytest.mark.large
def test_a_thousand_requests_from_sixteen_clients_coalesce(home, workspace):
    home.set(workspace, "auto_approve_instances=true", "paused=true")

    def request(number):
        if not home.stack:
            return provision(home, workspace, spec(), "--no-wait", f"--job-id=job-{number}")
        body = {"workspace": workspace, "spec": spec(), "id": f"job-{number}"}
        status, job = home.stack.api("POST", "provision", body)
        assert status == 200, job
        return job["instance"]

    with ThreadPoolExecutor(16) as pool:
        ids = list(pool.map(request, range(1000)))
    assert len(set(ids)) == 1000 and request(7) == ids[7]
    home.set(workspace, "paused=false")
    (run,) = home.runs(workspace)
    assert home.json("run", "wait", run["id"])["changes"]["add"] == 1000
    assert progress(home, workspace) == dict.fromkeys(ids, "applied")


def test_jobs_request_instances(site, stack, workspace):
    def send(id, action, **fields):
        stack.send("plan", {"id": id, "action": action, "workspace": workspace, **fields})
        return wait_until(
            lambda: "status" in (job := stack.describe("job", workspace=workspace, id=id)) and job
        )

    id = send("a", "provision", spec=spec())["instance"]
    send("a", "provision", spec=spec())
    send("b", "label", instance=id, labels={"k": "v"})
    assert "no-value" in send("c", "provision", spec={"Properties": {"type": "t"}})["reason"]
    (found,) = stack.describe("instances", workspace=workspace)["instances"]
    assert (found["ID"], found["Tags"]) == (id, {"k": "v"})
    send("d", "destroy_instance", instance=id)
    assert stack.describe("instances", workspace=workspace)["instances"] == []


def test_a_spec_as_people_save_it_gives_the_same_instance(embedded):
    def dry_run(data, **options):
        (embedded.directory / "spec").write_bytes(data)
        return embedded.run("instance", "provision", "spec", "--dry-run", "-w", "w", **options)

    given = spec(type="aws_instance", body={"ami": "é"}, Tags={"a": "ü"}, Init="a\nb")
    text = json.dumps(given, indent=2, ensure_ascii=False)
    clean = dry_run(text.encode()).stdout
    assert '"user_data": "a\\nb"' in clean
    shouted = (
        text.replace("Properties", "PROPERTIES").replace('"Init', '"init').replace('"type', '"Type')
    )
    for data in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
        shouted.encode(),
    ):
        assert dry_run(data).stdout == clean
    for data, cause in [
        (b"{}", "no-properties"),
        (text[:-3].encode(), "line"),
        (text.encode("latin-1"), "UTF-8"),
    ]:
        assert cause in dry_run(data, ok=False).stderr
    assert (
        "no-value"
        in embedded.run("instance", "validate", "-", input='{"type": "t"}', ok=False).stderr
    )
    assert embedded.json("workspace", "list") == {"workspaces": []}
