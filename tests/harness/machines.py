"""A temporary root for machine tasks, with a recorded `systemctl` and real packages."""

import hashlib
import json
import os
import shlex
import stat
import subprocess
import sys
from pathlib import Path

from harness import sources

# Only root can give a file away.
UID, GID = (4321, 4322) if os.geteuid() == 0 else (os.getuid(), os.getgid())


def task(kind, name, **fields):
    return {"kind": kind, "name": name, **fields}


def file(name, **fields):
    return task("file", name, **fields)


class Machine:
    def __init__(self, home, directory):
        self.home, self.directory = home, directory
        self.root, self.programs = directory / "the root", directory / "bin"
        self.root.mkdir(parents=True)
        self.programs.mkdir()
        self.env = {"PATH": f"{self.programs}:{home.env['PATH']}:/usr/sbin:/sbin"}
        self._units, self._log = directory / "units.json", directory / "calls"
        self._units.write_text("{}")
        self._log.touch()
        systemctl = [sys.executable, "-IS", Path(__file__).with_name("systemctl.py"), self._units]
        self.record("systemctl", f'exec {shlex.join(map(str, systemctl))} "$@"')
        # The real ones must never be reached.
        self.record("apt-get", "exit 99")
        self.record("chroot", "exit 99")

    def __truediv__(self, path):
        return self.root / path

    def record(self, program, script=""):
        """Puts a program on PATH whose calls are listed by `calls`."""
        log = f'echo "{program} $*" >> {shlex.quote(str(self._log))}'
        (self.programs / program).write_text(f"#!/bin/sh\n{log}\n{script}\n")
        (self.programs / program).chmod(0o755)

    def calls(self):
        """Those since it was last asked, less the questions to systemd and the root's name."""
        lines = self._log.read_text().replace(f" --root {self.root}", "").splitlines()
        self._log.write_text("")
        return [x for x in lines if not x.startswith(("systemctl show", "systemctl is-enabled"))]

    def boot(self):
        (self / "run/systemd/system").mkdir(parents=True)

    def set_unit(self, name, **properties):
        units = json.loads(self._units.read_text())
        units.setdefault(name, {}).update(properties)
        self._units.write_text(json.dumps(units))

    def write(self, files):
        sources.write(self.root, files)

    def task_file(self, tasks):
        """`tasks` is a list of them, or the file's bytes."""
        path = self.directory / "web.machine.yaml"
        path.write_bytes(
            tasks if isinstance(tasks, bytes) else json.dumps({"tasks": tasks}).encode()
        )
        return path

    def run(self, tasks, *args, **options):
        __tracebackhide__ = True
        command = ["machine", "apply", self.task_file(tasks), "--root", self.root, *args]
        return self.home.run(*command, env=self.env, **options)

    def apply(self, tasks, *args):
        """The changes of each task that had any, by name."""
        __tracebackhide__ = True
        report = json.loads(self.run(tasks, "--json", *args).stdout)
        return {each["name"]: each["changes"] for each in report["tasks"] if each["changes"]}

    def converge(self, tasks):
        """Applies, between a dry run that must foresee it and a second run that must do nothing."""
        before = self.tree(times=True)
        foreseen = self.apply(tasks, "--dry-run")
        assert self.tree(times=True) == before
        changes = self.apply(tasks)
        after = self.tree(times=True)
        assert changes == foreseen
        assert self.apply(tasks) == {}
        assert self.tree(times=True) == after
        return changes

    def refusal(self, tasks, *args):
        __tracebackhide__ = True
        result = self.run(tasks, *args, ok=False)
        assert result.returncode == 1
        return result.stderr

    def mode(self, path):
        return stat.S_IMODE((self / path).lstat().st_mode)

    def tree(self, times=False):
        def describe(path):
            found = path.lstat()
            holds = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
            access = stat.filemode(found.st_mode), found.st_uid, found.st_gid
            return holds, *access, times and found.st_ctime_ns

        return {str(path.relative_to(self.root)): describe(path) for path in self.root.rglob("*")}


def publish(server, body, path="/file", algorithm="sha256"):
    """Serves `body`, and gives the fields of a task that downloads it."""
    server.files[path] = body
    return {"source": server.url + path, "hash": hashlib.new(algorithm, body).hexdigest()}


def deb(directory, name, version, files=None, control=""):
    """Builds a package, whose one file by default holds its version."""
    fields = f"Package: {name}\nVersion: {version}\nArchitecture: all\n{control}"
    fields += "Maintainer: Nobody <nobody@example.com>\nDescription: A test\n"
    files = {"DEBIAN/control": fields, **(files or {f"usr/bin/{name}": version})}
    tree, archive = directory / f"{name}_{version}", directory / f"{name}_{version}.deb"
    tree.mkdir()
    sources.write(tree, files)
    (tree / "DEBIAN").chmod(0o755)
    subprocess.run(["dpkg-deb", "--build", tree, archive], check=True, capture_output=True)
    return archive
