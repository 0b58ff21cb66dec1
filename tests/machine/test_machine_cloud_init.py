"""`furrow machine cloud-init`. Every document here has passed `cloud-init schema`."""

import json

from harness import instances
from harness.cloud_config import boot, generate
from harness.machines import GID, UID, Machine, deb, file, publish, task
from infra.paths import EXAMPLES

AWKWARD = '/srv/it\'s a "name" $(touch x) `id` \\ ${y}: #é\u2028😀'
EXISTING = {"kept": "mine", "any": "mine", "dir/x": "", "tool": "old"}


def comparable(machine):
    """Without dpkg's records, and with links as the machine itself would see them."""
    return {
        path: (holds.removeprefix(str(machine.root)) if isinstance(holds, str) else holds, *rest)
        for path, (holds, *rest) in machine.tree().items()
        if not path.startswith(("var/log", "var/lib/dpkg/"))
    }


def test_two_boots_give_the_tree_that_apply_gives(machine, file_server, tmp_path):
    owned, once = {"owner": UID, "group": GID}, {"if_not_exists": True, "mode": "640"}
    download = publish(file_server, b"\0binary")
    archive = deb(tmp_path, "tool", "1.0").read_bytes()
    tasks = [
        task("service", "web", definition="[Service]\nExecStart=/tool\n"),
        file(f"{AWKWARD}/text", contents="${x} é\r\n", mode="4750", **owned),
        file(AWKWARD, type="directory", mode="750", group=GID),
        file(f"{AWKWARD}/link", symlink="-odd 'target'", owner=UID),
        file(f"{AWKWARD}/download", **download, mode="700", **owned),
        file(
            f"{AWKWARD}/once", contents="new", **once, **owned, on_change_execute=["mkdir", "a b"]
        ),
        file("/kept", contents="new", **once, on_change_execute=["touch", "never"]),
        file("/dir", type="directory", **once),
        file("/once/link", symlink="/dir", **once),
        file("/once/download", **download, **once),
        file("/current", symlink="dir"),
        file("/tool", **publish(file_server, b"new", "/tool", "md5")),
        file("/any", mode="600"),
        file("/deep/er/empty"),
        file("/blank", contents="", on_change_execute=["touch", "no", "1:30", "~"]),
        task("package", "tool", version="1.0", **publish(file_server, archive, "/deb", "sha1")),
    ]
    booted = Machine(machine.home, tmp_path / "booted")
    for each in (machine, booted):
        each.boot()
        each.write(EXISTING)
        (each / "tool").chmod(0o711)
        (each / "current").symlink_to("run")
    # The root has no programs, and these commands name only relative paths.
    machine.record("chroot", 'cd "$1" && shift && exec "$@"')
    machine.apply(tasks)
    document = generate(booted, tasks)
    for downloads in (4, 0):
        file_server.asked.clear()
        assert boot(booted, document) == []
        assert comparable(booted) == comparable(machine)
        assert len(file_server.asked) == downloads
    assert booted.apply(tasks) == {}


def test_the_shape_of_a_document(machine):
    assert generate(machine, []) == {"package_update": False}
    tasks = [
        task("service", "a"),
        task("service", "b", running=False),
        task("service", "c", manage_state=False),
        file("/etc/a", contents="hi", mode="600", owner="u", group="g"),
        task("package", "curl"),
        task("package", "jq", version="1.10"),
    ]
    written = {"encoding": "b64", "owner": "root:root", "permissions": "0600"}
    assert generate(machine, tasks) == {
        "package_update": True,
        "packages": ["curl", ["jq", "1.10"]],
        "write_files": [{"path": "/etc/a", "content": "aGk=", **written}],
        "runcmd": [
            ["chown", "u:g", "/etc/a"],
            ["systemctl", "daemon-reload"],
            ["systemctl", "enable", "a"],
            ["systemctl", "start", "--no-block", "a"],
            ["systemctl", "disable", "b"],
            ["systemctl", "stop", "--no-block", "b"],
        ],
    }


def test_a_boot_replaces_nothing_that_it_should_not(machine, file_server):
    wrong = {**publish(file_server, b"other"), "hash": "0" * 64}
    machine.write(EXISTING)
    before = machine.tree()
    tasks = [
        task("package", "tool", **wrong),
        file("/tool", **wrong, on_change_execute=["touch", "never"]),
        file("/dir", symlink="kept"),
    ]
    failures = boot(machine, generate(machine, tasks))
    assert [x.split(": ")[-1] for x in failures] == ["wrong hash\n", "wrong hash\n", "not a link\n"]
    assert {k: v for k, v in machine.tree().items() if not k.startswith("var")} == before
    assert not any(call.startswith("dpkg ") for call in machine.calls())


def test_a_large_file_is_warned_of_and_then_refused(machine):
    def run(size, **options):
        path = machine.task_file([file("/large", contents="x" * size)])
        return machine.home.run("machine", "cloud-init", path, **options)

    assert generate(machine, [file("/large", contents="x" * (256 << 10))])["write_files"]
    assert "EC2 takes 16384" in run(256 << 10).stderr
    refused = run((256 << 10) + 1, ok=False)
    assert "file `/large`" in refused.stderr and "256 KiB" in refused.stderr and not refused.stdout


def test_the_example_is_accepted(machine):
    document = generate(machine, (EXAMPLES / "machine/web.machine.yaml").read_bytes())
    assert ["systemctl", "start", "--no-block", "hello"] in document["runcmd"]


def test_a_directory_that_would_always_seem_to_exist_is_refused(machine):
    tasks = [file("/d/f", contents=""), file("/d", type="directory", mode=700, if_not_exists=True)]
    refused = machine.home.run("machine", "cloud-init", machine.task_file(tasks), ok=False)
    assert "remove that directory's `if_not_exists`" in refused.stderr


def test_a_document_is_an_instances_init_with_nothing_evaluated(machine):
    tasks = [file("/a", symlink="%{if x}", on_change_execute=["echo", "${x}"])]
    generate(machine, tasks)
    document = machine.home.json("machine", "cloud-init", machine.task_file(tasks))["document"]
    spec = instances.spec(type="aws_instance", body={"ami": "ami-1"}, Init=document)
    command = ["instance", "provision", "-", "--dry-run", "-w", "w"]
    made = machine.home.json(*command, input=json.dumps(spec))
    assert json.dumps(document.replace("${", "$${").replace("%{", "%%{")) in json.dumps(made)
