"""Puts release builds in dist/."""

import argparse
import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

from infra import releases
from infra.image import RUNNERS
from infra.paths import CROSS_VENV, DIST, ROOT, TARGET

ZIPPED = ("describe", "control", "sweep", "broker", "gateway", "door")
RUNNER_BINARIES = DIST / "runner"
# The suffix is the glibc of provided.al2023. A plain build would ask for this machine's.
LAMBDA_TARGET = "x86_64-unknown-linux-gnu.2.34"


def functions() -> None:
    path = f"{CROSS_VENV / 'bin'}{os.pathsep}{os.environ['PATH']}"
    selection = [f"--bin=furrow-{name}" for name in (*RUNNERS, *ZIPPED)]
    subprocess.run(
        [
            "cargo",
            "lambda",
            "build",
            "--release",
            "--locked",
            "--target",
            LAMBDA_TARGET,
            *selection,
        ],
        cwd=ROOT,
        env={**os.environ, "PATH": path},
        check=True,
    )
    for name in RUNNERS:
        _copy(TARGET / f"lambda/furrow-{name}/bootstrap", RUNNER_BINARIES / f"furrow-{name}")
    for name in ZIPPED:
        _copy(TARGET / f"lambda/furrow-{name}/bootstrap", DIST / f"functions/{name}/bootstrap")


def command() -> None:
    """The `furrow` binary for this machine."""
    _cargo("build", "--workspace", "--release", "--locked")
    DIST.mkdir(exist_ok=True)
    with tarfile.open(
        DIST / f"furrow_{_version()}_{releases.host_platform()}.tar.gz", "w:gz"
    ) as tar:
        tar.add(TARGET / "release/furrow", "furrow")
        tar.add(ROOT / "LICENSE", "LICENSE")


def crates() -> None:
    # Verifying would compile everything again, and test_install.py installs from these.
    _cargo("package", "--workspace", "--no-verify", "--locked")
    for crate in (TARGET / "package").glob(f"furrow-*-{_version()}.crate"):
        _copy(crate, DIST / "crates" / crate.name)


def _version() -> str:
    metadata = json.loads(_cargo("metadata", "--no-deps", "--format-version=1"))
    return str(metadata["packages"][0]["version"])


def _cargo(*arguments: str) -> bytes:
    return subprocess.check_output(["cargo", *arguments], cwd=ROOT)


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)


if __name__ == "__main__":
    parts = {"functions": functions, "command": command, "crates": crates}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for part in parser.parse_args().parts:
        parts[part]()
