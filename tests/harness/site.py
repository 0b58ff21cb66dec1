"""Makes homes of both kinds and cleans up after them. The benchmark uses it without pytest."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from harness.home import Home
from harness.stack import Stack
from infra import emulator, isolation, server
from infra.paths import BIN, DEBUG, MIRROR, TEMPLATE, TERRAGRUNT, TOFU


class Site(contextlib.ExitStack):
    def __init__(self, binaries=DEBUG, tools=None):
        """Embedded homes share the disk cache `tools`, so that each tool is hashed once."""
        super().__init__()
        self.tools = tools
        self.binaries = binaries
        self.stacks = []

    def directory(self):
        # Providers put sockets below it, and a socket's path is limited to about 100 bytes.
        path = Path(tempfile.mkdtemp(prefix="furrow-", dir="/tmp"))
        self.callback(shutil.rmtree, path, ignore_errors=True)
        return path

    def emulator(self, host=server.LOOPBACK):
        return self.enter_context(emulator.running(self.directory(), host))

    def stack(self, endpoint, parameters=None, env=None, triggers=True, template=TEMPLATE):
        """`parameters` are the template's, and `env` goes to every function."""
        stack = Stack(
            endpoint, self.directory(), self.binaries, parameters or {}, env or {}, template
        )
        self.stacks.append(stack)
        self.callback(stack.close)
        if not triggers:
            stack.set_triggers(False)
        return stack

    def home(self, stack=None, env=None):
        """The command line of `stack`, or a fresh embedded home."""
        directory = self.directory()
        local = {"FURROW_ENGINE": str(TOFU), "FURROW_PROVIDER_MIRROR": str(MIRROR)}
        local["FURROW_TERRAGRUNT"] = str(TERRAGRUNT)
        if self.tools:
            local["FURROW_CACHE_DIR"] = str(self.tools)
        variables = {
            **(stack.env if stack else {**isolation.environment(), **local}),
            "FURROW_HOME": str(directory / "h"),
            "HOME": str(directory),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            **(env or {}),
        }
        home = Home(self.binaries / "furrow", variables, directory, stack)
        self.callback(home.close)
        return home
