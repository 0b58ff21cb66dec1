"""An import, beside one plan of its result and beside an import of a tenth as many objects."""

from benchmark.meter import measure
from harness import cluster
from harness.importer import Importer, config_map, named
from infra.paths import MIRROR

SMALL, LARGE = 200, 2000
KINDS = "configmaps,deployments,roles,serviceaccounts,services"


def application(name):
    """One object of each of the five kinds."""
    labels = {"app": name}
    container = {
        "name": "main",
        "image": f"{name}:1",
        "ports": [{"containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": name}}],
    }
    pod = {
        "metadata": {"labels": labels},
        "spec": {"serviceAccountName": name, "containers": [container]},
    }
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]
    return [
        config_map(name, {"MODE": "production"}),
        named("v1", "ServiceAccount", name),
        named("v1", "Service", name, spec={"selector": labels, "ports": [{"port": 8080}]}),
        named(
            "apps/v1",
            "Deployment",
            name,
            spec={"selector": {"matchLabels": labels}, "template": pod},
        ),
        named("rbac.authorization.k8s.io/v1", "Role", name, rules=rules),
    ]


def kubernetes(bench, _):
    server = bench.site.enter_context(cluster.running(bench.site.directory()))
    importer, env = Importer(bench.home, server), bench.home.env
    for count in (SMALL, LARGE):
        namespace = server.namespace(f"n{count}")
        for number in range(count // 5):
            server.create(*application(f"app-{number}"), namespace=namespace)

    def import_of(count):
        importer.out = bench.site.directory()
        cost = measure([bench.home.binary, *importer.command(KINDS, "-n", f"n{count}")], env)
        if sum(file.read_text().count("import {") for file in importer.out.iterdir()) != count:
            raise SystemExit("the import left objects out")
        return cost

    def one_round():
        small, large = import_of(SMALL), import_of(LARGE)
        measure([bench.engine, "init", f"-plugin-dir={MIRROR}"], env, importer.out)
        plan = measure([bench.engine, "plan"], env, importer.out)
        return {
            "Import of 2,000 Kubernetes objects, beside a plan of the result": (plan, large),
            "The same, beside an import of 200": (small, large),
        }

    return one_round
