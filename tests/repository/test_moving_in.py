"""A repository whose states the bare engine has left in S3, with remote states between them."""

import json

import pytest

from harness.backends import SETTINGS
from harness.bare import Bare
from harness.repository import Repository
from infra.paths import TOFU

BACKEND = 'terraform {\n backend "s3" {%s key = "%s"\n}\n}\n'
REMOTE = 'data "terraform_remote_state" "up" {\n backend = "s3"\n config = {%s key = %s\n}\n}\n'
LOCAL = 'data "terraform_remote_state" "up" {\n backend = "local"\n config = { path = %s }\n}\n'
LAYER = """variable "env" {}
resource "terraform_data" "it" { triggers_replace = %s }
output "value" { value = "${%s}/%s" }
"""
READ = "data.terraform_remote_state.up.outputs.value"
LAYERS = {"net": None, "data": "net", "app": "data"}


def leave(repository, moto, envs, key='"${var.env}/%s"'):
    """Applies each layer of each environment with the bare engine."""
    moto.client("s3").create_bucket(Bucket=repository.prefix)
    settings, files = SETTINGS % (repository.prefix, moto.endpoint), {}
    for env in envs:
        for layer, upstream in LAYERS.items():
            folder, value = repository.fill(f"live/@{env}/{layer}"), READ if upstream else "var.env"
            remote = REMOTE % (settings, key % upstream) if upstream else ""
            files[f"{folder}/backend.tf"] = BACKEND % (settings, f"{env}/{layer}") + remote
            files[f"{folder}/main.tf"] = LAYER % (value, value, layer)
            files[f"{folder}/terraform.tfvars"] = f'env = "{env}"\n'
    repository.commit(files)
    for folder in dict.fromkeys(name.rpartition("/")[0] for name in files):
        Bare(TOFU, repository.root / folder).init().run("apply", "-auto-approve")


def change_net(repository, env):
    path = repository.root / repository.fill(f"live/@{env}/net/main.tf")
    path.write_text(path.read_text().replace("/net", "/wan"))


@pytest.mark.both_homes
def test_three_environments_by_three_layers_move_in_with_no_edit(repository, moto):
    leave(repository, moto, ["dev", "stage", "prod"])
    repository.run("init")
    assert "migrate --to managed --all" in repository.run("plan", "--all", ok=False).stderr
    for status in ("migrated", "unchanged"):
        moved = repository.json("state", "migrate", "--to", "managed", "--all")["workspaces"]
        assert [each["status"] for each in moved] == [status] * 9
    planned = repository.json("plan", "--all", "--detailed-exitcode")
    assert [run["status"] for run in planned["runs"]] == ["no_changes"] * 9
    assert repository.git("status", "--porcelain") == "?? furrow.yaml"

    repository.commit({}, "Move in")
    change_net(repository, "prod")
    planned = repository.json("plan", "--changed")
    assert list(repository.progress(planned)) == ["prod-net", "prod-data", "prod-app"]
    assert "prod/wan/data/app" in repository.run("rollout", "show", planned["rollout"]).stdout
    repository.run("rollout", "approve", planned["rollout"])
    assert repository.output("prod-app") == "prod/wan/data/app"
    left = moto.client("s3").get_object(Bucket=repository.prefix, Key="prod/net")["Body"]
    assert json.load(left)["outputs"]["value"]["value"] == "prod/net"


def test_a_key_that_cannot_be_foreseen_never_reads_the_abandoned_state(
    site, moto, tmp_path, workspace, engine
):
    repository = Repository(site.home(env={"FURROW_ENGINE": engine}), tmp_path / "r", workspace)
    leave(repository, moto, ["dev"], key='strrev(strrev("dev/%s"))')
    entry = '  - {name: "@%s", directory: "live/@dev/%s"%s}\n'
    net, data = entry % ("net", "net", ""), entry % ("data", "data", "%s")
    repository.write({"furrow.yaml": "workspaces:\n" + net + data % ""})
    repository.run("state", "migrate", "--to", "managed", "--all")
    change_net(repository, "dev")
    repository.run("apply", "-w", "@net", "--auto-approve")
    refusal = repository.run("plan", "-w", "@data", ok=False).stderr
    assert repository.fill("after: [@net]") in refusal

    repository.write({"furrow.yaml": "workspaces:\n" + net + data % ', after: ["@net"]'})
    repository.run("apply", "-w", "@data", "--auto-approve")
    assert repository.output("data") == "dev/wan/data"


def test_backends_that_stay_are_previewed_whole_and_read_directly(
    embedded, moto, tmp_path, workspace
):
    repository = Repository(embedded, tmp_path / "r", workspace)
    leave(repository, moto, ["dev"])
    repository.run("init")
    repository.run("state", "migrate", "--to", "own", "--all")
    change_net(repository, "dev")
    planned = repository.json("plan", "--all")
    assert "dev/wan/data/app" in repository.run("rollout", "show", planned["rollout"]).stdout
    repository.run("rollout", "approve", planned["rollout"])
    app = repository.root / repository.fill("live/@dev/app")
    assert Bare(TOFU, app).planned_changes() == {}
    assert Bare(TOFU, app).run("output", "-raw", "value").stdout == "dev/wan/data/app"


def test_local_states_are_read_by_for_each_in_a_module_and_in_json(site, tmp_path, engine):
    repository = Repository(site.home(env={"FURROW_ENGINE": engine}), tmp_path / "r", "w")
    each = """data "terraform_remote_state" "up" {
      for_each = toset(["a", "b"])
      backend  = "local"
      config   = { path = "../${each.key}/terraform.tfstate" }
    }
    output "all" { value = join("", [for up in data.terraform_remote_state.up : up.outputs.value]) }
    """
    one = {"backend": "local", "config": {"path": '../${"b"}/terraform.tfstate'}}
    repository.commit(
        {
            "a/main.tf": 'output "value" { value = "a" }',
            "b/main.tf": 'output "value" { value = "b" }',
            "modules/read/main.tf": each,
            "app/one.tf.json": json.dumps({"data": {"terraform_remote_state": {"up": one}}}),
            "app/main.tf": 'module "read" { source = "../modules/read" }\n'
            f'output "value" {{ value = "${{module.read.all}}-${{{READ}}}" }}',
        }
    )
    for folder in ("a", "b", "app"):
        Bare(engine, repository.root / folder).init().run("apply", "-auto-approve")
    repository.run("init")
    repository.run("state", "migrate", "--to", "managed", "--all")
    assert repository.json("plan", "--all")["status"] == "no_changes"
    repository.write({"b/main.tf": 'output "value" { value = "c" }'})
    repository.run("apply", "--all", "--auto-approve")
    assert repository.home.outputs("app") == {"value": "ac-c"}


@pytest.mark.parametrize("home", ["local", "managed", "own"])
def test_a_sensitive_output_stays_masked_in_a_reader_that_has_moved_in(
    embedded, moto, tmp_path, workspace, home
):
    repository = Repository(embedded, tmp_path / "r", workspace)
    moto.client("s3").create_bucket(Bucket=workspace)
    settings = SETTINGS % (workspace, moto.endpoint)
    secret = 'output "value" {\n value = "hunter2-%s"\n sensitive = true\n}'
    files = {"net/main.tf": secret % "old", "app/main.tf": LAYER % (READ, READ, "app")}
    if home == "local":
        files["app/up.tf"] = LOCAL % '"../net/terraform.tfstate"'
    else:
        files["net/backend.tf"] = BACKEND % (settings, "net")
        files["app/up.tf"] = BACKEND % (settings, "app") + REMOTE % (settings, '"net"')
    repository.commit({**files, "app/terraform.tfvars": 'env = "dev"'})
    for folder in ("net", "app"):
        Bare(TOFU, repository.root / folder).init().run("apply", "-auto-approve")
    repository.run("init")
    repository.run("state", "migrate", "--to", "own" if home == "own" else "managed", "--all")
    views = [["output", "-w", "app"], ["state", "show", "terraform_data.it", "-w", "app"]]
    shown = [repository.run(*view) for view in views]
    repository.write({"net/main.tf": secret % "new"})
    shown += [repository.run("plan", "--all"), repository.run("rollout", "approve")]
    shown += [repository.run(*view) for view in views]
    assert not any("hunter2" in done.stdout + done.stderr for done in shown)
    assert repository.home.outputs("app") == {"value": "hunter2-new/app"}


def test_a_local_state_that_has_moved_in_is_not_read_by_its_full_path(embedded, tmp_path):
    repository = Repository(embedded, tmp_path / "r", "w")
    path = f'strrev(strrev("{repository.root}/net/terraform.tfstate"))'
    project = "workspaces: [{name: net, directory: net}, {name: app, directory: app%s}]"
    repository.commit(
        {
            "furrow.yaml": project % "",
            "net/main.tf": 'output "value" { value = "old" }',
            "app/main.tf": LOCAL % path + f'output "value" {{ value = {READ} }}',
        }
    )
    Bare(TOFU, repository.root / "net").init().run("apply", "-auto-approve")
    repository.run("state", "migrate", "--to", "managed", "--all")
    repository.write({"net/main.tf": 'output "value" { value = "new" }'})
    repository.run("apply", "net", "--auto-approve")
    assert "after: [net]" in repository.run("plan", "app", ok=False).stderr
    repository.write({"furrow.yaml": project % ", after: [net]"})
    repository.run("apply", "app", "--auto-approve")
    assert repository.home.outputs("app") == {"value": "new"}
