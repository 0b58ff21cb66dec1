"""The cloud that the engine manages in tests. It is never furrow's own store."""

import contextlib
import sys

from infra import isolation, local_stack, server


class Moto:
    def __init__(self, endpoint):
        self.endpoint = endpoint

    def client(self, service):
        return local_stack.client(service, self.endpoint)


@contextlib.contextmanager
def running(directory):
    host, port = server.LOOPBACK, server.free_port()
    command = [sys.executable, "-m", "moto.server", "--host", host, "--port", str(port)]
    environment = {**isolation.environment(), "DOCKER_HOST": f"unix://{directory}/no-docker.sock"}
    with server.serving(command, environment, (host, port), directory / "moto.log"):
        yield Moto(f"http://{host}:{port}")
