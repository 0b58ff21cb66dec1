"""Homes that earlier releases wrote still open. Add a file for each new format, and change none."""

import base64
import contextlib
import json
import sqlite3
from pathlib import Path

import pytest

from harness import sources
from harness.instances import progress
from infra.paths import EXAMPLES

SAVED = sorted((Path(__file__).parent / "formats").glob("*.json"))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_saved_home_is_read_whole_and_carries_on(embedded, path):
    saved, store = json.loads(path.read_text()), embedded.directory / "h/store"
    binaries = {name: base64.b64decode(text) for name, text in saved["base64"].items()}
    sources.write(store, {**saved["texts"], **binaries})
    with contextlib.closing(sqlite3.connect(store / "furrow.db")) as database:
        database.executescript("\n".join(saved["sql"]))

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
