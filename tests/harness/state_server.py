"""A loopback server for the engine's `http` backend, as GitLab has one."""

import base64
import contextlib
import http.server
import threading

from infra.server import LOOPBACK


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(self.server.states.get(self.path, b""))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.states[self.path.partition("?")[0]] = body
        self.answer(b"")

    do_LOCK = do_UNLOCK = do_GET

    def answer(self, body):
        who = base64.b64decode(
            self.headers.get("Authorization", "").removeprefix("Basic ")
        ).decode()
        self.server.asked.append((self.command, self.path, who))
        self.send_response(200 if who == self.server.credentials else 401)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving_states(credentials=""):
    """Its `states` are bytes by path, and `asked` lists each method, path and USER:PASSWORD."""
    with http.server.ThreadingHTTPServer((LOOPBACK, 0), _Handler) as server:
        server.states, server.asked, server.credentials = {}, [], credentials
        server.url = f"http://{LOOPBACK}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
