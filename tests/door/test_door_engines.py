"""The real engines, with a `cloud` block or the `remote` backend."""

import json

import pytest

from harness import wait_until
from harness.door import CLOUD, REMOTE
from harness.repository import Repository
from harness.terminal import Terminal
from infra.install import ALL_ENGINES
from infra.paths import TERRAFORM, TOFU

MAIN = """
variable "word" { default = "one" }
variable "key" {
  default   = "unset"
  sensitive = true
}
resource "terraform_data" "a" { input = var.word }
resource "terraform_data" "b" { input = "${var.word} in ${terraform.workspace}" }
output "word" { value = terraform_data.b.output }
output "key" {
  value     = var.key
  sensitive = true
}
"""
READER = """
data "terraform_remote_state" "it" {
  backend = "remote"
  config  = { hostname = "%s", organization = "acme", workspaces = { name = "%s" } }
}
output "read" { value = data.terraform_remote_state.it.outputs.word }
"""
INPUT = 'directory: app\n    inputs: {word: "@net.id"}'
# The oldest and the newest of each.
EXTREMES = [
    [label for label in ALL_ENGINES if label.startswith(name)][place]
    for name in ("opentofu", "terraform")
    for place in (0, -1)
]
each_version = pytest.mark.parametrize("label", EXTREMES)


def named(workspace):
    return f'name = "{workspace}"'


def plan_apply_and_destroy(door, engine, workspace):
    home = door.home
    shown = engine.init().run("plan", "-detailed-exitcode", status=2)
    assert "Plan: 2 to add" in shown and "with opentofu@1.11.5" in shown
    assert home.runs(workspace)[0]["status"] == "previewed"
    assert "discarded" in engine.run("apply", input="no\n", status=1)
    assert home.runs(workspace)[0]["status"] == "aborted"

    shown = engine.run("apply", "-var=word=two", input="yes\n", env={"TF_VAR_key": "hunter2-x"})
    assert "terraform_data.a: Creating" in shown and "Apply complete! Resources: 2 added" in shown
    assert f'word = "two in {workspace}"' in shown and "hunter2" not in shown
    outputs = {name: each["value"] for name, each in engine.json("output", "-json").items()}
    assert outputs == home.outputs(workspace) == {"word": f"two in {workspace}", "key": "hunter2-x"}

    engine.run("apply", "-auto-approve", "-target=terraform_data.a")
    assert home.runs(workspace)[0]["changes"]["change"] == 1
    engine.run("state", "mv", "terraform_data.a", "terraform_data.c")
    assert engine.run("state", "list") == "terraform_data.b terraform_data.c"
    assert engine.json("state", "pull")["resources"] == home.state(workspace)["resources"]
    assert "2 destroyed" in engine.run("destroy", "-auto-approve")
    assert home.resources(workspace) == {}


@each_version
@pytest.mark.one_case
def test_an_engine_plans_applies_and_destroys(served, label, source, workspace):
    engine = served.engine(ALL_ENGINES[label], source({"main.tf": MAIN}), named(workspace))
    plan_apply_and_destroy(served, engine, workspace)


def test_an_engine_does_the_same_on_a_stack(stack_door, engine, source, workspace):
    client = stack_door.engine(engine, source({"main.tf": MAIN}), named(workspace))
    plan_apply_and_destroy(stack_door, client, workspace)


@pytest.mark.parametrize("label", [each for each in EXTREMES if each != "terraform@1.5.7"])
@pytest.mark.one_case
def test_a_saved_plan_is_shown_and_applied_once(served, label, source, workspace):
    engine = served.engine(ALL_ENGINES[label], source({"main.tf": MAIN}), named(workspace)).init()
    engine.run("plan", "-out=older")
    engine.run("plan", "-out=saved", "-var=word=saved", "-var=key=hunter2-x")
    shown = engine.run("show", "saved")
    assert "terraform_data.a will be created" in shown and '"saved"' in shown
    assert len(engine.json("show", "-json", "saved")["resource_changes"]) == 2
    assert "hunter2" not in shown + engine.printed
    engine.run("apply", "older", status=1)
    if label.startswith("opentofu"):
        assert "without that flag" in engine.run("apply", "-auto-approve", "saved", status=1)
    assert "Apply complete" in engine.run("apply", "saved")
    assert served.home.outputs(workspace)["word"] == f"saved in {workspace}"
    engine.run("apply", "saved", status=1)


@each_version
@pytest.mark.one_case
def test_a_log_is_live_and_an_interrupt_cancels(served, label, probe, workspace):
    engine = served.engine(ALL_ENGINES[label], probe.source, named(workspace)).init()
    probe.close_gate()
    terminal = Terminal(engine, "apply")
    terminal.answer("Enter a value", "yes")
    terminal.expect("(local-exec): Executing")
    terminal.process.send_signal(2)
    terminal.answer("cancel the remote operation", "yes")
    assert terminal.wait() == 1, terminal.text
    wait_until(lambda: served.home.runs(workspace)[0]["status"] == "cancelled")
    assert probe.events() == ["start 1"]


@each_version
@pytest.mark.one_case
def test_workspaces_are_found_and_made_by_their_tags(served, label, source, workspace):
    home, directory = served.home, source({"main.tf": MAIN})
    home.set(f"{workspace}-dev", f"tags={workspace},other")
    home.set(f"{workspace}-apart", "tags=other")
    engine = served.engine(ALL_ENGINES[label], directory, f'tags = ["{workspace}"]')
    engine.run("init", input="1\n")
    engine.run("workspace", "new", f"{workspace}-prod")
    assert engine.run("workspace", "list") == f"{workspace}-dev * {workspace}-prod"
    engine.run("apply", "-auto-approve")
    assert home.outputs(f"{workspace}-prod")["word"] == f"one in {workspace}-prod"
    engine.run("workspace", "delete", f"{workspace}-dev")
    assert engine.run("workspace", "list") == f"* {workspace}-prod"


def test_tags_may_have_values(served, source, workspace):
    for name in ("dev", "prod"):
        served.home.set(f"{workspace}-{name}", f"tags={workspace}={name}")
    engine = served.engine(TERRAFORM, source({}), f'tags = {{ {workspace} = "prod" }}')
    assert engine.init().run("workspace", "list") == f"* {workspace}-prod"


@each_version
@pytest.mark.one_case
def test_an_engine_works_on_the_state_itself(served, label, probe, source, workspace):
    home, program = served.home, ALL_ENGINES[label]
    home.set(workspace, "execution=local", f"engine_workspace={workspace}")
    (probe.source / "more.tf").write_text('resource "terraform_data" "old" {}')
    engine = served.engine(program, probe.source, named(workspace)).init()
    engine.run("import", "terraform_data.old", "an-id")
    assert home.resources(workspace) == {"terraform_data.old": "an-id"}

    probe.close_gate()
    killed = engine.spawn("apply", "-auto-approve")
    wait_until(probe.events)
    assert "the state lock of" in home.workspace(workspace)["reservation"]["owner"]
    assert "reserved by" in home.run("plan", probe.source, "-w", workspace, ok=False).stderr
    killed.kill()
    probe.open_gate()
    assert "Error acquiring the state lock" in engine.run("apply", "-auto-approve", status=1)
    engine.run("force-unlock", "-force", f"acme/{workspace}")
    engine.run("apply", "-auto-approve", "-var=value=2")
    assert engine.run("output", "-raw", "value") == home.outputs(workspace)["value"] == "2"
    assert {run["mode"] for run in home.runs(workspace)} == {"state"}

    whole = engine.json("state", "pull")
    engine.run("state", "rm", "terraform_data.old")
    engine.run("taint", "terraform_data.probe")
    assert list(home.resources(workspace)) == ["terraform_data.probe"]
    (pushed := source({}) / "state").write_text(json.dumps({**whole, "serial": 50}))
    engine.run("state", "push", pushed)
    assert 'id = "an-id"' in engine.run("state", "show", "terraform_data.old")
    assert not home.workspace(workspace).get("reservation")


@each_version
@pytest.mark.one_case
def test_the_remote_backend_and_remote_states_work(served, label, source, workspace):
    home, program, reader = served.home, ALL_ENGINES[label], f"{workspace}-reader"
    engine = served.engine(program, source({"main.tf": MAIN}), named(workspace), block=REMOTE)
    assert "Plan: 2 to add" in engine.init().run("plan")
    assert "Apply complete" in engine.run("apply", "-auto-approve")
    word = engine.run("output", "-raw", "word")

    files = {"main.tf": READER % (served.host, workspace)}
    token = served.token("--role=reader", "--on", workspace)
    alone = served.engine(program, source(files), token=token).init()
    assert f'read = "{word}"' in alone.run("apply", "-auto-approve")
    remote = served.engine(program, source(files), named(reader)).init()
    assert "output_readers" in remote.run("plan", status=1)
    home.set(workspace, f"output_readers={reader}")
    assert f'read = "{word}"' in remote.run("apply", "-auto-approve")
    assert "2 destroyed" in engine.run("destroy", input="yes\n")


@each_version
@pytest.mark.one_case
def test_a_reader_sees_a_states_outline_and_can_keep_no_copy(served, label, source, workspace):
    hidden = 'resource "terraform_data" "c" { input = sensitive("canary-in-the-state") }'
    directory, token = source({"main.tf": MAIN + hidden}), served.token("--role=reader")
    served.home.set(workspace, "engine_workspace=default")
    served.home.apply(directory, workspace, "--var", "key=canary-key")
    reader = served.engine(ALL_ENGINES[label], directory, named(workspace), token).init()
    assert reader.run("state", "list") == "terraform_data.a terraform_data.b terraform_data.c"
    assert reader.run("output") == 'word = "one in default"'
    # The oldest Terraform drops the cause from its error.
    cause = "Failed to write state" if label == "terraform@1.5.7" else "only to an administrator"
    assert cause in reader.run("state", "pull", status=1)
    assert "lacks the role previewer" in reader.run("plan", status=1)

    current = served.data("GET", f"workspaces/ws-{workspace}/current-state-version")
    outline = served.send("GET", current["attributes"]["hosted-state-download-url"], token).text
    assert "canary" not in outline
    # Without what no engine can write, so that it is furrow that refuses the push.
    writable = json.loads(outline)
    del writable["resources"][0]["instances"][0]["sensitive_attributes"]
    (saved := source({}) / "outline").write_text(json.dumps(writable))
    owner = served.engine(ALL_ENGINES[label], directory, named(workspace))
    owner.run("state", "push", "-force", saved, status=1)
    pushed = served.home.run("state", "push", "--force", saved, "-w", workspace, ok=False)
    assert "only an outline" in pushed.stderr and "canary" in owner.run("state", "pull")


def test_a_state_is_taken_from_a_cloud_block(served, site, source, workspace):
    """Another front door plays HCP Terraform, which cannot run here."""
    directory = source({"main.tf": MAIN})
    served.engine(TOFU, directory, named(workspace)).init().run("apply", "-auto-approve")
    home = site.home(env=served.trust)
    settings = site.directory() / "settings.tfrc"
    settings.write_text(f'credentials "{served.host}" {{ token = "{served.root}" }}')
    home.set("moved", f"engine_workspace={workspace}")
    migrate = ("state", "migrate", "--to", "managed", "-w", "moved", directory)
    home.run(*migrate, env={"TF_CLI_CONFIG_FILE": str(settings)})
    assert home.resources("moved") == served.home.resources(workspace) != {}
    home.run("plan", directory, "-w", "moved", "--detailed-exitcode")


def test_an_engine_brings_its_local_state_along(served, engine, source, workspace):
    directory = source({"main.tf": MAIN})
    before = served.engine(engine, directory).init()
    before.run("apply", "-auto-approve")
    state = before.json("state", "pull")
    served.engine(engine, directory, named(workspace)).run("init", input="yes\n")
    assert served.home.state(workspace)["resources"] == state["resources"]


def test_an_engine_plans_a_repositorys_workspace_as_a_rollout_does(served, engine, site, workspace):
    repository = Repository(served.command(served.root), site.directory() / "repository", workspace)
    block = CLOUD % (served.host, 'name = "@app"')
    repository.commit({"app/main.tf": MAIN + block, "net/main.tf": 'output "id" { value = "net" }'})
    repository.run("init")
    entries = (repository.root / "furrow.yaml").read_text()
    assert f"name: {workspace}-app" in entries
    entries = entries.replace("name: net", 'name: "@net"')
    repository.write({"furrow.yaml": entries.replace("directory: app", INPUT)})
    client = served.engine(engine, repository.root / "app").init()
    repository.run("apply", "--all", "--auto-approve")
    assert "No changes" in client.run("plan", "-detailed-exitcode")
    assert f'word = "net in {workspace}-app"' in client.run(
        "apply", "-auto-approve", "-var=key=new"
    )


def test_a_state_with_large_outputs_is_saved(served, source, workspace):
    served.home.set(workspace, "execution=local")
    files = {"main.tf": 'output "large" { value = file("large") }', "large": "a" * 7_000_000}
    served.engine(TOFU, source(files), named(workspace)).init().run("apply", "-auto-approve")
    assert served.home.state(workspace)["outputs"]["large"]["value"] == files["large"]
