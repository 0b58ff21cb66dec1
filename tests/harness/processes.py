"""Finds what a worker has started, or has left running."""

import contextlib
import os
import signal
from pathlib import Path

from harness.waiting import wait_until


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


def descendants(pid):
    found = []
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += map(int, listed.read_text().split())
    return found + [below for child in found for below in descendants(child)]


def parts(worker):
    """The ids of an applying worker's processes, by what they are."""
    found = {"worker": [worker], "engine": [], "proxy": [], "provider": []}
    for pid in descendants(worker):
        with contextlib.suppress(OSError):
            words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            if "terraform-provider-" in words[0]:
                is_real = "terraform-provider-" in Path(f"/proc/{pid}/exe").readlink().name
                found["provider" if is_real else "proxy"].append(pid)
            elif words[1:2] == ["apply"]:
                found["engine"].append(pid)
    return found


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def ended(home, run):
    """The run, once it has ended. A stack learns of a dead worker from its sweep."""

    def look():
        if home.stack:
            home.sweep()
        found = home.show(run)
        return found["status"] not in ("planned", "approved", "applying") and found

    return wait_until(look, 120, 0.5)
