"""Measures a command and everything that it starts. Needs Linux's /proc."""

import contextlib
import ctypes
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SAMPLE_SECONDS = 0.02
PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Cost:
    """Seconds and megabytes. `own_cpu` and `own_memory` leave out the command's children."""

    cpu: float = 0
    own_cpu: float = 0
    wall: float = 0
    memory: float = 0
    own_memory: float = 0

    def __add__(self, later):
        return Cost(
            self.cpu + later.cpu,
            self.own_cpu + later.own_cpu,
            self.wall + later.wall,
            max(self.memory, later.memory),
            max(self.own_memory, later.own_memory),
        )


def measure(command, env, cwd=None, until=None):
    """Runs `command`, which must succeed, or else stops it once `until()` is true."""
    # A process whose parent did not wait for it comes here, so its time is counted too.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    bystanders = set(_children(os.getpid()))
    with tempfile.TemporaryFile() as output:
        started, memory, own_memory, was_stopped = time.monotonic(), 0, 0, False
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(list(map(str, command)), env=env, cwd=cwd, **streams)
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            memory = max(memory, _resident(process.pid))
            own_memory = max(own_memory, _peak(process.pid))
            if until and until():
                was_stopped = True
                os.kill(process.pid, 9)
            time.sleep(SAMPLE_SECONDS)
        wall = time.monotonic() - started
        ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0 and not was_stopped:
            output.seek(0)
            raise SystemExit(f"{process.args} failed:\n{output.read().decode()[-4000:]}")
    orphans = [os.wait4(pid, 0)[2] for pid in set(_children(os.getpid())) - bystanders]
    return Cost(
        cpu=sum(each.ru_utime + each.ru_stime for each in [usage, *orphans]),
        own_cpu=sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
        wall=wall,
        memory=memory / 1e6,
        own_memory=own_memory / 1e6,
    )


def _children(pid):
    found = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return found


def _peak(pid):
    """In bytes, of the process alone."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def _resident(pid):
    """In bytes, with its descendants. Pages that they share count once for each."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    except OSError:
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(map(_resident, _children(pid)))
