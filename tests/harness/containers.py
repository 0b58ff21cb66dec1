"""A base image and a network for `sam local invoke`, made without any container registry."""

import contextlib
import json
import os
import platform
import shutil
import subprocess
import tempfile
import uuid

PACKAGES = "ca-certificates,git,openssh-client"


def docker(*args, **options):
    return subprocess.check_output(["docker", *args], text=True, **options).strip()


def base_image():
    """FURROW_TEST_BASE_IMAGE, or else this machine's own release, which is kept for next time."""
    if chosen := os.environ.get("FURROW_TEST_BASE_IMAGE"):
        return chosen
    # The binaries need the glibc of the machine that built them.
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    tag = f"furrow-test-base:{suite}"
    if not docker("images", "--quiet", tag):
        _import_fresh_system(suite, tag)
    return tag


def _import_fresh_system(suite, tag):
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if not shutil.which("debootstrap", path=f"{os.environ['PATH']}:/usr/sbin"):
        subprocess.run([*sudo, "apt-get", "update"], check=True)
        subprocess.run([*sudo, "apt-get", "install", "--yes", "debootstrap"], check=True)
    with tempfile.TemporaryDirectory() as directory:
        root, packed = f"{directory}/root", f"{directory}/root.tar"
        options = ["--variant=minbase", f"--include={PACKAGES}"]
        try:
            subprocess.run([*sudo, "debootstrap", *options, suite, root], check=True)
            subprocess.run([*sudo, "tar", "-C", root, "-cf", packed, "."], check=True)
        finally:
            subprocess.run([*sudo, "rm", "-rf", "--one-file-system", root], check=True)
        docker("import", packed, tag)


@contextlib.contextmanager
def network():
    """Yields a new network's name, and this machine's address on it."""
    name = f"furrow-test-{uuid.uuid4().hex[:8]}"
    docker("network", "create", name)
    try:
        (details,) = json.loads(docker("network", "inspect", name))
        yield name, details["IPAM"]["Config"][0]["Gateway"]
    finally:
        docker("network", "rm", name)
