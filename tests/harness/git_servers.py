"""Private git repositories on loopback, over HTTP with a password and over SSH with a key.

Run as a program, it serves the Rust tests: each line of stdin is a call, answered by one line.
"""

import asyncio
import base64
import json
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import asyncssh

# The developer's own git settings must not reach the fixtures.
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}


def git(path, *arguments):
    command = ["git", "-C", path, *arguments]
    return subprocess.check_output(command, env=ENVIRONMENT, text=True).strip()


def repository(path, files, branch="main", tag=None, annotated=False, submodules=None):
    """Commits {path: text} on `branch`, making what is missing, and returns the commit.

    A new branch starts from `main`, which is the default. `submodules` is {path: (url, commit)}.
    """
    path = Path(path)
    if not path.exists():
        path.mkdir(parents=True)
        git(path, "init", "--quiet", "--initial-branch=main")
    exists = git(path, "branch", "--list", branch)
    git(path, "checkout", "--quiet", *([] if exists else ["-b"]), branch)
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(text.encode())
        git(path, "add", "--force", name)
    for name, (url, commit) in (submodules or {}).items():
        git(path, "config", "--file=.gitmodules", f"submodule.{name}.path", name)
        git(path, "config", "--file=.gitmodules", f"submodule.{name}.url", url)
        git(path, "update-index", "--add", "--cacheinfo", f"160000,{commit},{name}")
        git(path, "add", ".gitmodules")
    git(path, "commit", "--quiet", "--allow-empty", f"--message=Change {branch}")
    if tag:
        git(path, "tag", *(["--message=A release"] if annotated else []), tag)
    commit = git(path, "rev-parse", "HEAD")
    if git(path, "branch", "--list", "main"):
        git(path, "checkout", "--quiet", "main")
    return commit


@dataclass
class Server:
    prefix: str
    host: str = ""
    """With its port, as a credential for it is named."""
    logins: list[str] = field(default_factory=list)
    """Each `user:password` or public key that a client has offered."""
    private_key: str = ""
    known_hosts: str = ""
    change_host_key: Callable[[], None] | None = None

    def url(self, name):
        return f"{self.prefix}{self.host}/{name}"


@contextmanager
def http_server(root, user=None, password="", status=None, redirect=None, protocol=2):
    """Serves the repositories under `root`. With no `user`, the password is a token for anyone.

    Given a `status` or an origin to `redirect` to, it answers with that instead.
    """
    server = Server("http://")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            encoded = self.headers.get("Authorization", "").removeprefix("Basic ")
            login = base64.b64decode(encoded).decode()
            name, _, given = login.partition(":")
            if login:
                server.logins.append(login)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if redirect:
                self.answer(302, {"Location": redirect + self.path})
            elif not login or given != password or user not in (None, name):
                self.answer(401, {"WWW-Authenticate": 'Basic realm="git"'})
            elif status:
                # A careless server, which repeats what it was sent.
                self.answer(status, {"Content-Type": "text/plain"}, f"not for {login}".encode())
            else:
                self.answer(*backend(root, self, body, protocol))

        do_POST = do_GET

        def answer(self, code, headers, body=b""):
            self.send_response(code)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        server.host = f"127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            listener.shutdown()


def backend(root, request, body, protocol):
    path, _, query = request.path.partition("?")
    variables = {
        "GIT_PROJECT_ROOT": str(root),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", "") if protocol == 2 else "",
        "REQUEST_METHOD": request.command,
        "PATH_INFO": unquote(path),
        "QUERY_STRING": query,
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
    }
    command = ["git", "http-backend"]
    output = subprocess.run(command, input=body, env=ENVIRONMENT | variables, capture_output=True)
    head, _, content = output.stdout.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return int(headers.pop("Status", "200")[:3]), headers, content


@contextmanager
def ssh_server(root):
    """Serves the repositories under `root` to whoever holds its `private_key`."""
    host_key, user_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    server = Server("ssh://git@", private_key=user_key.export_private_key().decode())

    class Gate(asyncssh.SSHServer):
        def public_key_auth_supported(self):
            return True

        def validate_public_key(self, username, key):
            server.logins.append(key.export_public_key().decode())
            return key.public_data == user_key.public_data

    async def upload_pack(session):
        path = Path(root) / shlex.split(session.command)[1].lstrip("/")
        variables = ENVIRONMENT | {"GIT_PROTOCOL": session.env.get("GIT_PROTOCOL", "")}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        child = await asyncio.create_subprocess_exec(
            "git", "upload-pack", path, env=variables, **pipes
        )
        feeding = asyncio.create_task(_copy(session.stdin, child.stdin))
        feeding.add_done_callback(lambda _: child.stdin.close())
        await asyncio.gather(
            _copy(child.stdout, session.stdout), _copy(child.stderr, session.stderr)
        )
        feeding.cancel()
        session.exit(await child.wait())

    async def listen():
        options = {"server_host_keys": [host_key], "encoding": None, "gss_host": None}
        return await asyncssh.create_server(
            Gate, "127.0.0.1", 0, process_factory=upload_pack, config=None, **options
        )

    loop = asyncio.new_event_loop()
    listener = loop.run_until_complete(listen())
    server.host = f"127.0.0.1:{listener.get_port()}"
    server.change_host_key = lambda: listener.update(
        server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")]
    )
    public_key = host_key.export_public_key().decode()
    server.known_hosts = f"[127.0.0.1]:{listener.get_port()} {public_key}"
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield server
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        listener.close()
        loop.close()


async def _copy(reader, writer):
    while chunk := await reader.read(65536):
        writer.write(chunk)


if __name__ == "__main__":
    servers = []
    with ExitStack() as running:
        for line in sys.stdin:
            function, arguments = json.loads(line)
            if function == "repository":
                answer = repository(**arguments)
            elif function == "logins":
                answer = next(server.logins for server in servers if server.host == arguments)
            else:
                start = {"http_server": http_server, "ssh_server": ssh_server}[function]
                servers.append(running.enter_context(start(**arguments)))
                answer = {**vars(servers[-1]), "change_host_key": None}
            print(json.dumps(answer), flush=True)
