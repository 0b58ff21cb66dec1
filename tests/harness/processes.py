"""Finds what a worker has left running."""

import contextlib
from pathlib import Path


def engine_processes(home):
    """Command lines of the engine, its providers and their children, told by where they work."""
    root = str(home.stack.directory / "w" if home.stack else home.directory / "h/work")
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            marks = [str((process / "cwd").readlink()), *_variables(process, b"PWD", b"OLDPWD")]
            if any(mark.startswith(root) for mark in marks):
                found.append((process / "cmdline").read_text())
    return found


def _variables(process, *names):
    pairs = (entry.partition(b"=") for entry in (process / "environ").read_bytes().split(b"\0"))
    return [value.decode(errors="replace") for name, _, value in pairs if name in names]
