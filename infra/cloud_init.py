"""Unpacks the distribution's cloud-init into .local/, for `cloud-init schema` alone.

Installing it would make it run when this machine boots. Needs only the standard library.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from infra.paths import LOCAL

HOME = LOCAL / "cloud-init"
MODULES = "usr/lib/python3/dist-packages"
# Later releases keep the code in the second, and leave the first empty.
PACKAGES = ["cloud-init", "cloud-init-base"]


def install() -> None:
    if (HOME / "cloudinit").is_dir():
        return
    if not shutil.which("apt-get"):
        raise SystemExit("The tests of machine tasks need apt and dpkg; run them on Debian.")
    print("Installing cloud-init", file=sys.stderr)
    LOCAL.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=LOCAL) as name:
        scratch = Path(name)
        apt_get = _apt_with_own_index(scratch)
        for package in PACKAGES:
            subprocess.run([*apt_get, "download", package], cwd=scratch, check=True)
            archive = next(scratch.glob(f"{package}_*.deb"))
            subprocess.run(["dpkg-deb", "--extract", archive, scratch / "files"], check=True)
            if (scratch / "files" / MODULES / "cloudinit").is_dir():
                shutil.rmtree(HOME, ignore_errors=True)
                (scratch / "files" / MODULES).rename(HOME)
                return
    raise SystemExit(f"Neither {' nor '.join(PACKAGES)} has {MODULES}/cloudinit.")


def _apt_with_own_index(scratch: Path) -> list[str]:
    """The machine's index may be absent or old, and only root could refresh it."""
    (scratch / "lists/partial").mkdir(parents=True)
    settings = [f"Dir::State::Lists={scratch / 'lists'}", f"Dir::Cache={scratch}"]
    # apt's own user cannot enter the scratch directory, which is all that it would warn about.
    settings += ["APT::Sandbox::User=root", "Acquire::Languages=none"]
    apt_get = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
    subprocess.run([*apt_get, "update"], check=True)
    return apt_get
