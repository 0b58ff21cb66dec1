"""Runs `furrow import kubernetes`, and compares objects as the API gives them."""

import re

from harness.bare import Bare

ABSENT = "<absent>"
# What Kubernetes does when each is unset. `false` is the default of every other boolean.
DEFAULTS = {
    "allowPrivilegeEscalation": True,
    "automountServiceAccountToken": True,
    "backoffLimit": 6,
    "enableServiceLinks": True,
    "mountPropagation": "None",
    "operator": "Equal",
    "parallelism": 1,
    "stabilizationWindowSeconds": 300,
}
# The provider keeps these as sets, and their order means nothing to the cluster.
UNORDERED = {"apiGroups", "resourceNames", "resources", "verbs"}


class Importer:
    def __init__(self, home, cluster):
        self.home, self.cluster = home, cluster
        self.out = home.directory / "out"
        self.kubeconfig = cluster.kubeconfig(home.directory / "kubeconfig")
        home.env["KUBECONFIG"] = str(self.kubeconfig)

    def command(self, resources, *args):
        return ["import", "kubernetes", "--resources", resources, "--out", self.out, *args]

    def run(self, resources, *args, **options):
        __tracebackhide__ = True
        return self.home.run(*self.command(resources, *args), **options)

    def json(self, resources, *args, **options):
        __tracebackhide__ = True
        return self.home.json(*self.command(resources, *args), **options)

    def refusal(self, resources, *args, **options):
        """The error of an import that must end with status 1 and write nothing."""
        done = self.run(resources, *args, ok=False, **options)
        assert done.returncode == 1
        assert not self.out.exists()
        return done.stderr

    def bare(self, engine):
        """The engine in the output, with the home that holds the kubeconfig."""
        return Bare(engine, self.out, {"HOME": str(self.home.directory)})

    def edit(self, address, old, new):
        """Replaces the first `old` in that resource's block."""
        header = 'resource "{}" "{}" {{'.format(*address.split("."))
        (file,) = (file for file in self.out.glob("*.tf") if header in file.read_text())
        before, _, rest = file.read_text().partition(header)
        assert old in re.split(r"^}$", rest, flags=re.MULTILINE)[0], (address, old)
        file.write_text(before + header + rest.replace(old, new, 1))

    def snapshot(self, paths):
        """The leaves of each object, without what changes at every write."""
        found = {path: self.cluster.request("GET", path) for path in paths}
        for each in found.values():
            for key in ("generation", "managedFields", "resourceVersion"):
                each["metadata"].pop(key, None)
            each["metadata"].get("annotations", {}).pop(
                "deprecated.daemonset.template.generation", 0
            )
        return {path: dict(_leaves(each, ())) for path, each in found.items()}


def _leaves(value, path):
    if isinstance(value, list) and path[-1] in UNORDERED:
        yield path, sorted(value)
    elif value and isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*path, key))
    else:
        yield path, value


def differences(before, after):
    """For each object of two snapshots that differs, its (leaf, old, new)."""

    def of(old, new):
        pairs = ((leaf, old.get(leaf, ABSENT), new.get(leaf, ABSENT)) for leaf in {**old, **new})
        return [(leaf, was, now) for leaf, was, now in pairs if was != now]

    return {path: found for path in before if (found := of(before[path], after[path]))}


def named(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def config_map(name, data=None, **metadata):
    metadata["name"] = name
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data or {}}


def ids(summary):
    return [f"{each['resource']} {each['id']}" for each in summary["imported"]]
