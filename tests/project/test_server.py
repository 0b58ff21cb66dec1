"""The harness's servers start beside hundreds of others that ask for any free port."""

import socket

from infra import server


def test_a_reserved_port_goes_only_to_the_server_that_names_it():
    reserved = {server.reserved_port() for _ in range(20)}
    for _ in range(20_000):
        with socket.create_server((server.LOOPBACK, 0)) as other:
            assert other.getsockname()[1] not in reserved
    for port in reserved:
        with socket.create_server((server.LOOPBACK, port)):
            socket.create_connection((server.LOOPBACK, port)).close()
