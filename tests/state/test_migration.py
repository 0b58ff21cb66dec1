"""docs/migrating.md as written, and a state that stays in the user's own S3 backend."""

import json
import os
import re
import signal
import subprocess

from harness import SHORT_LEASE, wait_until
from harness.bare import Bare
from infra.paths import ROOT, TOFU


def follow(section, home, directory, workspace):
    """Runs the shell blocks under one heading of the page, and returns what they print."""
    page = (ROOT / "docs/migrating.md").read_text()
    text = re.search(rf"(?ms)^## {section}$(.*?)(?=^## |\Z)", page)[1]
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", text)).replace("-w prod", f"-w {workspace}")
    env = {**home.env, "PATH": f"{home.binary.parent}{os.pathsep}{home.env['PATH']}"}
    done = subprocess.run(
        ["sh", "-exc", script], cwd=directory, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_page_moves_a_state_in_and_out_again(home, workspace, source, backend):
    directory = source({"backend.tf": backend, "main.tf": 'resource "terraform_data" "old" {}'})
    bare = Bare(TOFU, directory).init()
    bare.run("apply", "-auto-approve")

    assert "has no changes" in follow("Into furrow", home, directory, workspace)
    (directory / "new.tf").write_text('resource "terraform_data" "new" {}')
    assert home.apply(directory, workspace)["changes"]["add"] == 1
    assert bare.planned_changes() == {"terraform_data.new": "create"}

    printed = follow("Out of furrow", home, directory, workspace)
    assert "has no changes" in printed and "Your infrastructure matches" in printed
    assert len(home.resources(workspace)) == 2


def test_an_own_backend_keeps_the_state_and_its_stuck_lock_can_be_freed(
    new_home, probe, backend, moto, workspace
):
    home, s3 = new_home(SHORT_LEASE), moto.client("s3")
    (probe.source / "backend.tf").write_text(backend)
    home.set("w", "state=own", "backend_config.key=chosen.tfstate")
    home.apply(probe.source, "w")
    stored = json.load(s3.get_object(Bucket=workspace, Key="chosen.tfstate")["Body"])
    assert (
        stored["resources"][0]["instances"][0]["attributes"]["id"] in home.resources("w").values()
    )
    assert (
        "belong to your backend" in home.run("state", "rollback", "1", "-w", "w", ok=False).stderr
    )

    probe.close_gate()
    home.spawn("apply", probe.source, "-w", "w", "--var", "value=2", "--auto-approve")
    wait_until(lambda: "start 2" in probe.events())
    os.kill(home.worker_pid("w"), signal.SIGKILL)
    wait_until(lambda: home.sweep() and home.workspace("w")["hold"])
    probe.open_gate()
    lock = json.load(s3.get_object(Bucket=workspace, Key="chosen.tfstate.tflock")["Body"])
    home.run("state", "unlock", lock["ID"], "-w", "w")
    home.run("recover", "-w", "w", "--ignore", "terraform_data.probe")
    home.apply(probe.source, "w", "--var", "value=3")
    assert home.outputs("w") == {"value": "3"}


def test_another_state_in_an_own_backend_is_never_taken_by_accident(embedded, source, backend):
    def of(name):
        main = f'resource "terraform_data" "{name}" {{}}'
        return source({"main.tf": main, "backend.tf": backend.replace("prod.", f"{name}.")})

    for name in ("prod", "staging"):
        embedded.set(name, "state=own")
        embedded.apply(of(name), name)
    embedded.plan(of("staging"), "prod", "--preview")
    # A partial block, or one that has been accepted, tells nothing.
    embedded.set("prod", "backend=" + embedded.workspace("staging")["settings"]["backend"])
    assert "another state" in embedded.plan(of("staging"), "prod", ok=False)["error"]
    assert list(embedded.resources("prod")) == ["terraform_data.prod"]
    embedded.run("state", "migrate", "--to", "own", "--force", of("staging"), "-w", "prod")
    assert embedded.resources("prod") == embedded.resources("staging")


def test_a_migration_renames_nothing_that_reads_the_workspace(embedded, source, backend):
    main = 'resource "terraform_data" "a" { triggers_replace = terraform.workspace }'
    directory = source({"main.tf": main, "backend.tf": backend})
    bare = Bare(TOFU, directory).init()
    bare.run("workspace", "new", "prod")
    bare.run("apply", "-auto-approve")
    embedded.set("w", "engine_workspace=prod")
    embedded.run("state", "migrate", "--to", "managed", directory, "-w", "w")
    assert embedded.plan(directory, "w")["status"] == "no_changes"
