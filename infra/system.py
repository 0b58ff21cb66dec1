"""Programs that the tests take from the distribution. Needs only the standard library.

They go on the machine and not into .local/, because Chromium needs many system libraries.
"""

import os
import shutil
import subprocess
import sys

# Chromium drives the dashboard, and the example workflow's scripts call jq.
PACKAGES = {"chromium": ["chromium", "fonts-dejavu-core"], "jq": ["jq"]}


def program(name: str) -> str:
    found = shutil.which(name)
    if found is None:
        raise FileNotFoundError(_advice(PACKAGES[name]))
    return found


def install() -> None:
    missing = [each for name in PACKAGES if not shutil.which(name) for each in PACKAGES[name]]
    if not missing:
        return
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise SystemExit(_advice(missing))
    print(f"Installing {', '.join(missing)}", file=sys.stderr)
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    for arguments in (["update"], ["install", "--yes", "--no-install-recommends", *missing]):
        command = ["apt-get", "-qq", *arguments]
        subprocess.run(command, env=environment, stdout=sys.stderr, check=True)


def _advice(packages: list[str]) -> str:
    return f"The tests lack a program; run `sudo apt-get install {' '.join(packages)}`."
