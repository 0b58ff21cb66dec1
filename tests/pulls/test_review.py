"""From a pull request to what is applied, and all that must not be."""

import pytest

from harness.forges.team import VALUE, project, valued

LAYERS = {
    "furrow.yaml": """workspaces:
  - {name: "@net", directory: net}
  - {name: "@app", directory: app, inputs: {given: "@net.value"}}
  - {name: "@logs", directory: logs}
""",
    "net/main.tf": 'module "label" { source = "../modules/label" }\n' + VALUE % "module.label.text",
    "app/main.tf": 'variable "given" {}\n' + VALUE % '"${var.given}+"',
    **valued("logs", "one"),
}
POLICY = """package main
warn contains sprintf("%s is replaced", [it.address]) if {
	some it in input.resource_changes
	"delete" in it.change.actions
}
"""


def label(text):
    return {"modules/label/main.tf": f'output "text" {{ value = "{text}" }}'}


def reached(run, status):
    return next(step for step in run["trail"] if step["status"] == status)


@pytest.mark.one_case
def test_a_modules_change_is_previewed_updated_and_applied_in_order_by_its_merge(team, source):
    hub = team.start({**LAYERS, **label("one")}).hub
    team.run("policy", "push", source({"a.rego": POLICY}), "--name", hub.name, "--on", "@*")
    assert len(hub.webhooks()) == 1 and team.connection()["rollout"] is None

    number = hub.propose("label", label("two"))
    first = team.previewed(number)
    assert "two+" in first and "terraform_data.it is replaced" in first and "logs" not in first
    head = hub.push("label", label("three"))
    assert "three+" in team.previewed(number, head) and len(hub.comments(number)) == 1
    team.wait_for_status(head, "success")

    hub.approve(number, "bob")
    merged = hub.merge(number)
    assert "approved by `@bob`" in team.said(number, "### Deploy of 2 workspaces: applied")
    team.wait_for_status(merged, "success")
    assert (team.output("app"), len(hub.comments(number))) == ("three+", 2)
    net, app = (team.runs(name, "deploy")[0] for name in ("net", "app"))
    assert reached(net, "applied")["at"] <= reached(app, "queued")["at"]
    assert (reached(app, "approved")["by"], app["provenance"]["commit"]) == ("@bob", merged)
    assert len(team.runs("logs", "deploy")) == 1 and len(getattr(hub, "writes", [])) <= 20

    team.run("repo", "disconnect", hub.url)
    assert hub.webhooks() == [] and hub.url not in team.run("repo", "list").stdout


@pytest.mark.one_case(index=2)
def test_a_merge_waits_unless_another_writer_approved_that_very_plan(team, tmp_path):
    cases = {
        "missing": "nobody has approved it",
        "older": "@bob approved an older commit",
        "reader": "@eve cannot write",
        "unlisted": "@bob is not among the workspace's `approvers`",
        "cloud": "terraform_data.it: other values of triggers_replace",
        "repeated": "terraform_data.it: other values of triggers_replace",
    }
    if team.hub.lets_authors_approve:
        cases["own"] = "@ada is the pull request's author"
    hub = team.start(project(*cases), deployed=False).hub
    team.run("workspace", "set", "-w", "@missing", "auto_approve=true")
    team.home.set(hub.fill("@unlisted"), "approvers=@cat")
    files = {name: valued(name, "two") for name in cases}
    for name in ("cloud", "repeated"):
        (tmp_path / name).write_text("approved")
        files[name] = {f"{name}/main.tf": VALUE % f'file("{tmp_path / name}")'}
    numbers = {name: hub.propose(name, files[name]) for name in cases}
    for name, number in numbers.items():
        team.previewed(number)
        if reviewer := {"missing": None, "reader": "eve", "own": "ada"}.get(name, "bob"):
            hub.approve(number, reviewer)
    team.previewed(numbers["older"], hub.push("older", {"README": "It changes no plan."}))
    for name in ("cloud", "repeated"):
        (tmp_path / name).write_text("changed")
    hub.comment(numbers["repeated"], "ada", "furrow plan")
    team.said(numbers["repeated"], "= changed")

    for name, why in cases.items():
        hub.merge(numbers[name])
        assert why in team.said(numbers[name], "### Deploy of 1 workspace: waits"), name
    assert [team.runs(name, "deploy")[0]["status"] for name in cases] == ["planned"] * len(cases)

    number = numbers["cloud"]
    for user in ("eve", "ada", "cat"):
        hub.comment(number, user, "furrow apply")
    assert "@cat" in team.said(number, "### Deploy of 1 workspace: applied")
    assert "cannot approve their own" in team.said(number, "Nothing was done for `@ada`")
    assert team.output("cloud") == "changed" and "@eve" not in "".join(hub.comments(number))


@pytest.mark.parametrize(
    "team", ["gitea-embedded", "github-embedded", "gitlab-embedded"], indirect=True
)
@pytest.mark.one_case
def test_an_approval_of_an_edited_comment_does_not_count(team):
    hub = team.start(project("net"), deployed=False).hub
    number = hub.propose("change", valued("net", "harmful"))
    team.previewed(number)
    # A look that is still under way would restore the comment before the approval.
    team.stop()
    hub.edit_first_comment(number, "ada", lambda text: text.replace("harmful", "harmless"))
    hub.approve(number, "bob")
    hub.merge(number)
    team.serve()
    team.said(number, "waits for approval", "which someone edited")
    assert "harmful" in team.said(number, "### Preview", "has restored it")


@pytest.mark.parametrize("team", ["github-embedded"], indirect=True)
def test_nobody_approves_their_own_change_by_way_of_another_pull_request(team):
    hub = team.start(project("net", "logs"), deployed=False).hub
    unapproved = hub.propose("adas", valued("net", "two"))
    hub.push("bobs", valued("logs", "two"))
    approved = hub.open("bobs", user="bob")
    team.previewed(unapproved)
    team.previewed(approved)
    hub.approve(approved, "ada")
    with hub.lock:
        hub.merge(unapproved)
        hub.merge(approved)
    team.said(approved, "waits for approval", f"pull request {unapproved}")
    assert team.output("logs") == "two"
    hub.comment(approved, "ada", "furrow apply")
    team.said(approved, f"@ada wrote pull request {unapproved}")

    hub.push("later", {"net/more.tf": 'resource "terraform_data" "more" {}'})
    later = hub.open("later", user="bob")
    team.previewed(later)
    hub.approve(later, "ada")
    hub.merge(later)
    team.said(later, "waits for approval", f"@ada wrote pull request {unapproved}")
    hub.comment(later, "cat", "furrow apply")
    team.said(later, "### Deploy of 1 workspace: applied")


@pytest.mark.parametrize("team", ["gitlab-embedded"], indirect=True)
def test_what_was_applied_early_stays_in_the_preview_and_closing_says_what_is_left(team):
    hub = team.start(project("net")).hub
    number = hub.propose("change", valued("net", "two"))
    team.previewed(number)
    hub.approve(number, "bob")
    hub.comment(number, "ada", "furrow apply")
    team.said(number, "### Early deploy of 1 workspace: applied")
    assert "two → one" in team.previewed(number, hub.push("change", valued("net", "one")))
    hub.close(number)
    team.said(number, "### Freed 1 workspace")
    team.wait_until(lambda: team.runs("net", "deploy")[0]["status"] == "planned")


@pytest.mark.one_case
def test_a_push_follows_the_settings_and_another_branch_deploys_nothing(team):
    hub = team.start(project("eager", "careful"), deployed=False).hub
    team.run("workspace", "set", "-w", "@eager", "auto_approve=true")
    hub.push("release", {})
    number = hub.propose("aside", valued("eager", "aside"), base="release")
    hub.approve(number, "bob")
    hub.merge(number)
    hub.push("main", {**valued("eager", "two"), **valued("careful", "two")})
    team.wait_until(lambda: team.output("eager") == "two")
    team.wait_until(
        lambda: [run["status"] for run in team.runs("careful", "deploy")] == ["planned"]
    )
    assert len(team.home.runs(hub.fill("@eager"))) == 1 and hub.comments(number) == []


@pytest.mark.one_case
def test_a_fork_runs_only_for_the_commit_that_a_writer_asked_for_and_never_embedded(team):
    hub = team.start(project("net")).hub
    first = hub.push_to_fork(valued("net", "two"))
    number = hub.open_from_fork()
    team.said(number, "No preview of this fork", first[:16])
    hub.comment(number, "eve", "furrow plan")
    team.said(number, "only someone who can write")
    assert team.runs("net", "preview") == []
    hub.comment(number, "bob", "furrow plan")
    if not team.home.stack:
        team.said(number, "Nothing was done for `@bob`", "never runs a fork")
        assert team.runs("net", "preview") == []
        return
    team.previewed(number, first)
    second = hub.push_to_fork(valued("net", "three"))
    team.said(number, "No preview of this fork", second[:16])
    hub.comment(number, "bob", f"furrow plan {first}")
    team.said(number, "at another commit now")
    (preview,) = team.runs("net", "preview")
    assert preview["trail"][0]["by"] == "@eve"


@pytest.mark.parametrize("team", ["gitea-embedded"], indirect=True)
def test_a_readers_push_for_review_is_a_fork(team):
    hub = team.start(project("net"), deployed=False).hub
    hub.push("agit", valued("net", "two"), hub.remote_of("eve"), "refs/for/main/topic")
    team.wait_until(lambda: hub.call("bot", "GET", "/pulls"))
    team.said(1, "No preview of this fork")


@pytest.mark.one_case
def test_applying_early_needs_the_approval_and_reserves_the_workspace(team):
    hub = team.start(project("net", "logs")).hub
    number = hub.propose("first", {**valued("net", "two"), **valued("logs", "two")})
    other = hub.propose("second", {"net/more.tf": 'resource "terraform_data" "more" {}'})
    team.previewed(number)
    hub.comment(number, "ada", "furrow apply")
    team.said(number, "nobody has approved it")
    hub.approve(number, "bob")
    hub.comment(number, "ada", hub.fill("furrow apply @net"))
    team.said(number, "### Early deploy of 1 workspace: applied")
    assert (team.output("net"), team.output("logs")) == ("two", "one")
    refusal = team.run("apply", "-w", "@net", "net", "--auto-approve", ok=False).stderr
    assert f"reserved by pull request {number}" in refusal

    # The other one now shows that it would undo this.
    team.said(other, "two → one", f"pull request {number} of")
    hub.approve(other, "bob")
    hub.comment(other, "ada", "furrow apply")
    team.said(other, f"reserved by pull request {number}")

    hub.comment(number, "ada", "furrow unlock")
    team.said(number, "Freed 1 workspace")
    team.wait_until(lambda: team.runs("net", "deploy")[0]["status"] == "planned")
    hub.comment(other, "ada", "furrow apply")
    team.said(other, "### Early deploy of 1 workspace: applied")
    hub.merge(other)
    team.said(other, "### Deploy of 1 workspace: no changes")
    assert team.home.workspace(hub.fill("@net"))["reservation"] is None


@pytest.mark.parametrize(
    ("team", "order"), [("gitea-embedded", "ab"), ("gitea-stack", "ba")], indirect=["team"]
)
@pytest.mark.one_case(index=0)
def test_two_pull_requests_preview_at_once_and_merge_in_either_order(team, order, tmp_path):
    # Each plan goes on only once both have begun.
    hook = f"""touch {tmp_path}/began-$(ls *.tf | head -1)
until [ $(ls {tmp_path} | wc -l) -ge 2 ]; do sleep 0.1; done"""
    hub = team.start(
        {**project("net"), "net/prerun.sh": f"#!/bin/sh\n{hook}\n"}, deployed=False
    ).hub
    added = 'resource "terraform_data" "%s" {}'
    numbers = {name: hub.propose(name, {f"net/{name}.tf": added % name}) for name in "ab"}
    for number in numbers.values():
        team.previewed(number)
        hub.approve(number, "bob")

    first, second = (numbers[name] for name in order)
    hub.merge(first)
    team.said(first, "### Deploy of 1 workspace: applied")
    team.said(second, "### Preview of 1 workspace: 1 to add")
    # An approval of the earlier preview no longer counts, and one of this does.
    if order == "ba":
        hub.approve(second, "cat")
    hub.merge(second)
    if order == "ab":
        team.said(second, "the default branch has changed its source")
        hub.comment(second, "bob", "furrow apply")
    team.said(second, "### Deploy of 1 workspace: applied")
    assert set(team.home.resources(hub.fill("@net"))) == {
        f"terraform_data.{it}" for it in ("a", "b", "it")
    }
