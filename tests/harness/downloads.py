"""A loopback server of files, which stands in for a provider registry or an engine's releases."""

import contextlib
import datetime
import http.server
import ipaddress
import ssl
import threading

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from infra.server import LOOPBACK


def secure(server, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    # A browser opens connections that it does not use, and those must not hold up the others.
    server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)


class Downloads(http.server.ThreadingHTTPServer):
    """Serves `files`, which is {path: bytes}, and lists in `asked` each path asked for."""

    def __init__(self, certificate=None):
        super().__init__((LOOPBACK, 0), _Handler)
        self.files, self.statuses, self.asked = {}, {}, []
        self.url = f"{'https' if certificate else 'http'}://{LOOPBACK}:{self.server_port}"
        if certificate:
            secure(self, certificate)

    def zips_sent(self):
        return sum(path.endswith(".zip") for path in self.asked)


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.server.files.get(self.path)
        self.send_response(self.server.statuses.get(self.path, 404 if body is None else 200))
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(certificate=None):
    with Downloads(certificate) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def write_certificate(path):
    """A self-signed one for loopback, with its key."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    names = [x509.IPAddress(ipaddress.ip_address(LOOPBACK)), x509.DNSName("localhost")]
    address = x509.SubjectAlternativeName(names)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path
