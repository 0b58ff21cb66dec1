"""A plan with no changes still has something to tell the state, once it is approved."""

import pytest

from harness import archive, wait_until

APART = 'resource "terraform_data" "a" {}\nresource "terraform_data" "b" {}\n'
LINKED = APART.replace('"b" {}', '"b" { depends_on = [terraform_data.a] }')


def is_linked(home, workspace):
    return "dependencies" in home.state(workspace)["resources"][1]["instances"][0]


def versions(home, workspace):
    return len(home.json("state", "history", "-w", workspace)["versions"])


@pytest.fixture
def deployed(home, workspace, source):
    home.apply(source({"main.tf": APART}), workspace)


@pytest.mark.usefixtures("deployed")
def test_apply_saves_it_unasked_and_only_once(home, workspace, source, tmp_path):
    linked = source({"main.tf": LINKED, "postrun.sh": f"echo ran >> {tmp_path}/hook"})
    run = home.json("apply", linked, "-w", workspace)
    assert run["status"] == "no_changes" and is_linked(home, workspace)
    assert (tmp_path / "hook").read_text() == "ran\n" * (len(home.runs(workspace)) - 1)
    before = versions(home, workspace)
    assert home.apply(linked, workspace)["status"] == "no_changes"
    assert versions(home, workspace) == before


@pytest.mark.usefixtures("deployed")
def test_a_plan_saves_nothing_until_it_is_approved(home, workspace, source):
    home.set(workspace, "auto_approve=true")
    run = home.plan(source({"main.tf": LINKED}), workspace)
    assert run["status"] == "no_changes" and not is_linked(home, workspace)
    saved = home.json("run", "approve", run["id"])
    assert (saved["status"], saved["parent"]) == ("no_changes", run["id"])
    assert is_linked(home, workspace)
    assert saved["id"] in home.run("run", "approve", run["id"], ok=False).stderr


def test_a_setting_saves_it_for_an_upload(site, stack, workspace, source):
    home = site.home(stack)
    home.apply(source({"main.tf": APART}), workspace)
    home.set(workspace, "auto_approve=true")
    stack.upload(f"{workspace}/v2.tar.gz", archive(source({"main.tf": LINKED})))
    assert stack.rested(workspace, 2)["status"] == "no_changes"
    wait_until(lambda: is_linked(home, workspace))


def test_it_takes_the_right_to_approve(site, stack, embedded, workspace, source):
    embedded.apply(source({"main.tf": APART}), workspace)
    embedded.set(workspace, "approvers=boss")
    on_stack = site.home(stack)
    on_stack.apply(source({"main.tf": APART}), workspace)
    for home, env in [(embedded, {"USER": "intern"}), (on_stack, stack.user("deployer"))]:
        done = home.run("apply", source({"main.tf": LINKED}), "-w", workspace, env=env)
        assert "not brought up to date" in done.stderr and not is_linked(home, workspace)


def test_its_approval_covers_no_change_and_no_older_deploy(embedded, source):
    embedded.apply(source({"main.tf": APART}), "w")
    older = embedded.plan(source({"main.tf": APART}), "w")
    run = embedded.plan(source({"main.tf": LINKED}), "w")
    assert "latest deploy" in embedded.run("run", "approve", older["id"], ok=False).stderr

    embedded.run("state", "rm", "terraform_data.b", "-w", "w")
    assert embedded.json("run", "approve", run["id"], ok=False)["status"] == "planned"
    assert list(embedded.resources("w")) == ["terraform_data.a"]


def test_a_source_that_nobody_approved_does_not_become_the_base(home, workspace, source):
    guarded = 'resource "terraform_data" "a" {\n lifecycle { prevent_destroy = true }\n}'
    home.apply(source({"main.tf": guarded}), workspace)
    run = home.plan(source({"main.tf": 'resource "terraform_data" "a" {}'}), workspace)
    assert run["status"] == "no_changes"
    refused = home.run("destroy", "-w", workspace, "--auto-approve", ok=False)
    assert "prevent_destroy" in refused.stderr
