"""Private git sources and modules, from servers that the test starts."""

import json

import pytest

from harness import git_servers

PASSWORD = "p$(a)`b`'c\"d;e&f|g\\h %41 @:/#"


@pytest.fixture(params=["http", "ssh"])
def server(request, tmp_path):
    """It has `credential`, as a user would store it."""
    if request.param == "http":
        with git_servers.http_server(tmp_path, user="me", password=PASSWORD) as server:
            server.credential = f"me:{PASSWORD}"
            yield server
    else:
        with git_servers.ssh_server(tmp_path) as server:
            server.credential = server.private_key + server.known_hosts
            yield server


def deploy(home, workspace, url, ref):
    """By a request on a stack, and by the command line in the embedded home."""
    if not home.stack:
        done = home.run(
            "--json",
            "apply",
            url,
            "--ref",
            ref,
            "--directory",
            "envs/prod",
            "-w",
            workspace,
            ok=None,
        )
        answer = json.loads(done.stdout)
        return (
            answer if "id" in answer else {"status": "failed", "error": answer["error"]["message"]}
        )
    count = len(home.runs(workspace)) + 1
    request = {"source": {"git": url, "ref": ref, "directory": "envs/prod"}}
    home.stack.upload(f"{workspace}/v{count}.request.json", json.dumps(request))
    return home.stack.rested(workspace, count)


def test_a_private_source_with_a_private_module_deploys_at_its_ref(
    home, workspace, server, tmp_path
):
    git_servers.repository(
        tmp_path / "module.git", {"main.tf": 'output "a" { value = "private" }'}, tag="v1"
    )
    root = f"""
    module "remote" {{ source = "git::{server.url("module.git")}?ref=v1" }}
    module "local" {{ source = "../../modules/name" }}
    output "both" {{ value = "${{module.remote.a}} ${{module.local.a}}" }}"""

    def commit(name, **options):
        files = {
            "envs/prod/main.tf": root,
            "modules/name/main.tf": f'output "a" {{ value = "{name}" }}',
        }
        return git_servers.repository(tmp_path / "infra.git", files, **options)

    first, tagged = commit("first"), commit("tagged", tag="v2", annotated=True)
    branch, url = commit("branch", branch="next"), server.url("infra.git")
    home.set(workspace, "auto_approve=true")
    assert deploy(home, workspace, url, "main")["status"] == "failed"

    home.run("secret", "set", server.host, "--git-host", "-w", workspace, input=server.credential)
    wrong = deploy(home, workspace, url, "mian")
    assert wrong["status"] == "failed" and "mian" in wrong["error"]
    assert home.outputs(workspace) == {}
    for ref, resolved, name in [
        ("next", branch, "branch"),
        ("v2", tagged, "tagged"),
        (first, first, "first"),
    ]:
        run = deploy(home, workspace, url, ref)
        assert (run["status"], run.get("commit")) == ("applied", resolved), run["error"]
        assert home.outputs(workspace) == {"both": f"private {name}"}
