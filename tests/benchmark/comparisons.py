"""Each comparison sets itself up, and returns a function that measures one round.

A round gives {row: (the baseline's cost, furrow's)}, and the two sides take turns.
"""

import itertools
import re
import shutil
import time
from datetime import datetime

from benchmark import inputs
from benchmark.bare import Bare
from benchmark.invocation import invoke
from benchmark.meter import Cost, measure
from harness import wait_until
from infra.paths import MIRROR

LOCK_FILE = ".terraform.lock.hcl"
QUIET_SECONDS = 5


class Bench:
    def __init__(self, site, engine, moto):
        self.site, self.engine = site, engine
        self.home = site.home(env={"FURROW_ENGINE": str(engine), "AWS_ENDPOINT_URL": moto.endpoint})
        self.workspaces = (f"bench-{number}" for number in itertools.count())

    def bare(self, source, mirror=MIRROR):
        env = {**self.home.env, "TF_INPUT": "0", "TF_IN_AUTOMATION": "1"}
        return Bare(self.engine, env, source, mirror, self.site.directory())

    def furrow(self, *arguments):
        return measure([self.home.binary, *arguments], self.home.env)

    def deploy(self, source, workspace):
        cost = self.furrow("apply", source, "-w", workspace, "--auto-approve")
        expect(self.home, workspace, "applied")
        return cost

    def lock_file(self, source):
        bare = self.bare(source)
        bare.job()
        return bare.kept[LOCK_FILE].read_text() if bare.kept[LOCK_FILE].exists() else ""


def expect(home, workspace, status):
    """A run that did less than its baseline must not pass for a fast one."""
    run = home.json("run", "list", "-w", workspace)["runs"][0]
    if run["status"] != status:
        raise SystemExit(f"run {run['id']} is {run['status']}, not {status}: {run['error']}")
    return run


def expect_plan(home, run, text):
    ours = home.run("run", "show", run["id"]).stdout
    if text.strip() not in ours:
        raise SystemExit(f"the plan of run {run['id']} is not the engine's:\n{ours}\n{text}")


def warm(bench, source):
    unlocked, locked = (bench.site.directory() / "source" for _ in range(2))
    shutil.copytree(source, unlocked, ignore=shutil.ignore_patterns(LOCK_FILE, ".terraform"))
    shutil.copytree(unlocked, locked)
    (locked / LOCK_FILE).write_text(bench.lock_file(unlocked))
    bench.furrow("plan", unlocked, "-w", next(bench.workspaces))

    def one_round():
        rows = {}
        for label, directory in [("no lock file", unlocked), ("a lock file", locked)]:
            bare, workspace = bench.bare(directory), next(bench.workspaces)
            costs = bare.usual_recipe(), bench.deploy(directory, workspace)
            expect_plan(bench.home, bench.home.runs(workspace)[0], bare.plan_text())
            rows[f"Warm plan and apply, {label}"] = costs
        rows["Warm plan, no changes"] = bare.plan(), bench.furrow("plan", locked, "-w", workspace)
        # Of an empty plan, furrow keeps only the first words.
        verdict = bare.plan_text().partition(" Your infrastructure")[0]
        expect_plan(bench.home, expect(bench.home, workspace, "no_changes"), verdict)
        return rows

    return one_round


def cold(bench, source):
    """A stack on the emulator. The plan and the apply each get a new worker with an empty disk."""
    names = re.findall(r'^provider "(.+)"', bench.lock_file(source), re.MULTILINE)
    zips, disk = inputs.zipped_mirror(names), bench.site.directory() / "disk"
    env = {
        "FURROW_ENGINE": str(bench.engine),
        "FURROW_PROVIDER_MIRROR": "",
        "FURROW_WORK_DIR": str(disk / "work"),
    }
    stack = bench.site.stack(bench.site.emulator(), env=env, triggers=False)
    home = bench.site.home(stack)
    home.run("cache", "push", zips)
    for name in ["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]:
        home.run("secret", "set", name, "--shared", "--env", input=bench.home.env[name])

    runner = stack.binary("runner"), stack.function_env("runner")
    next_ticket = bench.site.enter_context(stack.holding_tickets())

    def work(phase, workspace, *arguments):
        command = home.spawn(*arguments, "-w", workspace)
        stack.invoke(phase, *wait_until(lambda: stack.take(phase)))
        shutil.rmtree(disk, ignore_errors=True)
        cost = invoke(*runner, next_ticket())
        command.communicate()
        return cost

    def one_round():
        bare, workspace = bench.bare(source, zips), next(bench.workspaces)
        baseline = bare.usual_recipe()
        # A workspace's first plan with a provider stores its schema.
        work("plan", workspace, "plan", source)
        cost = work("plan", workspace, "plan", source)
        cost += work("apply", workspace, "run", "approve", expect(home, workspace, "planned")["id"])
        expect_plan(home, expect(home, workspace, "applied"), bare.plan_text())
        return {"Cold workers, providers in S3": (baseline, cost)}

    return one_round


def broker(bench, source):
    """A warm run on the emulated stack. The baseline has the broker in its own process."""
    stack = bench.site.stack(bench.site.emulator(), env={"FURROW_ENGINE": str(bench.engine)})
    homes = bench.home, bench.site.home(stack)
    for name in ["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]:
        homes[1].run("secret", "set", name, "--shared", "--env", input=bench.home.env[name])

    def deploy(home):
        """By the run's own trail, which leaves out how often the command and the emulator poll."""
        workspace = next(bench.workspaces)
        home.set(workspace, "auto_approve=true")
        if home.stack:
            # A command that watches would use the emulator, and so the cores, twice a second.
            command = home.spawn("apply", source, "-w", workspace)
            next(line for line in command.stderr if line.startswith("Submitted"))
            command.kill()
            command.communicate()
            time.sleep(QUIET_SECONDS)
            wait_until(lambda: not home.workspace(workspace)["open_runs"], 600, QUIET_SECONDS)
        else:
            home.apply(source, workspace)
        trail = expect(home, workspace, "applied")["trail"]
        at = {step["status"]: datetime.fromisoformat(step["at"]).timestamp() for step in trail}
        seconds = at["applied"] - at["planning"]
        return Cost(seconds, seconds, seconds, 0)

    for home in homes:
        deploy(home)
    return lambda: {"Plan and apply through the broker function": tuple(map(deploy, homes))}


def scale(bench, _):
    counts = [1000, 10_000]
    sources = {count: inputs.many_resources(count, bench.site.directory()) for count in counts}
    # A home's first run hashes the engine.
    bench.deploy(inputs.many_resources(1, bench.site.directory()), next(bench.workspaces))
    return lambda: {
        f"{count:,} `terraform_data` resources": (
            bench.bare(source).only_plan_and_apply(),
            bench.deploy(source, next(bench.workspaces)),
        )
        for count, source in sources.items()
    }


def render(bench, _):
    archive = inputs.large_archive(bench.site.directory() / "source.tar.gz")

    def one_round():
        tree, out = bench.site.directory(), bench.site.directory()
        steps = [["tar", "xf", archive], ["zip", "-qr", out / "baseline.zip", "."]]
        baseline = sum((measure(step, bench.home.env, tree) for step in steps), Cost())
        costs = baseline, bench.furrow("render", archive, "--out", out)
        shutil.rmtree(tree)
        shutil.rmtree(out)
        return {"Render 200 MB in 20,000 files": costs}

    return one_round
