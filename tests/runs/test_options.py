"""The engine's options, from the command line, a request or a job to whoever approves the run."""

import json

from harness import archive
from infra.install import ALL_ENGINES
from infra.paths import TERRAFORM

PAIR = 'resource "terraform_data" "a" {}\nresource "terraform_data" "b" {}\n'
IMPORT = 'import {\n  to = random_id.found\n  id = "p-9hUg"\n}\nprovider "random" {}\n'
SECRETIVE = """
resource "random_password" "a" { length = 24 }
resource "terraform_data" "copy" { input = { password = random_password.a.result, user = "ada" } }
"""


def shown(home, run):
    return [home.run("run", "show", run["id"], "--format", f).stdout for f in ("text", "markdown")]


def test_options_reach_the_engine_and_the_approver(home, workspace, source, tmp_path):
    # The second object would find the first one's folder, if they were made at once.
    command = f"mkdir {tmp_path}/turn && sleep 0.3 && rmdir {tmp_path}/turn"
    provisioner = f'provisioner "local-exec" {{ command = "{command}" }}'
    turns = f'resource "terraform_data" "turn" {{\n count = 3\n {provisioner}\n}}'
    given = ["-exclude=terraform_data.b", "-parallelism=1", "-refresh=false"]
    run = home.plan(source({"main.tf": PAIR + turns}), workspace, *given)
    assert (run["exclude"], run["parallelism"], run["refresh"]) == (["terraform_data.b"], 1, False)
    for view in shown(home, run):
        assert all(word in view for word in ("terraform_data.b", "parallelism", "refresh"))
    home.run("run", "approve", run["id"])
    assert (
        len(home.resources(workspace)) == 4 and home.workspace(workspace)["has_unfinished_deploy"]
    )


def test_a_refresh_records_what_happened_and_deploys_nothing(home, workspace, source, tmp_path):
    main = f'resource "local_file" "a" {{\n filename = "{tmp_path}/a"\n content = "a"\n}}\n'
    base = home.apply(source({"main.tf": main}), workspace)["release"]
    (tmp_path / "a").unlink()
    assert (
        home.plan(source({"main.tf": main}), workspace, "--refresh=false")["status"] == "no_changes"
    )

    run = home.plan(source({"main.tf": main + PAIR}), workspace, "--refresh-only")
    assert (run["changes"]["refresh"], run["changes"]["add"]) == (1, 0)
    assert "local_file.a (deleted from outside)" in shown(home, run)[1]
    home.run("run", "approve", run["id"])
    assert home.resources(workspace) == {} and home.workspace(workspace)["base_release"] == base
    assert home.json("apply", "--refresh-only", "-w", workspace)["status"] == "no_changes"


def test_a_destroy_can_be_previewed_or_left_waiting(home, workspace, source):
    home.apply(source({"main.tf": PAIR}), workspace)
    home.set(workspace, "auto_approve_destroy=true")
    preview = home.json("plan", "-destroy", "--preview", "-w", workspace)
    assert (preview["status"], preview["changes"]["destroy"]) == ("previewed", 2)
    assert (
        "name a source"
        in home.run("plan", "-destroy", "--var=a=1", "-w", workspace, ok=False).stderr
    )
    run = home.json("plan", "-destroy", "-w", workspace)
    assert (run["mode"], run["status"]) == ("destroy", "planned")
    home.run("run", "approve", run["id"])
    assert home.resources(workspace) == {}


def test_generated_configuration_comes_back_and_is_never_applied(home, workspace, source):
    directory = source({"main.tf": IMPORT})
    file = directory / "generated.tf"
    run = home.plan(directory, workspace, f"-generate-config-out={file}")
    assert run["status"] == "previewed" and 'resource "random_id" "found"' in file.read_text()
    again = home.run("plan", directory, "-w", workspace, f"-generate-config-out={file}", ok=False)
    assert "exists already" in again.stderr
    assert home.apply(directory, workspace)["changes"]["import"] == 1


def test_requests_and_jobs_take_the_options(site, stack, workspace, source, tmp_path):
    stack.upload(f"_sources/{workspace}.tar.gz", archive(source({"main.tf": PAIR + IMPORT})))
    options = {"mode": "preview", "generate_config_out": "g.tf", "exclude": ["terraform_data.a"]}
    request = {"source": {"archive": f"_sources/{workspace}.tar.gz"}, **options, "parallelism": 2}
    stack.upload(f"{workspace}/v1.request.json", json.dumps(request))
    job = {"id": "a", "action": "plan", "workspace": workspace, "release": "v1"}
    runs = [stack.rested(workspace)]
    stack.send("plan", {**job, **options, "parallelism": 2})
    for run in [*runs, stack.rested(workspace, 2)]:
        assert (run["changes"]["add"], run["changes"]["import"], run["parallelism"]) == (1, 1, 2)
        assert "random_id" in stack.describe("engine-output", run=run["id"])["text"]
    site.home(stack).run("run", "files", run["id"], "--out", tmp_path, env=stack.user("reader"))
    assert "random_id" in (tmp_path / "g.tf").read_text()


def test_an_option_that_the_engine_lacks_is_refused_before_anything_runs(
    embedded, source, tmp_path
):
    directory = source({"main.tf": PAIR, "prerun.sh": f"touch {tmp_path}/ran"})
    env, option = {"FURROW_ENGINE": str(TERRAFORM)}, "--exclude=terraform_data.a"
    error = embedded.plan(directory, "w", option, env=env, ok=False)["error"]
    assert "opentofu 1.9 or later" in error and not (tmp_path / "ran").exists()

    embedded.set("named", "engine=terraform@1.9.8")
    assert "opentofu 1.9" in embedded.run("plan", directory, "-w", "named", option, ok=False).stderr
    assert embedded.runs("named") == []


def test_only_administrators_read_the_debug_log(home, workspace, source):
    run = home.apply(source({"main.tf": SECRETIVE}), workspace, "--log-level", "TRACE")
    log = home.run("run", "logs", run["id"], "--debug").stdout
    for sign in ('"plan"', '"apply"', "provider.terraform-provider-random", "ApplyResourceChange"):
        assert sign in log
    assert "[TRACE]" not in home.run("run", "logs", run["id"]).stdout
    assert "trace" in shown(home, run)[1]
    if home.stack:
        env = home.stack.user("approver")
        assert (
            "may not call"
            in home.run("run", "logs", run["id"], "--debug", env=env, ok=False).stderr
        )


def test_state_show_masks_as_a_plan_does(new_home, source):
    # This engine's state does not say that the password is sensitive; only the schema does.
    home = new_home({"FURROW_ENGINE": str(ALL_ENGINES["terraform@1.5.7"])})
    home.apply(source({"main.tf": SECRETIVE}), "w")
    before = home.state("w")
    password = before["resources"][0]["instances"][0]["attributes"]["result"]
    texts = [home.run("state", "show", a, "-w", "w").stdout for a in home.resources("w")]
    assert "length      = 24" in texts[0] and '"ada"' in texts[1]
    assert not any(password in text for text in texts) and home.state("w") == before
    assert "No instance found" in home.run("state", "show", "a.b", "-w", "w", ok=False).stderr


def test_what_would_have_steered_the_bare_engine_is_not_dropped_silently(embedded, source):
    files = {"main.tf": 'variable "a" { type = string }', "a.tfvars": 'a = "file"'}
    arguments = ["plan", source(files), "-w", "w"]
    later = embedded.run(*arguments, "--var=a=b", "--var-file=a.tfvars", env={"TF_CLI_ARGS": "-x"})
    assert "TF_CLI_ARGS" in later.stderr and "later --var-file" in later.stderr
    assert "warning" not in embedded.run(*arguments, "--var-file=a.tfvars", "--var=a=b").stderr
    assert "'--lock" in embedded.run(*arguments, "-lock=false", ok=False).stderr
