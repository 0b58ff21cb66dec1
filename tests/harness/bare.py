"""The engine without furrow, to compare with."""

import json
import subprocess

from infra import isolation
from infra.paths import MIRROR


class Bare:
    def __init__(self, engine, directory, env=None):
        self.engine, self.directory = engine, directory
        self.env = {**isolation.environment(), **(env or {})}

    def run(self, *args, statuses=(0,)):
        done = subprocess.run(
            [self.engine, *args], cwd=self.directory, env=self.env, capture_output=True, text=True
        )
        assert done.returncode in statuses, done.stdout + done.stderr
        return done

    def init(self, *args):
        self.run("init", "-input=false", f"-plugin-dir={MIRROR}", *args)
        return self

    def planned_changes(self, *args):
        """Actions by address."""
        lines = self.run("plan", "-json", "-input=false", *args).stdout.splitlines()
        changes = (e["change"] for e in map(json.loads, lines) if e["type"] == "planned_change")
        return {change["resource"]["addr"]: change["action"] for change in changes}
