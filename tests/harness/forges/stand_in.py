"""The part of a stand-in forge that is no API: a git repository, and what people do to it.

A page has two items, so that every list is paged.
"""

import base64
import itertools
import json
import re
import threading
import time
import uuid
from datetime import datetime, timezone
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import requests

from harness import git_servers
from harness.forges.hub import BOT, READER, WRITERS, Hub, serving
from harness.git_servers import git

PAGE = 2
USER_IDS = {user: number for number, user in enumerate([BOT, *WRITERS, READER], 1)}


class Refused(Exception):
    """With a status and a message."""


def route(method, pattern):
    def mark(function):
        function.route = (method, pattern)
        return function

    return mark


class StandIn(Hub):
    """`faults` are (status, headers) to answer the next calls with. `writes` lists furrow's."""

    account = BOT

    def __init__(self, site, name):
        super().__init__(directory := site.directory(), name)
        self.path, self.directory = f"{self.owner}/{name}", directory
        self.remote = directory / f"{self.path}.git"
        git(directory, "init", "--quiet", "--bare", "--initial-branch=main", self.remote)
        self.ids, self.lock = itertools.count(100), threading.RLock()
        self.pulls, self.hooks, self.states, self.faults, self.writes = {}, {}, {}, [], []
        self.origin = site.enter_context(serving(self.answer))
        self.url, self.credential = f"{self.origin}/{self.path}", self.new_credential()

    def new_credential(self):
        self.token = uuid.uuid4().hex
        return self.token

    def revoke(self):
        self.token = None

    def stamp(self, at):
        text = datetime.fromtimestamp(at or 0, timezone.utc).isoformat(timespec=self.precision)
        return at and text.replace("+00:00", "Z")

    def tip(self, branch):
        return git(self.remote, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def changed(self, pull, event):
        pull.updated_at = time.time()
        self.announce(event, pull)

    def announce(self, event, pull=None):
        for hook in list(self.hooks.values()):
            headers, body = self.delivery(hook, event, pull)
            session = requests.Session()
            session.trust_env = False
            options = {"data": body, "headers": headers}
            threading.Thread(target=session.post, args=[hook["url"]], kwargs=options).start()

    # What people do.

    def push(self, branch, files, target=None):
        commit = self.commit(branch, files)
        git(self.work, "push", "--quiet", self.remote, f"HEAD:{target or 'refs/heads/' + branch}")
        for pull in (it for it in self.pulls.values() if it.branch == branch and it.is_open):
            pull.versions.append((commit, time.time()))
            self.changed(pull, "pull")
        if branch == "main":
            self.announce("push")
        return commit

    def open(self, branch, base="main", user="ada"):
        number, head = len(self.pulls) + 1, git(self.work, "rev-parse", branch)
        pull = SimpleNamespace(number=number, branch=branch, base=base, user=user, is_open=True)
        pull.versions, pull.notes, pull.reviews = [(head, time.time())], [], []
        pull.merged_at = pull.merge_commit = pull.updated_at = None
        with self.lock:
            self.pulls[number] = pull
            self.changed(pull, "pull")
        return number

    def push_to_fork(self, files):
        return self.push("forked", files, "refs/forks/forked")

    def open_from_fork(self):
        return self.open("forked", user=READER)

    def add_approval(self, number, user):
        pull = self.pulls[number]
        review = {"id": next(self.ids), "user": user, "at": time.time()}
        pull.reviews.append(SimpleNamespace(**review, commit=pull.versions[-1][0]))

    def add_comment(self, number, user, text):
        now = time.time()
        note = SimpleNamespace(id=next(self.ids), user=user, text=text, at=now, updated_at=now)
        self.pulls[number].notes.append(note)
        self.changed(self.pulls[number], "comment")
        return note

    def edit(self, note_id, text):
        ((pull, note),) = (
            (p, n) for p in self.pulls.values() for n in p.notes if n.id == int(note_id)
        )
        if note.user != self.account:
            raise Refused(403, "Forbidden")
        note.text, note.updated_at = text, time.time()
        self.changed(pull, "comment")
        return note

    def edit_first_comment(self, number, _user, change):
        first = self.pulls[number].notes[0]
        self.edit(first.id, change(first.text))

    def merge(self, number):
        """As a squash, where the real Gitea makes a merge commit."""
        pull = self.pulls[number]
        git(self.work, "fetch", "--quiet", self.remote, pull.base)
        git(self.work, "checkout", "--quiet", "--detach", "FETCH_HEAD")
        git(self.work, "merge", "--quiet", "--squash", pull.versions[-1][0])
        git(self.work, "commit", "--quiet", "--allow-empty", f"--message=Merge {number}")
        with self.lock:
            git(self.work, "push", "--quiet", self.remote, f"HEAD:{pull.base}")
            pull.merged_at, pull.merge_commit = time.time(), self.tip(pull.base)
            self.close(number)
        self.announce("push")
        return pull.merge_commit

    def close(self, number):
        self.pulls[number].is_open = False
        self.changed(self.pulls[number], "pull")

    def comments(self, number):
        return [note.text for note in self.pulls[number].notes if note.user == self.account]

    def statuses(self, commit):
        return self.states.get(commit, {})

    def webhooks(self):
        return [hook["url"] for hook in self.hooks.values()]

    # What furrow reaches.

    def pull(self, number):
        if int(number) not in self.pulls:
            raise Refused(404, "Not Found")
        return self.pulls[int(number)]

    def answer(self, request, body):
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if not request.path.startswith(self.api):
            if (
                scheme != "Basic"
                or base64.b64decode(given).decode().partition(":")[2] != self.token
            ):
                return 401, {"WWW-Authenticate": 'Basic realm="git"'}, b""
            return git_servers.backend(self.directory, request, body, 2)
        with self.lock:
            try:
                return self.dispatch(request, given, json.loads(body or "null"))
            except Refused as refusal:
                return refusal.args[0], {}, json.dumps({"message": refusal.args[1]}).encode()

    def dispatch(self, request, bearer, body):
        if self.faults:
            return *self.faults.pop(0), b"{}"
        target = urlsplit(request.path)
        path, query = target.path.removeprefix(self.api), dict(parse_qsl(target.query))
        if not self.is_signed_in(path, bearer):
            raise Refused(401, "Bad credentials")
        for handler in (it for it in vars(type(self)).values() if hasattr(it, "route")):
            found = re.fullmatch(handler.route[1], path.replace(self.root, "ROOT"))
            if found and handler.route[0] == request.command:
                self.writes += [path] if request.command != "GET" and self.root in path else []
                answer, headers = handler(self, body or query, *found.groups()), {}
                if isinstance(answer, list):
                    page = int(query.get("page", 1))
                    if len(answer) > page * PAGE:
                        link = (
                            f"{self.origin}{target.path}?{urlencode({**query, 'page': page + 1})}"
                        )
                        headers["Link"] = f'<{link}>; rel="next"'
                    answer = answer[(page - 1) * PAGE :][:PAGE]
                return (
                    (204, {}, b"")
                    if answer is None
                    else (200, headers, json.dumps(answer).encode())
                )
        raise Refused(404, "Not Found")

    def is_signed_in(self, _path, bearer):
        return bearer == self.token
