"""Installs conda-forge packages with whichever conda client the machine has."""

import shutil
import subprocess
import sys
from pathlib import Path

from infra.paths import LOCAL

PREFIX = LOCAL / "tools"


def install(packages: list[str], prefix: Path = PREFIX) -> Path | None:
    """The prefix that now holds `packages`, or None when they must come from somewhere else."""
    client = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if client is None:
        return None
    verb = "install" if (prefix / "conda-meta").is_dir() else "create"
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    command = [client, verb, *options, "--prefix", str(prefix), *packages]
    return prefix if subprocess.run(command, stdout=sys.stderr).returncode == 0 else None
