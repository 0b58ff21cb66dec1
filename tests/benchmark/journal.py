"""What writing ahead costs an apply, and what a repair costs."""

import time

from benchmark.comparisons import expect
from benchmark.meter import measure
from harness import sources
from harness.slow_cloud import SlowCloud

COUNT = 500
LEASE_SECONDS = 5
BODIES = {
    "aws_ssm_parameter": 'name = "item-${count.index}"\n type = "String"\n value = "a"',
    # They are all alike and take no time, which is the worst case.
    "null_resource": "",
}
# moto would not do: each apply finds it fuller than the last did, and so slower.
CASES = [("aws_ssm_parameter", 0.15), ("aws_ssm_parameter", 0), ("null_resource", 0)]
GATE = """resource "terraform_data" "gate" {
  depends_on = [%s.each]
  provisioner "local-exec" { command = "touch %s; sleep 600" }
}"""


def journal(bench, _):
    # A proxy that is not told of the journal passes each change straight on, as in the baseline.
    wrapper = f'[ -z "$NO_JOURNAL" ] || unset FURROW_JOURNAL\nexec {bench.engine} "$@"'
    engine = sources.script(bench.site.directory() / bench.engine.name, wrapper)
    cloud = bench.site.enter_context(SlowCloud())
    bench.home.env |= {"FURROW_ENGINE": engine, **cloud.env}

    def planned(kind, *settings, rest=""):
        workspace = next(bench.workspaces)
        text = f'resource "{kind}" "each" {{\n count = {COUNT}\n {BODIES[kind]}\n}}\n'
        text += cloud.provider() if kind.startswith("aws") else ""
        source = sources.write(bench.site.directory(), {"main.tf": text + rest})
        bench.home.set(workspace, "retries=0", *settings)
        return bench.home.plan(source, workspace)

    def applied(run):
        cost = bench.furrow("run", "approve", run["id"])
        expect(bench.home, run["workspace"], "applied")
        return cost

    def repaired(kind):
        reached = bench.site.directory() / "reached"
        run = planned(kind, rest=GATE % (kind, reached))
        env = {**bench.home.env, "FURROW_LEASE_SECONDS": str(LEASE_SECONDS)}
        measure([bench.home.binary, "run", "approve", run["id"]], env, until=reached.exists)
        time.sleep(LEASE_SECONDS)
        cost = bench.furrow("run", "show", run["id"])
        if len(bench.home.resources(run["workspace"])) != COUNT:
            raise SystemExit(f"run {run['id']} was not repaired")
        return cost

    def one_round():
        rows = {}
        for kind, latency in CASES:
            cloud.behave(latency)
            plain, ahead = applied(planned(kind, "env.NO_JOURNAL=1")), applied(planned(kind))
            rows[f"Apply {COUNT} `{kind}`, {latency} s a call, written ahead"] = plain, ahead
            if not latency:
                rows[f"Repair {COUNT} `{kind}`, against that apply"] = ahead, repaired(kind)
        return rows

    return one_round
