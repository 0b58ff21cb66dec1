"""A run's way from plan to outputs, through the command line, in both homes."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.probe import Probe
from harness.terminal import Terminal
from infra.paths import EXAMPLES

HELLO = EXAMPLES / "hello"
NOTHING = {"add": 0, "change": 0, "destroy": 0, "import": 0, "move": 0, "forget": 0}


@pytest.mark.both_homes
def test_a_plan_is_read_approved_queried_and_destroyed(home, workspace):
    planned = home.run("plan", HELLO, "-w", workspace, "-var", "name=you")
    assert '+ input  = "Hello, you!"' in planned.stdout
    assert ("the stack" if home.stack else "the embedded home") in planned.stderr
    (run,) = home.runs(workspace)
    assert (run["status"], run["changes"]) == ("planned", {**NOTHING, "add": 1})
    assert home.resources(workspace) == {}

    approved = home.run("run", "approve", run["id"])
    assert "terraform_data.greeting: Creation complete" in approved.stderr
    assert "\x1b" not in approved.stderr
    assert home.run("output", "-w", workspace, "greeting", "--raw").stdout == "Hello, you!"
    assert home.resources(workspace) == {"terraform_data.greeting": home.outputs(workspace)["id"]}
    assert "Hello, you!" in home.run("run", "show", run["id"]).stdout
    assert "Creation complete" in home.run("run", "logs", run["id"], "--follow").stdout

    again = home.apply(HELLO, workspace, "-var=name=you")
    assert (again["status"], again["release"]) == ("no_changes", run["release"])
    destroyed = home.json("destroy", "-w", workspace, "-auto-approve")
    assert (destroyed["status"], destroyed["changes"]["destroy"]) == ("applied", 1)
    assert home.resources(workspace) == home.outputs(workspace) == {}
    assert [each["id"] for each in home.runs(workspace)] == [
        each["id"] for each in (destroyed, again, run)
    ]


@pytest.mark.both_homes
def test_only_the_newest_waiting_plan_can_be_applied_and_only_once(home, workspace, probe):
    def plan(value, *args):
        return home.plan(probe.source, workspace, "--var", f"value={value}", *args)

    def refusal(run):
        return home.run("run", "approve", run["id"], ok=False).stderr

    superseded, aborted = plan("superseded"), plan("aborted")
    home.run("run", "abort", aborted["id"])
    good, preview = plan("good"), plan("preview", "--preview")
    assert "superseded" in refusal(superseded)
    assert "aborted" in refusal(aborted)
    assert "never be applied" in refusal(preview)
    home.run("run", "approve", good["id"])
    assert "applied" in refusal(good)

    stale = plan("stale")
    home.run("state", "mv", "terraform_data.probe", "terraform_data.other", "-w", workspace)
    assert "stale" in refusal(stale)
    assert probe.applied() == ["good"]


def test_each_approval_setting_stands_alone_and_plan_obeys_none(home, workspace, probe):
    assert home.json("apply", probe.source, "-w", workspace, ok=False)["status"] == "planned"
    home.set(workspace, "auto_approve=true")
    assert home.plan(probe.source, workspace)["status"] == "planned"
    assert probe.applied() == []
    assert home.json("apply", probe.source, "-w", workspace)["status"] == "applied"
    assert home.json("destroy", "-w", workspace, ok=False)["status"] == "planned"
    home.set(workspace, "auto_approve=", "auto_approve_destroy=true")
    assert home.json("destroy", "-w", workspace)["status"] == "applied"


def test_a_terminal_is_asked_and_sees_live_progress(home, workspace, probe):
    declining = Terminal(home, "apply", probe.source, "-w", workspace)
    declining.answer("Only `yes`", "y")
    assert declining.wait() == 1
    assert (home.runs(workspace)[0]["status"], probe.applied()) == ("aborted", [])

    probe.close_gate()
    agreeing = Terminal(home, "apply", probe.source, "-w", workspace)
    agreeing.expect("terraform_data.probe will be created")
    agreeing.answer("Only `yes`", "yes")
    agreeing.expect("1s terraform_data.probe: Creating...")
    probe.open_gate()
    assert agreeing.wait() == 0
    assert 'value = "1"' in agreeing.text


@pytest.mark.both_homes
def test_eight_deployers_never_overlap_and_the_last_wins(home_kind, site, request, tmp_path):
    probe = Probe(tmp_path, seconds=0.5)
    stack = request.getfixturevalue("new_stack")(triggers=False) if home_kind == "stack" else None
    home, deployers = site.home(stack), []

    def deploy(value):
        arguments = ("-w", "race", "--var", f"value={value}", "--auto-approve")
        deployers.append(home.spawn("--json", "apply", probe.source, *arguments))

    with ThreadPoolExecutor(8) as pool:

        def pump(done):
            # Each wake-up goes to two workers at once.
            for queue in ("plan", "apply") if stack else ():
                for event in stack.take(queue) * 2:
                    pool.submit(stack.invoke, queue, event)
            return done

        # One is applying while the other seven arrive together.
        probe.close_gate()
        deploy(0)
        wait_until(lambda: pump(probe.applied()))
        for value in range(1, 8):
            deploy(value)
        wait_until(lambda: pump(len(home.runs("race")) == 8))
        probe.open_gate()
        wait_until(lambda: pump(all(each.poll() is not None for each in deployers)), 200)

    values = {json.loads(each.stdout.read())["id"]: str(n) for n, each in enumerate(deployers)}
    runs = home.runs("race")
    last = values[runs[0]["id"]]
    assert [run["status"] for run in runs] == ["applied", *["superseded"] * 6, "applied"]
    assert probe.events() == ["start 0", "end 0", f"start {last}", f"end {last}"]
    assert home.outputs("race") == {"value": last}


@pytest.mark.parametrize("how", ["command", "ctrl-c"])
def test_a_cancelled_apply_saves_its_state_and_can_be_retried(home, workspace, probe, how):
    probe.close_gate()
    applying = home.spawn("--json", "apply", probe.source, "-w", workspace, "--auto-approve")
    wait_until(probe.applied)
    if how == "command":
        assert home.json("run", "cancel", home.runs(workspace)[0]["id"])["status"] == "cancelled"
    else:
        applying.send_signal(signal.SIGINT)
    run = json.loads(applying.communicate(timeout=60)[0])
    assert (applying.returncode, run["status"]) == (1, "cancelled")
    (resource,) = home.json("describe", "-w", workspace)["resources"]
    assert resource["tainted"]

    probe.open_gate()
    retry = home.json("run", "retry", run["id"])
    assert (retry["status"], retry["parent"]) == ("planned", run["id"])
    home.run("state", "untaint", "terraform_data.probe", "-w", workspace)
    assert home.apply(probe.source, workspace)["changes"] == NOTHING


def test_only_passing_failures_are_retried_and_each_needs_its_approval(home, workspace, probe):
    home.set(workspace, "retry_wait=0")
    probe.fail_once("api error InvalidParameter: no")
    lasting = home.apply(probe.source, workspace, ok=False)
    assert "InvalidParameter" in lasting["error"]
    assert (lasting["status"], lasting["follow_up"]) == ("failed", None)

    probe.fail_once("api error RequestLimitExceeded")
    first = home.plan(probe.source, workspace)
    waiting = home.json("run", "approve", first["id"], ok=False)
    assert (waiting["status"], waiting["parent"]) == ("planned", first["id"])

    probe.fail_once("api error RequestLimitExceeded")
    assert home.apply(probe.source, workspace)["retries"] == 1
    assert probe.events()[-1] == "end 1"


def test_a_paused_workspace_keeps_its_runs_for_later(home, workspace, probe):
    home.set(workspace, "paused=true", "auto_approve=true")
    assert "paused" in home.run("apply", probe.source, "-w", workspace, ok=False).stderr
    home.sweep()
    assert home.runs(workspace)[0]["status"] == "queued"
    home.set(workspace, "paused=false")
    home.sweep()
    wait_until(lambda: home.runs(workspace)[0]["status"] == "applied")


def test_targets_and_replacements_narrow_a_plan(home, workspace, source):
    three = source({"main.tf": 'resource "terraform_data" "a" { count = 3 }'})
    assert home.apply(three, workspace, "-target", "terraform_data.a[1]")["changes"]["add"] == 1
    before = home.resources(workspace)
    run = home.apply(three, workspace, "--replace", "terraform_data.a[1]")
    assert (run["changes"]["add"], run["changes"]["destroy"]) == (3, 1)
    assert before["terraform_data.a[1]"] not in home.resources(workspace).values()
    for arguments, left in [(["--target", "terraform_data.a[0]"], 2), ([], 0)]:
        home.run("destroy", "-w", workspace, "--auto-approve", *arguments)
        assert len(home.resources(workspace)) == left


@pytest.mark.parametrize(
    ("configuration", "causes"),
    [
        ("locals {\n  a = \n}\n", ["main.tf line 2"]),
        ('\n\nvariable "size" {}\n', ["main.tf line 3", '"size"']),
        ('output "a" {\n  value = local.nope\n}\n', ["main.tf line 2", "nope"]),
    ],
    ids=["syntax", "missing variable", "reference"],
)
def test_a_bad_configuration_fails_with_its_place(home, workspace, source, configuration, causes):
    home.apply(HELLO, workspace)
    state = home.run("state", "pull", "-w", workspace).stdout
    run = home.apply(source({"main.tf": configuration}), workspace, ok=False)
    assert (run["status"], run["follow_up"]) == ("failed", None)
    assert all(cause in run["error"] for cause in causes), run["error"]
    assert causes[0] in home.run("run", "logs", run["id"]).stdout
    assert home.run("state", "pull", "-w", workspace).stdout == state


def test_exit_status_two_is_kept_for_changes(embedded):
    def status(*args):
        return embedded.run(*args, ok=None).returncode

    assert status("plan", HELLO, "-w", "w", "--detailed-exitcode") == 2
    embedded.apply(HELLO, "w")
    assert status("plan", HELLO, "-w", "w", "--detailed-exitcode") == 0
    for wrong in (["nonsense"], ["plan", HELLO], ["plan", HELLO, "-w", "No"], ["run", "show", "x"]):
        assert status(*wrong) == 1
    assert "furrow" in embedded.run("completions", "bash").stdout


def test_render_writes_its_result_whatever_happens(embedded, source):
    out = embedded.directory / "out"
    assert embedded.json("render", HELLO, "--out", out)["resultStatus"] == "SUCCEEDED"
    assert "terraform-archive.zip" in (out / "deployment.yaml").read_text()
    embedded.run("render", source({"README": ""}), "--out", out, ok=False)
    assert json.loads((out / "results.json").read_text())["resultStatus"] == "FAILED"
