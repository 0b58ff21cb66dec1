"""`up` leaves an emulated stack running in the background, and `down` stops it."""

import argparse
import fcntl
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO

from infra import emulator, isolation, local_stack
from infra.paths import DEBUG, LOCAL, ROOT

NAME = "furrow"
ENV_FILE = LOCAL / "stack.env"
LOG = LOCAL / "stack.log"
# Holds the keeper's process id, and is locked while it lives: a stale id is never signalled.
LOCK = LOCAL / "stack.pid"


def up() -> None:
    down()
    with LOG.open("w") as log:
        keeper = subprocess.Popen(
            [sys.executable, "-m", "infra.stack", "keep"],
            cwd=ROOT,
            env=isolation.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        )
    directory = keeper.stdout.readline().strip() if keeper.stdout else ""
    if not directory:
        raise SystemExit(LOG.read_text())
    print(f"The stack is up, with its logs in {directory}. To use it:\n")
    print(f"  . {ENV_FILE.relative_to(ROOT)}")
    print(f"  {os.path.relpath(DEBUG, ROOT)}/furrow apply examples/hello -w hello")


def keep() -> None:
    """Owns the emulator and its files until told to stop."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with LOCK.open("a") as lock:
        if not _acquire(lock):
            raise SystemExit("another stack is starting")
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        with (
            tempfile.TemporaryDirectory(prefix="furrow-", dir="/tmp") as name,
            emulator.running(directory := Path(name)) as endpoint,
        ):
            variables = local_stack.local_variables(directory)
            local_stack.deploy(endpoint, NAME, directory, DEBUG, {}, variables)
            _write_env_file(endpoint)
            print(directory, flush=True)
            signal.pause()


def down() -> None:
    with LOCK.open("a") as lock:
        if not _acquire(lock):
            os.kill(int(LOCK.read_text()), signal.SIGTERM)
            fcntl.flock(lock, fcntl.LOCK_EX)
            print("Stopped the running stack.")
    ENV_FILE.unlink(missing_ok=True)


def _acquire(lock: IO[str]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _write_env_file(endpoint: str) -> None:
    variables = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": isolation.REGION,
        "AWS_DEFAULT_REGION": isolation.REGION,
        **isolation.KEYS,
        "FURROW_STACK": NAME,
    }
    ENV_FILE.write_text("".join(f"export {name}={value}\n" for name, value in variables.items()))


if __name__ == "__main__":
    commands = {"up": up, "keep": keep, "down": down}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    commands[parser.parse_args().command]()
