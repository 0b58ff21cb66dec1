"""The shape of the repository, as docs/architecture.md gives it."""

import graphlib
import re
import subprocess

import pytest

from infra.paths import ROOT

FOLDERS = "cli crates docs events examples functions infra schemas shared tests"
CRATES = [ROOT / "shared", ROOT / "cli", *ROOT.glob("crates/*"), *ROOT.glob("functions/*")]
# Imports that may close a circle, as (crate, from, to), each with its reason.
ALLOWED = {
    ("tasks", "block", "need"): "A block names what it needs, and the answer completes the block.",
    ("tasks", "recorded", "kinds"): "Kinds read the state's record, which holds only their types.",
    ("kubernetes", "output", "draft"): "A draft is in the output's syntax, and files hold drafts.",
    ("tools", "cache", "providers"): "The cache installs providers, and keeps their schemas.",
    ("worker", "init", "tasks"): "`init` needs the tasks' providers, and tasks need `init` done.",
}


def test_the_top_level_has_ten_folders():
    files = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    folders = {name.split("/")[0] for name in files if "/" in name and name[0] != "."}
    assert folders == set(FOLDERS.split())


def code(path):
    """A file without its tests and comments."""
    text = re.split(r"#\[cfg\(test\)\]\nmod \w+ \{", path.read_text())[0]
    return re.sub(r"//.*", "", text)


def first_names(text):
    """The first name of each path that begins with `crate::`."""
    for single, group in re.findall(r"\bcrate::(?:(\w+)|\{([^;]*)\};)", text):
        yield from [single] if single else re.findall(r"(?:^|,)\s*(\w+)", group)


def imports(source):
    """For each top module, the others that it names, directly or through a re-export."""
    root = code(next(path for name in ("lib.rs", "main.rs") if (path := source / name).exists()))
    modules = re.findall(r"(?m)^(?<!#\[cfg\(test\)\]\n)(?:pub )?mod (\w+);", root)
    home = {module: module for module in modules}
    for module, names in re.findall(r"use (?:crate::|self::)?(\w+)::([^;]+);", root):
        if module in modules:
            home = dict.fromkeys(re.findall(r"\w+", names), module) | home
    graph = {}
    for module in modules:
        files = [*source.glob(f"{module}.rs"), *(source / module).rglob("*.rs")]
        texts = (code(file) for file in files if not re.search(r"/tests(\.rs$|/)", str(file)))
        named = {home.get(name) for text in texts for name in first_names(text)}
        graph[module] = named - {None, module}
    return graph


@pytest.mark.parametrize("crate", CRATES, ids=lambda path: path.name)
def test_modules_import_each_other_in_no_circle(crate):
    graph = imports(crate / "src")
    for name, importer, imported in ALLOWED:
        if name == crate.name:
            graph[importer].remove(imported)
    graphlib.TopologicalSorter(graph).prepare()
