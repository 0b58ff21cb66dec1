"""A git checkout with a project file, and the command run inside it."""

import json
import subprocess

from harness import sources

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]


class Repository:
    """`@` in a file or an argument is a prefix of its own, since tests share a stack."""

    def __init__(self, home, root, prefix):
        self.home, self.root, self.prefix = home, root, prefix
        root.mkdir(exist_ok=True)
        self.git("init", "--initial-branch=main")
        home.directory = root

    def git(self, *args):
        done = subprocess.run([*GIT, *args], cwd=self.root, check=True, capture_output=True)
        return done.stdout.decode().strip()

    def write(self, files):
        sources.write(self.root, {name: self.fill(text) for name, text in files.items()})

    def commit(self, files, subject="Start"):
        self.write({".gitignore": ".terraform*\n*.tfstate*\n", **files})
        self.git("add", "--all")
        self.git("commit", "--message", subject)

    def fill(self, text):
        return str(text).replace("@", f"{self.prefix}-")

    def run(self, *args, **options):
        __tracebackhide__ = True
        return self.home.run(*map(self.fill, args), **options)

    def json(self, *args, **options):
        __tracebackhide__ = True
        return json.loads(self.run("--json", *args, **options).stdout)

    def by_name(self, items, field):
        return {it["workspace"].removeprefix(f"{self.prefix}-"): it[field] for it in items}

    def progress(self, rollout):
        return self.by_name(rollout["steps"], "progress")

    def run_of(self, rollout, name):
        return self.by_name(rollout["steps"], "run")[name]

    def output(self, name, output="value"):
        return self.home.outputs(self.fill(f"@{name}"))[output]
