"""A stand-in for GitHub Enterprise Server, written from its REST reference."""

import base64
import hmac
import json
import time
import uuid

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from harness.forges.hub import BOT, WRITERS
from harness.forges.stand_in import USER_IDS, Refused, StandIn, route

APP_ID = "Iv23example"
EVENTS = {"pull": "pull_request", "comment": "issue_comment", "push": "push"}


def unpadded(text):
    return base64.urlsafe_b64decode(text + "==")


class GithubHub(StandIn):
    kind, api, owner, precision = "github", "/api/v3", "acme", "seconds"
    lets_authors_approve = False

    def __init__(self, site, name, as_app=False):
        self.as_app, self.root = as_app, f"/repos/acme/{name}"
        super().__init__(site, name)
        if as_app:
            self.account, self.connect_options = f"{BOT}[bot]", ("--app-id", APP_ID)

    def new_credential(self):
        if not self.as_app:
            return super().new_credential()
        self.key, self.token = rsa.generate_private_key(65537, 2048), uuid.uuid4().hex
        formats = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
        return self.key.private_bytes(*formats, serialization.NoEncryption()).decode()

    def is_signed_in(self, path, bearer):
        if not (path.startswith("/app") or path.endswith("/installation")):
            return bearer == self.token
        signed, _, signature = bearer.rpartition(".")
        self.key.public_key().verify(
            unpadded(signature), signed.encode(), padding.PKCS1v15(), hashes.SHA256()
        )
        header, claims = (json.loads(unpadded(part)) for part in signed.split("."))
        is_current = claims["iat"] <= time.time() < claims["exp"] <= time.time() + 600
        return self.token and header["alg"] == "RS256" and claims["iss"] == APP_ID and is_current

    def delivery(self, hook, event, pull):
        payload = {"repository": {"full_name": self.path, "default_branch": "main"}}
        if event == "push":
            payload["ref"] = "refs/heads/main"
        elif event == "pull":
            payload["pull_request"] = self.show_pull(pull)
        else:
            payload["issue"] = {"number": pull.number, "pull_request": {"url": ""}}
        assert EVENTS[event] in hook["events"]
        body = json.dumps(payload).encode()
        signature = hmac.new(hook["secret"].encode(), body, "sha256").hexdigest()
        return {"X-GitHub-Event": EVENTS[event], "X-Hub-Signature-256": f"sha256={signature}"}, body

    def show_user(self, login):
        return {"id": USER_IDS.get(login, 99), "login": login}

    def show_pull(self, pull):
        head = {"ref": pull.branch, "sha": pull.versions[-1][0]}
        return {
            "number": pull.number,
            "title": pull.branch,
            "state": "open" if pull.is_open else "closed",
            "user": self.show_user(pull.user),
            "head": {**head, "repo": {"id": 2 if pull.branch == "forked" else 1}},
            "base": {"ref": pull.base, "sha": self.tip(pull.base), "repo": {"id": 1}},
            "updated_at": self.stamp(pull.updated_at),
            "merged_at": self.stamp(pull.merged_at),
            # Until the merge it is that of a trial merge.
            "merge_commit_sha": pull.merge_commit or "f" * 40,
        }

    def show_note(self, note):
        times = {"created_at": self.stamp(note.at), "updated_at": self.stamp(note.updated_at)}
        return {"id": note.id, "user": self.show_user(note.user), "body": note.text, **times}

    @route("GET", "/user")
    def get_user(self, _):
        if self.as_app:
            raise Refused(403, "Resource not accessible by integration")
        return self.show_user(BOT)

    @route("GET", "/app")
    def get_app(self, _):
        return {"slug": BOT}

    @route("GET", "ROOT/installation")
    def get_installation(self, _):
        return {"id": 7}

    @route("POST", "/app/installations/7/access_tokens")
    def create_token(self, fields):
        assert fields == {"repositories": [self.name]}
        return {"token": self.token}

    @route("GET", "ROOT")
    def get_repository(self, _):
        return {"full_name": self.path, "default_branch": "main"}

    @route("GET", "ROOT/branches/(.+)")
    def get_branch(self, _, name):
        if not self.tip(name):
            raise Refused(404, "Branch not found")
        return {"name": name, "commit": {"sha": self.tip(name), "node_id": ""}}

    @route("GET", "ROOT/pulls")
    def list_pulls(self, query):
        assert (query["state"], query["sort"], query["direction"]) == ("all", "updated", "desc")
        return [
            self.show_pull(it) for it in sorted(self.pulls.values(), key=lambda it: -it.updated_at)
        ]

    @route("GET", r"ROOT/pulls/(\d+)")
    def get_pull(self, _, number):
        return self.show_pull(self.pull(number))

    @route("GET", r"ROOT/pulls/(\d+)/reviews")
    def list_reviews(self, _, number):
        pending = {"id": 1, "user": self.show_user(BOT), "state": "PENDING", "commit_id": None}
        return [pending] + [
            {
                "id": it.id,
                "user": self.show_user(it.user),
                "state": "APPROVED",
                "commit_id": it.commit,
                "submitted_at": self.stamp(it.at),
            }
            for it in self.pull(number).reviews
        ]

    @route("GET", "ROOT/collaborators/(.+)/permission")
    def get_permission(self, _, login):
        return {"permission": "write" if login in WRITERS else "read"}

    @route("GET", r"ROOT/issues/(\d+)/comments")
    def list_comments(self, _, number):
        return [self.show_note(note) for note in self.pull(number).notes]

    def text_of(self, fields):
        if len(fields["body"]) > 65536:
            raise Refused(422, "Body is too long")
        return fields["body"]

    @route("POST", r"ROOT/issues/(\d+)/comments")
    def create_comment(self, fields, number):
        return self.show_note(self.add_comment(int(number), self.account, self.text_of(fields)))

    @route("PATCH", r"ROOT/issues/comments/(\d+)")
    def update_comment(self, fields, note_id):
        return self.show_note(self.edit(note_id, self.text_of(fields)))

    @route("POST", "ROOT/statuses/(.+)")
    def create_status(self, fields, commit):
        if (
            fields["state"] not in ("error", "failure", "pending", "success")
            or len(fields["description"]) > 140
        ):
            raise Refused(422, "Validation Failed")
        self.states.setdefault(commit, {})[fields["context"]] = fields["state"]
        return fields

    @route("GET", "ROOT/hooks")
    def list_hooks(self, _):
        return [{"id": key, "config": {"url": hook["url"]}} for key, hook in self.hooks.items()]

    @route("POST", "ROOT/hooks")
    def create_hook(self, fields):
        if fields["config"]["url"] in self.webhooks() or fields["name"] != "web":
            raise Refused(422, "Validation Failed")
        assert fields["config"]["content_type"] == "json"
        self.hooks[next(self.ids)] = {**fields["config"], "events": fields["events"]}
        return {}

    @route("DELETE", r"ROOT/hooks/(\d+)")
    def delete_hook(self, _, key):
        del self.hooks[int(key)]
