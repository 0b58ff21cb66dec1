"""Several workspaces in order: the whole preview, the one approval, and what stops them."""

import json
import re
import subprocess

import pytest

from harness import wait_until
from harness.repository import Repository
from harness.terminal import Terminal

PROJECT = """workspaces:
  - {name: "@net", directory: net}
  - {name: "@app", directory: app, inputs: {given: "@net.value"}}
  - {name: "@dns", directory: dns, inputs: {given: "@app.value"}}
  - {name: "@logs", directory: logs}
"""
READER = """variable "given" {}
resource "terraform_data" "it" { triggers_replace = var.given }
output "value" { value = "${var.given}+" }
"""
USER = """module "label" { source = "../modules/label" }
resource "terraform_data" "it" { triggers_replace = module.label.text }
output "value" { value = module.label.text }
"""
FILES = {
    "furrow.yaml": PROJECT,
    "modules/label/main.tf": 'output "text" { value = "one" }',
    "net/main.tf": USER,
    "app/main.tf": READER,
    "dns/main.tf": READER,
    "logs/main.tf": 'resource "terraform_data" "it" {}',
}
TWO = {"modules/label/main.tf": 'output "text" { value = "two" }'}
# Its output is known only once it has been applied.
UNKNOWN = USER.replace("value = module.label.text", "value = terraform_data.it.id")
GATE = """resource "terraform_data" "gate" {
  provisioner "local-exec" { command = "%s" }
}"""


def deployed(repository, files=None):
    repository.commit({**FILES, **(files or {})})
    assert repository.json("apply", "--all", "--auto-approve")["status"] == "applied"
    return repository


@pytest.fixture
def local(embedded, tmp_path):
    return Repository(embedded, tmp_path / "repository", "w")


@pytest.mark.both_homes
def test_a_modules_change_is_previewed_downstream_and_applied_by_one_approval(repository):
    deployed(repository).git("switch", "--create", "feature")
    repository.commit(TWO, "Count to <two>")
    planned = repository.json("plan", "--changed")
    assert repository.progress(planned) == {
        "net": "planned",
        "app": "previewed",
        "dns": "previewed",
    }
    assert [run["mode"] for run in planned["runs"]] == ["deploy", "preview", "preview"]
    shown = repository.run("rollout", "show", planned["rollout"]).stdout
    assert '"one++" -> "two++"' in shown and repository.git("rev-parse", "HEAD") in shown
    comment = repository.run("rollout", "show", planned["rollout"], "--format=markdown").stdout
    assert "`Count to <two>`" in comment and "`feature`" in comment and "two++" in comment
    assert repository.output("dns") == "one++"

    applied = repository.json("rollout", "approve", planned["rollout"])
    assert applied["status"] == "applied" and repository.output("dns") == "two++"
    times = [step["at"] for run in applied["runs"] for step in run["trail"][-2:]]
    assert times == sorted(times)
    blamed = repository.json("blame", "terraform_data.it", "-w", "@dns")["runs"]
    assert [run["provenance"]["subject"] for run in blamed] == ["Count to <two>", "Start"]
    assert blamed[0]["provenance"]["directory"] == "dns"
    assert repository.json("drift", "--all", "--detailed-exitcode")["status"] == "no_changes"

    destroyed = repository.json("destroy", "--all", "--auto-approve")
    at = repository.by_name(destroyed["runs"], "trail")
    assert at["dns"][-1]["at"] < at["app"][-2]["at"] and at["app"][-1]["at"] < at["net"][-2]["at"]
    assert repository.home.resources(repository.fill("@net")) == {}


@pytest.mark.both_homes
def test_an_unknown_output_defers_or_keeps_its_value_and_a_plan_that_differs_waits(repository):
    repository.commit({**FILES, "net/main.tf": UNKNOWN})
    first = repository.json("plan", "--all")
    assert repository.progress(first) == {
        "logs": "planned",
        "net": "planned",
        "app": "deferred",
        "dns": "deferred",
    }
    assert (
        repository.fill("no value for @net.value")
        in repository.by_name(first["steps"], "remark")["app"]
    )
    waiting = repository.json("rollout", "approve", first["rollout"], ok=False)
    assert repository.progress(waiting)["app"] == "differs"
    assert repository.json("rollout", "approve", first["rollout"])["status"] == "applied"
    old = repository.output("dns")

    repository.write(TWO)
    second = repository.json("plan", "--changed")
    assert "the present value stands in" in repository.by_name(second["steps"], "remark")["app"]
    waiting = repository.json("rollout", "approve", second["rollout"], ok=False)
    assert repository.progress(waiting) == {"net": "applied", "app": "differs", "dns": "previewed"}
    assert repository.output("dns") == old
    repository.run("rollout", "approve", second["rollout"])
    assert repository.output("dns") == repository.output("net") + "++" != old


@pytest.mark.both_homes
def test_a_failure_stops_only_its_dependants_and_a_retry_resumes(repository, tmp_path):
    flag = tmp_path / "flag"
    repository.commit({**FILES, "app/gate.tf": GATE % f"test -e {flag}"})
    failed = repository.json("apply", "--all", "--auto-approve", ok=False)
    assert repository.progress(failed) == {
        "logs": "applied",
        "net": "applied",
        "app": "failed",
        "dns": "blocked",
    }
    listed = {it["name"]: it for it in repository.json("workspace", "list")["workspaces"]}
    assert listed[repository.fill("@app")]["last_failure"]["status"] == "failed"
    flag.touch()
    again = repository.json("rollout", "retry", failed["rollout"])
    assert repository.run_of(again, "net") == repository.run_of(failed, "net")
    assert repository.json("rollout", "approve", failed["rollout"])["status"] == "applied"
    assert repository.output("dns") == "one++"


def test_on_a_stack_a_rollout_finishes_after_its_client_is_killed(site, stack, tmp_path, workspace):
    repository = Repository(site.home(stack), tmp_path / "repository", workspace)
    started, go = tmp_path / "started", tmp_path / "go"
    gate = GATE % f"touch {started}; until test -e {go}; do sleep 0.1; done"
    repository.commit({**FILES, "net/gate.tf": gate})
    rollout = repository.json("plan", "--all")["rollout"]
    client = repository.home.spawn("rollout", "approve", rollout)
    wait_until(started.exists)
    client.kill()
    go.touch()
    wait_until(lambda: stack.describe("rollout", rollout=rollout)["status"] == "applied", 180, 1)
    assert repository.output("dns") == "one++"


def test_a_plan_is_stale_only_once_an_output_that_it_read_has_changed(local):
    deployed(local).write({"app/more.tf": 'resource "terraform_data" "more" {}'})
    plan = local.json("plan", "app")
    local.write({"net/more.tf": 'output "other" { value = 1 }'})
    local.run("apply", "net", "--auto-approve")
    local.run("run", "approve", plan["id"])

    local.write({"app/most.tf": 'resource "terraform_data" "most" {}', **TWO})
    plan = local.json("plan", "app")
    assert "`w-app` may use" in local.run("apply", "net", "--auto-approve").stderr
    refusal = local.run("run", "approve", plan["id"], ok=False).stderr
    assert "stale" in refusal and "an output of `w-net`" in refusal


def test_an_earlier_rollout_never_undoes_a_later_deploy(local):
    deployed(local).write(TWO)
    earlier = local.json("plan", "--changed")["rollout"]
    local.write({"dns/main.tf": READER.replace("+", "!")})
    local.run("apply", "dns", "--auto-approve")
    assert local.json("rollout", "approve", earlier, ok=False)["status"] == "superseded"
    assert (local.output("app"), local.output("dns")) == ("two+", "one+!")


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("after: [nowhere]", "w-logs -> nowhere"),
        ("inputs: {given: w-net.absent}", "w-net.absent"),
        ("inputs: {given: outside.absent}", "w-logs -> outside.absent"),
    ],
)
def test_a_wrong_edge_is_refused_before_anything_runs(local, entry, said):
    local.run("workspace", "set", "-w", "outside")
    project = PROJECT.replace("directory: logs", f"directory: logs, {entry}")
    local.commit({**FILES, "furrow.yaml": project, "logs/main.tf": READER})
    assert said in local.run("plan", "--all", ok=False).stderr
    assert local.json("run", "list")["runs"] == []


@pytest.mark.both_homes
def test_outputs_leave_a_repository_only_for_its_readers_and_stay_masked(repository, source):
    secret, owner = "hunter2-of-the-upstream", repository.fill("@owner")
    text = f'output "value" {{\n value = "{secret}"\n sensitive = true\n}}'
    repository.home.apply(source({"main.tf": text}), owner)
    entry = '{name: "@app", directory: app, inputs: {given: "@owner.value"}}'
    repository.commit({"furrow.yaml": f"workspaces: [{entry}]", "app/main.tf": READER})
    assert "output_readers" in repository.run("plan", "app", ok=False).stderr

    repository.run("workspace", "set", "-w", owner, "output_readers=@a*")
    applied = repository.run("apply", "--all", "--auto-approve")
    (run, _) = repository.json("run", "list", "-w", "@app")["runs"]
    views = [["run", "show", run["id"]], ["run", "logs", run["id"]], ["output", "-w", "@app"]]
    shown = [applied, *(repository.run(*command) for command in views)]
    assert not any(secret in done.stdout + done.stderr for done in shown)
    assert repository.output("app") == f"{secret}+"


def test_each_team_sees_and_approves_only_its_own_part(site, stack, tmp_path, workspace):
    repository = Repository(site.home(stack), tmp_path / "repository", workspace)
    project = "\n".join(PROJECT.splitlines()[:3])
    repository.commit({**FILES, "furrow.yaml": project})
    rollout = repository.json("plan", "--all")["rollout"]
    keys = stack.user("member")
    who = repository.json("whoami", env=keys)["principal"]
    repository.run("access", "grant", "approver", who, "--on", "@net")
    assert "there is no" in repository.run("rollout", "show", rollout, env=keys, ok=False).stderr
    assert repository.json("rollout", "list", env=keys)["rollouts"] == []

    repository.run("access", "grant", "reader", who, "--on", "@*")
    refusal = repository.run("rollout", "cancel", rollout, env=keys, ok=False).stderr
    assert "lacks the role" in refusal
    partly = repository.json("rollout", "approve", rollout, env=keys, ok=False)
    assert repository.progress(partly) == {"net": "applied", "app": "planned"}
    assert "lacks the role" in repository.by_name(partly["steps"], "remark")["app"]

    # Whoever may not preview the upstream cannot make its outputs flow.
    repository.run("access", "grant", "previewer", who, "--on", "@app")
    refusal = repository.run("plan", "app", "--preview", env=keys, ok=False).stderr
    assert "may not read the outputs" in refusal


def test_at_a_terminal_a_rollout_is_shown_in_colour_and_asked_about(local):
    local.commit(FILES)
    terminal = Terminal(local.home, "apply", "--all")
    terminal.answer("Only `yes`", "no")
    assert terminal.wait() == 1 and "\x1b[32m+\x1b[0m" in terminal.text
    assert local.json("rollout", "list")["rollouts"][0]["status"] == "cancelled"

    local.run("plan", "logs")
    local.home.env["NO_COLOR"] = "1"
    terminal = Terminal(local.home, "run", "approve")
    terminal.answer("Only `yes`", "yes")
    assert terminal.wait() == 0 and "+ resource" in terminal.text


def test_a_workspace_is_found_by_its_directory_and_refuses_another(local):
    deployed(local)
    inside = local.home.spawn("plan", cwd=local.root / "dns", stderr=subprocess.STDOUT)
    assert "Run w-dns-" in inside.communicate()[0] and inside.returncode == 0
    assert "furrow.yaml has `w-dns` in `dns`" in local.run("plan", "app", "-w@dns", ok=False).stderr
    local.write({"furrow.yaml": PROJECT.replace("directory: logs", "directory: net")})
    assert "deployed from `logs`" in local.run("plan", "-w", "@logs", ok=False).stderr


def test_another_repository_cannot_take_a_workspace_of_the_same_name(local, tmp_path):
    deployed(local)
    other = Repository(local.home, tmp_path / "other", "w")
    other.commit({**FILES, "logs/main.tf": 'output "other" { value = 1 }'})
    commands = [
        ["apply", "logs", "--auto-approve"],
        ["apply", "--all", "--auto-approve"],
        ["destroy", "--on", "@logs", "--auto-approve"],
        ["state", "migrate", "--to", "managed", "--on", "@logs"],
    ]
    for command in commands:
        assert "the repository `repository`" in other.run(*command, ok=False).stderr
    other.run("plan", "logs", "--preview")
    other.home.directory = other.root / "logs"
    assert "'repository=other'" in other.run("destroy", "--auto-approve", ok=False).stderr
    assert len(other.home.resources("w-logs")) == 1

    other.run("workspace", "set", "-w", "@logs", "repository=other")
    other.run("destroy", "--auto-approve")


def test_a_destroy_keeps_its_order_and_names_what_it_leaves_standing(local, source):
    deployed(local).run("workspace", "set", "-w", "@net", "auto_approve_destroy=true")
    done = local.run("--json", "destroy", "--on", "@net", "--on", "@app", ok=False)
    assert "`w-dns` depends on what this destroys" in done.stderr
    waiting = json.loads(done.stdout)
    assert local.progress(waiting) == {"app": "planned", "net": "planned"}
    refusal = local.run("run", "approve", local.run_of(waiting, "net"), ok=False).stderr
    assert "comes after `w-app`" in refusal
    # With no id, neither command means what waits in another repository.
    other = source({"furrow.yaml": "workspaces: [{name: x, directory: x}]", "x/main.tf": ""})
    for kind in ("rollout", "run"):
        refusal = local.home.spawn(kind, "approve", cwd=other).communicate()[1]
        assert re.search("(0 rollouts wait|no plan waits) for approval here", refusal)
    assert local.json("rollout", "approve")["status"] == "applied"


def test_a_step_whose_run_is_refused_says_why(local):
    local.commit(FILES)
    rollout = local.json("plan", "--all")["rollout"]
    local.run("workspace", "set", "-w", "@dns", "directory=elsewhere")
    said = local.run("rollout", "approve", rollout, ok=False).stdout
    assert "w-dns is failed: `w-dns` is deployed from `elsewhere`" in said
