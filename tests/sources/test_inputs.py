"""Awkward inputs, all the way to the real engine. The renderer's tests have the formats."""

import io
import json
import os
import random
import resource
import subprocess
import tarfile
import unicodedata
import zipfile

import pytest

from harness import archive

ALPHABET = [
    *"ab 01\n\r\t\\\"'`$%{}#=,-~é\x01\x1b\x7f\x85\xa0\u2028\ufeff日😀\u0301",
    *("${", "%{", "$${", "%%{", "<<EOT\n", "\\n", "\\u0041", "/*", "//"),
]
FIXED = [
    *("012345678901", "08e30503", "1.10", "2024-01-15", "no", "true", "null", "[1]", '"q"', ""),
    *("ad\\Group", "${HOME}", "%{x}", "-----BEGIN KEY-----\nMIIB+/==\n-----END KEY-----\n"),
]


def echo(names):
    declarations = "".join(f'variable "{name}" {{ type = string }}\n' for name in names)
    values = ", ".join(f"{name} = var.{name}" for name in names)
    return f'{declarations}output "all" {{ value = {{ {values} }} }}'


def test_any_text_reaches_the_engine_unchanged(site, engine, source):
    home, chance = site.home(env={"FURROW_ENGINE": engine}), random.Random(7)
    texts = ["".join(chance.choices(ALPHABET, k=chance.randrange(12))) for _ in range(300)]
    texts = [unicodedata.normalize("NFC", text) for text in FIXED + texts]
    typed, saved, filed = ({f"{kind}{n}": text for n, text in enumerate(texts)} for kind in "tsf")
    files = {
        "main.tf": echo([*typed, *saved, *filed]),
        "furrow.yaml": json.dumps({"variables": saved, "var_files": ["values.tfvars.json"]}),
        "values.tfvars.json": json.dumps(filed),
    }
    home.apply(source(files), "w", *(f"--var={name}={text}" for name, text in typed.items()))
    assert home.outputs("w")["all"] == {**typed, **saved, **filed}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_give_the_clean_result(embedded, source, encoding):
    def saved(text):
        return text.replace("\n", " \r\n").encode(encoding)

    unquoted = dict(zip("abcde", FIXED, strict=False))
    lines = "".join(f"  {name}: {text}\n" for name, text in unquoted.items())
    files = {
        "main.tf": echo([*unquoted, "file", "automatic", "layered"]),
        "furrow.yaml": saved(
            f"# Café\nvar_files: [a.tfvars]\nvariables:\n{lines}  layered: yaml\n"
        ),
        "a.tfvars": saved('file = "é" # why\nlayered = "file"\n'),
        "z.auto.tfvars": saved('automatic = "ü"\nlayered = "automatic"\n'),
    }
    (embedded.directory / "s.yaml").write_bytes(saved("# Café\nauto_approve: true\n"))
    embedded.set("w", "--file", "s.yaml")
    embedded.run("apply", source(files), "-w", "w")
    expected = {**unquoted, "file": "é", "automatic": "ü", "layered": "yaml"}
    assert embedded.outputs("w")["all"] == expected


def test_a_monorepo_keeps_its_links_scripts_and_files_from_plan_to_apply(
    home, workspace, source, tmp_path
):
    long = "d" * 100 + "/" + "f" * 60
    configuration = f"""
    module "name" {{ source = "../modules/name" }}
    resource "terraform_data" "a" {{
      input = abspath(path.module)
      provisioner "local-exec" {{ command = "./run.sh > {tmp_path}/seen" }}
    }}
    output "all" {{ value = [module.name.a, file("files/{long}")] }}"""
    top = source(
        {
            "repo-1.0/app/main.tf": configuration,
            "repo-1.0/app/._main.tf": b"\x00\x05\x16\x07\xff",
            "repo-1.0/app/run.sh": "#!/bin/sh\ncat .terraform/made-at-plan\n",
            "repo-1.0/app/prerun.sh": "mkdir -p .terraform; echo kept > .terraform/made-at-plan",
            "repo-1.0/modules/name/main.tf": 'output "a" { value = "module" }',
            f"repo-1.0/common/files/{long}": "linked",
            "__MACOSX/._repo-1.0": "",
            ".DS_Store": "",
        }
    )
    (top / "repo-1.0/app/run.sh").chmod(0o755)
    (top / "repo-1.0/app/files").symlink_to("../common/files")
    (tmp_path / "download.bin").write_bytes(archive(top))

    assert "app" in home.run("plan", tmp_path / "download.bin", "-w", workspace, ok=False).stderr
    home.apply(tmp_path / "download.bin", workspace, "--directory", "app")
    assert home.outputs(workspace)["all"] == ["module", "linked"]
    assert (tmp_path / "seen").read_text() == "kept\n"
    assert home.plan(top / "repo-1.0/app", workspace)["status"] == "no_changes"


def test_an_import_a_move_or_an_output_alone_is_a_change(embedded, source):
    def changes(configuration):
        run = embedded.apply(source({"main.tf": configuration}), "w")
        assert run["status"] == "applied"
        return {kind: count for kind, count in run["changes"].items() if count}

    a, b = (f'resource "terraform_data" "{name}" {{}}\n' for name in "ab")
    assert changes(a + 'import {\n to = terraform_data.a\n id = "x"\n}') == {"import": 1}
    assert changes(b + "moved {\n from = terraform_data.a\n to = terraform_data.b\n}") == {
        "move": 1
    }
    assert changes(b + 'output "a" { value = 1 }') == {}
    assert embedded.resources("w") == {"terraform_data.b": "x"}


def test_addresses_are_printed_as_the_engine_reads_them(embedded, source):
    keys = json.dumps(["a.b", 'say "x"', "back\\slash", "$${x}", "line\nend", "é]"])
    configuration = f'resource "terraform_data" "a" {{ for_each = toset({keys}) }}'
    embedded.apply(source({"main.tf": configuration}), "w")
    addresses = embedded.run("state", "list", "-w", "w").stdout.splitlines()
    assert len(addresses) == 6
    embedded.run("state", "rm", *addresses, "-w", "w")
    assert embedded.resources("w") == {}


@pytest.mark.large
def test_megabytes_of_plan_output_and_log_pass(home, workspace, source):
    noise = "head -c 1000000 /dev/zero | tr '\\0' e >&2 & seq 20000; wait"
    configuration = 'output "big" { value = file("big") }'
    big = "".join(f"{n:099}\n" for n in range(70000))
    run = home.apply(source({"main.tf": configuration, "big": big, "prerun.sh": noise}), workspace)
    assert home.json("output", "big", "-w", workspace) == big
    assert f"{69999:099}" in home.run("run", "show", run["id"]).stdout
    log = home.run("run", "logs", run["id"]).stdout
    assert "\n20000\n" in log and "bytes cut]" in log


def tar_of(name, link=None):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("main.tf"))
        entry = tarfile.TarInfo(name)
        if link:
            entry.type, entry.linkname = tarfile.SYMTYPE, link
        tar.addfile(entry)
    return packed.getvalue()


def write_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        zipped.writestr("main.tf", "")
        with zipped.open("zeros", "w") as zeros:
            for _ in range(1025):
                zeros.write(bytes(1 << 20))


def write_crowd(path):
    with zipfile.ZipFile(path, "w") as zipped:
        for number in range(100_001):
            zipped.writestr(f"{number}.tf", "")


def write_giant(path):
    path.write_bytes(tar_of("a"))
    os.truncate(path, (256 << 20) + 1)


@pytest.mark.parametrize(
    ("write", "named"),
    [
        (lambda path: path.write_bytes(tar_of("../escape.tf")), "../escape.tf"),
        (lambda path: path.write_bytes(tar_of("outward", "../../other")), "outward"),
        (lambda path: path.write_bytes(tar_of("loop", "loop")), "loop"),
        (write_bomb, "1 GiB"),
        (write_crowd, "100000 entries"),
        (write_giant, "256 MiB"),
    ],
    ids=["escape", "link", "loop", "unpacked size", "entries", "size"],
)
def test_a_hostile_archive_is_refused_by_name_within_a_budget(embedded, write, named):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    write(embedded.directory / "upload")
    process = embedded.spawn(
        "render", "upload", "--out", "out", preexec_fn=cap, stdout=subprocess.DEVNULL
    )
    refusal = process.communicate()[1]
    assert process.returncode == 1 and named in refusal.replace(",", ""), refusal
    assert [path.name for path in (embedded.directory / "out").iterdir()] == ["results.json"]
