"""`service` tasks, against a recorded systemctl."""

import os
from datetime import datetime, timezone

import pytest

from harness.machines import deb, file, publish, task

UNIT = "lib/systemd/system/web.service"
DEFINITION = """[Service]
 EnvironmentFile = -/etc/web env
ExecStartPre=/bin/before
ExecStart=-+/usr/bin/web "$OPTIONS" \\
  /etc/argument
"""
STARTED = datetime(2024, 3, 5, 10, tzinfo=timezone.utc).timestamp()
RELOAD, ENABLE, RESTART = (f"systemctl {x}" for x in ["daemon-reload", "enable web", "restart web"])


def web(**fields):
    return task("service", "web", **{"definition": DEFINITION, **fields})


@pytest.fixture
def running(machine):
    """A machine where the service was started after its files were written."""
    paths = ["etc/web env", "bin/before", "usr/bin/web", "etc/argument"]
    machine.boot()
    machine.write({UNIT: DEFINITION, **dict.fromkeys(paths, "")})
    for path in paths:
        os.utime(machine / path, (0, STARTED - 60))
    started = "Tue 2024-03-05 10:00:00 UTC"
    state = {"ActiveState": "active", "UnitFileState": "enabled"}
    machine.set_unit("web", **state, ExecMainStartTimestamp=started)
    return machine


def test_a_new_service_starts_after_the_other_tasks(machine):
    machine.boot()
    machine.record("chroot")
    machine.converge([web(), file("/usr/bin/web", on_change_execute=["notify", "file"])])
    assert machine.calls() == [f"chroot {machine.root} notify file", RELOAD, ENABLE, RESTART]
    assert machine.tree()[UNIT][:2] == (DEFINITION.encode(), "-rw-r--r--")


@pytest.mark.parametrize(
    ("state", "fields", "calls"),
    [
        ({}, {}, []),
        ({"ActiveState": "failed"}, {}, [RESTART]),
        ({"ActiveState": "failed"}, {"manage_state": False}, []),
        ({}, {"definition": "[Unit]\n"}, [RELOAD, RESTART]),
        ({}, {"definition": "[Unit]\n", "manage_state": False}, [RELOAD]),
        ({"NeedDaemonReload": "yes"}, {}, [RELOAD, RESTART]),
        ({}, {"running": False}, ["systemctl disable web", "systemctl stop web"]),
        ({}, {"running": False, "enabled": True}, ["systemctl stop web"]),
        (
            {"ActiveState": "activating"},
            {"running": False, "enabled": True},
            ["systemctl stop web"],
        ),
        ({"UnitFileState": "disabled"}, {}, [ENABLE]),
        ({"UnitFileState": "static"}, {}, []),
    ],
)
def test_only_what_differs_is_changed(running, state, fields, calls):
    running.set_unit("web", **state)
    running.converge([web(**fields)])
    assert running.calls() == calls


@pytest.mark.parametrize(
    ("path", "later", "fields", "restarts"),
    [
        ("usr/bin/web", 1, {}, True),
        ("etc/web env", 1, {}, True),
        ("usr/bin/web", 1, {"definition": None}, True),
        ("usr/bin/web", 0.5, {}, False),
        ("bin/before", 1, {}, False),
        ("etc/argument", 1, {}, False),
        ("usr/bin/web", 1, {"smart_restart": False}, False),
        ("usr/bin/web", 1, {"manage_state": False}, False),
    ],
)
def test_a_newer_program_or_environment_restarts_it(running, path, later, fields, restarts):
    os.utime(running / path, (0, STARTED + later))
    running.converge([web(**fields)])
    assert running.calls() == [RESTART] * restarts


def test_a_dry_run_foresees_the_restart_for_a_file_task(running):
    changes = running.converge([web(), file("/etc/web env", contents="A=1")])
    assert changes["web"] == ["restart, because /etc/web env is newer"]


def test_a_new_package_restarts_it_however_old_its_files(running, file_server, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", str(int(STARTED - 60)))
    archive = deb(running.directory, "web", "2.0")
    running.apply([web(), task("package", "web", **publish(file_server, archive.read_bytes()))])
    assert (running / "usr/bin/web").stat().st_mtime < STARTED
    assert running.calls() == [RESTART]


def test_a_start_time_is_asked_for_in_utc_and_never_guessed(running):
    running.set_unit("web", ExecMainStartTimestamp="")
    assert "no start time" in running.run([web()]).stderr
    running.set_unit("web", ExecMainStartTimestamp="Tue 2024-03-05 10:00:00 CST")
    assert "10:00:00 CST` as UTC" in running.refusal([web()])
    running.env["TZ"] = "Asia/Shanghai"
    shown = "ActiveState=active\nExecMainStartTimestamp=Tue 2024-03-05 10:00:00 $TZ"
    running.record("systemctl", f'[ $1 = show ] && echo "{shown}" || echo enabled')
    assert running.apply([web()]) == {}
    assert running.calls() == []


def test_a_failure_carries_the_output(running):
    running.set_unit("web", ActiveState="failed", refuses="restart")
    assert f"`{RESTART}` failed (exit status: 1):\nJob for web failed." in running.refusal([web()])


def test_an_image_gets_its_unit_enabled_and_nothing_started(machine):
    machine.set_unit("web", refuses="show")
    assert machine.converge([web()])["web"][1] == f"run {ENABLE} --root '{machine.root}'"
    assert machine.calls() == [ENABLE]
    assert "neither started nor stopped" in machine.run([web()]).stderr


def test_a_definition_is_not_written_through_an_alias(running):
    (running / UNIT).rename(running / "other.service")
    (running / UNIT).symlink_to("/other.service")
    assert "is not a plain file" in running.refusal([web(definition="[Unit]\n")])
    assert (running / "other.service").read_text() == DEFINITION


def test_a_drop_in_restarts_its_service_whichever_reloads_first(running):
    other = task("service", "other", definition="[Unit]\n")
    running.converge([file("/etc/systemd/system/web.service.d/a.conf", contents=""), other, web()])
    assert running.calls()[-1] == RESTART


def test_a_definition_that_systemd_would_not_use_is_refused(running):
    running.write({"etc/systemd/system/web.service": "[Unit]\n"})
    assert "systemd would use /etc/systemd/system/web.service" in running.refusal([web()])


def test_nothing_is_started_in_a_chroot(running):
    running.record("systemctl", "[ $1 = show ] || echo enabled")
    assert running.apply([web()]) == {}
