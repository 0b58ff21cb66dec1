"""The regional `addresses` and `regionOperations` of Compute Engine's v1 API, on loopback."""

import contextlib
import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

PATH = re.compile(r"/compute/v1/(projects/[^/]+/regions/[^/]+)/(\w+)(?:/([^/]+))?(?:/(\w+))?")
SITE = "https://www.googleapis.com/compute/v1"


class Compute:
    def __init__(self):
        self.endpoint = None
        self.addresses = {}
        self.writes = []
        self._numbers = itertools.count(1)
        self._pending = {}

    def reserve(self, place, name, **fields):
        number = next(self._numbers)
        self.addresses[place, name] = {
            "kind": "compute#address",
            "id": str(number),
            "name": name,
            "address": f"203.0.113.{number}",
            "addressType": "EXTERNAL",
            "networkTier": "PREMIUM",
            "status": "RESERVED",
            "labelFingerprint": "42WmSpB8rSM=",
            "creationTimestamp": "2026-01-01T00:00:00.000-00:00",
            **fields,
            "region": f"{SITE}/{place}",
            "selfLink": f"{SITE}/{place}/addresses/{name}",
        }
        return self.addresses[place, name]

    def answer(self, method, url, body):
        """None is a 404."""
        match = PATH.fullmatch(url.path)
        place, collection, name, verb = match.groups() if match else [None] * 4
        if method != "GET":
            self.writes.append((method, url.path))
        found = self.addresses.get((place, name))
        match method, collection, name, verb:
            case "GET", "operations", _, None:
                self._pending.pop(name, lambda: None)()
                return self._operation(place, name, "DONE")
            case "GET", "addresses", None, None:
                wanted = re.search(r'"(.*)"', parse_qs(url.query)["filter"][0])[1]
                listed = self.addresses.get((place, wanted))
                return {"kind": "compute#addressList", **({"items": [listed]} if listed else {})}
            case "GET", "addresses", _, None:
                return found
            case "POST", "addresses", None, None:
                return self._later(place, lambda: self.reserve(place, **body))
            case "POST", "addresses", _, "setLabels" if found:
                return self._later(place, lambda: found.update(labels=body.get("labels", {})))
            case "DELETE", "addresses", _, None if found:
                return self._later(place, lambda: self.addresses.pop((place, name)))

    def _later(self, place, effect):
        """Nothing happens until the caller has waited for the operation."""
        name = f"operation-{next(self._numbers)}"
        self._pending[name] = effect
        return self._operation(place, name, "RUNNING")

    def _operation(self, place, name, status):
        links = {"region": f"{SITE}/{place}", "selfLink": f"{SITE}/{place}/operations/{name}"}
        return {"kind": "compute#operation", "name": name, "status": status, **links}


@contextlib.contextmanager
def serving():
    compute = Compute()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = compute.answer(self.command, urlsplit(self.path), json.loads(sent or "{}"))
            missing = {"error": {"code": 404, "message": "The resource was not found"}}
            body = json.dumps(answer or missing).encode()
            self.send_response(200 if answer else 404)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        compute.endpoint = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield compute
        finally:
            server.shutdown()
