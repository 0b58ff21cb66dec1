"""Installs whatever is missing into .local/. Needs only the standard library."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from infra import cloud_init, conda, releases, system
from infra.paths import (
    BIN,
    CLUSTER,
    CONFTEST,
    CROSS_VENV,
    GITEA,
    LINTERS,
    LOCAL,
    MIRROR,
    OLDER_ENGINES,
    ROOT,
    TERRAGRUNT,
    TOFU,
    UPGRADE_MIRROR,
    VENV,
)

_PINS: dict[str, Any] = json.loads((ROOT / "infra/versions.json").read_text())
OLDER_VERSIONS: dict[str, list[str]] = _PINS.pop("older_engines")
VERSIONS: dict[str, dict[str, str]] = _PINS
CONDA_NAMES = {"tofu": "opentofu", "terraform": "terraform"}
OLDEST_FOR_DEMO = (1, 6)
# Each engine looks for a provider under its own maker's name.
TOFU_ORIGIN, TERRAFORM_ORIGIN = "registry.opentofu.org", "registry.terraform.io"


def _engine_path(name: str, version: str) -> Path:
    if version == VERSIONS["engines"][name]:
        return BIN / name
    return OLDER_ENGINES / f"{CONDA_NAMES[name]}-{version}" / "bin" / name


# Every engine under test, by its label in the `engine` setting, such as `terraform@1.5.7`.
ALL_ENGINES: dict[str, Path] = {
    f"{CONDA_NAMES[name]}@{version}": _engine_path(name, version)
    for name, newest in VERSIONS["engines"].items()
    for version in [*OLDER_VERSIONS[name], newest]
}


def any_engine() -> Path:
    """An engine that is recent enough for the demo, installed only if the machine has none."""
    for found in filter(None, map(shutil.which, [str(TOFU), "tofu", "terraform"])):
        if _version(found) >= OLDEST_FOR_DEMO:
            return Path(found)
    return pinned_engine("tofu")


def pinned_engine(name: str) -> Path:
    return _engine(name, VERSIONS["engines"][name], conda.PREFIX)


def older_engines() -> None:
    """Each has a prefix of its own, because a prefix holds one version of a package."""
    for name, versions in OLDER_VERSIONS.items():
        for version in versions:
            _engine(name, version, _engine_path(name, version).parent.parent)


def _engine(name: str, version: str, prefix: Path) -> Path:
    path = _engine_path(name, version)
    wanted = tuple(map(int, version.split(".")))
    if _version(str(path)) == wanted:
        return path
    print(f"Installing {name} {version}", file=sys.stderr)
    if (found := shutil.which(name)) and _version(found) == wanted:
        _link(path, Path(found))
    elif conda.install([f"{CONDA_NAMES[name]}={version}"], prefix):
        if path != prefix / "bin" / name:
            _link(path, prefix / "bin" / name)
    else:
        releases.download(name, version, releases.host_platform(), path)
    return path


def providers() -> None:
    """Fills an unpacked mirror that serves both engines."""
    usual = {f"hashicorp/{name}": version for name, version in VERSIONS["providers"].items()}
    flat = VERSIONS["flat_providers"]
    pinned, mirror = {**usual, **flat}, MIRROR / TERRAFORM_ORIGIN
    if all((mirror / address / version).is_dir() for address, version in pinned.items()):
        return
    print(f"Installing providers: {', '.join(pinned)}", file=sys.stderr)
    prefix = conda.install([_package(*each) for each in usual.items()])
    cache = LOCAL / "providers"
    source = prefix / "plugins" / TERRAFORM_ORIGIN if prefix else _download_providers(pinned, cache)
    for address, version in flat.items() if prefix else ():
        _lay_out_flat_provider(address, version, source)
    # Hard links, because the engines do not follow symbolic ones when they search a mirror.
    shutil.rmtree(MIRROR, ignore_errors=True)
    for origin in (TOFU_ORIGIN, TERRAFORM_ORIGIN):
        shutil.copytree(source, MIRROR / origin, copy_function=os.link)


def older_providers() -> None:
    """Fills a mirror with two versions of each. In the usual one, a test could get the older."""
    providers()
    older = {f"hashicorp/{name}": version for name, version in VERSIONS["older_providers"].items()}
    newer = {
        f"hashicorp/{name}": VERSIONS["providers"][name] for name in VERSIONS["older_providers"]
    }
    mirror = UPGRADE_MIRROR / TERRAFORM_ORIGIN
    if all((mirror / a / version).is_dir() for a, version in [*older.items(), *newer.items()]):
        return
    print(f"Installing older providers: {', '.join(older)}", file=sys.stderr)
    prefix = conda.install([_package(*each) for each in older.items()], LOCAL / "older-providers")
    cache = LOCAL / "older-downloads"
    source = prefix / "plugins" / TERRAFORM_ORIGIN if prefix else _download_providers(older, cache)
    shutil.rmtree(UPGRADE_MIRROR, ignore_errors=True)
    for origin in (TOFU_ORIGIN, TERRAFORM_ORIGIN):
        for root, pinned in ((source, older), (MIRROR / origin, newer)):
            for folder in (Path(*each) for each in pinned.items()):
                shutil.copytree(
                    root / folder, UPGRADE_MIRROR / origin / folder, copy_function=os.link
                )


def _package(address: str, version: str) -> str:
    return f"terraform-provider-{address.split('/')[1]}={version}"


def _lay_out_flat_provider(address: str, version: str, mirror: Path) -> None:
    """conda-forge's older packages are a bare program, and want an old Terraform beside them."""
    prefix = conda.install([_package(address, version)], LOCAL / "flat-providers")
    if prefix is None:
        raise SystemExit(f"conda could not install {address} {version}")
    place = mirror / address / version / releases.host_platform()
    place.mkdir(parents=True, exist_ok=True)
    for program in (prefix / "bin").glob(f"terraform-provider-{address.split('/')[1]}_*"):
        shutil.copy(program, place)


def _download_providers(pinned: dict[str, str], cache: Path) -> Path:
    # `init` leaves providers unpacked. `providers mirror` leaves zips, which every run of every
    # test would have to unpack again.
    cache.mkdir(parents=True, exist_ok=True)
    required = {a.split("/")[1]: {"source": a, "version": v} for a, v in pinned.items()}
    with tempfile.TemporaryDirectory() as directory:
        configuration = {"terraform": {"required_providers": required}}
        Path(directory, "main.tf.json").write_text(json.dumps(configuration))
        subprocess.run(
            [pinned_engine("tofu"), "init", "-input=false"],
            cwd=directory,
            env={**os.environ, "TF_PLUGIN_CACHE_DIR": str(cache)},
            check=True,
        )
    return cache / TOFU_ORIGIN


def conda_programs(group: str, prefix: Path) -> None:
    """One group of infra/versions.json, of programs that have no other source."""
    pinned, records = VERSIONS[group], prefix / "conda-meta"
    if all(any(records.glob(f"{name}-{version}-*")) for name, version in pinned.items()):
        return
    names = " and ".join(pinned)
    print(f"Installing {names}", file=sys.stderr)
    if not conda.install([f"{name}={version}" for name, version in pinned.items()], prefix):
        raise SystemExit(f"install micromamba, which gets {names} from conda-forge")


def python_packages(venv: Path, manifest: str) -> None:
    requirements, installed = ROOT / "infra" / manifest, venv / "installed.txt"
    if installed.exists() and installed.read_text() == requirements.read_text():
        return
    print(f"Installing infra/{manifest}", file=sys.stderr)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", "-r", requirements], check=True)
    shutil.copyfile(requirements, installed)


def _version(engine: str) -> tuple[int, ...]:
    """Empty when there is no such engine."""
    try:
        environment = {**os.environ, "CHECKPOINT_DISABLE": "1"}
        text = subprocess.check_output(
            [engine, "version"], env=environment, stderr=subprocess.DEVNULL, text=True
        )
    except (OSError, subprocess.CalledProcessError):
        return ()
    match = re.search(r"v(\d+)\.(\d+)\.(\d+)", text)
    return tuple(map(int, match.groups())) if match else ()


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(target)


PARTS: dict[str, Callable[[], object]] = {
    "tofu": lambda: pinned_engine("tofu"),
    "terraform": lambda: pinned_engine("terraform"),
    # Its package brings a Terraform, which must not replace the pinned one.
    "terragrunt": lambda: conda_programs("terragrunt", TERRAGRUNT.parent.parent),
    "providers": providers,
    "older-engines": older_engines,
    "older-providers": older_providers,
    "cluster": lambda: conda_programs("cluster", CLUSTER),
    "conftest": lambda: conda_programs("conftest", CONFTEST.parent.parent),
    "gitea": lambda: conda_programs("gitea", GITEA.parent.parent),
    "linters": lambda: conda_programs("linters", LINTERS),
    "system": system.install,
    "cloud-init": cloud_init.install,
    "python": lambda: python_packages(VENV, "requirements.txt"),
    "cross": lambda: python_packages(CROSS_VENV, "requirements-cross.txt"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    for part in parser.parse_args().parts:
        PARTS[part]()
