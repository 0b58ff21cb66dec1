"""A real Gitea on loopback."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import time

import requests

from harness.forges.hub import BOT, READER, WRITERS, Hub
from harness.git_servers import git
from harness.waiting import wait_until
from infra import server
from infra.paths import GITEA

NOBODY = 65534
PASSWORD = "not-a-secret"
MERGE = {"Do": "merge"}
CHECK_SECONDS = 20
SETTINGS = """WORK_PATH = {directory}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
; On a busy machine the default, half a second, loses writes that nothing repeats.
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 30
[api]
MAX_RESPONSE_ITEMS = 2
[log]
LEVEL = Warn
"""


class Gitea:
    def __init__(self, origin, directory):
        self.origin, self.directory, self.session = origin, directory, requests.Session()
        self.session.trust_env = False
        self.tokens = {BOT: self.new_token(BOT, "admin")}
        for user in [*WRITERS, READER]:
            self.add_user(user)
            self.tokens[user] = self.new_token(user, "tests")

    def add_user(self, user):
        account = {"username": user, "email": f"{user}@example.com", "password": PASSWORD}
        self.call(BOT, "POST", "/admin/users", {**account, "must_change_password": False})

    def new_token(self, user, name, scopes=("all",)):
        url, fields = f"{self.origin}/api/v1/users/{user}/tokens", {"name": name, "scopes": scopes}
        return self.session.post(url, json=fields, auth=(user, PASSWORD)).json()["sha1"]

    def send(self, user, method, path, body=None):
        headers = {"Authorization": f"token {self.tokens[user]}"}
        return self.session.request(
            method, f"{self.origin}/api/v1{path}", json=body, headers=headers
        )

    def call(self, *request):
        answer = self.send(*request)
        assert answer.ok, (request, answer.text)
        return answer.json() if answer.content else None

    def mark_mergeable(self, pull_id):
        """Its check for conflicts can fail or stay queued for good, and no route restarts that.

        The merge itself still fails on a real conflict.
        """
        path = self.directory / "data/gitea.db"
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as database, database:
            database.execute("UPDATE pull_request SET status = 2 WHERE id = ?", [pull_id])


@contextlib.contextmanager
def running(directory):
    port = server.reserved_port()
    (directory / "app.ini").write_text(SETTINGS.format(directory=directory, port=port))
    # It refuses to run as root, and another user may not reach into the checkout.
    user = NOBODY if os.geteuid() == 0 else None
    command = [shutil.copy(GITEA, directory), "--config", str(directory / "app.ini")]
    for path in (directory, directory / "app.ini") if user else ():
        os.chown(path, user, user)
    environment = {"PATH": os.environ["PATH"], "HOME": str(directory), "USER": "nobody"}
    account = ["--username", BOT, "--password", PASSWORD, "--email", "bot@example.com", "--admin"]
    for arguments in (["migrate"], ["admin", "user", "create", *account]):
        subprocess.run(
            [*command, *arguments], env=environment, user=user, cwd=directory, check=True
        )
    address = (server.LOOPBACK, port)
    with server.serving([*command, "web"], environment, address, directory / "gitea.log", user):
        yield Gitea(f"http://127.0.0.1:{port}", directory)


class GiteaHub(Hub):
    kind = "gitea"
    lets_authors_approve = False

    def __init__(self, gitea, directory, name):
        super().__init__(directory, name)
        self.gitea, self.root = gitea, f"/repos/{BOT}/{name}"
        self.url, self.remote = f"{gitea.origin}/{BOT}/{name}", self.remote_of("ada")
        self.credential = self.new_credential()
        gitea.call(BOT, "POST", "/user/repos", {"name": name, "private": True})
        for user, permission in {**dict.fromkeys(WRITERS, "write"), READER: "read"}.items():
            self.call(BOT, "PUT", f"/collaborators/{user}", {"permission": permission})

    def new_credential(self):
        """With no more scopes than the manual asks for."""
        scopes = ["write:repository", "write:issue", "read:user"]
        return self.gitea.new_token(BOT, self.name, scopes)

    def revoke(self):
        url = f"{self.gitea.origin}/api/v1/users/{BOT}/tokens/{self.name}"
        self.gitea.session.delete(url, auth=(BOT, PASSWORD)).raise_for_status()

    def remote_of(self, user, owner=BOT):
        login = f"//{user}:{self.gitea.tokens[user]}@"
        return f"{self.gitea.origin}/{owner}/{self.name}.git".replace("//", login)

    def call(self, user, method, path, body=None):
        return self.gitea.call(user, method, self.root + path, body)

    def push(self, branch, files, remote=None, target=None):
        commit = self.commit(branch, files)
        git(self.work, "push", "--quiet", remote or self.remote, f"HEAD:{target or branch}")
        # Gitea learns of a push a moment later.
        if not remote:
            path = f"{self.root}/branches/{branch}"
            wait_until(lambda: commit in self.gitea.send(BOT, "GET", path).text)
        return commit

    def open(self, branch, base="main", user="ada"):
        return self.call(user, "POST", "/pulls", {"head": branch, "base": base, "title": branch})[
            "number"
        ]

    def push_to_fork(self, files):
        self.gitea.send(READER, "POST", f"{self.root}/forks", {})
        return self.push("forked", files, self.remote_of(READER, READER))

    def open_from_fork(self):
        return self.open(f"{READER}:forked", user=READER)

    def add_approval(self, number, user):
        self.call(user, "POST", f"/pulls/{number}/reviews", {"event": "APPROVED", "body": "Good"})

    def add_comment(self, number, user, text):
        self.call(user, "POST", f"/issues/{number}/comments", {"body": text})

    def edit_first_comment(self, number, user, change):
        first = self.call(BOT, "GET", f"/issues/{number}/comments")[0]
        self.call(user, "PATCH", f"/issues/comments/{first['id']}", {"body": change(first["body"])})

    def merge(self, number):
        """It refuses until it has checked for conflicts."""
        path, refusals, start = f"/pulls/{number}", set(), time.monotonic()

        def merged():
            if time.monotonic() - start > CHECK_SECONDS:
                self.gitea.mark_mergeable(self.call(BOT, "GET", path)["id"])
            refusals.add(self.gitea.send("ada", "POST", f"{self.root}{path}/merge", MERGE).text)
            return self.call(BOT, "GET", path)["merge_commit_sha"]

        try:
            return wait_until(merged, 180, 0.3)
        except AssertionError:
            lines = (self.gitea.directory / "gitea.log").read_text().splitlines()
            errors = [line for line in lines if "[E]" in line][-20:]
            raise AssertionError(f"Gitea did not merge {number}: {refusals}\n{errors}") from None

    def close(self, number):
        self.call("ada", "PATCH", f"/pulls/{number}", {"state": "closed"})

    def comments(self, number):
        found = self.call(BOT, "GET", f"/issues/{number}/comments")
        return [each["body"] for each in found if each["user"]["login"] == BOT]

    def statuses(self, commit):
        found = self.call(BOT, "GET", f"/commits/{commit}/status")["statuses"] or []
        return {each["context"]: each["status"] for each in found}

    def webhooks(self):
        return [hook["config"]["url"] for hook in self.call(BOT, "GET", "/hooks")]
