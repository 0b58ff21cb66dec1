"""`package` tasks, with the real dpkg on a temporary root."""

import shlex
import subprocess

import pytest

from harness.machines import UID, deb, file, publish, task

CACHE = "var/cache/nodeup/packages"


@pytest.fixture
def package(tmp_path, file_server):
    """`package(version, ...)` builds and serves one, and gives a task that installs it."""

    def make(version, files=None, control=""):
        body = deb(tmp_path, "tool", version, files, control).read_bytes()
        return task("package", "tool", **publish(file_server, body, f"/{version}.deb"))

    return make


def dpkg(machine):
    log = machine.directory / "dpkg.log"
    return ["dpkg", f"--root={machine.root}", f"--log={log}", "--force-not-root"]


def test_a_package_is_installed_when_absent_or_of_another_version(machine, package):
    first, second = package("1.0"), package("2.0")
    assert machine.converge([first])["tool"][-1] == "install tool with dpkg"
    assert machine.converge([second]) == {}
    for wanted, version in [(second, "2.0"), (first, "1.0")]:
        machine.converge([{**wanted, "version": version}])
        assert (machine / "usr/bin/tool").read_text() == version
    assert "status installed tool" in (machine / "var/log/dpkg.log").read_text()


def test_a_removed_package_comes_back_from_the_cache(machine, package, file_server):
    files = {"usr/bin/tool": "", "etc/tool": "stock", "DEBIAN/conffiles": "/etc/tool\n"}
    tasks = [file("/etc/tool", contents="mine"), package("1.0", files)]
    assert list(machine.apply(tasks)) == ["tool", "/etc/tool"]
    subprocess.run([*dpkg(machine), "--remove", "tool"], env=machine.env, check=True)
    assert machine.converge(tasks) == {"tool": ["install tool with dpkg"]}
    assert (machine / "etc/tool").read_text() == "mine"
    assert file_server.asked == ["/1.0.deb"]
    assert (machine / CACHE / "tool").is_file() and machine.mode(CACHE) == 0o755


def test_a_file_may_belong_to_a_user_that_a_package_brings(machine, package):
    machine.write({"etc/passwd": ""})
    brings_user = package("1.0", {"etc/passwd": f"tool:x:{UID}:1::/:\n"})
    machine.converge([file("/data", type="directory", owner="tool"), brings_user])
    assert (machine / "data").stat().st_uid == UID


def test_a_failure_carries_the_output_and_is_not_taken_for_installed(machine, package):
    tasks = [package("1.0", control="Depends: absent-library\n")]
    for _ in range(2):
        assert "absent-library is not installed" in machine.refusal(tasks)


@pytest.mark.parametrize("wrong", [{"name": "other"}, {"version": "2.0"}])
def test_an_archive_of_something_else_is_not_installed(machine, package, wrong):
    assert "`source` holds tool=1.0" in machine.refusal([{**package("1.0"), **wrong}])
    assert not (machine / "usr").exists()


def test_dpkg_is_not_led_out_of_the_root(machine, package):
    outside = machine.directory / "outside"
    outside.mkdir()
    (machine / "usr").symlink_to(outside)
    assert "out of the root" in machine.refusal([package("1.0")])
    assert list(outside.iterdir()) == []


def test_apt_is_told_the_version_after_one_update(machine, tmp_path):
    archives = [deb(tmp_path, name, "1.10") for name in ["one", "two"]]
    install = shlex.join([*dpkg(machine), "-i"])
    machine.record("apt-get", f"[ $1 = update ] || {install} {archives[0].parent}/${{3%=*}}_*.deb")
    tasks = b"tasks: [{kind: package, name: one, version: 1.10}, {kind: package, name: two}]"
    env = {**machine.env, "DPKG_ADMINDIR": str(machine / "var/lib/dpkg")}
    command = ["machine", "apply", machine.task_file(tasks)]
    assert [machine.home.json(*command, env=env)["changed"] for _ in range(2)] == [2, 0]
    calls = machine.calls()
    assert all("-oAPT::Cmd::Pattern-Only=true" in call for call in calls[1:])
    assert [call.split(" -o")[0] for call in calls] == [
        "apt-get update",
        "apt-get install --yes one=1.10 --allow-downgrades",
        "apt-get install --yes two",
    ]


def test_a_root_uses_its_own_apt_after_its_sources_are_written(machine):
    tasks = [task("package", "mail-agent"), file("/etc/apt/sources.list", contents="")]
    assert "the root has no /usr/bin/apt-get" in machine.refusal(tasks)
    assert machine.tree() == {}
    machine.write({"usr/bin/apt-get": ""})
    machine.record("chroot", 'test -f "$1/etc/apt/sources.list"')
    assert "virtual package" in machine.refusal(tasks)
    assert machine.calls()[0] == f"chroot {machine.root} apt-get update"
