"""`cargo install` gives one binary that works away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from infra.paths import EXAMPLES, LOCAL, ROOT, TARGET

pytestmark = pytest.mark.timeout(1800)


def run(*command, cwd, **variables):
    subprocess.run(command, cwd=cwd, env={**os.environ, **variables}, check=True)


def install(*source, home, cwd):
    """Returns the files that were built from local paths."""
    # Sharing the build directory reuses the compiled dependencies. The target directory is
    # separate, or the new binary would replace the one that other tests are running.
    directories = {"CARGO_BUILD_BUILD_DIR": str(TARGET), "CARGO_TARGET_DIR": str(cwd / "target")}
    # Cargo hashes a wrapper's path, but not a git checkout's, into the names of artifacts.
    if not (wrapper := cwd / "env").exists():
        wrapper.symlink_to(shutil.which("env"))
    env = {**os.environ, "CARGO_INCREMENTAL": "0", **directories}
    env["RUSTC_WORKSPACE_WRAPPER"] = str(wrapper)
    command = ["cargo", "install", *source, "--debug", "--locked", "--root", home.directory]
    command.append("--message-format=json-render-diagnostics")
    messages = map(json.loads, subprocess.check_output(command, cwd=cwd, env=env).splitlines())
    artifacts = (each for each in messages if each["reason"] == "compiler-artifact")
    return [name for it in artifacts if "+file://" in it["package_id"] for name in it["filenames"]]


def snapshot(repository):
    """A repository of the working tree, so that uncommitted changes are tested too."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    identity = {"NAME": "test", "EMAIL": "test@example.com", "DATE": "2026-01-01T00:00:00Z"}
    variables = {
        f"GIT_{who}_{field}": value
        for who in ("AUTHOR", "COMMITTER")
        for field, value in identity.items()
    }
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Snapshot"]):
        run("git", *arguments, cwd=repository, GIT_CONFIG_GLOBAL=os.devnull, **variables)
    return repository


def assert_applies_an_example(embedded):
    embedded.binary = embedded.directory / "bin/furrow"
    shutil.copytree(EXAMPLES / "hello", embedded.directory / "hello")
    embedded.run("apply", "hello", "-w", "hello", "--var", "name=installer", "--auto-approve")
    assert embedded.json("output", "-w", "hello")["greeting"]["value"] == "Hello, installer!"


@pytest.mark.matrix_only
def test_installs_from_git(tmp_path, embedded):
    """Each commit has a checkout of its own, so this compiles every crate every time."""
    url = snapshot(tmp_path / "repository").as_uri()
    for name in install("--git", url, "furrow-cli", home=embedded, cwd=tmp_path):
        Path(name).unlink(missing_ok=True)
    assert_applies_an_example(embedded)


def update(directory, files):
    """Leaves the files that are right alone, so that cargo compiles only what has changed."""
    for path in list(directory.rglob("*")):
        if path.is_file() and files.get(str(path.relative_to(directory))) != path.read_bytes():
            path.unlink()
    for name, body in files.items():
        if not (path := directory / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(body)


@pytest.mark.large
def test_installs_from_packages(tmp_path, embedded):
    flags = ["--workspace", "--no-verify", "--allow-dirty", "--exclude-lockfile"]
    run("cargo", "package", *flags, "--target-dir", tmp_path, cwd=ROOT)
    files, crates = {}, LOCAL / "install/crates"
    for crate in (tmp_path / "package").glob("*.crate"):
        with tarfile.open(crate) as archive:
            files |= {it.name: archive.extractfile(it).read() for it in archive if it.isfile()}
    folders = sorted({name.split("/")[0] for name in files})
    folders = {folder.rsplit("-", 1)[0]: folder for folder in folders}
    cli = folders.pop("furrow-cli")

    # The sibling crates are not published, so their unpacked packages stand in for them.
    patches = "".join(f'{name}.path = "../{folder}"\n' for name, folder in folders.items())
    # A package has no profiles, and other profiles would mean compiling everything again.
    workspace = (ROOT / "Cargo.toml").read_text()
    profiles = "".join(re.findall(r"(?ms)^\[profile\..*?(?=^\[|\Z)", workspace))
    additions = f"\n[workspace]\n\n[patch.crates-io]\n{patches}\n{profiles}"
    files[f"{cli}/Cargo.toml"] += additions.encode()
    files[f"{cli}/Cargo.lock"] = (ROOT / "Cargo.lock").read_bytes()
    update(crates, files)
    run("cargo", "update", "--workspace", "--offline", cwd=crates / cli)

    install("--path", crates / cli, home=embedded, cwd=crates.parent)
    assert_applies_an_example(embedded)
