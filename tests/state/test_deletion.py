"""Deleting and purging workspaces, and pruning what old runs leave."""

import json

from harness import sources, wait_until
from infra.paths import EXAMPLES

HELLO = EXAMPLES / "hello"


def stored(home, workspace):
    """The keys of the workspace's objects."""
    if not home.stack:
        store = home.directory / "h/store"
        keys = [str(path.relative_to(store)) for path in store.rglob("*") if path.is_file()]
    else:
        pages = home.stack.client("s3").get_paginator("list_objects_v2")
        keys = [
            f"{name.lower()}/{each['Key']}"
            for name in ("Artifacts", "State")
            for page in pages.paginate(Bucket=home.stack.resources[f"{name}Bucket"])
            for each in page.get("Contents", [])
        ]
    return {key for key in keys if f"/{workspace}/" in key}


def history(home, workspace, *args):
    found = home.json("state", "history", "-w", workspace, *args)["versions"]
    return [each["version"] for each in found]


def test_deleting_leaves_a_state_in_its_own_backend(home, workspace, source, backend, moto):
    def in_backend():
        return moto.client("s3").get_object(Bucket=workspace, Key="prod.tfstate")["Body"].read()

    home.set(workspace, "state=own")
    home.apply(source({"main.tf": backend + 'resource "terraform_data" "db" {}'}), workspace)
    before = in_backend()
    assert "still in your backend" in home.run("workspace", "delete", "-w", workspace).stderr
    assert in_backend() == before and json.loads(before)["resources"]


def test_a_namesake_starts_clean_and_old_states_last_until_a_purge(home, workspace):
    old = home.apply(HELLO, workspace)
    home.run("destroy", "-w", workspace, "--auto-approve")
    versions, last = history(home, workspace), home.state(workspace)
    home.run("workspace", "delete", "-w", workspace)
    assert home.state(workspace) == last

    home.set(workspace)
    assert home.runs(workspace) == [] and history(home, workspace) == []
    assert old["id"] not in {run["id"] for run in home.json("run", "list")["runs"]}
    for command in (
        ["state", "pull"],
        ["state", "pull", "--version", versions[-1]],
        ["state", "rollback", versions[-1], "--force"],
        ["run", "retry", old["id"]],
    ):
        home.run(*command, "-w", workspace, ok=False)
    assert history(home, workspace, "--deleted") == versions
    assert json.loads(home.run("state", "pull", "--deleted", "-w", workspace).stdout) == last
    assert home.apply(HELLO, workspace)["changes"] == old["changes"]

    assert (
        "resources" in home.run("workspace", "delete", "--purge", "-w", workspace, ok=False).stderr
    )
    home.run("destroy", "-w", workspace, "--auto-approve")
    home.run("workspace", "delete", "--purge", "-w", workspace)
    assert stored(home, workspace) == set()
    home.run("state", "pull", "-w", workspace, ok=False)
    home.run("run", "show", old["id"], ok=False)
    assert home.apply(HELLO, workspace)["status"] == "applied"


def test_a_namesake_takes_an_old_name_and_an_old_job_anew(site, stack, workspace, source):
    home, job = site.home(stack), {"id": "a", "action": "plan", "release": "v1", "mode": "preview"}
    for text in ("first", "second"):
        files = {"main.tf": f'output "a" {{ value = "{text}" }}'}
        stack.upload(f"{workspace}/v1.tar.gz", sources.archive(source(files)))
        stack.rested(workspace)
        stack.send("plan", {**job, "workspace": workspace})
        assert text in stack.describe("plan", run=stack.rested(workspace, 2)["id"])["text"]
        home.run("workspace", "delete", "-w", workspace)


def test_pruning_frees_what_it_says_and_nothing_that_is_needed(home, workspace):
    def prune(*args):
        return home.json("prune", "-w", workspace, *args)["workspaces"][0]

    first, base = (home.apply(HELLO, workspace, "--var", f"name={name}") for name in "ab")
    home.plan(HELLO, workspace, "--var", "name=c", "--preview")
    waiting = home.plan(HELLO, workspace, "--var", "name=d")
    home.sweep()
    before, versions = stored(home, workspace), history(home, workspace)
    assert prune()["bytes"] == 0
    foreseen = prune("--older-than", "0s", "--dry-run")
    assert (foreseen["runs"], foreseen["releases"]) == (3, 2) and stored(home, workspace) == before
    assert prune("--older-than", "0s") == foreseen
    gone = before - stored(home, workspace)
    assert any(first["release"] in key for key in gone)
    assert not [key for key in gone if "/states/" in key or base["release"] in key]
    assert [run["id"] for run in home.runs(workspace)] == [waiting["id"]]
    assert history(home, workspace) == versions

    home.run("prune", "-w", workspace, "--state-version", versions[0], ok=False)
    home.run("prune", "-w", workspace, "--state-version", versions[-1])
    assert history(home, workspace) == versions[:-1]
    assert len([key for key in stored(home, workspace) if "/versions/" in key]) == len(versions) - 1
    assert home.json("run", "approve", waiting["id"])["status"] == "applied"
    assert home.apply(HELLO, workspace, "--var", "name=a")["release"] == first["release"]


def test_retention_is_off_until_it_is_set(home, workspace):
    old = home.plan(HELLO, workspace, "--preview")
    year = old["order"]["at"][:5]
    home.backdate(f"runs#{workspace}", lambda body: body.replace(f'"{year}', f'"19{year[2:]}'))
    new = home.plan(HELLO, workspace, "--preview")
    home.sweep()
    assert len(home.runs(workspace)) == 2
    home.set(workspace, "retention=30d")
    home.sweep()
    wait_until(lambda: [run["id"] for run in home.runs(workspace)] == [new["id"]])
    assert not [key for key in stored(home, workspace) if old["id"][-14:] in key]


def test_a_destroy_that_finds_everything_gone_can_still_empty_the_state(embedded, source, tmp_path):
    main = f'resource "local_file" "a" {{\n filename = "{tmp_path}/a"\n content = "a"\n}}'
    embedded.apply(source({"main.tf": main}), "w")
    (tmp_path / "a").unlink()
    assert embedded.json("plan", "--destroy", "-w", "w")["status"] == "no_changes"
    embedded.run("destroy", "-w", "w", "--auto-approve")
    embedded.run("workspace", "delete", "-w", "w")
