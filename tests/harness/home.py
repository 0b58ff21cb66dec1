"""The `furrow` command, pointed at one home."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess

COMMAND_SECONDS = 600


class Home:
    """`stack` is None when the home is embedded. `env` may be changed between commands."""

    def __init__(self, binary, env, directory, stack=None):
        self.binary = binary
        self.env = env
        self.directory = directory
        self.stack = stack
        self._spawned = []

    def run(self, *args, ok=True, env=None, input=None):
        """Runs to the end. `ok` is whether it must succeed or must fail; None allows both."""
        __tracebackhide__ = True
        process = self.spawn(*args, env=env, stdin=subprocess.PIPE)
        stdout, stderr = process.communicate(input, timeout=COMMAND_SECONDS)
        if ok is not None and ok != (process.returncode == 0):
            command = " ".join(map(str, args))
            raise AssertionError(f"furrow {command} exited {process.returncode}\n{stdout}{stderr}")
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def json(self, *args, **options):
        __tracebackhide__ = True
        return json.loads(self.run("--json", *args, **options).stdout)

    def spawn(self, *args, env=None, **options):
        """Starts a command that leads its own process group. `options` go to Popen."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        process = subprocess.Popen(
            [self.binary, *map(str, args)],
            env={**self.env, **(env or {})},
            start_new_session=True,
            **{
                **streams,
                "stderr": subprocess.PIPE,
                "text": True,
                "cwd": self.directory,
                **options,
            },
        )
        self._spawned.append(process)
        return process

    def runs(self, workspace):
        return self.json("run", "list", "-w", workspace)["runs"]

    def show(self, run):
        return self.json("run", "show", run["id"])

    def plan(self, source, workspace, *args, **options):
        __tracebackhide__ = True
        return self.json("plan", source, "-w", workspace, *args, **options)

    def apply(self, source, workspace, *args, **options):
        __tracebackhide__ = True
        return self.json("apply", source, "-w", workspace, "--auto-approve", *args, **options)

    def outputs(self, workspace):
        found = self.json("output", "-w", workspace, "--show-sensitive")
        return {name: output["value"] for name, output in found.items()}

    def resources(self, workspace):
        """Cloud ids by address."""
        found = self.json("describe", "-w", workspace)["resources"]
        return {resource["address"]: resource["id"] for resource in found}

    def state(self, workspace):
        return json.loads(self.run("state", "pull", "-w", workspace).stdout)

    def workspace(self, workspace):
        return self.json("workspace", "show", "-w", workspace)

    def set(self, workspace, *settings, **options):
        return self.run("workspace", "set", "-w", workspace, *settings, **options)

    def worker_pid(self, workspace):
        """The process that holds the lease. On the emulator it is a local one too."""
        return int(self.workspace(workspace)["lease"]["holder"].split()[-1])

    def sweep(self):
        return self.stack.invoke("sweep", {}) if self.stack else self.run("work")

    def backdate(self, partition, change):
        """Plays the passing of time: `change(body)` gives the new text of each record there."""
        if not self.stack:
            path = self.directory / "h/store/furrow.db"
            with contextlib.closing(sqlite3.connect(path)) as database:
                database.create_function("change", 1, change)
                database.execute("UPDATE records SET body = change(body) WHERE pk = ?", [partition])
                database.commit()
            return
        table, name = self.stack.client("dynamodb"), self.stack.resources["Table"]
        wanted = {":pk": {"S": partition}}
        found = table.query(
            TableName=name, KeyConditionExpression="pk = :pk", ExpressionAttributeValues=wanted
        )
        for item in found["Items"]:
            table.put_item(TableName=name, Item={**item, "body": {"S": change(item["body"]["S"])}})

    @contextlib.contextmanager
    def refusing_states(self, workspace):
        """Injects a fault: no version of the workspace's state can be read or written."""
        prefix = f"states/{workspace}/versions"
        if self.stack:
            objects = f"arn:aws:s3:::{self.stack.resources['StateBucket']}/{prefix}/*"
            with self.stack.denying("broker", "s3:*", objects):
                yield
            return
        folder = self.directory / "h/store/state" / prefix
        folder.mkdir(parents=True, exist_ok=True)
        aside = folder.rename(self.directory / "versions")
        folder.touch()
        yield
        folder.unlink()
        aside.rename(folder)

    def close(self):
        for process in self._spawned:
            if process.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
