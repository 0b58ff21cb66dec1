"""A stand-in for GitLab, written from its REST reference. Its project lies in a subgroup."""

import json

from harness.forges.hub import BOT, READER, WRITERS
from harness.forges.stand_in import USER_IDS, Refused, StandIn, route

EVENTS = {"pull": "merge_requests_events", "comment": "note_events", "push": "push_events"}
STATES = {"pending": "pending", "running": "pending", "success": "success", "failed": "failure"}
REQUEST = r"ROOT/merge_requests/(\d+)"


class GitlabHub(StandIn):
    kind, api, owner, precision = "gitlab", "/api/v4", "acme/platform", "milliseconds"
    lets_authors_approve = True

    def __init__(self, site, name):
        self.root = f"/projects/acme%2Fplatform%2F{name}"
        super().__init__(site, name)

    def delivery(self, hook, event, pull):
        assert hook[EVENTS[event]]
        number = {"iid": pull and pull.number}
        payload = {
            "push": {"object_kind": "push", "ref": "refs/heads/main"},
            "pull": {"object_kind": "merge_request", "object_attributes": number},
            "comment": {
                "object_kind": "note",
                "object_attributes": {"id": 1},
                "merge_request": number,
            },
        }[event]
        payload["project"] = {"path_with_namespace": self.path, "default_branch": "main"}
        return {"X-Gitlab-Token": hook["token"]}, json.dumps(payload).encode()

    def show_user(self, name):
        return {"id": USER_IDS[name], "username": name, "state": "active"}

    def show_request(self, pull):
        return {
            "iid": pull.number,
            "title": pull.branch,
            "state": "opened" if pull.is_open else "merged" if pull.merged_at else "closed",
            "author": self.show_user(pull.user),
            "sha": pull.versions[-1][0],
            "source_branch": pull.branch,
            "target_branch": pull.base,
            "source_project_id": 2 if pull.branch == "forked" else 1,
            "target_project_id": 1,
            "updated_at": self.stamp(pull.updated_at),
            "merged_at": self.stamp(pull.merged_at),
            "merge_commit_sha": None,
            "squash_commit_sha": pull.merge_commit,
        }

    def show_note(self, note):
        """A review is a system note."""
        return {
            "id": note.id,
            "author": self.show_user(note.user),
            "body": getattr(note, "text", "approved this merge request"),
            "system": not hasattr(note, "text"),
            "created_at": self.stamp(note.at),
            "updated_at": self.stamp(getattr(note, "updated_at", note.at)),
        }

    @route("GET", "/user")
    def get_user(self, _):
        return self.show_user(BOT)

    @route("GET", "ROOT")
    def get_project(self, _):
        return {"path_with_namespace": self.path, "default_branch": "main"}

    @route("GET", "ROOT/repository/branches/([^/]+)")
    def get_branch(self, _, name):
        if not self.tip(name):
            raise Refused(404, "404 Branch Not Found")
        return {"name": name, "commit": {"id": self.tip(name)}}

    @route("GET", "ROOT/merge_requests")
    def list_requests(self, query):
        assert (query["state"], query["order_by"], query["sort"]) == ("all", "updated_at", "desc")
        return [
            self.show_request(it)
            for it in sorted(self.pulls.values(), key=lambda it: -it.updated_at)
        ]

    @route("GET", REQUEST)
    def get_request(self, _, number):
        return self.show_request(self.pull(number))

    @route("GET", f"{REQUEST}/approvals")
    def get_approvals(self, _, number):
        users = {review.user for review in self.pull(number).reviews}
        return {"approved_by": [{"user": self.show_user(user)} for user in users]}

    @route("GET", f"{REQUEST}/reviewers")
    def list_reviewers(self, *_):
        return [{"user": self.show_user(user), "state": "unreviewed"} for user in WRITERS]

    @route("GET", f"{REQUEST}/versions")
    def list_versions(self, _, number):
        versions = reversed(self.pull(number).versions)
        return [
            {"head_commit_sha": commit, "created_at": self.stamp(at)} for commit, at in versions
        ]

    @route("GET", r"ROOT/members/all/(\d+)")
    def get_member(self, _, user_id):
        (user,) = (name for name, number in USER_IDS.items() if number == int(user_id))
        return {**self.show_user(user), "access_level": 20 if user == READER else 30}

    @route("GET", f"{REQUEST}/notes")
    def list_notes(self, query, number):
        pull, is_newest_first = self.pull(number), query.get("sort") != "asc"
        notes = sorted(pull.notes + pull.reviews, key=lambda it: it.at, reverse=is_newest_first)
        return [self.show_note(note) for note in notes]

    def text_of(self, fields):
        assert not any(line.startswith("/") for line in fields["body"].splitlines()), (
            "a quick action"
        )
        return fields["body"]

    @route("POST", f"{REQUEST}/notes")
    def create_note(self, fields, number):
        return self.show_note(self.add_comment(int(number), BOT, self.text_of(fields)))

    @route("PUT", REQUEST + r"/notes/(\d+)")
    def update_note(self, fields, _, note_id):
        return self.show_note(self.edit(note_id, self.text_of(fields)))

    @route("POST", "ROOT/statuses/(.+)")
    def create_status(self, fields, commit):
        states, state = self.states.setdefault(commit, {}), STATES[fields["state"]]
        if states.get(fields["name"]) == state == "pending":
            raise Refused(400, "Cannot transition status via :run from :running")
        states[fields["name"]] = state
        return fields

    @route("GET", "ROOT/hooks")
    def list_hooks(self, _):
        return [{"id": key, "url": hook["url"]} for key, hook in self.hooks.items()]

    @route("POST", "ROOT/hooks")
    def create_hook(self, fields):
        self.hooks[next(self.ids)] = fields
        return {}

    @route("DELETE", r"ROOT/hooks/(\d+)")
    def delete_hook(self, _, key):
        del self.hooks[int(key)]
