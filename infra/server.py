"""Runs a local server in a process group of its own, so that its children stop with it."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

LOOPBACK = "127.0.0.1"
START_SECONDS = 120

_reservations: list[socket.socket] = []


def reserved_port(host: str = LOOPBACK) -> int:
    """A port that stays ours until this process ends, however long its server takes to start.

    Linux gives a bound port to nobody who asks for any free one. A server that names it and sets
    SO_REUSEADDR, as all of ours do, still gets it, because this socket never listens.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((host, 0))
    _reservations.append(holder)
    return int(holder.getsockname()[1])


@contextlib.contextmanager
def serving(
    command: list[str],
    environment: dict[str, str],
    address: tuple[str, int],
    log: Path,
    user: int | None = None,
) -> Iterator[None]:
    """Keeps `command` running, from the moment that it accepts connections at `address`."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            user=user,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _accepts(address):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{' '.join(command)} did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _accepts(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
