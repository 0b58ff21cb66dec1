"""Configurations for furrow to run."""

import io
import tarfile


def write(directory, files):
    """Fills `directory` from {relative path: text or bytes}."""
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def archive(directory):
    """The contents of `directory` as the bytes of a .tar.gz."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for path in sorted(directory.iterdir()):
            tar.add(path, arcname=path.name)
    return packed.getvalue()


def script(path, body):
    """A shell script that can be run, such as a wrapper around an engine."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)
