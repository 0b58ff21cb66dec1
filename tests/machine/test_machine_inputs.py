"""Reading a file of machine tasks, and the schema that describes one."""

import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from harness.machines import file, task
from infra.paths import EXAMPLES, ROOT

SCHEMA = json.loads((ROOT / "schemas/machine.schema.json").read_text(encoding="utf-8"))
VALIDATOR = Draft202012Validator(SCHEMA)
EXAMPLE = (EXAMPLES / "machine/web.machine.yaml").read_text(encoding="utf-8")
URL = "http://127.0.0.1/never-asked"

BAD_FOR_THE_SCHEMA = [
    (task("flie", "/a"), "did you mean `file`?"),
    (task("vpc", "main"), "belongs to a workspace"),
    (file("/a", content="x"), "did you mean `contents`?"),
    (file("a", path="etc/a"), "`path` must start with `/`"),
    (file("/a", type="socket"), "`type` must be file, directory or symlink"),
    *((file("/a", mode=mode), "must be octal") for mode in ["0688", "u+x", "17777", "+644", ""]),
    (file("/a", owner="u:g"), "separate fields"),
    (file("/a", on_change_execute="nginx -t"), "must be a list"),
    (file("/a", if_not_exists="maybe"), "must be true or false"),
    (file("/a", contents_from="keypair.web"), "certificate, private_key or authority"),
    (file("/a", source=URL), "Field is required: hash"),
    (file("/a", hash="a" * 32), "is that of a `source`"),
    (file("/a", source="ftp://127.0.0.1/a", hash="a" * 32), "http:// or https://"),
    *((file("/a", source=URL, hash=hash), "hexadecimal") for hash in ["a" * 33, "g" * 32]),
    *((task("package", name), "package's name") for name in ["--purge", "vim-", "../a", "a=1"]),
    *((task("service", name), "unit's name") for name in ["--now", "a/b", "web*"]),
    (task("service", "web", definition=""), "is empty"),
]
BAD_BEYOND_THE_SCHEMA = [
    (file("motd"), "the name is the path"),
    (file("/"), "something below"),
    (file("/a/../../b"), "must not contain `..`"),
    (file("/a", type="symlink"), "Field is required: symlink"),
    (file("/a", type="file", symlink="b"), "cannot be used with `type: file`"),
    (file("/a", type="directory", contents=""), "cannot be used with `type: directory`"),
    (file("/a", contents="", contents_from="secret.a"), "cannot be used with `contents`"),
    (file("/a", on_change_execute=[""]), "must be a program"),
    (file("again", path="//first/"), "also writes /first"),
    (file("/first/below"), "makes /first a file or link"),
    (task("package", "vim", version=">=2"), "exact Debian version"),
]


@pytest.mark.parametrize(("bad", "cause"), BAD_FOR_THE_SCHEMA + BAD_BEYOND_THE_SCHEMA)
def test_a_bad_task_is_refused_before_anything_changes(machine, bad, cause):
    message = machine.refusal(yaml.safe_dump({"tasks": [file("/first"), bad]}).encode())
    assert "web.machine.yaml, line " in message
    assert f"{bad['kind']} `{bad['name']}`: " in message and cause in message
    assert machine.tree() == {}


def test_the_schema_takes_the_example_and_refuses_bad_tasks():
    VALIDATOR.validate(yaml.safe_load(EXAMPLE))
    assert [bad for bad, _ in BAD_FOR_THE_SCHEMA if VALIDATOR.is_valid({"tasks": [bad]})] == []


def test_the_schema_has_the_kinds_and_fields_of_the_parser(machine):
    def offered(unknown):
        return set(machine.refusal([unknown]).strip().split("s are ")[1].split(", "))

    kinds = SCHEMA["properties"]["tasks"]["items"]["properties"]["kind"]["enum"]
    assert offered(task("zzz", "a")) == set(kinds)
    for kind in kinds:
        assert offered(task(kind, "a", zzz=0)) == SCHEMA["$defs"][kind]["properties"].keys()


@pytest.mark.parametrize("typed", ["0640", "640", "'640'", "0o640", "00640"])
def test_a_mode_is_octal_however_it_is_typed(machine, typed):
    machine.apply(f"tasks: [{{kind: file, name: /a, mode: {typed}}}]".encode())
    assert machine.mode("a") == 0o640


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_give_the_same_tasks(machine, encoding, line_end):
    def document(saved):
        return machine.home.run("machine", "cloud-init", machine.task_file(saved)).stdout

    text = EXAMPLE.replace("Hello", "Grüß")
    mark = "\ufeff" * (encoding == "utf-16-be")
    saved = (mark + text.replace("\n", line_end)).encode(encoding)
    assert document(saved) == document(text.encode())


def test_a_secret_needs_a_workspace(machine):
    message = machine.refusal([file("/a", contents_from="secret.token")])
    assert "uses secret.token" in message and "-w NAME" in message


def test_a_root_must_exist(machine):
    machine.root.rmdir()
    assert "--root must be a directory that exists" in machine.refusal([file("/a")])
