"""InfraKit's plugin protocol, spoken by curl."""

import json
import subprocess

import pytest

from harness import wait_until
from harness.instances import spec


class Plugin:
    def __init__(self, home, workspace):
        self.socket = home.directory / ".infrakit/plugins/instance-terraform"
        self.process = home.spawn("instance", "serve", "-w", workspace)
        wait_until(self.socket.exists)

    def curl(self, *args, path="/"):
        command = ["curl", "-s", "--unix-socket", self.socket, "-w", "\n%{http_code}", *args]
        body, _, status = subprocess.check_output(
            [*command, f"http://localhost{path}"], text=True
        ).rpartition("\n")
        return int(status), body

    def post(self, request):
        status, body = self.curl("-H", "Content-Type: application/json", "-d", json.dumps(request))
        assert status == 200
        return json.loads(body) if body else None

    def call(self, method, params):
        answer = self.post({"jsonrpc": "2.0", "method": method, "params": params, "id": 5})
        assert answer["id"] == 5
        return answer.get("result") or (answer["error"]["code"], answer["error"]["message"])


@pytest.fixture
def plugin(home, workspace):
    home.set(workspace, "auto_approve_instances=true")
    return Plugin(home, workspace)


def test_every_method_works(plugin, home, workspace):
    done = {"Type": "", "OK": True}
    assert plugin.call("Handshake.Implements", {}) == {
        "APIs": [{"Name": "Instance", "Version": "0.3.0"}]
    }
    assert plugin.call("Instance.Validate", [{"Properties": spec()["Properties"]}]) == done
    id = plugin.call("Instance.Provision", {"Type": "", "Spec": spec(Tags={"a": "1"})})["ID"]
    assert plugin.call("Instance.Label", {"Instance": id, "Labels": {"b=": ""}}) == done

    def described(tags):
        return plugin.call("Instance.DescribeInstances", {"Tags": tags})["Descriptions"]

    expected = [{"ID": id, "LogicalID": None, "Tags": {"Name": id, "a": "1", "b=": ""}}]
    assert described({"a": "1", "b=": ""}) == described(None) == expected
    assert described({"c": ""}) == []
    wait_until(lambda: home.resources(workspace))

    assert (
        plugin.post({"jsonrpc": "2.0", "method": "Instance.Destroy", "params": {"Instance": id}})
        is None
    )
    assert described({}) == []
    wait_until(lambda: not home.resources(workspace) and not home.workspace(workspace)["open_runs"])
    plugin.process.terminate()
    assert plugin.process.wait(30) == 0 and not plugin.socket.exists()


def test_failures_have_their_codes(plugin, home, workspace):
    assert plugin.call("Instance.Provision", {"Type": "other"}) == (-32000, "no-plugin:other")
    for method, params, code, cause in [
        ("Instance.Nothing", {}, -32000, "no method"),
        ("Instance.Provision", {"Spec": {}}, -32000, "no-properties"),
        ("Instance.Validate", {"Properties": {"value": {"a": 1}}}, -32000, "no-resource-type"),
        ("Instance.Destroy", {"Instance": "../x"}, -32000, "id"),
        ("Instance.Label", {"Instance": "instance-1"}, -32000, "there is no"),
        ("Instance.Label", {"Labels": []}, -32600, "`Labels`"),
        ("Instance.Destroy", [{}, {}], -32600, "`params`"),
    ]:
        answer = plugin.call(method, params)
        assert answer[0] == code and cause in answer[1], answer
    assert (
        plugin.post({"jsonrpc": "1.0", "method": "Handshake.Implements", "id": 1})["error"]["code"]
        == -32600
    )
    assert plugin.curl()[0] == 405
    assert plugin.curl("-d", "{}")[0] == plugin.curl("-H", "Content-Type:", "-d", "{}")[0] == 415
    assert "Instance.Provision" in plugin.curl(path="/info/api.json")[1]
    assert "another plugin" in home.run("instance", "serve", "-w", workspace, ok=False).stderr


def test_it_does_not_start_without_an_engine(embedded):
    refusal = embedded.run("instance", "serve", "-w", "w", env={"FURROW_ENGINE": "none"}, ok=False)
    assert "engine" in refusal.stderr
