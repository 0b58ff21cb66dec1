"""A source of cloud tasks that a test rewrites and deploys again and again."""

import json

KEYS = {"AWS_ACCESS_KEY_ID": "AKIAMOTOMOTOMOTO", "AWS_SECRET_ACCESS_KEY": "moto-accepts-any-key"}


class TaskSource:
    def __init__(self, home, workspace, directory):
        self.home, self.workspace, self.directory = home, workspace, directory

    def environment(self, **variables):
        """On a stack the engine gets variables only as secrets."""
        if not self.home.stack:
            self.home.env.update(variables)
        for name, value in variables.items() if self.home.stack else ():
            self.home.run("secret", "set", name, "--env", "-w", self.workspace, input=value)
        return self

    def on(self, moto):
        return self.environment(AWS_ENDPOINT_URL=moto.endpoint, **KEYS)

    def write(self, tasks, **files):
        """`files` have `_` for the dot in their names."""
        (self.directory / "main.tasks.yaml").write_text(json.dumps({"tasks": tasks}, indent=1))
        for name, text in files.items():
            (self.directory / name.replace("_", ".")).write_text(text)
        return self

    def apply(self, *arguments):
        """The counts of the changes, less the zeros."""
        run = self.home.apply(self.directory, self.workspace, *arguments)
        return {verb: count for verb, count in run["changes"].items() if count}

    def plan(self):
        return self.home.plan(self.directory, self.workspace)

    def is_settled(self):
        run = self.plan()
        assert run["status"] == "no_changes", self.home.run("run", "show", run["id"]).stdout
        return True

    def refusal(self):
        run = self.home.plan(self.directory, self.workspace, ok=False)
        assert run["status"] == "failed"
        return " ".join(run["error"].split())

    def ids(self):
        return self.home.resources(self.workspace)

    def destroy(self):
        return self.home.json("destroy", "-w", self.workspace, "--auto-approve")["changes"]

    def show(self, material):
        return self.home.run("secret", "show", material, "-w", self.workspace).stdout
