"""The `furrow` command, pointed at one home."""

import contextlib
import json
import os
import signal
import subprocess

COMMAND_SECONDS = 300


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

    def close(self):
        for process in self._spawned:
            if process.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
