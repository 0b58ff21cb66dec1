"""What furrow is compared with: the engine alone, as a system with a job for each run uses it."""

import shutil
import subprocess

from benchmark.meter import Cost, measure


class Bare:
    """One state, kept in a local file. Each job starts in a fresh copy of `source`."""

    def __init__(self, engine, env, source, mirror, folder):
        self.engine, self.env, self.source, self.mirror = engine, env, source, mirror
        self.directory = folder / "job"
        self.plan_file = folder / "saved.tfplan"
        self.kept = {name: folder / name for name in ["terraform.tfstate", ".terraform.lock.hcl"]}

    def job(self, *commands):
        """`init`, then `commands`. Returns the cost of each."""
        shutil.rmtree(self.directory, ignore_errors=True)
        shutil.copytree(self.source, self.directory, symlinks=True)
        for name, kept in self.kept.items():
            if kept.exists():
                shutil.copy(kept, self.directory / name)
        commands = [["init", f"-plugin-dir={self.mirror}"], *commands]
        costs = [measure([self.engine, *each], self.env, self.directory) for each in commands]
        for name, kept in self.kept.items():
            if (self.directory / name).exists():
                shutil.copy(self.directory / name, kept)
        return costs

    def plan(self):
        steps = self.job(["plan", f"-out={self.plan_file}"], ["show", "-json", self.plan_file])
        return sum(steps, Cost())

    def plan_text(self):
        """Of the latest plan."""
        command = [self.engine, "show", "-no-color", self.plan_file]
        return subprocess.check_output(command, env=self.env, cwd=self.directory, text=True)

    def usual_recipe(self):
        return self.plan() + sum(self.job(["apply", self.plan_file], ["output", "-json"]), Cost())

    def only_plan_and_apply(self):
        _, plan, apply = self.job(["plan", f"-out={self.plan_file}"], ["apply", self.plan_file])
        return plan + apply
