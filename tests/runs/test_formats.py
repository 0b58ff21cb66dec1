"""Homes that earlier releases wrote still open. Add a file for each new format, and change none."""

import base64
import contextlib
import hashlib
import json
import re
import sqlite3
from pathlib import Path

from harness import sources
from harness.instances import progress
from infra.paths import EXAMPLES, TEMPLATE, TOFU

SAVED = Path(__file__).parents[1] / "formats"


def restore(home, file, replacements=None):
    saved, store = json.loads((SAVED / file).read_text()), home.directory / "h/store"
    binaries = {name: base64.b64decode(text) for name, text in saved["base64"].items()}
    sources.write(store, {**saved["texts"], **binaries})
    sql = "\n".join(saved["sql"])
    for old, new in (replacements or {}).items():
        sql = sql.replace(old, new)
    with contextlib.closing(sqlite3.connect(store / "furrow.db")) as database:
        database.executescript(sql)
        records = database.execute("SELECT pk, sk, revision, body FROM records").fetchall()
    if not (stack := home.stack):
        return
    for record in records:
        item = zip(("pk", "sk", "revision", "body"), ({"S": each} for each in record), strict=True)
        stack.client("dynamodb").put_item(TableName=stack.resources["Table"], Item=dict(item))
    for name in [*saved["texts"], *binaries]:
        bucket, key = name.split("/", 1)
        bucket, body = stack.resources[f"{bucket.title()}Bucket"], (store / name).read_bytes()
        stack.client("s3").put_object(Bucket=bucket, Key=key, Body=body)


def waiting_plan_at(work):
    """A plan is bound to its place and to its engine's build, and it expires."""
    sql = "\n".join(json.loads((SAVED / "1-waiting.json").read_text())["sql"])
    (engine,) = set(re.findall(r'"engine":\{[^}]*"sha256":"(\w+)"', sql))
    return {
        "/tmp/furrow-home/work": str(work),
        '"plan_expiry":604800': '"plan_expiry":6048000000',
        engine: hashlib.sha256(TOFU.read_bytes()).hexdigest(),
    }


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


def test_a_plan_that_was_waiting_applies_and_a_deleted_workspace_stays_apart(embedded, source):
    restore(embedded, "1-waiting.json", waiting_plan_at(embedded.directory / "h/work"))
    waiting, first = embedded.json("run", "list")["runs"]
    assert (waiting["status"], first["status"]) == ("planned", "applied")
    assert embedded.json("run", "approve", waiting["id"])["status"] == "applied"
    assert embedded.outputs("app") == {"length": len("second-one")}
    assert embedded.json("drift", "-w", "app")["status"] == "no_changes"

    embedded.set("gone")
    assert embedded.runs("gone") == []
    assert json.loads(embedded.run("state", "pull", "--deleted", "-w", "gone").stdout)["lineage"]


def test_a_stack_of_format_1_upgrades_in_place_with_its_plan_and_its_role(site, emulator):
    stack = site.stack(emulator, triggers=False, template=SAVED / "1-template.yaml")
    home, before = site.home(stack), dict(stack.outputs)
    # Whoever never needed CodeBuild may have left its role out.
    role, _ = stack.workspace_roles(trusted=[before["PlanRoleArn"], before["ApplyRoleArn"]])
    with_role = {
        f'"role":null,"{then}"': f'"role":"{role}","{then}"' for then in ("plan_role", "engine")
    }
    restore(home, "1-waiting.json", {**waiting_plan_at(stack.directory / "w"), **with_role})

    stack.deploy(TEMPLATE, "update")
    stack.set_triggers(True)
    assert before.items() <= stack.outputs.items()
    waiting, _ = home.runs("app")
    assert home.workspace("app")["settings"]["role"] == role
    assert home.json("run", "approve", waiting["id"])["status"] == "applied"
    assert home.outputs("app") == {"length": len("second-one")}
    assert home.json("drift", "-w", "app")["status"] == "no_changes"


def test_sealed_values_traces_and_lives_carry_on(embedded):
    restore(embedded, "2.json")
    assert embedded.workspace("app")["settings"]["env"] == {"ZONE": "a"}
    assert [run["status"] for run in embedded.json("run", "list")["runs"]] == ["applied"]
    assert len(embedded.json("state", "history", "--deleted", "-w", "app")["versions"]) >= 2
    run = embedded.json("drift", "-w", "app")
    assert run["changes"]["destroy"] == 1 and embedded.outputs("app") == {"length": 12}
    assert "replaced-secret" not in embedded.run("run", "show", run["id"]).stdout
