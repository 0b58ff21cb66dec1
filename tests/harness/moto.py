"""The cloud that the engine manages in tests. It is never furrow's own store."""

import contextlib
import sys
from pathlib import Path

from infra import isolation, local_stack, server


class Moto:
    def __init__(self, endpoint):
        self.endpoint = endpoint

    def client(self, service):
        return local_stack.client(service, self.endpoint)


@contextlib.contextmanager
def running(directory):
    host, port = server.LOOPBACK, server.reserved_port()
    command = [
        sys.executable,
        "-P",
        str(Path(__file__).with_name("moto_process.py")),
        host,
        str(port),
    ]
    environment = {**isolation.environment(), "DOCKER_HOST": f"unix://{directory}/no-docker.sock"}
    environment["MOTO_PORT"] = str(port)
    with server.serving(command, environment, (host, port), directory / "moto.log"):
        yield Moto(f"http://{host}:{port}")
