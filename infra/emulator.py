"""Runs ministack, which stands in for AWS, with IAM enforced.

As a script it runs the given command with FURROW_TEST_AWS_ENDPOINT naming a fresh emulator.
"""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from infra import isolation, server
from infra.paths import MIRROR, ROOT, TOFU


@contextlib.contextmanager
def running(directory: Path, host: str = server.LOOPBACK) -> Iterator[str]:
    """Yields the endpoint. The emulator keeps its log and all its files in `directory`."""
    port = server.reserved_port(host)
    endpoint = f"http://{host}:{port}"
    # Functions inherit this environment.
    environment = {
        **isolation.environment(endpoint),
        "AUTH": "true",
        "BIND_HOST": host,
        "GATEWAY_PORT": str(port),
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        # With a daemon in reach, it would remove the containers of any other ministack.
        "DOCKER_HOST": f"unix://{directory}/no-docker.sock",
        "HOME": str(directory),
        "TMPDIR": str(directory),
        "PYTHONPATH": str(ROOT),
    }
    command = [sys.executable, "-m", "infra.emulator_process"]
    with server.serving(command, environment, (host, port), directory / "emulator.log"):
        yield endpoint


def main(command: list[str]) -> int:
    with tempfile.TemporaryDirectory() as directory, running(Path(directory)) as endpoint:
        environment = {
            **isolation.environment(endpoint),
            "FURROW_TEST_AWS_ENDPOINT": endpoint,
            "FURROW_ENGINE": str(TOFU),
            "FURROW_PROVIDER_MIRROR": str(MIRROR),
        }
        return subprocess.run(command, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
