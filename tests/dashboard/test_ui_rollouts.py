"""A repository in the dashboard: its rollouts, its graph, and what its workspaces show."""

import itertools

import pytest
from playwright.sync_api import expect

from harness import plans
from harness.dashboard import Dashboard, expect_status, open_tab, press
from harness.repository import Repository

PROJECT = """
workspaces:
  - {name: net, directory: net}
  - {name: app, directory: app, inputs: {cidr: net.cidr}}
  - {name: dns, directory: dns, after: [app]}
"""
NET = """
resource "terraform_data" "net" {}
output "cidr" { value = "10.0.0.0/16" }
output "password" {
  value     = "hunter2-hunter2"
  sensitive = true
}
"""
APP = """
variable "cidr" {}
resource "terraform_data" "app" {
  input = var.cidr
  provisioner "local-exec" { command = "test ! -e FAULT" }
}
"""


@pytest.fixture
def fault(tmp_path):
    """`app` fails to apply while this file exists."""
    return tmp_path / "fault"


@pytest.fixture
def furrow(embedded, tmp_path, fault):
    """The embedded home's command line, in a checkout of three workspaces."""
    files = {"furrow.yaml": PROJECT, "net/main.tf": NET}
    files["app/main.tf"] = APP.replace("FAULT", str(fault))
    files["dns/main.tf"] = 'resource "terraform_data" "dns" {}'
    Repository(embedded, tmp_path / "repository", "").commit(files, plans.MARKUP)
    return embedded


def expect_nodes(page, *labels):
    for label in labels:
        expect(page.get_by_label("Dependency graph").get_by_label(label)).to_be_visible()


def test_a_rollout_is_read_approved_once_and_followed(page, furrow):
    rollout = furrow.json("plan", "--all")["rollout"]
    page.goto(Dashboard(furrow).url)
    page.locator(".waiting-runs").get_by_role("link").click()
    expect(page.locator(".summary")).to_contain_text(plans.MARKUP)
    expect(page.locator(".summary")).to_contain_text("main")
    expect_nodes(page, "net: Needs approval", "app: Previewed", "dns: Previewed")
    press(page, "Show plan for app")
    expect(page.get_by_role("dialog")).to_contain_text("10.0.0.0/16")
    page.keyboard.press("Escape")

    seen = furrow.json("rollout", "show", rollout)["plans_sha256"]
    press(page, "Approve")
    with page.expect_request("**/approve-rollout") as approval:
        press(page, "Approve and apply")
    assert approval.value.post_data_json == {"rollout": rollout, "seen": seen}
    expect_status(page, "Applied")

    page.get_by_label("app: Applied").press("Enter")
    expect(page.locator("aside")).to_contain_text(plans.MARKUP)
    expect(page.get_by_role("link", name=rollout)).to_be_visible()


def test_the_graph_leads_to_a_workspaces_outputs_neighbours_and_settings(page, furrow):
    furrow.run("apply", "--all", "--auto-approve")
    page.goto(f"{Dashboard(furrow).url}#/graph")
    expect(page.locator(".edge")).to_have_count(2)
    page.get_by_label("net: Deployed").click()
    outputs = open_tab(page, "Outputs").locator("td")
    expect(outputs).to_have_text(["cidr", "10.0.0.0/16", "password", "(sensitive)"])
    expect(open_tab(page, "Dependencies").locator("dd")).to_have_text(["None", "app"])

    furrow.set("net", "paused=true", f"pause_reason={plans.MARKUP}", "var.size=private")
    expect(open_tab(page, "Settings")).to_contain_text("var.size(not shown here)")
    expect(page.locator(".notice", has_text="Paused by")).to_contain_text(plans.MARKUP)


def test_a_failed_rollout_is_retried_and_cancelled(page, furrow, fault):
    fault.touch()
    furrow.run("apply", "--all", "--auto-approve", ok=False)
    page.goto(f"{Dashboard(furrow).url}#/workspaces/app")
    page.get_by_role("link", name="See the failure").click()
    page.get_by_role("link", name="rollout-").click()
    expect_nodes(page, "net: Applied", "app: Failed", "dns: Blocked")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)

    fault.unlink()
    press(page, "Retry")
    press(page, "Retry the rollout")
    # The failed apply has tainted its resource, so the new plan replaces it.
    expect_status(page, "Needs approval")
    expect(page.locator(".notice", has_text="destroy 1 resource")).to_contain_text("1 in app")
    press(page, "Cancel")
    press(page, "Cancel the rollout")
    expect_status(page, "Cancelled")
    page.get_by_role("navigation", name="Sections").get_by_text("Rollouts").click()
    expect(page.locator("tbody tr")).to_contain_text(["Deploy of 3 workspacesCancelled"])


def test_a_large_graph_survives_a_cycle_and_an_unreadable_upstream(page, embedded):
    upstreams = {"a": ["c", "hidden"], "b": ["a"], "c": ["b"], "alone": []}
    for team in range(100):
        upstreams[f"net-{team}"] = ["c"]
        upstreams[f"app-{team}"] = [f"net-{team}", "a"]
    listed = [{"name": name, "upstreams": up, "open_runs": []} for name, up in upstreams.items()]
    page.route("**/api/workspaces", lambda route: route.fulfill(json={"workspaces": listed}))
    page.goto(f"{Dashboard(embedded).url}#/graph")

    expect(page.locator("a.node")).to_have_count(len(upstreams))
    expect(page.get_by_role("img", name="hidden: Not visible")).to_be_visible()
    expect(page.locator(".edge.cycle")).to_have_count(1)
    measure = (
        "nodes => nodes.map(node => [node.dataset.key, node.getBoundingClientRect().toJSON()])"
    )
    boxes = dict(page.locator(".node").evaluate_all(measure))
    for one, other in itertools.combinations(boxes.values(), 2):
        assert one["left"] != other["left"] or abs(one["top"] - other["top"]) >= one["height"]
    assert all(boxes[f"net-{team}"]["right"] < boxes[f"app-{team}"]["left"] for team in range(100))

    page.get_by_role("searchbox").fill("net-73")
    expect(page.locator(".node")).to_have_count(6)
