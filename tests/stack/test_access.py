"""Grants, `whoami` and the audit."""

import json
import re

import pytest

from harness import wait_until
from harness.listener import Listener
from infra import local_stack
from infra.paths import EXAMPLES, ROOT

HELLO = EXAMPLES / "hello"
ROLES = ["reader", "previewer", "deployer", "approver", "administrator"]
BELOW = {"administrator": set(ROLES), "deployer": {"previewer"}}
MEMBER = "/member/v1"
PERSONAL = {"create-token", "revoke-token"}


def member(stack, home, role=None, on=None):
    """The keys of a new user who has the member policy and this grant, and the user's ARN."""
    keys = stack.user("member")
    arn = local_stack.client("sts", stack.endpoint, keys).get_caller_identity()["Arn"]
    if role:
        home.run("access", "grant", role, arn, "--on", on)
    return keys, arn


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.one_case
def test_each_role_calls_its_operations_inside_its_pattern_and_none_outside(site, stack_door, role):
    """By IAM's signature, and by a token at the front door."""
    stack = stack_door.home.stack
    keys, arn = member(stack, stack_door.home, role, "in-*")
    token = stack_door.token(by=site.home(stack, keys))

    def by_token(method, name, fields):
        place = {"params" if method == "GET" else "json": fields}
        answer = stack_door.send(method, f"{MEMBER}/{name}", token, **place)
        return answer.status_code, answer.json()

    paths = json.loads((ROOT / "schemas/openapi.json").read_text())["paths"]
    for path, methods in paths.items():
        ((method, operation),), name = methods.items(), path.removeprefix("/v1/")
        is_open = bool({role, "reader", *BELOW.get(role, ())} & set(operation["x-least-policies"]))
        for workspace, expected in [("in-a", is_open), ("out-a", False)]:
            # What gets through is refused for the field that no operation has, and does nothing.
            call = (method.upper(), name, {"workspace": workspace, "unknown": "field"})
            expected |= name in PERSONAL
            for status, answer in [stack.api(*call, keys, MEMBER), by_token(*call)]:
                assert status == (400 if expected else 403), (name, workspace, answer)
                assert expected or re.match(f"{arn} .*lacks the role", answer["error"]["message"])
        assert "error" not in stack.api(method.upper(), name, {}, keys)[1], (
            "IAM refuses this way in"
        )
        assert stack_door.send(method.upper(), f"{MEMBER}/{name}").status_code == 401


def test_two_teams_see_nothing_of_each_other(site, new_stack):
    stack = new_stack()
    home, teams, runs = site.home(stack), {}, {}
    for team in ("red", "blue"):
        keys, arn = member(stack, home, "administrator", f"{team}-*")
        teams[team] = keys
        runs[team] = home.apply(HELLO, f"{team}-app", env=keys)["id"]
        shared = ("TOKEN", "--env", "--shared", "--on", f"{team}-*")
        home.run("secret", "set", *shared, input=f"of {team}", env=keys)
        job = {"id": "a", "action": "plan", "workspace": f"{team}-app", "release": "absent"}
        stack.send("plan", job)
    wait_until(lambda: len(stack.describe("rejections")["rejections"]) == 2)
    red, (their_id,) = teams["red"], home.resources("blue-app").values()

    lists = [["workspace", "list"], ["run", "list"], ["describe"], ["secret", "list"], ["audit"]]
    for command in [*lists, ["access", "list"], ["describe", "--type", "terraform_data"]]:
        shown = home.run("--json", *command, env=red).stdout
        assert "red-" in shown and "blue" not in shown, command
    assert home.json("describe", "--id", their_id, env=red)["resources"] == []
    for name, fields in [("rejections", {}), ("resources", {"after": "blue-app.1.0"})]:
        status, answer = stack.api("GET", name, fields, red, MEMBER)
        assert status == 200 and "red-app" in str(answer) and "blue" not in str(answer)

    for command in (["output"], ["state", "pull"], ["plan", HELLO], ["workspace", "delete"]):
        there, absent = (
            home.run(*command, "-w", name, env=red, ok=False).stderr
            for name in ("blue-app", "blue-no")
        )
        assert there == absent.replace("blue-no", "blue-app") and "furrow access grant" in there
    assert (
        "lacks the role reader" in home.run("run", "logs", runs["blue"], env=red, ok=False).stderr
    )

    # Each of these would reach the other team's workspaces, or its account.
    role = "arn:aws:iam::123456789012:role/blue"
    for command in (
        ["workspace", "set", "-w", "red-app", f"role={role}"],
        ["workspace", "set", "-w", "red-app", f" allowed_roles ={role}"],
        ["workspace", "set", "-w", "red-app", "publish_state=s3://shared/blue"],
        ["access", "grant", "reader", arn],
        ["access", "revoke", "administrator", arn, "--on", "blue-*"],
        ["secret", "set", "TOKEN", "--env", "--shared"],
    ):
        assert (
            "lacks the role administrator"
            in home.run(*command, env=red, input="x", ok=False).stderr
        )
    home.set("red-app", f"role={role}")
    home.set("red-app", f"role={role}", "retries=1", env=red)


def test_whoami_shows_policies_and_grants_and_a_revocation_holds_at_once(site, stack, workspace):
    home = site.home(stack)
    home.set(workspace)
    keys, arn = member(stack, home)
    assert "ask an administrator" in home.run("whoami", env=keys).stdout
    refusal = home.run("run", "list", "-w", workspace, env=keys, ok=False).stderr
    assert f"furrow access grant reader {arn} --on '{workspace}'" in refusal
    home.run("access", "grant", "reader", arn, "-w", workspace)
    me = home.json("whoami", env=keys)
    grant = {"role": "reader", "principal": arn, "on": workspace}
    assert (me["principal"], me["policies"], me["grants"]) == (arn, [], [grant])
    home.run("run", "list", "-w", workspace, env=keys)
    home.run("access", "revoke", "reader", arn, "-w", workspace)
    home.run("run", "list", "-w", workspace, env=keys, ok=False)

    deployer = stack.user("deployer")
    assert home.json("whoami", env=deployer)["policies"] == ["reader", "previewer", "deployer"]
    refusal = home.set(workspace, "retries=1", env=deployer, ok=False).stderr
    assert ":user/" in refusal and "AdministratorPolicyArn" in refusal


@pytest.mark.both_homes
def test_the_audit_has_each_change_read_and_decision_and_no_secret(home, workspace):
    listener, principal = Listener(home, workspace), "arn:aws:iam::123456789012:role/team"
    for _ in range(2):
        home.set(workspace, "retries=1", "env.NOTE=pasted-by-mistake")
        home.run("access", "grant", "reader", principal, "-w", workspace)
    home.run("secret", "set", "TOKEN", "--env", "-w", workspace, input="hunter2-hunter2")
    run = home.plan(HELLO, workspace)
    home.run("run", "approve", run["id"])
    home.state(workspace)
    home.run("secret", "delete", "TOKEN", "-w", workspace)
    home.run("access", "revoke", "reader", principal, "-w", workspace)

    def audit(*flags):
        entries = home.json("audit", "-w", workspace, *flags)["entries"]
        return [each for each in reversed(entries) if each["on"] == workspace]

    entries = audit()
    assert [(each["action"], each["subject"]) for each in entries] == [
        ("set-settings", "retries=1 env.NOTE"),
        ("grant", f"reader {principal}"),
        ("set-secret", "env TOKEN"),
        ("approve", run["id"]),
        ("read-state", "version 1"),
        ("delete-secret", "env TOKEN"),
        ("revoke", f"reader {principal}"),
    ]
    assert audit("--by", entries[0]["by"]) == audit("--since", "1h") == entries
    assert (audit("--by", principal), audit("--since", entries[-1]["at"])) == ([], entries[-1:])
    for kind, places in [("Setting", [0]), ("Secret", [2, 5]), ("Grant", [1, 6])]:
        ids = [entries[place]["id"] for place in places]
        wait_until(
            lambda k=kind, ids=ids: [e["id"] for e in listener.events(f"{k} Changed")] == ids
        )


@pytest.mark.both_homes
def test_a_secret_reaches_only_its_phase_and_its_pattern(home, workspace, source, tmp_path):
    note = f'echo "$ONLY $SHARED" > {tmp_path}'
    main = f"""resource "terraform_data" "a" {{
      provisioner "local-exec" {{ command = {json.dumps(note + "/apply")} }}
    }}"""

    def store(name, value, *flags):
        return home.run("secret", "set", name, "--env", *flags, input=value).stdout

    store("ONLY", "first", "-w", workspace, "--apply-only")
    assert "applies only" in store("ONLY", "rotated", "-w", workspace)
    store("ONLY", "weaker", "--shared", "--on", workspace)
    for pattern, value in [
        (f"{workspace[:9]}*", "wide"),
        (f"{workspace}*", "narrow"),
        ("x-*", "other"),
    ]:
        store("SHARED", value, "--shared", "--on", pattern)
    home.apply(source({"main.tf": main, "prerun.sh": f"{note}/plan"}), workspace)
    seen = [(tmp_path / phase).read_text() for phase in ("plan", "apply")]
    assert seen == ["weaker narrow\n", "rotated narrow\n"]

    home.run("secret", "delete", "SHARED", "--shared", ok=False)
    home.run("secret", "delete", "SHARED", "--shared", "--on", f"{workspace}*")
    listed = home.json("secret", "list", "-w", workspace)["secrets"]
    assert [each["on"] for each in listed if each["name"] == "SHARED"] == [f"{workspace[:9]}*"]
    home.run("destroy", "-w", workspace, "--auto-approve")
    home.run("workspace", "delete", "-w", workspace)
    assert workspace not in [
        each.get("on") for each in home.json("secret", "list", "--shared")["secrets"]
    ]
    variable = ("secret", "set", "a", "--var", "--apply-only", "-w", workspace)
    assert "environment variable" in home.run(*variable, input="value", ok=False).stderr


@pytest.mark.both_homes
def test_no_secret_reaches_a_later_plan_through_a_file(home, workspace, source):
    main = """resource "terraform_data" "a" {
      provisioner "local-exec" { command = "echo $ONLY > only; echo $PLAIN > plain" }
    }
    output "files" { value = [for name in ["only", "plain"] : try(file(name), "no ${name}")] }"""
    store, directory = ("secret", "set", "--env", "-w", workspace), source({"main.tf": main})
    home.run(*store, "ONLY", "--apply-only", input="canary-for-applies")
    home.run(*store, "PLAIN", input="canary-that-is-rotated")
    assert "only holds" in home.apply(directory, workspace)["warning"]
    home.run(*store, "PLAIN", input="its-successor")
    shown = home.run("plan", directory, "-w", workspace, "--preview").stdout
    assert "no only" in shown and "(sensitive)" in shown and "canary" not in shown


def test_a_previewer_cancels_only_their_own_previews(site, stack, workspace):
    home, previewer = site.home(stack), stack.user("previewer")
    home.apply(HELLO, workspace)
    home.set(workspace, "paused=true")
    for env in (None, previewer):
        home.run("drift", "-w", workspace, env=env, ok=False)
    own, others, _ = home.runs(workspace)
    assert (
        "DeployerPolicyArn"
        in home.run("run", "cancel", others["id"], env=previewer, ok=False).stderr
    )
    home.run("run", "cancel", own["id"], env=previewer)
    assert [run["status"] for run in home.runs(workspace)[:2]] == ["cancelled", "queued"]
