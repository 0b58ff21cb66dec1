"""Checks a cloud-init document with cloud-init, and plays its part in a temporary root."""

import base64
import os
import shlex
import subprocess
import sys

import yaml

from infra import cloud_init


def generate(machine, tasks, *args):
    """The document as data, once `cloud-init schema` has accepted it."""
    text = machine.home.run("machine", "cloud-init", machine.task_file(tasks), *args).stdout
    path = machine.directory / "user-data"
    path.write_text(text, encoding="ascii")
    assert cloud_init.HOME.is_dir(), "run `python3 -m infra.install cloud-init`"
    checked = subprocess.run(
        [sys.executable, "-m", "cloudinit.cmd.main", "schema", "--config-file", path],
        cwd=cloud_init.HOME,
        capture_output=True,
        text=True,
    )
    assert checked.returncode == 0 and "Valid" in checked.stdout, checked.stdout + checked.stderr
    return yaml.safe_load(text)


def boot(machine, document):
    """Writes the files and runs the commands, and gives what the failing ones printed.

    A document's paths are all whole arguments, so a prefix is enough to keep it in the root.
    """

    def inside(word):
        return f"{machine.root}{word}" if word.startswith("/") else word

    for entry in document.get("write_files", []):
        assert (entry["encoding"], entry["owner"]) == ("b64", "root:root")
        path = machine / entry["path"].lstrip("/")
        for parent in reversed([parent for parent in path.parents if not parent.exists()]):
            parent.mkdir()
            parent.chmod(0o755)
        path.write_bytes(base64.b64decode(entry["content"]))
        path.chmod(int(entry["permissions"], 8))
        os.chown(path, os.getuid(), os.getgid())

    root, log = shlex.quote(str(machine.root)), shlex.quote(str(machine.directory / "dpkg.log"))
    machine.record("dpkg", f'exec /usr/bin/dpkg --root {root} --log {log} --force-not-root "$@"')
    machine.record("dpkg-query", f'exec /usr/bin/dpkg-query --admindir {root}/var/lib/dpkg "$@"')
    options = {"cwd": machine.root, "env": {**machine.home.env, **machine.env}, "umask": 0o022}
    results = [
        subprocess.run(list(map(inside, command)), capture_output=True, text=True, **options)
        for command in document.get("runcmd", [])
    ]
    return [result.stderr for result in results if result.returncode]
