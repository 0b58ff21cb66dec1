"""The distribution's Chromium, which the dashboard's tests drive. Needs only the standard library.

It is installed on the machine and not into .local/, because it needs many system libraries.
"""

import os
import shutil
import subprocess
import sys

ADVICE = "The dashboard's tests need Chromium; run `sudo apt-get install chromium`."


def program() -> str:
    found = shutil.which("chromium")
    if found is None:
        raise FileNotFoundError(ADVICE)
    return found


def install() -> None:
    if shutil.which("chromium"):
        return
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise SystemExit(ADVICE)
    print("Installing Chromium", file=sys.stderr)
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    packages = ["chromium", "fonts-dejavu-core"]
    for arguments in (["update"], ["install", "--yes", "--no-install-recommends", *packages]):
        command = ["apt-get", "-qq", *arguments]
        subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
