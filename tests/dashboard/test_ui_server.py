"""Whom `furrow ui` answers, what it offers, and how it stops."""

import json
import re
import signal
import socket

import pytest

from harness.dashboard import Dashboard
from infra.paths import ROOT


@pytest.fixture
def ui(embedded):
    return Dashboard(embedded)


def test_every_request_needs_the_token(ui, embedded):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", ui.url)
    roots = ["/", ui.root[:-2] + "/", ui.root[:-1] + "0/", Dashboard(embedded).root]
    for path in ["", "app.js", "api/workspaces"]:
        assert ui.get(path).status == 200
        for root in roots:
            response = ui.request("GET", root + path)
            assert response.status == 403 and "token" in response.body


def test_only_the_dashboards_own_page_decides(ui, embedded, probe, workspace):
    run = embedded.plan(probe.source, workspace)
    fields, own = {"run": run["id"]}, f"http://{ui.address}"
    refused = [
        ui.get("", Host="rebound.example"),
        ui.get("", Host="127.0.0.1.rebound.example"),
        ui.get("api/workspaces", Origin="http://other.example"),
        ui.post("approve", fields, Host="rebound.example", Origin="http://rebound.example"),
        ui.post("approve", fields, Origin="http://127.0.0.1:1"),
        ui.post("approve", fields, Origin="null"),
        ui.request("POST", f"{ui.root}api/approve", json.dumps(fields)),
        ui.request("POST", "/api/approve", json.dumps(fields), Origin=own),
    ]
    assert [response.status for response in refused] == [403] * len(refused)
    assert ui.get(f"api/approve?run={run['id']}").status == 400
    assert embedded.show(run)["status"] == "planned"
    assert ui.get("", Host="localhost:8080").status == 200


def test_state_secrets_and_the_values_of_variables_are_out_of_reach(ui, embedded, workspace):
    embedded.set(workspace, "state=own", "backend_config.bucket=private-name", "paused=true")
    embedded.set(workspace, "var.size=private-name", "env.REGION=private-name")
    for query in ["workspaces", f"workspace?workspace={workspace}"]:
        body = ui.get(f"api/{query}").body
        assert '"paused":true' in body and "private-name" not in body
        assert '"state":"own"' in body and '"var.size":null' in body
    refused = [ui.get(f"api/{query}?workspace={workspace}") for query in ["secrets", "audit"]]
    actions = ["read-state", "read-material", "set-settings", "set-secret", "submit", "edit-state"]
    refused += [ui.post(action, {"workspace": workspace}) for action in actions]
    assert all("does not offer" in response.body for response in refused)
    assert "secrets" not in json.loads(ui.get("api/workspaces?query=secrets").body)


def test_bad_requests_are_explained(ui):
    assert "missing field `run`" in ui.get("api/run").body
    assert "is not a run id" in ui.post("approve", {"run": "x"}).body
    assert "4096 bytes" in ui.post("approve", {"run": "x" * 5000}).body
    assert ui.get("../Cargo.toml").status == 404
    assert json.loads(ui.get("api/runs/").body)["error"]["code"] == "not_found"


def test_every_file_is_built_in_under_a_strict_policy(ui):
    folder = ROOT / "crates/api/dashboard"
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        response = ui.get(str(file.relative_to(folder)))
        assert response.body == file.read_text()
        policy = response.getheader("Content-Security-Policy")
        assert policy.startswith("default-src 'none';") and "unsafe" not in policy


def test_the_command_takes_a_port_and_a_workspace(embedded, workspace):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "choose another --port" in embedded.run("ui", "--port", port, ok=False).stderr
    assert workspace in embedded.run("ui", "-w", workspace, ok=False).stderr
    embedded.set(workspace, "paused=true")
    process = embedded.spawn("ui", "--json", "--port", port, "-w", workspace)
    url = json.loads("".join(process.stdout.readline() for _ in range(3)))["url"]
    assert re.fullmatch(rf"http://127\.0\.0\.1:{port}/\w+/#/workspaces/{workspace}", url)


def test_applies_need_no_page_and_do_not_wait_for_each_other(ui, embedded, probe, wait_until):
    runs = [embedded.plan(probe.source, name, "--var", f"value={name}") for name in ("a", "b")]
    probe.close_gate()
    assert [ui.post("approve", {"run": run["id"]}).status for run in runs] == [200, 200]
    wait_until(lambda: sorted(probe.applied()) == ["a", "b"])
    ui.process.send_signal(signal.SIGHUP)
    probe.open_gate()
    wait_until(lambda: all(embedded.show(run)["status"] == "applied" for run in runs))


def test_ctrl_c_lets_the_engine_save_its_state(ui, embedded, probe, workspace, wait_until):
    run = embedded.plan(probe.source, workspace)
    probe.close_gate()
    ui.post("approve", {"run": run["id"]})
    wait_until(probe.applied)
    ui.process.send_signal(signal.SIGINT)
    assert ui.process.wait(120) == 0
    assert embedded.show(run)["status"] == "cancelled"
    assert list(embedded.resources(workspace)) == ["terraform_data.probe"]
    assert embedded.workspace(workspace)["hold"] is None
