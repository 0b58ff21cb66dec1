"""`cargo install` gives one binary that works away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import tarfile
import uuid
from pathlib import Path

import pytest

from infra.paths import EXAMPLES, LOCAL, ROOT, TARGET

pytestmark = pytest.mark.timeout(1800)


def run(*command, cwd, **variables):
    subprocess.run(command, cwd=cwd, env={**os.environ, **variables}, check=True)


def cargo(*arguments, cwd):
    # Sharing the build directory reuses the compiled dependencies. The target directory is
    # separate, or the new binary would replace the one that other tests are running.
    directories = {"CARGO_BUILD_BUILD_DIR": str(TARGET), "CARGO_TARGET_DIR": str(cwd / "target")}
    # Cargo hashes a wrapper's path, but not a git checkout's, into the names of artifacts.
    (wrapper := cwd / "env").symlink_to(shutil.which("env"))
    env = {**os.environ, "CARGO_INCREMENTAL": "0", **directories}
    env["RUSTC_WORKSPACE_WRAPPER"] = str(wrapper)
    command = ["cargo", *arguments, "--message-format=json-render-diagnostics"]
    done = subprocess.run(command, cwd=cwd, env=env, stdout=subprocess.PIPE, text=True)
    # No later run can use what was built from this path.
    for message in map(json.loads, done.stdout.splitlines()):
        if message["reason"] == "compiler-artifact" and "+file://" in message["package_id"]:
            for name in message["filenames"]:
                Path(name).unlink(missing_ok=True)
    done.check_returncode()


@pytest.fixture
def scratch():
    """A new path every time, or cargo would take an earlier snapshot's artifacts for fresh."""
    directory = LOCAL / "install" / uuid.uuid4().hex
    directory.mkdir(parents=True)
    yield directory
    shutil.rmtree(directory)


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
def test_installs_from_git(scratch, embedded):
    """The packages are made from such a repository too, and each test compiles every crate."""
    url = snapshot(scratch / "repository").as_uri()
    options = ["--debug", "--locked", "--root", embedded.directory]
    cargo("install", "--git", url, "furrow-cli", *options, cwd=scratch)
    assert_applies_an_example(embedded)


def test_installs_from_packages(scratch, embedded):
    repository = snapshot(scratch / "repository")
    run("cargo", "package", "--workspace", "--no-verify", "--target-dir", scratch, cwd=repository)
    for crate in (scratch / "package").glob("*.crate"):
        with tarfile.open(crate) as archive:
            archive.extractall(scratch / "crates", filter="data")
    crates = {path.name.rsplit("-", 1)[0]: path for path in (scratch / "crates").iterdir()}
    cli = crates.pop("furrow-cli")

    # The sibling crates are not published, so their unpacked packages stand in for them.
    patches = "".join(f'{name}.path = "{path}"\n' for name, path in crates.items())
    lock = cli / "Cargo.lock"
    published = r'(name = "furrow-.*"\nversion = .*\n)source = .*\nchecksum = .*\n'
    lock.write_text(re.sub(published, r"\1", lock.read_text()))
    # A package has no profiles, and other profiles would mean compiling everything again.
    workspace = (ROOT / "Cargo.toml").read_text()
    profiles = "".join(re.findall(r"(?ms)^\[profile\..*?(?=^\[|\Z)", workspace))
    with (cli / "Cargo.toml").open("a") as manifest:
        manifest.write(f"\n[workspace]\n\n[patch.crates-io]\n{patches}\n{profiles}")

    cargo(
        "install", "--path", cli, "--debug", "--locked", "--root", embedded.directory, cwd=scratch
    )
    assert_applies_an_example(embedded)
