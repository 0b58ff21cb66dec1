"""Fifty rules on a plan of 5,000 changes. The baseline is conftest, on the same JSON."""

import json
import subprocess

from benchmark.meter import measure
from harness import sources
from harness.slow_cloud import SlowCloud
from infra.paths import CONFTEST

GROUPS, COUNT, RULES = 50, 100, 50
RESOURCE = """resource "aws_ssm_parameter" "group_%d" {
  count = %d
  name  = "/team/%d/${count.index}"
  type  = "String"
  value = "a"
  tags  = { owner = "team-${count.index}" }
}
"""
HELPERS = """package main
is_written(resource) if {
  resource.mode == "managed"
  some action in resource.change.actions
  action in {"create", "update"}
}
"""
# Each finds one resource of a group, or none, by a kind of test that real rules make.
TESTS = [
    'resource.type == "aws_type_N"\n  resource.change.after.public',
    'is_written(resource)\n  resource.change.after.name == "/team/N/0"',
    "regex.match(`^/team/N/1$`, resource.change.after.name)",
    'startswith(resource.address, "aws_ssm_parameter.group_N[")\n'
    '  not object.get(resource.change.after.tags, "owner", "") != "team-2"',
    'missing := {"owner"} - object.keys(resource.change.after.tags)\n  count(missing) > N',
]
RULE = """warn_N contains message if {
  some resource in input.resource_changes
  %s
  message := sprintf("%%s breaks rule N", [resource.address])
}
"""


def policy(bench, _):
    cloud = bench.site.enter_context(SlowCloud())
    bench.home.env |= cloud.env
    text = cloud.provider() + "".join(RESOURCE % (it, COUNT, it) for it in range(GROUPS))
    run = bench.home.plan(sources.write(bench.site.directory(), {"main.tf": text}), "w")
    rules = ((RULE % TESTS[it % len(TESTS)]).replace("N", str(it)) for it in range(RULES))
    folder = sources.write(bench.site.directory(), {"main.rego": HELPERS + "".join(rules)})
    plan = bench.site.directory() / "plan.json"
    plan.write_text(bench.home.run("run", "show", run["id"], "--format", "plan-json").stdout)

    conftest, ours = [CONFTEST, "test", plan, "--policy", folder], ["policy", "try", folder]
    (theirs,) = json.loads(subprocess.check_output([*conftest, "--output", "json"]))
    (tried,) = bench.home.json(*ours)["runs"]
    messages = sorted(it["message"] for it in tried["results"])
    if len(messages) != 30 or messages != sorted(it["msg"] for it in theirs["warnings"]):
        raise SystemExit("the results are not conftest's")
    row = f"{RULES} rules on {GROUPS * COUNT:,} changes, against conftest"
    return lambda: {row: (measure(conftest, bench.home.env), bench.furrow(*ours))}
