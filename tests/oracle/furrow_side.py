"""furrow, through its command line, in a home of either kind."""

import json
import uuid
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

from harness.dashboard import Dashboard
from harness.home import Home
from infra.install import ALL_ENGINES
from oracle.history import Destroy, History, Plan, Run, StateEdit
from oracle.side import Json, Result, Side, action


def worker_variables(history: History, engine: str) -> dict[str, str]:
    """What the home's workers must see."""
    return {
        "FURROW_ENGINE": str(ALL_ENGINES[engine]),
        "FURROW_PROVIDER_MIRROR": str(history.mirror),
    }


class FurrowSide(Side):
    def __init__(self, history: History, home: Home, directory: Path) -> None:
        super().__init__(directory)
        self._home, self._workspace = home, f"ws-{uuid.uuid4().hex[:10]}"
        # No command prints a plan's changes as data, and this serves the queries in both homes.
        self._api = Dashboard(home)
        if history.engine_workspace:
            home.set(self._workspace, f"engine_workspace={history.engine_workspace}")

    def run(self, step: Run) -> Result:
        if step.generate_config_out:
            step = replace(step, generate_config_out=str(self.source / step.generate_config_out))
        if isinstance(step, Plan):
            command = ["plan", str(self.source), "--detailed-exitcode"]
        elif isinstance(step, Destroy):
            command = ["destroy", "--auto-approve"]
        else:
            command = ["apply", str(self.source), "--auto-approve"]
        status, run, errors = self._furrow(*command, *(f"--{each}" for each in step.options()))
        if not run.get("plan"):
            return Result(status, errors=errors)
        text = self._query("plan", run=run["id"])["text"]
        return Result(status, text, self._actions(run["id"]), errors)

    def edit_state(self, step: StateEdit) -> Result:
        status, _, errors = self._furrow("state", step.verb, *step.addresses)
        return Result(status, errors=errors)

    def state(self) -> Json:
        done = self._home.run("state", "pull", "-w", self._workspace, ok=None)
        is_absent = "no state" in done.stderr or "no workspace" in done.stderr
        assert done.returncode == 0 or is_absent, done.stderr
        return dict(json.loads(done.stdout or "{}"))

    def _furrow(self, *arguments: str) -> tuple[int, Json, str]:
        """The exit status, the run if there was one, and what was said about a failure."""
        done = self._home.run("--json", *arguments, "-w", self._workspace, ok=None)
        run = json.loads(done.stdout or "{}")
        errors = f"{done.stderr}{run.get('error') or ''}" if done.returncode == 1 else ""
        return done.returncode, run, errors

    def _actions(self, run: str) -> list[str]:
        page = self._query("changes", run=run)
        changes = page["changes"]
        while page.get("next"):
            page = self._query("changes", run=run, after=page["next"])
            changes += page["changes"]
        return sorted(_action(change) for change in changes if change["actions"] != ["read"])

    def _query(self, name: str, **fields: str) -> Json:
        response = self._api.get(f"api/{name}?{urlencode(fields)}")
        assert response.status == 200, response.body
        return dict(json.loads(response.body))


def _action(change: Json) -> str:
    # The plan's text has the order of a replacement's two halves.
    is_replacement = sorted(change["actions"]) == ["create", "delete"]
    verb = "replace" if is_replacement else " and ".join(change["actions"])
    return action(change["address"], verb, change["previous_address"], change["importing"])
