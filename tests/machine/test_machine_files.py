"""`file` tasks, in a temporary root."""

import json
import os

import pytest

from harness.machines import GID, UID, file, publish

ACCOUNTS = {
    "etc/passwd": f"webmaster:x:7:7::/:\nweb:x:{UID}:1::/:/bin/sh\n",
    "etc/group": f"crew:x:{GID}:\n",
}


@pytest.fixture
def strict_umask():
    before = os.umask(0o077)
    yield
    os.umask(before)


def test_each_type_is_made_with_its_default_mode(machine, strict_umask):
    text = "one\ntwo\r\nthree"
    tasks = [
        file("/a/b/text", contents=text),
        file("empty", path="/a//./empty"),
        file("/d/", type="directory"),
        file("/link", symlink="a/b/text"),
    ]
    assert len(machine.converge(tasks)) == 4
    assert (machine / "link").read_bytes() == text.encode()
    assert (machine / "a/empty").read_bytes() == b""
    modes = {"a": 0o755, "a/b": 0o755, "a/b/text": 0o644, "a/empty": 0o644, "d": 0o755}
    assert {path: machine.mode(path) for path in modes} == modes
    assert machine.run(tasks).stdout == "No changes.\n"


def test_what_is_unset_stays_and_empty_is_not_unset(machine):
    machine.write({"kept": "mine", "emptied": "mine"})
    os.chown(machine / "emptied", UID, GID)
    (machine / "emptied").chmod(0o4750)
    with open(machine / "emptied") as reader:
        machine.converge([file("/kept", mode="600"), file("/emptied", contents="")])
        assert reader.read() == "mine"
    tree = machine.tree()
    assert tree["kept"][:2] == (b"mine", "-rw-------")
    assert tree["emptied"][:4] == (b"", "-rwsr-x---", UID, GID)


def test_owners_come_from_the_root_and_change_one_part_at_a_time(machine):
    machine.write({**ACCOUNTS, "user": "", "group": "", "number": ""})
    (machine / "user").chmod(0o4755)
    machine.converge(
        [file("/user", owner="web"), file("/group", group="crew"), file("/number", owner=UID)]
    )
    tree = machine.tree()
    assert tree["user"][1:4] == ("-rwsr-xr-x", UID, os.getgid())
    assert tree["group"][2:4] == (os.getuid(), GID)
    assert tree["number"][2] == UID


def test_a_root_without_accounts_uses_those_of_this_machine(machine):
    machine.write({"mine": ""})
    assert machine.converge([file("/mine", owner=(machine / "mine").owner())]) == {}


def test_a_link_is_retargeted_and_its_target_left_alone(machine):
    machine.write({"one/x": "1", "two/x": "2"})
    (machine / "current").symlink_to("one")
    before = machine.tree()["two"]
    machine.converge([file("/current", symlink="two", mode="600", owner=UID)])
    assert machine.tree()["current"][::2][:2] == ("two", UID)
    assert machine.tree()["two"] == before


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (file("/text", symlink="x"), "/text is a file, not a symlink"),
        (file("/link", contents="x"), "/link is a symlink, not a file"),
        (file("/etc", contents="x"), "/etc is a directory, not a file"),
        (file("/text/below"), "Not a directory"),
        (file("/loop/below"), "is in a loop"),
        (file("/new", owner="nobody"), "`nobody` is not in"),
    ],
)
def test_what_cannot_be_done_is_refused_before_anything_changes(machine, bad, cause):
    machine.write({**ACCOUNTS, "text": "x"})
    (machine / "link").symlink_to("text")
    (machine / "loop").symlink_to("loop")
    before = machine.tree(times=True)
    message = machine.refusal([file("/first"), bad])
    assert f"web.machine.yaml, line 1: file `{bad['name']}`: " in message and cause in message
    assert machine.tree(times=True) == before


def test_if_not_exists_leaves_everything_about_an_existing_path(machine):
    machine.write({"old": "mine"})
    machine.record("chroot")
    fields = {"contents": "new", "mode": "600", "if_not_exists": True}
    tasks = [file(path, **fields, on_change_execute=["notify", path]) for path in ["/old", "/new"]]
    assert list(machine.converge(tasks)) == ["/new"]
    assert machine.calls() == [f"chroot {machine.root} notify /new"]
    assert (machine / "old").read_text() == "mine"


def test_a_command_follows_any_change_and_has_no_shell(machine):
    machine.record("chroot", 'test "$FURROW_ROOT" = / && test -f "$1/a"')
    watched = file("/a", on_change_execute=["notify", "$HOME; *"])
    machine.converge([watched, file("/b", on_change_execute=[])])
    machine.converge([{**watched, "mode": "600"}])
    assert machine.calls() == [f"chroot {machine.root} notify $HOME; *"] * 2


@pytest.mark.parametrize(
    ("status", "cause"),
    [(125, "cannot change root directory"), (127, "failed to run command")],
)
def test_a_command_that_cannot_run_in_the_root_never_runs_on_the_host(machine, status, cause):
    machine.record("notify")
    machine.record("chroot", f"echo 'chroot: {cause}' >&2; exit {status}")
    message = machine.refusal([file("/a", on_change_execute=["notify"])])
    assert f"cannot run `notify` inside {machine.root} (chroot: {cause})" in message
    assert machine.calls() == [f"chroot {machine.root} notify"]


def test_a_failed_command_is_reported_with_what_was_done(machine):
    machine.record("chroot", "echo out; echo err >&2; exit 3")
    tasks = [file("/a", on_change_execute=["notify", "a b"]), file("/later")]
    report = json.loads(machine.run(tasks, "--json", ok=False).stdout)
    assert " notify 'a b'` failed (exit status: 3):\nout\nerr" in report["error"]["message"]
    assert [each["changes"] for each in report["tasks"]] == [["create the file"]]
    assert not (machine / "later").exists()


def test_a_dry_run_shows_a_unified_diff(machine):
    machine.write({"conf": "a\nb\n", "binary": "\0"})
    tasks = [file("/conf", contents="a\nc\n"), file("/binary", contents="x")]
    assert machine.run(tasks, "--dry-run").stdout == (
        "file /conf: rewrite the file\n--- /conf\n+++ /conf\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"
        "file /binary: rewrite the file\n/binary is too large to compare, or is not text\n"
        "Would change 2 of 2 tasks.\n"
    )


def test_a_directory_comes_before_what_it_holds(machine):
    tasks = [file("/d/f"), file("/d", type="directory", mode="700", if_not_exists=True)]
    assert list(machine.converge(tasks)) == ["/d", "/d/f"]
    assert machine.mode("d") == 0o700


def test_links_do_not_lead_out_of_the_root(machine):
    outside = machine.directory / "outside"
    outside.mkdir()
    (machine / "absolute").symlink_to(outside)
    (machine / "relative").symlink_to("../outside")
    machine.converge([file("/absolute/a"), file("/relative/b")])
    assert list(outside.iterdir()) == []
    assert (machine / f".{outside}/a").exists() and (machine / "outside/b").exists()


@pytest.mark.parametrize("algorithm", ["md5", "sha1", "sha256"])
def test_a_download_happens_once(machine, file_server, algorithm):
    fields = publish(file_server, b"\0\xffbytes", algorithm=algorithm)
    machine.converge(
        [file("/tool", source=fields["source"], hash=fields["hash"].upper(), mode=755)]
    )
    assert machine.tree()["tool"][:2] == (b"\0\xffbytes", "-rwxr-xr-x")
    assert file_server.asked == ["/file"]


@pytest.mark.parametrize(
    ("served", "cause"), [(b"other", "its hash is"), (None, "HTTP 404"), (302, "HTTP 302")]
)
def test_a_bad_download_keeps_the_old_file(machine, file_server, served, cause):
    fields = publish(file_server, b"wanted")
    if served == 302:
        file_server.statuses["/file"] = served
    else:
        file_server.files["/file"] = served
    machine.write({"tool": "old"})
    before = machine.tree()
    fields["source"] = fields["source"].replace("//", "//me:hunter2@")
    message = machine.refusal([file("/tool", **fields)])
    assert cause in message and "hunter2" not in message
    assert machine.tree() == before
