"""Homes that earlier releases wrote still open. Add a file for each new format, and change none."""

import base64
import contextlib
import json
import sqlite3
from pathlib import Path

from harness import sources
from harness.instances import progress
from infra.paths import EXAMPLES

SAVED = Path(__file__).parent / "formats"


def restore(home, file):
    saved, store = json.loads((SAVED / file).read_text()), home.directory / "h/store"
    binaries = {name: base64.b64decode(text) for name, text in saved["base64"].items()}
    sources.write(store, {**saved["texts"], **binaries})
    with contextlib.closing(sqlite3.connect(store / "furrow.db")) as database:
        database.executescript("\n".join(saved["sql"]))


def test_a_saved_home_is_read_whole_and_carries_on(embedded):
    restore(embedded, "1.json")
    runs = embedded.json("run", "list")["runs"]
    assert [run["status"] for run in runs] == ["lost", "applied", "applied"]
    assert all("Creating" in embedded.run("run", "logs", run["id"]).stdout for run in runs)
    assert embedded.outputs("app")["greeting"] == "Hello, stored-name!"
    assert list(progress(embedded, "app").values()) == ["applied"]
    assert len(embedded.json("describe", "--type", "terraform_data")["resources"]) == 2
    assert embedded.plan(EXAMPLES / "hello", "app")["status"] == "no_changes"
    assert embedded.json("destroy", "-w", "app", "--auto-approve")["changes"]["destroy"] == 2

    embedded.run("recover", "-w", "held", "--import", "terraform_data.a=found")
    assert embedded.resources("held") == {"terraform_data.a": "found"}


def test_saved_tasks_approvers_and_drift_carry_on(embedded, source):
    restore(embedded, "1-tasks.json")
    assert embedded.workspace("team")["drift"]["drifted"]
    by = {step["status"]: step["by"] for step in embedded.runs("team")[-1]["trail"]}
    assert (by["queued"], by["approved"]) == ("submitter", "approver")

    without_one = source({"main.tasks.yaml": "tasks: [{kind: secret, name: db}]"})
    run = embedded.plan(without_one, "team", env={"USER": "submitter"})
    assert {verb for verb, count in run["changes"].items() if count} == {"forget"}
    embedded.run("run", "approve", run["id"], env={"USER": "stranger"}, ok=False)
    embedded.run("run", "approve", run["id"], env={"USER": "approver"})
    shown = embedded.run("secret", "show", "secret.db", "-w", "team").stdout
    assert shown.strip() == "rgfRCylI4aBItEEHXivEminnyHsRtUZz"
