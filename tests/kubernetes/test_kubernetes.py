"""What `furrow import kubernetes` writes is safe to apply and to edit."""

import json
import stat

import pytest
import yaml

from harness.importer import ABSENT, DEFAULTS, config_map, differences, ids, named
from infra.paths import ROOT, TERRAFORM, TOFU

CUSTOM = "services.serving.example.com"
# One field of each kind: the text to replace, and the leaf that must then change in the cluster.
EDITS = {
    "clusterrolebindings shop:viewer": ("linus", "dennis", "name"),
    "clusterroles shop:viewer": ("/metrics", "/healthz", 0),
    "configmaps shop/settings": ("first", "second", "a"),
    "cronjobs shop/indexed": ("indexed:1", "indexed:2", "image"),
    "cronjobs shop/report": ("report:1", "report:2", "image"),
    "csidrivers disks.example.com": ("acme", "other", "vendor"),
    "daemonsets shop/agent": ("agent:1", "agent:2", "image"),
    "deployments shop/sleeper": ("sleeper:1", "sleeper:2", "image"),
    "deployments shop/web": ("web:1", "web:2", "image"),
    "endpoints shop/db": ("10.1.0.7", "10.1.0.8", "ip"),
    "horizontalpodautoscalers shop/web": ("45", "50", "stabilizationWindowSeconds"),
    "ingressclasses edge": ("outer", "inner", "tier"),
    "ingresses shop/web": ("/shop", "/store", "path"),
    "jobs shop/migrate": ("17", "18", "backoffLimit"),
    "limitranges shop/limits": ("50Gi", "60Gi", "storage"),
    "mutatingwebhookconfigurations fixes": ("/fix", "/mend", "path"),
    "namespaces shop": ("baseline", "privileged", "pod-security.kubernetes.io/warn"),
    "networkpolicies shop/fence": ("8443", "9443", "port"),
    "persistentvolumeclaims shop/uploads": ("weekly", "daily", "backup"),
    "persistentvolumes archive": ("5Gi", "6Gi", "storage"),
    "poddisruptionbudgets shop/web": ("tight", "loose", "budget"),
    "pods shop/shell": ("margaret", "alan", "owner"),
    "priorityclasses urgent": ("For the shop", "For all", "description"),
    "replicationcontrollers shop/legacy": ("legacy:1", "legacy:2", "image"),
    "resourcequotas shop/quota": ("finance", "sales", "owner"),
    "rolebindings shop/reader": ("grace", "barbara", "name"),
    "roles shop/reader": ("only-this", "only-that", "resourceNames"),
    "runtimeclasses sandbox": ("strong", "weak", "isolation"),
    "secrets shop/keys": ("hunter2", "hunter3", "a"),
    "secrets shop/store": ("old-hint", "new-hint", "hint"),
    "serviceaccounts shop/web": ("registry", "mirror", "name"),
    "services shop/web": ("= 443", "= 444", "port"),
    f"{CUSTOM} shop/web": ("teal", "plum", "colour"),
    "statefulsets shop/db": ("db:1", "db:2", "image"),
    "storageclasses fast": ("= false", "= true", "allowVolumeExpansion"),
    "validatingwebhookconfigurations checks": ("/check", "/verify", "path"),
}
NEED_DEFAULTS = {
    "cronjobs shop/report",
    "daemonsets shop/agent",
    "deployments shop/web",
    "horizontalpodautoscalers shop/web",
    "serviceaccounts shop/web",
    "statefulsets shop/db",
}
MANIFESTS = {
    "cronjobs shop/indexed",
    "deployments shop/sleeper",
    "replicationcontrollers shop/legacy",
}
# Each holds something that the provider's import does not read.
NEED_RECORDING = {
    "ingressclasses edge",
    "ingresses shop/web",
    "namespaces shop",
    "secrets shop/store",
    f"{CUSTOM} shop/web",
}
# These pods do not take the usual default: their account, or the pod around them, decides.
INHERITED = {
    "statefulsets shop/db": {"automountServiceAccountToken": False},
    "deployments shop/web": {"runAsNonRoot": True},
}
TEXTS = [
    "${X:-y} %{ if x } $${y} %%{z} $$${w} %%%{v} $ % $$ ${",
    "<<EOF\nnot a heredoc\nEOF",
    "EOT\n  EOT_\nEOT__ \n",
    'a ${b}\n  %{c}\n\n   \n\t\n$${d}\n$$${e}\n${f}$\nback\\slash \\n "quoted"\n\n\n',
    "  all\n    indented\n",
    "\n\nafter blank lines\n",
    "\tall\n\ttabs",
    "windows\r\nlines\r\n",
    "ends in a space \nand so does this ",
    "bell\a nul\0 \u2028 \ufeff æøå 日本 🌱",
    "\u00a0wide\n\u3000margin\nend\n\u00a0\n",
    "\n",
    "",
]


@pytest.fixture
def shop(cluster):
    """The API's path of each object, by kind and id."""
    labels = {"pod-security.kubernetes.io/warn": "baseline"}
    objects = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": labels}}
    ]
    for file in sorted((ROOT / "tests/kubernetes").glob("*.yaml"), reverse=True):
        objects += yaml.safe_load_all(file.read_text())

    def name(path):
        plural, name = path.split("/")[-2:]
        scope = "shop/" if "/namespaces/shop/" in path else ""
        return f"{CUSTOM if path.startswith('/apis/serving') else plural} {scope}{name}"

    paths = cluster.create(*objects, namespace="shop")
    return {name(path): path for path in paths if "customresourcedefinitions" not in path}


def test_every_kind_is_adopted_unchanged_and_can_then_be_edited(importer, embedded, cluster, shop):
    original, earlier = importer.snapshot(shop.values()), len(cluster.importers_requests())
    summary = importer.json(f"*,secrets,{CUSTOM}", "-n", "shop", "--filter", "namespace=shop")
    assert {each["verb"] for each in cluster.importers_requests()[earlier:]} == {"get", "list"}
    imported = dict(zip(ids(summary), summary["imported"], strict=True))
    assert imported.keys() == shop.keys()
    assert ["Secrets in clear" in warning for warning in summary["warnings"]] == [True]
    assert {name for name, each in imported.items() if each["manifest_because"]} == MANIFESTS
    assert imported["services shop/web"]["address"] == "kubernetes_service_v1.tfer--shop-002F-web"
    assert imported[f"{CUSTOM} shop/web"]["address"].startswith("kubernetes_manifest.")
    updates = {name: each["update"] for name, each in imported.items() if each["update"]}
    assert {name for name, update in updates.items() if update["defaults"]} == NEED_DEFAULTS
    assert updates.keys() == NEED_DEFAULTS | MANIFESTS | NEED_RECORDING
    restarted = {name for name, update in updates.items() if update["restarts_pods"]}
    assert restarted == {"deployments shop/web", "statefulsets shop/db"}

    importer.bare(TOFU).run("fmt", "-check")
    assert {stat.S_IMODE(file.stat().st_mode) for file in importer.out.iterdir()} == {0o600}
    assert "importer-token" not in (importer.out / "provider.tf").read_text()
    assert "replicas =" not in (importer.out / "deployment_v1.tf").read_text()
    planned = importer.bare(TERRAFORM).init().planned_changes()
    assert planned == {
        each["address"]: "update" if each["update"] else "import" for each in imported.values()
    }
    (importer.out / ".terraform.lock.hcl").unlink()

    changes = embedded.apply(importer.out, "shop")["changes"]
    assert (changes["add"], changes["destroy"]) == (0, 0)
    assert (changes["import"], changes["change"]) == (len(shop), len(updates))
    adopted = importer.snapshot(shop.values())
    written = differences(original, adopted)
    assert written.keys() == {shop[name] for name in NEED_DEFAULTS}
    for name in NEED_DEFAULTS:
        defaults = DEFAULTS | INHERITED.get(name, {})
        for leaf, was, now in written[shop[name]]:
            assert (name, leaf, was, now) == (name, leaf, ABSENT, defaults.get(leaf[-1], False))
    assert embedded.plan(importer.out, "shop")["status"] == "no_changes"

    assert {name.split()[0] for name in EDITS} == {name.split()[0] for name in shop}
    for name, (old, new, _) in EDITS.items():
        importer.edit(imported[name]["address"], old, new)
    changes = embedded.apply(importer.out, "shop")["changes"]
    assert (changes["add"], changes["change"], changes["destroy"]) == (0, len(EDITS), 0)
    edited = differences(adopted, importer.snapshot(shop.values()))
    assert {path: [leaf[-1] for leaf, _, _ in found] for path, found in edited.items()} == {
        shop[name]: [leaf] for name, (_, _, leaf) in EDITS.items()
    }


def test_what_a_type_would_spoil_becomes_a_manifest_or_a_warning(importer, cluster):
    def deployment(name, container, **pod):
        pod["containers"] = [{"name": "main", "image": "main:1", **container}]
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
        return named("apps/v1", "Deployment", name, spec=spec)

    non_root = {"securityContext": {"runAsNonRoot": True}}
    cluster.create(
        deployment("complete", {}, automountServiceAccountToken=True, enableServiceLinks=False),
        deployment("restricted", non_root, securityContext={"fsGroup": 1}),
        deployment("unread", {}, dnsConfig={}),
        named("rbac.authorization.k8s.io/v1", "Role", "ruleless"),
        namespace=cluster.namespace("misfits"),
    )
    summary = importer.json("deployments,roles", "-n", "misfits")
    complete, restricted, unread, ruleless = summary["imported"]
    assert (complete["manifest_because"], complete["update"]) == (None, None)
    assert summary["warnings"][0].startswith("deployments misfits/complete needs no defaults now")
    assert "would set runAsNonRoot to false" in restricted["manifest_because"]
    assert "would change spec[0].template[0].spec[0].dns_config" in unread["manifest_because"]
    assert "Insufficient rule blocks" in ruleless["manifest_because"]


@pytest.mark.parametrize(("syntax", "engine"), [("hcl", TOFU), ("json", TERRAFORM)])
def test_text_survives_exactly(importer, cluster, syntax, engine):
    namespace = cluster.namespace(f"text-{syntax}")
    data = {f"{number}.txt": text for number, text in enumerate(TEXTS)}
    data |= dict.fromkeys(["404.html", "a.b.c", "for", "null", "true", "-x", "007"], "${X:-y}")
    container = {"name": "main", "image": "main:1", "args": TEXTS[::-1]}
    pod = {"restartPolicy": "Never", "containers": [container]}
    job = named("batch/v1", "Job", "a", spec={"template": {"spec": pod}})
    cluster.create(config_map("a", data), job, namespace=namespace)

    summary = importer.json("configmaps,jobs", "-n", namespace, "--format", syntax)
    assert [each["update"] for each in summary["imported"]] == [None, None]
    assert summary["warnings"] == []
    bare = importer.bare(engine).init()
    bare.run("fmt", "-check")
    bare.run("plan", "-out=plan")
    text, job = (
        each["change"]
        for each in json.loads(bare.run("show", "-json", "plan").stdout)["resource_changes"]
    )
    assert text["actions"] == job["actions"] == ["no-op"]
    assert text["after"]["data"] == data
    (planned,) = job["after"]["spec"][0]["template"][0]["spec"][0]["container"]
    assert [argument or "" for argument in planned["args"]] == TEXTS[::-1]


def test_a_stack_applies_it_with_the_connection_in_secrets(
    importer, cluster, site, stack, workspace
):
    namespace = cluster.namespace("stack")
    (path,) = cluster.create(config_map("a", {"key": "first"}), namespace=namespace)
    (imported,) = importer.json("configmaps", "-n", namespace)["imported"]
    importer.kubeconfig.unlink()
    home = site.home(stack)
    connection = {
        "KUBE_HOST": cluster.url,
        "KUBE_TOKEN": "importer-token",
        "KUBE_CLUSTER_CA_CERT_DATA": cluster.authority.read_text(),
    }
    for name, value in connection.items():
        home.run("secret", "set", name, "-w", workspace, "--env", input=value)
    importer.edit(imported["address"], "first", "second")
    changes = home.apply(importer.out, workspace)["changes"]
    assert (changes["import"], changes["change"], changes["add"]) == (1, 1, 0)
    assert cluster.request("GET", path)["data"] == {"key": "second"}
    assert home.outputs(workspace) == {"kubernetes_config_map_v1_tfer--stack-002F-a_id": "stack/a"}
