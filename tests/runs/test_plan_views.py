"""A plan can always be read, and each view of it names all that the engine's text does."""

import json

from harness.bare import Bare
from harness.state_server import serving_states
from infra.paths import TERRAFORM, TOFU

CHECKED = """
resource "terraform_data" "a" {}
check "health" {
  data "local_file" "status" { filename = "status.txt" }
  assert {
    condition     = data.local_file.status.content == "up"
    error_message = "The site is down."
  }
}
"""
DEPOSING = """
variable "n" { type = number }
resource "terraform_data" "db" {
  triggers_replace = var.n
  lifecycle { create_before_destroy = true }
}
resource "terraform_data" "gate" {
  count = var.n - 1
  input = terraform_data.db.id
  provisioner "local-exec" { command = "false" }
}
"""
ACTING = """
action "local_command" "wipe" {
  config { command = "true" }
}
resource "terraform_data" "new" {
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.local_command.wipe]
    }
  }
}
output "shown" { value = "plain" }
output "hidden" {
  value     = "c4n4ry-value"
  sensitive = true
}
"""


def markdown(home, run):
    return home.run("run", "show", run["id"], "--format", "markdown").stdout


def test_a_checks_own_data_source_is_no_drift_and_its_failure_is_shown(embedded, source, engine):
    embedded.env["FURROW_ENGINE"] = engine
    embedded.apply(source({"main.tf": CHECKED, "status.txt": "up"}), "w")
    embedded.run("drift", "-w", "w", "--detailed-exitcode")

    down = source({"main.tf": CHECKED, "status.txt": "down"})
    run = embedded.plan(down, "w")
    assert run["status"] == "no_changes"
    assert "1 failed check" in markdown(embedded, run)
    assert "The site is down." in embedded.run("run", "show", run["id"]).stdout
    assert "The site is down." in embedded.apply(down, "w")["warning"]


def test_deposed_objects_actions_outputs_and_warnings_are_named(new_home, source):
    home = new_home({"FURROW_ENGINE": str(TERRAFORM)})
    home.apply(source({"main.tf": DEPOSING}), "w", "--var=n=1")
    home.apply(source({"main.tf": DEPOSING}), "w", "--var=n=2", ok=False)
    files = {"main.tf": DEPOSING + ACTING, "terraform.tfvars": "unknown = 1"}
    run = home.plan(source(files), "w", "--var=n=2")
    comment = markdown(home, run)
    for words in [
        "- terraform_data.db (deposed object ",
        "- terraform_data.gate[0] (tainted)",
        "! action.local_command.wipe (AfterCreate of terraform_data.new)",
        "! output.shown (new)",
        "! output.hidden (new)",
        "Value for undeclared variable",
    ]:
        assert words in comment
    assert "c4n4ry" not in comment and run["changes"]["invoke"] == 1
    assert "1 to invoke" in home.run("run", "list", "-w", "w").stdout
    if home.stack:
        answer = home.stack.describe("changes", run=run["id"])
        assert all(change["address"].startswith("terraform_data.") for change in answer["changes"])
        assert len(answer["others"]) == 3 and len(answer["warnings"]) == 1


def test_a_targeted_plan_of_a_state_that_cannot_be_printed_is_applied(home, workspace, source):
    main = 'resource "random_pet" "old" {}\nresource "terraform_data" "fix" { input = "one" }'
    home.apply(source({"main.tf": main}), workspace)
    state = home.state(workspace)
    state["resources"][0]["instances"][0]["attributes"]["retired"] = None
    home.run("state", "push", "-", "--force", "-w", workspace, input=json.dumps(state))

    fixed = source({"main.tf": main.replace("one", "two")})
    run = home.plan(fixed, workspace, "--target", "terraform_data.fix")
    assert "input = one → two" in markdown(home, run)
    assert home.json("run", "approve", run["id"])["status"] == "applied"


def test_a_type_that_only_the_backend_knows_does_not_fail_a_preview(embedded, source):
    with serving_states() as server:
        backend = f'terraform {{\n backend "http" {{ address = "{server.url}/a" }}\n}}\n'
        bare = Bare(TOFU, source({"main.tf": backend + 'resource "random_pet" "a" {}'})).init()
        bare.run("apply", "-auto-approve")
        embedded.set("w", "state=own")
        other = source({"main.tf": backend + 'resource "random_id" "a" { byte_length = 2 }'})
        run = embedded.plan(other, "w", "--preview", "--target", "random_id.a")
    assert run["changes"]["add"] == 1


def test_a_lasting_error_is_not_retried_for_the_words_that_it_quotes(embedded, source, tmp_path):
    command = f"echo ran >> {tmp_path}/runs; echo '503 Service Unavailable: Rate exceeded'; exit 3"
    thing = {"provisioner": {"local-exec": {"command": command}}}
    main = json.dumps({"resource": {"terraform_data": {"a": thing}}})
    embedded.set("w", "retry_wait=0")
    assert embedded.apply(source({"main.tf.json": main}), "w", ok=False)["follow_up"] is None
    assert (tmp_path / "runs").read_text() == "ran\n"
