"""Downloads an engine from its makers and checks it against their published checksums."""

import hashlib
import io
import platform
import urllib.request
import zipfile
from pathlib import Path

SITES = {
    "tofu": "https://github.com/opentofu/opentofu/releases/download/v{version}",
    "terraform": "https://releases.hashicorp.com/terraform/{version}",
}


def host_platform() -> str:
    """This machine as the engines name it, such as `linux_amd64`."""
    machine = platform.machine().lower()
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)
    return f"{platform.system().lower()}_{architecture}"


def download(engine: str, version: str, target: str, destination: Path) -> None:
    site = SITES[engine].format(version=version)
    name = f"{engine}_{version}_{target}.zip"
    checksums = _get(f"{site}/{engine}_{version}_SHA256SUMS").decode()
    archive = _get(f"{site}/{name}")
    if [hashlib.sha256(archive).hexdigest(), name] not in map(str.split, checksums.splitlines()):
        raise SystemExit(f"{site}/{name} does not match its published checksum")

    # The rename keeps an interrupted download from passing for an installed engine.
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_suffix(".partial")
    partial.write_bytes(zipfile.ZipFile(io.BytesIO(archive)).read(engine))
    partial.chmod(0o755)
    partial.replace(destination)


def _get(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            return bytes(response.read())
    except OSError as error:
        raise SystemExit(f"could not download {url}: {error}") from error
