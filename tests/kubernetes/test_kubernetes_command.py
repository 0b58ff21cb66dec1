"""How `furrow import kubernetes` connects, chooses and writes."""

import base64
import json
import socket

import pytest

from harness.importer import config_map, ids, named
from harness.terminal import Terminal
from infra import isolation, server
from infra.paths import TOFU

FLAG = "KUBECTL_PLUGINS_GLOBAL_FLAG_"
RBAC = "rbac.authorization.k8s.io"
ONE = ("configmaps", "--namespace", "one")
FOUND = ["configmaps one/only"]


def granted(name, kind, rules):
    """The role `read`, bound to that user or group."""
    role = {"apiGroup": RBAC, "kind": "Role", "name": "read"}
    return [
        named(f"{RBAC}/v1", "Role", "read", rules=rules),
        named(
            f"{RBAC}/v1",
            "RoleBinding",
            "read",
            roleRef=role,
            subjects=[{"kind": kind, "name": name}],
        ),
    ]


def definition(kind, schema):
    plural, version = f"{kind.lower()}s", {"name": "v1", "served": True, "storage": True}
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": plural, "kind": kind},
        "versions": [{**version, "schema": {"openAPIV3Schema": schema}}],
    }
    return named(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.example.com", spec=spec
    )


@pytest.fixture(scope="module", autouse=True)
def one_readable_object(cluster):
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]}]
    objects = config_map("only", {"a": "b"}), *granted("readers", "Group", rules)
    cluster.create(*objects, namespace=cluster.namespace("one"))


def test_kubeconfigs_merge_and_the_files_keep_to_their_context(
    importer, embedded, cluster, tmp_path
):
    nowhere = {"server": isolation.dead_end()}
    files = [
        cluster.kubeconfig(tmp_path / "a", "elsewhere", nowhere),
        tmp_path / "missing",
        cluster.kubeconfig(tmp_path / "b", "wanted"),
        cluster.kubeconfig(tmp_path / "c", "wanted", nowhere),
    ]
    env = {"KUBECONFIG": ":".join(map(str, files)), f"{FLAG}TOKEN": "", f"{FLAG}AS_GROUP": "[]"}
    assert "Connection refused" in importer.refusal(*ONE, env=env)
    env |= {f"{FLAG}CONTEXT": "wanted", f"{FLAG}NAMESPACE": "one", "KUBE_HOST": nowhere["server"]}
    assert ids(importer.json("configmaps", env=env)) == FOUND
    assert embedded.plan(importer.out, "w")["changes"]["import"] == 1


def test_a_credential_plugin_serves_the_provider_too(importer, cluster, tmp_path):
    version = "client.authentication.k8s.io/v1"
    answer = {
        "apiVersion": version,
        "kind": "ExecCredential",
        "status": {"token": "importer-token"},
    }
    plugin = tmp_path / "login"
    plugin.write_text(
        '#!/bin/sh\necho "$ANSWER"\n[ -z "$EXPIRED" ] || { echo Log in first >&2; exit 3; }\n'
    )
    plugin.chmod(0o755)
    env = [{"name": "ANSWER", "value": json.dumps(answer)}]
    user = {
        "exec": {
            "apiVersion": version,
            "command": "./login",
            "env": env,
            "interactiveMode": "Never",
        }
    }
    arguments = (*ONE, "--kubeconfig", cluster.kubeconfig(tmp_path / "config", user=user))
    refusal = importer.refusal(*arguments, env={"EXPIRED": "1"})
    assert "Log in first" in refusal
    assert "importer-token" not in refusal
    assert ids(importer.json(*arguments)) == FOUND


def test_credentials_may_end_in_a_line_break_and_are_never_shown(importer, cluster, tmp_path):
    (tmp_path / "token").write_text("importer-token\n")
    with_login = isolation.dead_end().replace("://", "://me:s3cret@")
    cluster.kubeconfig(importer.kubeconfig, cluster={"server": with_login})
    assert "s3cret" not in importer.refusal(*ONE)
    version = "client.authentication.k8s.io/v1"
    plugin = {"apiVersion": version, "command": "/bin/echo", "args": ['"s3cret"']}
    cluster.kubeconfig(importer.kubeconfig, user={"exec": plugin})
    refusal = importer.refusal(*ONE)
    assert "ExecCredential" in refusal and "s3cret" not in refusal

    cluster.kubeconfig(importer.kubeconfig, user={"tokenFile": str(tmp_path / "token")})
    summary = importer.json(*ONE, "--filter", "cm=one/only:only")
    assert ids(summary) == FOUND and "`only`, and none was listed" in summary["warnings"][0]
    assert ids(importer.json(*ONE, "--token", "importer-token\n")) == FOUND


def test_autoscalers_that_may_not_be_listed_are_warned_of(importer, cluster):
    kinds = ["deployments", "serviceaccounts"]
    rules = [{"apiGroups": ["", "apps"], "resources": kinds, "verbs": ["get", "list"]}]
    labels = {"app": "a"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    spec = {"replicas": 3, "selector": {"matchLabels": labels}, "template": pod}
    objects = *granted("blind", "User", rules), named("apps/v1", "Deployment", "a", spec=spec)
    cluster.create(*objects, namespace=cluster.namespace("scaled"))
    summary = importer.json("deployments", "-n", "scaled", "--as", "blind")
    assert any("may not list horizontalpodautoscalers" in each for each in summary["warnings"])


def test_an_autoscaled_custom_resource_leaves_its_replicas_out(importer, cluster):
    fields = {"type": "object", "properties": {"replicas": {"type": "integer"}}}
    schema = {"type": "object", "properties": {"spec": fields}}
    target = {"apiVersion": "example.com/v1", "kind": "Herd", "name": "a"}
    scaler = {"scaleTargetRef": target, "maxReplicas": 9}
    cluster.create(
        definition("Herd", schema),
        named("example.com/v1", "Herd", "a", spec={"replicas": 3}),
        named("autoscaling/v2", "HorizontalPodAutoscaler", "a", spec=scaler),
        namespace=cluster.namespace("herds"),
    )
    assert ids(importer.json("herds", "-n", "herds")) == ["herds.example.com herds/a"]
    assert not any("replicas =" in file.read_text() for file in importer.out.glob("*.tf"))


def test_an_object_that_crashes_the_provider_becomes_a_manifest(importer, cluster, tmp_path):
    error = {"diagnostic": {"severity": "error", "summary": "Plugin did not respond"}}
    engine = tmp_path / "tofu"
    engine.write_text(
        f"""#!/bin/sh
        if [ $1 = plan ] && grep -qs 'kubernetes_config_map_v1.*-bad$' *.tf; then
          echo '{json.dumps(error)}'; exit 1
        fi
        exec {TOFU} "$@"\n"""
    )
    engine.chmod(0o755)
    cluster.create(*map(config_map, ["a", "bad", "c"]), namespace=cluster.namespace("crash"))
    summary = importer.json("configmaps", "-n", "crash", env={"FURROW_ENGINE": str(engine)})
    reasons = [each["manifest_because"] for each in summary["imported"]]
    assert reasons == [None, "kubernetes_config_map_v1 crashes on it", None]


def test_overrides_beat_what_the_kubeconfig_embeds(importer, cluster):
    def embedded(file):
        return base64.b64encode(file.read_bytes()).decode()

    wrong = {
        "server": isolation.dead_end(),
        "certificate-authority-data": embedded(cluster.client_certificate),
    }
    cluster.kubeconfig(importer.kubeconfig, cluster=wrong, user={"username": "a", "password": "b"})
    env = {f"{FLAG}SERVER": cluster.url, f"{FLAG}TOKEN": "wrong"}
    assert "certificate" in importer.refusal(*ONE, env=env)
    env[f"{FLAG}CERTIFICATE_AUTHORITY"] = str(cluster.authority)
    assert "401 Unauthorized" in importer.refusal(*ONE, env=env)
    summary = importer.json(*ONE, "--token", "importer-token", env=env)
    assert ids(summary) == FOUND
    assert "--certificate-authority, --token" in summary["warnings"][0]
    provider = (importer.out / "provider.tf").read_text()
    assert cluster.url in provider
    assert "importer-token" not in provider


def test_flags_alone_are_enough(importer, cluster):
    importer.kubeconfig.unlink()
    flags = {
        "server": cluster.url,
        "certificate-authority": cluster.authority,
        "client-certificate": cluster.client_certificate,
        "client-key": cluster.client_key,
    }
    assert ids(importer.json(*ONE, *(f"--{k}={v}" for k, v in flags.items()))) == FOUND


def test_both_readers_impersonate_and_a_forbidden_kind_is_named(importer, cluster):
    refusal = importer.refusal("configmaps,roles", "-n", "one", "--as", "ada")
    assert 'User "ada" cannot list resource "configmaps"' in refusal
    assert 'User "ada" cannot list resource "roles"' in refusal
    earlier = len(cluster.importers_requests())
    assert ids(importer.json(*ONE, "--as", "ada", env={f"{FLAG}AS_GROUP": '["readers"]'})) == FOUND
    requests = cluster.importers_requests()[earlier:]
    assert {each["impersonatedUser"]["username"] for each in requests} == {"ada"}
    assert any("Terraform" in each.get("userAgent", "") for each in requests)
    assert [each["requestURI"] for each in requests].count("/apis") == 1


def test_a_manifest_that_the_provider_may_not_read_costs_only_itself(importer, cluster):
    rules = [{"apiGroups": [RBAC], "resources": ["roles"], "verbs": ["get", "list"]}]
    cluster.create(
        *granted("ada", "User", rules),
        named(f"{RBAC}/v1", "Role", "ruleless"),
        namespace=cluster.namespace("narrow"),
    )
    summary = importer.json("roles", "-n", "narrow", "--as", "ada", ok=False)
    assert ids(summary) == ["roles narrow/read"]
    (failed,) = summary["failed"]
    assert failed["id"] == "narrow/ruleless"
    assert 'cannot list resource "customresourcedefinitions"' in failed["cause"]


def test_bad_input_is_refused_with_its_cause(importer, tmp_path):
    broken = tmp_path / "broken"
    broken.write_text("users:\n- name: a\n  user: {token: s3cret\nclusters: 7\n")
    refusal = importer.refusal(*ONE, env={f"{FLAG}CONFIG": str(broken)})
    assert f"cannot load the kubeconfig {broken}" in refusal
    assert "s3cret" not in refusal
    assert "--as-group" in importer.refusal(*ONE, env={f"{FLAG}AS_GROUP": "dev"})
    with socket.create_server((server.LOOPBACK, 0)) as silent:
        address = "{}:{}".format(*silent.getsockname())
        refusal = importer.refusal(*ONE, "--server", address, "--request-timeout", "200ms")
    assert "no answer within the --request-timeout" in refusal
    causes = {
        ("--kubeconfig", tmp_path / "absent"): f"cannot load the kubeconfig {tmp_path}/absent",
        ("--context", "x"): f"cannot use the kubeconfig {importer.kubeconfig}: it has no context",
        ("--request-timeout", "soon"): "invalid --request-timeout",
        ("--client-key", tmp_path / "absent"): "invalid --client-key",
        ("--username", "a"): "needs both --username and --password",
        ("--namespace", "../x"): "invalid --namespace",
        ("--namespace", "absent"): "no namespace `absent`",
        ("--selector", "a in"): "invalid --selector",
        ("--filter", "only"): "invalid filter `only`",
        ("--filter", "config_mpa=one/only"): "invalid filter `config_mpa=one/only`",
        ("--path-pattern", "{output}/{kind}"): "invalid --path-pattern",
        ("--path-pattern", "{output}/../beside"): "invalid --path-pattern",
        ("--token", "two\nlines"): "the token is not one line",
        ("--resources", "events"): "kubernetes: events not supported resource",
    }
    for arguments, cause in causes.items():
        assert cause in importer.refusal(*ONE, *arguments)


def test_an_unavailable_group_is_a_warning(importer, embedded, cluster, wait_until):
    spec = {
        "group": "metrics.example.com",
        "version": "v1",
        "service": {"namespace": "one", "name": "absent"},
        "insecureSkipTLSVerify": True,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    service = named("apiregistration.k8s.io/v1", "APIService", "v1.metrics.example.com", spec=spec)
    (path,) = cluster.create(service)
    try:
        wait_until(lambda: "ServiceNotFound" in json.dumps(cluster.request("GET", path)))
        summary = importer.json("configmaps,apiservices", "-n", "one")
        listed = embedded.json("import", "kubernetes", "--list")["resources"]
    finally:
        cluster.request("DELETE", path)
    assert ids(summary) == ["apiservices v1.metrics.example.com", *FOUND]
    (warning,) = summary["warnings"]
    assert warning.startswith("metrics.example.com/v1 is unavailable (503")
    types = {each["name"]: each["type"] for each in listed}
    assert list(types) == sorted(types)
    assert types["daemonsets"] == "kubernetes_daemon_set_v1"
    assert types["csidrivers"] == "kubernetes_csi_driver_v1"
    assert types["horizontalpodautoscalers"] == "kubernetes_horizontal_pod_autoscaler_v2"
    assert not {"endpointslices", "events", "pods/log"} & types.keys()


def test_what_is_not_wanted_is_skipped_and_counted(importer, cluster):
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "1"}
    web = {"app.kubernetes.io/part-of": "web"}
    cluster.create(
        config_map("kept", labels=web),
        config_map("other", labels={"app.kubernetes.io/part-of": "db"}),
        config_map("owned", labels=web, ownerReferences=[owner]),
        config_map("kube-root-ca.crt", labels=web),
        config_map("unlabelled"),
        {**config_map("secret", labels=web), "kind": "Secret"},
        {**config_map("excluded", labels=web), "kind": "ServiceAccount"},
        namespace=cluster.namespace("mixed"),
    )
    by_label = "Type=config_map;Name=metadata.labels.app.kubernetes.io/part-of;Value=shop:web"
    choice = ("-n", "mixed", "-x", "sa", "-l", "app.kubernetes.io/part-of", "--filter", by_label)
    summary = importer.json("*", *choice)
    assert ids(summary) == ["configmaps mixed/kept"]
    assert summary["skipped"] == [
        {"resource": "configmaps", "reason": reason, "count": 1}
        for reason in ("filtered", "owned", "cluster_default")
    ]


def test_names_are_escaped_and_never_collide(importer, cluster):
    roles = ["a:b", "a-003A-b", "é"]
    cluster.create(
        *(
            named(
                f"{RBAC}/v1",
                "ClusterRole",
                name,
                aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]},
            )
            for name in roles
        )
    )
    wanted = "cluster_role=:'system:node':'a:b':a-003A-b:é"
    summary = importer.json(
        "clusterroles,configmaps", "-n", "one", "--filter", wanted, "--include-defaults"
    )
    assert {each["id"]: each["address"].split(".")[1] for each in summary["imported"]} == {
        "a-003A-b": "tfer--a-003A-b",
        "a:b": "tfer--a-003A-b_2",
        "é": "tfer---C3A9-",
        "system:node": "tfer--system-003A-node",
        "one/only": "tfer--one-002F-only",
    }


def test_a_long_list_is_read_to_its_last_page(importer, cluster):
    cluster.create(
        *(config_map(f"n{number:03}") for number in range(501)), namespace=cluster.namespace("long")
    )
    summary = importer.json("cm", "-n", "long", "--filter", "config_map=long/n500")
    assert ids(summary) == ["configmaps long/n500"]
    assert summary["skipped"] == [{"resource": "configmaps", "reason": "filtered", "count": 500}]


def test_an_object_that_would_be_replaced_fails_and_the_rest_is_written(importer, cluster):
    cluster.create(
        definition("Blob", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}),
        named("example.com/v1", "Blob", "loose", spec={"a": 1}),
        config_map("decomposed", {"name": "e\u0301"}),
        namespace=cluster.namespace("awkward"),
    )
    summary = importer.json("blobs,configmaps", "-n", "awkward", ok=False)
    assert ids(summary) == ["configmaps awkward/decomposed"]
    assert "NFC" in summary["warnings"][0]
    (failed,) = summary["failed"]
    assert (failed["id"], "no schema" in failed["cause"]) == ("awkward/loose", True)


def test_files_are_laid_out_on_request_and_never_overwritten_silently(importer, embedded):
    arguments = (
        "configmaps,roles",
        "-n",
        "one",
        "--path-pattern",
        "{output}/{provider}/{service}",
        "--compact",
    )
    terminal = Terminal(embedded, *importer.command(*arguments))
    assert terminal.wait() == 0
    assert "0/2" in terminal.text
    assert "Imported 2 objects" in terminal.text
    assert sorted(str(file.relative_to(importer.out)) for file in importer.out.rglob("*.tf")) == [
        f"kubernetes/{service}/{name}.tf"
        for service in ("configmaps", "roles")
        for name in ("outputs", "provider", "resources")
    ]
    importer.out /= "kubernetes/roles"
    assert list(importer.bare(TOFU).init().planned_changes().values()) == ["import"]

    edited = importer.out / "resources.tf"
    edited.write_text("# mine\n")
    arguments = ("roles", "-n", "one", "--compact")
    assert f"would overwrite {edited};" in importer.run(*arguments, ok=False).stderr
    assert edited.read_text() == "# mine\n"
    assert "[DEBUG]" in importer.run(*arguments, "--force", "--verbose").stderr
    assert "kubernetes_role_v1" in edited.read_text()
    assert not any(path.is_dir() for path in (embedded.directory / "h/import").iterdir())
