"""Builds the runner image."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from infra.paths import ROOT

RUNNERS = ("render", "sync", "plan", "apply", "runner")


def build(
    tag: str,
    binaries: Path,
    tofu: Path,
    tofu_version: str,
    base: str | None,
    providers: Path | None = None,
    terragrunt: Path | None = None,
) -> None:
    """`providers` is a mirror, which a cold runner then need not download."""
    arguments = [f"OPENTOFU_VERSION={tofu_version}", *([f"BASE_IMAGE={base}"] if base else [])]
    files = {f"programs/furrow-{name}": binaries / f"furrow-{name}" for name in RUNNERS}
    files[f"tofu-{tofu_version}"] = tofu
    if terragrunt:
        files["programs/terragrunt"] = terragrunt
    with tempfile.TemporaryDirectory() as context:
        shutil.copy(ROOT / "infra/Dockerfile", context)
        # A folder, because a Dockerfile cannot copy a file only if it is there.
        programs = Path(context, "programs")
        programs.mkdir()
        for name, source in files.items():
            # Lambda's user does not own the files, whatever the builder's umask was.
            Path(shutil.copy(source, Path(context, name))).chmod(0o755)
        mirror = Path(context, "providers")
        mirror.mkdir()
        if providers:
            shutil.copytree(providers, mirror, dirs_exist_ok=True)
        for path in [mirror, *mirror.rglob("*"), programs]:
            path.chmod(0o755)
        options = [f"--build-arg={argument}" for argument in arguments]
        subprocess.run(["docker", "build", *options, "--tag", tag, context], check=True)
