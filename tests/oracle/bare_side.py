"""The engine alone, as an engineer runs it: in one working directory, with a local state."""

import json
import re
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from harness.bare import Bare
from infra.install import ALL_ENGINES
from oracle.history import Apply, Destroy, Edit, History, Plan, Run, StateEdit
from oracle.side import NO_CHANGES, Json, Result, Side, action

LOCK_FILE = ".terraform.lock.hcl"
# What `init` installs: modules, providers, and versions of them.
INSTALLED = re.compile(r'module "\w+"|\b(?:source|version) *= *".*?"|"(?:local|null|random)_')
# The events' words for what the plan's JSON calls otherwise.
VERBS = {"remove": "forget", "move": "no-op", "import": "no-op", "noop": "no-op"}


class BareSide(Side):
    def __init__(self, history: History, engine: str, directory: Path) -> None:
        super().__init__(directory)
        name = history.engine_workspace
        variables = {"HOME": str(directory), **({"TF_WORKSPACE": name} if name else {})}
        self._bare = Bare(ALL_ENGINES[engine], self.source, variables)
        self._mirror, self._plan_file = history.mirror, str(directory / "plan")
        folder = self.source / "terraform.tfstate.d" / name if name else self.source
        self._state_file = folder / "terraform.tfstate"
        self._files: dict[str, str | None] = {}
        self._installed: set[str] = set()
        self._applied_variables: Mapping[str, str] = {}

    def edit(self, step: Edit) -> None:
        super().edit(step)
        self._files.update(step.files)

    def run(self, step: Run) -> Result:
        if isinstance(step, Destroy):
            step = replace(step, destroy=True, variables=self._applied_variables)
        planned = self._plan(step)
        if isinstance(step, Plan) or planned.status == 1:
            return planned
        if isinstance(step, Apply):
            self._applied_variables = step.variables
        # A saved plan does not remember this option.
        limit = [f"-parallelism={step.parallelism}"] if step.parallelism else []
        done = self._engine("apply", "-json", *limit, self._plan_file)
        return replace(planned, status=done.returncode, errors=_errors(done))

    def edit_state(self, step: StateEdit) -> Result:
        self._init()
        command = ["untaint"] if step.verb == "untaint" else ["state", step.verb]
        done = self._engine(*command, "-no-color", *step.addresses)
        return Result(done.returncode, errors=_errors(done))

    def state(self) -> Json:
        text = self._state_file.read_text() if self._state_file.exists() else ""
        return dict(json.loads(text or "{}"))

    def _plan(self, step: Run) -> Result:
        self._init()
        options = [f"-{each}" for each in ["input=false", *step.options()]]
        done = self._engine(
            "plan", "-json", "-detailed-exitcode", f"-out={self._plan_file}", *options
        )
        if done.returncode == 1:
            return Result(1, errors=_errors(done))
        # The events name the actions, which saves a `show -json` at every step.
        changes = [each["change"] for each in _events(done) if each["type"] == "planned_change"]
        actions = sorted(_action(change) for change in changes if change["action"] != "read")
        if done.returncode == 0:
            return Result(0, NO_CHANGES, actions)
        text = self._bare.run("show", "-no-color", self._plan_file).stdout
        if step.only_checks:
            assert not actions and "Changes to Outputs" not in text, text
            return Result(0, NO_CHANGES)
        return Result(2, text, actions)

    def _init(self) -> None:
        """Only when the source needs something new, since most steps do not."""
        needed = {
            f"{name} {found}"
            for name, text in self._files.items()
            for found in INSTALLED.findall(text or "")
        }
        if not needed <= self._installed:
            # A lock file that the source does not have must not hold a version back.
            upgrade = [] if self._files.get(LOCK_FILE) else ["-upgrade"]
            self._bare.run("init", "-input=false", f"-plugin-dir={self._mirror}", *upgrade)
            self._installed = needed

    def _engine(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        done: subprocess.CompletedProcess[str] = self._bare.run(*arguments, statuses=(0, 1, 2))
        return done


def _events(done: "subprocess.CompletedProcess[str]") -> list[Json]:
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def _errors(done: "subprocess.CompletedProcess[str]") -> str:
    found = (each["diagnostic"] for each in _events(done) if each["type"] == "diagnostic")
    errors = [f"Error: {d['summary']}\n{d['detail']}" for d in found if d["severity"] == "error"]
    return "\n".join([*errors, done.stderr]).strip()


def _action(change: Json) -> str:
    verb: str = VERBS.get(change["action"]) or change["action"]
    moved_from = change.get("previous_resource", {}).get("addr")
    is_import = "importing" in change or change["action"] == "import"
    return action(change["resource"]["addr"], verb, moved_from, is_import)
