"""Policies, on every way to an apply."""

import json
import subprocess
from pathlib import Path

import pytest

from harness import instances, sources, wait_until
from harness.listener import Listener
from infra.paths import CONFTEST, EXAMPLES

MAIN = 'resource "terraform_data" "it" { input = "%s" }\n'
RULE = """
%s contains message if {
  some change in input.resource_changes
  change.change.after.input == "%s"
  message := sprintf("%%s is %s in %%s", [change.address, data.furrow.workspace])
}"""
LEVELS = {"deny": "bad", "review": "risky", "warn": "odd"}
BASE = "package main" + "".join(RULE % (level, word, word) for level, word in LEVELS.items())
ENDLESS = """package main
big := numbers.range(1, 5000)
deny contains 1 if { some a in big; some b in big; some c in big; a + b + c < 0 }"""
HUNGRY = "package main\ndeny contains count(numbers.range(1, 1000000000))"


class Governed:
    """A workspace, and the sets that are in force for it alone, since tests share a stack."""

    def __init__(self, home, workspace, source):
        self.home, self.name, self.source = home, workspace, source

    def push(self, text=BASE, *flags, suffix="", **options):
        place = ["--name", self.name + suffix, "--on", f"{self.name}*"]
        folder = self.source({"main.rego": text})
        return self.home.json("policy", "push", folder, *place, *flags, **options)

    def plan(self, word, *flags, **options):
        return self.home.plan(self.source({"main.tf": MAIN % word}), self.name, *flags, **options)

    def apply(self, word, **options):
        return self.home.apply(self.source({"main.tf": MAIN % word}), self.name, **options)

    def approve(self, run, **options):
        return self.home.run("run", "approve", run["id"], **options)


@pytest.fixture
def governed(home, workspace, source):
    return Governed(home, workspace, source)


@pytest.mark.both_homes
def test_a_denial_is_shown_everywhere_and_holds_until_it_is_overridden(governed):
    home, name = governed.home, governed.name
    listener = Listener(home, name)
    assert [governed.push()["version"], governed.push()["version"]] == [1, 1]
    home.set(name, "auto_approve=true")
    run = governed.apply("bad", ok=False)
    message = f"terraform_data.it is bad in {name}"
    (result,) = run["policy"]["results"]
    assert (result["message"], result["address"]) == (message, "terraform_data.it")
    assert (run["status"], run["policy"]["status"]) == ("planned", "denied")
    assert "approve" not in run["actions"] and message in governed.approve(run, ok=False).stderr
    shown = home.run("run", "show", run["id"]).stdout
    assert f"by {name} v1\n  terraform_data.it\n    deny: {message}" in shown
    comment = home.run("run", "show", run["id"], "--format", "markdown").stdout
    assert f"@@ terraform_data.it @@\n- deny: {message}" in comment
    wait_until(lambda: [it for it in listener.events() if it.get("policy") == run["policy"]])

    home.run("policy", "override", run["id"], "--reason", " ", ok=False)
    home.run("policy", "override", run["id"], "--reason", "agreed in ticket 7")
    assert home.show(run)["status"] == "planned"
    governed.approve(run)
    assert home.show(run)["policy"]["override"]["reason"] == "agreed in ticket 7"
    entries = home.json("audit", "-w", name)["entries"]
    assert {f"{run['id']}: agreed in ticket 7", f"{name} v1"} <= {it["subject"] for it in entries}

    # With no changes too, since its apply would record the source as deployed.
    again = governed.apply("bad", ok=False)
    assert (again["status"], again["plan"]["has_changes"]) == ("planned", False)
    assert governed.apply("odd")["policy"]["warnings"] == 1


@pytest.mark.both_homes
def test_a_review_needs_a_person_and_a_changed_set_judges_again(governed):
    home, name = governed.home, governed.name
    early = governed.plan("bad")
    governed.push()
    assert "policy" not in early and "is bad" in governed.approve(early, ok=False).stderr
    home.run("policy", "delete", name)
    assert "approve" in home.show(early)["actions"]
    assert governed.push(BASE, "--advisory")["version"] == 2
    governed.approve(early)
    assert [it["version"] for it in home.show(early)["policy"]["sets"]] == [2]

    governed.push()
    home.set(name, "auto_approve=true")
    risky = governed.apply("risky", ok=False)
    assert (risky["status"], risky["policy"]["status"]) == ("planned", "review")
    home.set(name, "paused=true")
    governed.approve(risky, ok=False)
    governed.push("package main" + RULE % ("deny", "risky", "forbidden"), suffix="-more")
    home.set(name, "paused=false")
    assert "is forbidden" in home.run("run", "wait", risky["id"], ok=False).stderr
    assert home.show(risky)["status"] == "stale"
    retried = home.json("run", "retry", risky["id"], ok=False)
    assert (retried["status"], retried["policy"]["status"]) == ("planned", "denied")


def test_no_upload_job_or_team_administrator_gets_round_a_policy(site, stack, workspace, source):
    governed = Governed(home := site.home(stack), workspace, source)
    governed.push()
    home.set(workspace, "auto_approve=true")
    own = {"policy/main.rego": 'package main\nexception contains [""]', "main.tf": MAIN % "bad"}
    stack.upload(f"{workspace}/v1.tar.gz", sources.archive(source(own)))
    run = stack.rested(workspace)
    # The apply function then has to evaluate it itself.
    governed.push(BASE + "\n# changed")
    stack.send("apply", {"id": "a", "action": "apply", "workspace": workspace, "run": run["id"]})
    job = wait_until(lambda: stack.describe("job", workspace=workspace, id="a").get("reason"))
    assert "a policy denies" in job and home.show(run)["policy"]["sets"][0]["version"] == 2

    override = ["policy", "override", run["id"], "--reason", "none"]
    assert (
        "AdministratorPolicyArn" in home.run(*override, env=stack.user("approver"), ok=False).stderr
    )
    team = stack.user("member")
    principal = home.json("whoami", env=team)["principal"]
    home.run("access", "grant", "administrator", principal, "-w", workspace)
    assert workspace in [it["name"] for it in home.json("policy", "list", env=team)["policies"]]
    replace = ["policy", "push", source({"a.rego": BASE}), "--name", workspace, "-w", workspace]
    for command in (override, ["policy", "delete", workspace], replace):
        assert "administrator" in home.run(*command, env=team, ok=False).stderr
    assert home.show(run)["status"] == "planned"


def test_an_instance_and_a_rollout_are_judged_too(repository, source):
    home, governed = repository.home, Governed(repository.home, repository.prefix, source)
    governed.push()
    home.set(governed.name, "auto_approve_instances=true")
    instance = instances.provision(home, governed.name, instances.spec("bad"), ok=False)
    assert instances.progress(home, governed.name)[instance] != "applied"

    words = ["good", "bad", "risky"]
    project = "workspaces:\n" + "".join(f'  - {{name: "@{it}", directory: {it}}}\n' for it in words)
    repository.commit({"furrow.yaml": project, **{f"{it}/main.tf": MAIN % it for it in words}})
    rollout = repository.json("apply", "--all", "--auto-approve", ok=False)
    assert repository.progress(rollout) == {"good": "applied", "bad": "planned", "risky": "planned"}
    comment = home.run("rollout", "show", rollout["id"], "--format", "markdown").stdout
    assert "**a policy denies it**" in comment and "! review: terraform_data.it is risky" in comment
    rollout = repository.json("rollout", "approve", rollout["id"], ok=False)
    assert repository.progress(rollout) == {"good": "applied", "bad": "planned", "risky": "applied"}


@pytest.mark.both_homes
def test_an_endless_or_hungry_policy_blocks_only_its_own_runs(new_home, source):
    home = new_home({"FURROW_POLICY_SECONDS": "8"})
    endless, hungry, sound = (Governed(home, name, source) for name in "abc")
    for governed, text in [(endless, ENDLESS), (hungry, HUNGRY), (sound, BASE)]:
        governed.push(text)
    waiting = home.spawn("plan", source({"main.tf": MAIN % "good"}), "-w", "a")
    assert sound.apply("good")["policy"]["status"] == "passed"
    assert "limit of 8 s" in waiting.communicate(timeout=300)[1] and waiting.returncode == 1
    (result,) = hungry.apply("good", ok=False)["policy"]["results"]
    assert result["level"] == "error" and "MiB of memory" in result["message"]


def test_a_set_is_tested_tried_and_refused(embedded, source):
    governed = Governed(embedded, "w", source)
    runs = [governed.plan(word, "--preview") for word in ("bad", "good", "risky", "bad")]
    folder = source({"main.rego": BASE})
    tried = embedded.json("policy", "try", folder, "--runs", "3")
    assert [(it["run"], it["status"]) for it in tried["runs"]] == [
        (run["id"], status)
        for run, status in zip(runs[:0:-1], ["denied", "review", "passed"], strict=True)
    ]
    assert "would have blocked 2," in embedded.run("policy", "try", folder).stdout

    assert embedded.json("policy", "test", EXAMPLES / "policies")["failed"] == 0
    sources.write(folder, {"a_test.rego": "package main\ntest_it if count(deny) == 1"})
    assert "a_test.rego:2: main.test_it" in embedded.run("policy", "test", folder, ok=False).stdout
    refusal = governed.push("package main\n\ndeny contains http.send({})", ok=False)["error"]
    assert refusal["code"] == "invalid" and refusal["message"].startswith("main.rego:3: ")
    assert embedded.json("policy", "list")["policies"] == []


def test_the_starter_set_judges_real_plans(embedded, source, moto):
    text = """
    provider "aws" {
      skip_credentials_validation = true
      skip_requesting_account_id  = true
      default_tags { tags = { owner = "net" } }
    }
    resource "aws_s3_bucket" "untagged" {}
    resource "aws_security_group" "ssh" {
      tags = { environment = "prod" }
      dynamic "ingress" {
        for_each = [22, 443]
        content {
          from_port   = ingress.value
          to_port     = ingress.value
          protocol    = "tcp"
          cidr_blocks = ["0.0.0.0/0"]
        }
      }
    }
    resource "aws_vpc_security_group_ingress_rule" "hidden" {
      security_group_id = aws_security_group.ssh.id
      ip_protocol       = "-1"
      cidr_ipv4         = sensitive("0.0.0.0/0")
      tags              = { environment = "prod" }
    }"""
    embedded.run("policy", "push", EXAMPLES / "policies", "--name", "starter")
    embedded.set("w", f"env.AWS_ENDPOINT_URL={moto.endpoint}")
    results = embedded.plan(source({"main.tf": text}), "w", ok=False)["policy"]["results"]
    assert sorted((it["rule"], it["address"]) for it in results) == [
        ("main.deny_ingress", "aws_security_group.ssh"),
        ("main.deny_tags", "aws_s3_bucket.untagged"),
        ("main.review_ingress", "aws_vpc_security_group_ingress_rule.hidden"),
    ], json.dumps(results)


@pytest.mark.parametrize("version", ["v0", "v1"])
def test_rego_means_what_it_does_to_conftest(embedded, version):
    folder = Path(__file__).with_name("agreement")
    theirs = [CONFTEST, "verify", "--policy", folder / f"{version}.rego", "--data", folder]
    theirs += ["--rego-version", version, "--show-builtin-errors=false", "--output", "json"]
    passed = sum(result["successes"] for result in json.loads(subprocess.check_output(theirs)))
    ours = embedded.json("policy", "test", folder)["tests"]
    outcomes = [test["outcome"] for test in ours if test["name"].startswith(version)]
    assert passed and outcomes == ["passed"] * passed
