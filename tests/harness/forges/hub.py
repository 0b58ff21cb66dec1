"""What the forges' test doubles share: a working copy, and a loopback server."""

import contextlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import sources
from harness.downloads import secure
from harness.git_servers import git

# `bot` is furrow's account, and `eve` can only read.
WRITERS = ["ada", "bob", "cat"]
READER, BOT = "eve", "bot"


def read():
    """furrow counts no answer that has the very second of its own comment."""
    time.sleep(1.05 - time.time() % 1)


class Hub:
    """`@` in a file is a prefix of its own, since tests share a stack."""

    connect_options = ()

    def __init__(self, directory, name):
        self.name, self.work = name, directory / "work"
        self.work.mkdir()
        git(self.work, "init", "--quiet", "--initial-branch=main")

    def fill(self, text):
        return str(text).replace("@", f"{self.name}-")

    def approve(self, number, user):
        read()
        self.add_approval(number, user)

    def comment(self, number, user, text):
        read()
        self.add_comment(number, user, text)

    def commit(self, branch, files):
        """On top of the branch or, for a new one, of the forge's `main`. None deletes a file."""
        if git(self.work, "branch", "--list", branch) and branch != "main":
            git(self.work, "checkout", "--quiet", branch)
        elif git(self.work, "branch", "--list"):
            git(self.work, "fetch", "--quiet", self.remote, "main")
            git(self.work, "checkout", "--quiet", "-B", branch, "FETCH_HEAD")
        for name in (name for name, text in files.items() if text is None):
            (self.work / name).unlink()
        sources.write(self.work, {k: self.fill(v) for k, v in files.items() if v is not None})
        git(self.work, "add", "--all")
        git(self.work, "commit", "--quiet", "--allow-empty", f"--message=Change {branch}")
        return git(self.work, "rev-parse", "HEAD")

    def set_origin(self):
        git(self.work, "remote", "add", "origin", self.url)

    def propose(self, branch, files, base="main"):
        self.push(branch, files)
        return self.open(branch, base)


@contextlib.contextmanager
def serving(answer, certificate=None):
    """Yields the origin. `answer(request, body)` gives a status, headers and a body.

    The headers are a mapping, or pairs.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(
                self, self.rfile.read(int(self.headers.get("Content-Length", 0)))
            )
            self.send_response(status)
            pairs = headers.items() if isinstance(headers, dict) else headers
            for name, value in [*pairs, ("Content-Length", len(body))]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        if certificate:
            secure(listener, certificate)
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if certificate else 'http'}://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()
