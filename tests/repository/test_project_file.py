"""`furrow init`, `graph` and `affected` on a repository of environments by layers."""

import subprocess

import pytest

from harness import sources

BACKEND = 'terraform {{\n  backend "s3" {{\n    bucket = "b"\n    key = "{}/{}"\n  }}\n}}\n'
READER = """variable "env" {}
data "terraform_remote_state" "net" {
  backend = "s3"
  config  = { bucket = "b", key = "${var.env}/net" }
}
"""


def commit(directory):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    for arguments in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "first"]):
        subprocess.run(["git", *identity, *arguments], cwd=directory, check=True)


@pytest.fixture
def repository(embedded, tmp_path):
    files = {"modules/vpc/main.tf": "", "README.md": ""}
    for env in ("dev", "prod"):
        files[f"live/{env}/env.tfvars"] = f'env = "{env}"\n'
        module = 'module "vpc" { source = "../../../modules/vpc" }\n' * (env == "dev")
        files[f"live/{env}/net/main.tf"] = BACKEND.format(env, "net") + module
        files[f"live/{env}/app/main.tf"] = BACKEND.format(env, "app") + READER
    embedded.directory = sources.write(tmp_path / "infra", files)
    return embedded.directory


def test_init_lists_the_workspaces_and_graph_draws_their_edges(embedded, repository):
    assert "furrow init" in embedded.run("graph", ok=False).stderr
    assert "furrow state migrate --to managed --all" in embedded.run("init").stderr
    written = (repository / "furrow.yaml").read_text()
    assert "exists already" in embedded.run("init", ok=False).stderr
    assert (repository / "furrow.yaml").read_text() == written

    graph = embedded.json("graph")["workspaces"]
    assert [(each["name"], [up["name"] for up in each["upstreams"]]) for each in graph] == [
        ("dev-net", []),
        ("dev-app", ["dev-net"]),
        ("prod-net", []),
        ("prod-app", ["prod-net"]),
    ]
    assert '"dev-net" -> "dev-app";' in embedded.run("graph", "--format", "dot").stdout
    assert "w1 --> w0" in embedded.run("graph", "--format", "mermaid").stdout
    (repository / "live/dev/net/furrow.yaml").write_text("after: [dns]")
    assert "dns (not in this project)" in embedded.run("graph").stdout
    (repository / "live/dev/net/furrow.yaml").write_text("after: [dev-app]")
    assert "dev-app -> dev-net -> dev-app" in embedded.run("graph", ok=False).stderr


def test_a_change_to_a_module_affects_its_users_and_their_dependants(embedded, repository):
    embedded.run("init")
    assert "no checkout" in embedded.run("affected", ok=False).stderr
    commit(repository)
    (repository / "README.md").write_text("Words.")
    assert embedded.json("affected") == {"workspaces": []}

    (repository / "modules/vpc/more.tf").write_text("# new")
    assert embedded.json("affected", "--since", "main")["workspaces"] == [
        {"name": "dev-net", "because": ["modules/vpc/more.tf"]},
        {"name": "dev-app", "because": ["upstream dev-net"]},
    ]
    assert "knows no commit `mian`" in embedded.run("affected", "--since", "mian", ok=False).stderr
    (repository / "furrow.yaml").write_text("workspaces: []")
    assert "no longer lists `prod-app`" in embedded.run("affected").stderr
