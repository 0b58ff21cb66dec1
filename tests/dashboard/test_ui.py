"""The dashboard, as a person uses it in a browser."""

import re

import pytest
from playwright.sync_api import expect

from harness import SHORT_LEASE, plans
from harness.dashboard import Dashboard, expect_status, open_tab, press

# The engine's time grows with the square of one resource's count.
MANY = "".join(
    f'resource "terraform_data" "group_{group:02}" {{\n  count = 50\n'
    f'  input = "item-{group}-${{count.index}}."\n}}\n'
    for group in range(100)
)


def open_run(page, home, run, **options):
    page.goto(f"{Dashboard(home, **options).url}#/runs/{run['id']}")


def test_a_plan_is_found_reviewed_approved_and_searched(page, home, source, workspace):
    page.goto(Dashboard(home).url)
    run = plans.of_each_kind(home, source, workspace)
    page.locator(".waiting-runs").get_by_role("link", name=workspace).click()

    expect_status(page, "Needs approval")
    expect(page.locator(".card", has_text="Time of the plan")).to_contain_text("Init")
    names = ["z_destroyed", "m_replaced", "a_updated", "b_created"]
    addresses = page.locator(".change summary code")
    expect(addresses).to_have_text([f"terraform_data.{name}" for name in names])
    size = page.locator(".attribute", has_text="input.size")
    expect(size.locator("del, ins")).to_have_text(["small", "large"])
    expect(page.locator(".attribute", has_text="forces replacement")).to_contain_text("second")
    addresses.last.click()
    expect(page.locator(".change").last).to_contain_text("(sensitive)")
    press(page, "1 to destroy")
    expect(addresses).to_have_text(["terraform_data.z_destroyed"])
    expect(open_tab(page, "Plan text")).to_contain_text("2 to add, 1 to change, 2 to destroy")
    assert "hunter2" not in page.content()

    press(page, "Approve")
    expect(page.get_by_role("dialog")).to_contain_text("It destroys 2 resources")
    press(page, "Go back")
    assert home.show(run)["status"] == "planned"
    press(page, "Approve")
    press(page, "Approve and apply")
    expect_status(page, "Applied")
    expect(page.get_by_role("tabpanel")).to_contain_text("5 of 5 steps done")
    expect(page.locator(".timeline .bar")).to_have_count(5)
    expect(page.locator(".trail li", has_text="Approved")).to_contain_text("by ")
    expect(open_tab(page, "Log")).to_contain_text("b_created: Creation complete")

    page.get_by_label("Breadcrumb").get_by_role("link", name=workspace).click()
    newest = open_tab(page, "State history").locator("tbody tr").first
    expect(newest).to_contain_text(run["id"])

    created = home.resources(workspace)["terraform_data.b_created"]
    page.get_by_role("link", name="3 resources").click()
    expect(page.locator("tbody tr")).to_have_count(3)
    page.get_by_label("Text").fill("REPLACED")
    press(page, "Search")
    expect(page.locator("tbody tr")).to_contain_text(["terraform_data.m_replaced"])
    page.get_by_role("link", name="Inventory").click()
    expect(page.get_by_label("Text")).to_be_empty()
    page.get_by_label("Id or ARN").fill(created)
    press(page, "Search")
    expect(page.locator("tbody tr td:first-child")).to_have_text(["terraform_data.b_created"])


def test_the_keyboard_alone_declines_plans_again_and_approves(page, embedded, probe, workspace):
    def tab_to_and_press(name):
        expect(page.get_by_role("button", name=name, exact=True)).to_be_visible()
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == name:
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab does not reach {name}")

    run = embedded.plan(probe.source, workspace)
    open_run(page, embedded, run)
    tab_to_and_press("Decline")
    tab_to_and_press("Decline the plan")
    expect_status(page, "Declined")
    tab_to_and_press("Plan again")
    tab_to_and_press("Start a new run")
    expect_status(page, "Needs approval")
    page.keyboard.press("/")
    expect(page.get_by_label("Filter by address, attribute or value")).to_be_focused()
    tab_to_and_press("Approve")
    tab_to_and_press("Approve and apply")
    expect_status(page, "Applied")
    page.get_by_role("tab", name="Timeline").press("ArrowLeft")
    expect(page.get_by_role("log")).to_be_visible()
    assert [each["status"] for each in embedded.runs(workspace)] == ["applied", "aborted"]
    assert probe.applied() == ["1"]


def test_an_apply_is_watched_live_and_cancelled(page, embedded, probe, workspace):
    run = embedded.plan(probe.source, workspace)
    probe.close_gate()
    open_run(page, embedded, run)
    press(page, "Approve")
    press(page, "Approve and apply")
    expect(page.locator(".bar.running")).to_have_count(1)
    expect(open_tab(page, "Log")).to_contain_text("terraform_data.probe: Creating...")
    page.get_by_role("log").focus()
    page.get_by_label("Show details").dispatch_event("click")
    expect(page.get_by_role("log")).to_be_focused()
    press(page, "Cancel")
    press(page, "Cancel the run")
    expect_status(page, "Cancelled")
    assert list(embedded.resources(workspace)) == ["terraform_data.probe"]


def test_a_hold_is_shown_with_what_it_left(page, embedded, probe, workspace, wait_until):
    run = embedded.plan(probe.source, workspace)
    probe.close_gate()
    worker = embedded.spawn("run", "approve", run["id"], env=SHORT_LEASE)
    wait_until(probe.applied)
    worker.kill()
    page.goto(Dashboard(embedded).url)
    expect(page.locator(".notice")).to_contain_text(f"furrow recover -w {workspace}")
    page.get_by_role("link", name="See the run").click()
    expect_status(page, "Lost")
    expect(page.locator(".card", has_text="may have missed")).to_contain_text(
        "terraform_data.probe"
    )


def test_drift_leads_to_what_drifted(page, embedded, source, workspace, tmp_path):
    file = tmp_path / "motd"
    text = f'resource "local_file" "motd" {{\n  filename = "{file}"\n  content = "hi"\n}}'
    embedded.apply(source({"main.tf": text}), workspace)
    file.unlink()
    embedded.run("drift", "-w", workspace)
    page.goto(Dashboard(embedded).url)
    page.get_by_role("link", name=workspace).click()
    expect(page.locator(".notice")).to_contain_text("1 to add")
    page.get_by_role("link", name="See what drifted").click()
    expect_status(page, "Drifted")
    expect(page.locator(".change summary code")).to_have_text(["local_file.motd"])
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)


def test_a_reader_is_told_why_approving_fails(page, site, stack, probe, workspace):
    home = site.home(stack)
    run = home.plan(probe.source, workspace)
    open_run(page, home, run, env=stack.user("reader"))
    press(page, "Approve")
    press(page, "Approve and apply")
    expect(page.get_by_role("dialog")).to_contain_text("may not call `approve`")
    assert home.show(run)["status"] == "planned"


def test_markup_stays_text(page, embedded, source, workspace):
    def expect_as_text(place):
        expect(place).to_contain_text(plans.MARKUP)
        assert page.locator("main :is(script, img, a[href=x])").count() == 0

    open_run(page, embedded, embedded.plan(plans.full_of_markup(source), workspace))
    expect_as_text(page.locator(".change summary"))
    expect_as_text(page.locator(".attribute ins"))
    expect_as_text(open_tab(page, "Plan text"))
    press(page, "Approve")
    press(page, "Approve and apply")
    expect_status(page, "Failed")
    expect_as_text(page.locator(".notice"))
    expect_as_text(page.locator(".timeline"))
    expect_as_text(open_tab(page, "Log"))
    page.get_by_role("link", name="Inventory").click()
    expect_as_text(page.locator("tbody"))
    assert page.title() == "Inventory · furrow"


@pytest.mark.large
def test_five_thousand_changes_stay_usable(page, embedded, source, workspace):
    def expect_a_small_document():
        assert page.locator("*").count() < 3000

    open_run(page, embedded, embedded.plan(source({"main.tf": MANY}), workspace))
    changes = page.get_by_role("tabpanel")
    expect(changes).to_contain_text(re.compile("1.50 of 5,000"))
    expect_a_small_document()
    press(page, "Last")
    expect(page.locator(".change").last).to_contain_text("terraform_data.group_99[")
    changes.get_by_role("searchbox").fill("item-73-21.")
    expect(page.locator(".change summary code")).to_have_text(["terraform_data.group_73[21]"])

    expect(open_tab(page, "Plan text")).to_contain_text("terraform_data.group_00[0]")
    press(page, "Last")
    expect(page.get_by_role("tabpanel")).to_contain_text("5000 to add")
    open_tab(page, "Log").get_by_label("Show details").check()
    expect(page.get_by_role("tabpanel")).to_contain_text("of 5,0")
    expect_a_small_document()


def test_the_theme_follows_the_system_until_it_is_switched(page, embedded):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour))) < 64

    page.goto(Dashboard(embedded).url)
    expect(page.locator("main")).to_contain_text("No workspaces yet")
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    press(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("main")).to_contain_text("No workspaces yet")
    assert not is_dark()


def test_the_page_says_what_is_wrong(page, embedded):
    ui = Dashboard(embedded)
    page.goto(f"{ui.url}#/runs/nonsense")
    expect(page.get_by_role("alert")).to_contain_text("is not a run id")
    ui.process.terminate()
    assert ui.process.wait() == 0
    page.get_by_role("link", name="Workspaces").click()
    expect(page.get_by_role("alert")).to_contain_text("furrow ui is not answering")


def test_a_denial_stands_beside_its_resource_and_is_overridden(page, embedded, source):
    rule = 'package main\ndeny contains "<b>terraform_data.it</b> is bad"'
    embedded.run("policy", "push", source({"main.rego": rule}), "--name", "base")
    run = embedded.plan(source({"main.tf": 'resource "terraform_data" "it" {}'}), "w", ok=False)
    open_run(page, embedded, run)
    expect_status(page, "Denied")
    expect(page.locator(".change .policy-result")).to_contain_text(
        "<b>terraform_data.it</b> is bad"
    )
    expect(page.get_by_role("button", name="Approve", exact=True)).to_have_count(0)
    press(page, "Override")
    page.get_by_label("Reason").fill("agreed")
    press(page, "Override the denial")
    expect(page.locator(".notice", has_text="Overridden by")).to_contain_text("agreed")
    press(page, "Approve")
    press(page, "Approve and apply")
    expect_status(page, "Applied")
