"""Plans on a cloud that is slow to answer, and previews that run side by side."""

import shlex

from benchmark.comparisons import expect, expect_plan
from benchmark.meter import measure
from harness import sources
from harness.bare import Bare
from harness.slow_cloud import Bucket, SlowCloud, state

LATENCY, RATE, BURST = 0.15, 40, 100
PREVIEWS, WAIT_SECONDS = 8, 5


class Subject:
    """One configuration and its state, for the engine alone and for furrow."""

    def __init__(self, bench, cloud, counts, throttled=()):
        self.bench, self.cloud, self.throttled = bench, cloud, throttled
        self.source, folder = (bench.site.directory() for _ in range(2))
        sources.write(self.source, cloud.configuration(counts))
        sources.write(folder, {**cloud.configuration(counts), "terraform.tfstate": state(counts)})
        self.bare, self.text = Bare(bench.engine, folder, cloud.env).init(), None

    def slowly(self, work):
        self.cloud.behave(LATENCY, **{it: Bucket(RATE, BURST).allows for it in self.throttled})
        return work()

    def alone(self, *flags):
        command = [self.bench.engine, "plan", "-out=saved", *flags]
        cost = self.slowly(lambda: measure(command, self.bare.env, self.bare.directory))
        self.text = self.text or self.bare.run("show", "-no-color", "saved").stdout.strip()
        return cost

    def workspace(self):
        name = next(self.bench.workspaces)
        self.bench.home.run("state", "push", self.bare.directory / "terraform.tfstate", "-w", name)
        return name

    def ours(self, workspace):
        cost = self.slowly(lambda: self.bench.furrow("plan", self.source, "-w", workspace))
        expect_plan(self.bench.home, expect(self.bench.home, workspace, "planned"), self.text)
        return cost


def subjects(bench):
    cloud = bench.site.enter_context(SlowCloud())
    bench.home.env |= cloud.env
    # A home's first plan hashes the provider and stores its schema.
    first = sources.write(bench.site.directory(), cloud.configuration({"ssm": 1}))
    bench.home.plan(first, next(bench.workspaces))
    return lambda counts, *throttled: Subject(bench, cloud, counts, throttled)


def refresh(bench, _):
    subject = subjects(bench)
    slow, large = subject({"ssm": 500}), subject({"ssm": 5000})
    # Only for its plan, so it need not wait.
    large.cloud.behave(0)
    large.bare.run("plan", "-out=saved")
    large.text = large.bare.run("show", "-no-color", "saved").stdout.strip()

    def one_round():
        usual, fifty, workspace = slow.alone(), slow.alone("-parallelism=50"), slow.workspace()
        first, next_one = slow.ours(workspace), slow.ours(workspace)
        return {
            "A first plan of 500, 150 ms a call": (usual, first),
            "The same, against -parallelism=50": (fifty, first),
            "The next plan": (usual, next_one),
            "The next plan, against -parallelism=50": (fifty, next_one),
            "A first plan of 5,000, against that of 500": (first, large.ours(large.workspace())),
        }

    return one_round


def throttled(bench, _):
    subject = subjects(bench)
    one, two = subject({"ssm": 500}, "ssm"), subject({"ssm": 250, "logs": 250}, "ssm")

    def one_round():
        rows = {"A first plan of 500, 40 calls a second": (one.alone(), one.ours(one.workspace()))}
        better = min(two.alone(), two.alone("-parallelism=50"), key=lambda cost: cost.wall)
        return {**rows, "Two services, one throttled": (better, two.ours(two.workspace()))}

    return one_round


def previews(bench, _):
    source = sources.write(bench.site.directory(), {"main.tf": 'resource "terraform_data" "a" {}'})
    workspace = next(bench.workspaces)
    bench.home.set(workspace)
    bare = bench.bare(source)
    bare.plan()
    sources.script(source / "prerun.sh", f"sleep {WAIT_SECONDS}")
    preview = shlex.join(
        map(str, [bench.home.binary, "plan", source, "-w", workspace, "--preview"])
    )

    def at_once(count):
        script = f"seq {count} | xargs -P {count} -I NUMBER {preview}"
        cost = measure(["sh", "-c", script], bench.home.env)
        for run in bench.home.runs(workspace)[:count]:
            expect_plan(bench.home, run, bare.plan_text())
        return cost

    return lambda: {f"{PREVIEWS} previews that wait, against one": (at_once(1), at_once(PREVIEWS))}
