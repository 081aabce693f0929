import shutil

import pytest
import yaml

from kubestow.install.rbac.chart import chart_rules
from tests.support.chart import CHART, helm, render
from tests.support.manifests import run

EVERYTHING = {
    "cloud": "aws",
    "aws": {
        "clusterName": "prod",
        "interruptionQueue": "prod",
        "roleArn": "arn:aws:iam::111122223333:role/k",
    },
    "config": {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"},
    "webhook": {"enabled": True, "namespaceSelector": None},
    "networkPolicy": {"enabled": True, "from": [{"podSelector": {}}]},
    "monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True, "labels": {"release": "p"}},
    "topologyAgent": {"enabled": True},
    "image": {"repository": "example.com/kubestow"},
}


def cluster_api(**values):
    return {"cloud": "cluster-api", "clusterApi": {"clusterName": "prod", **values}}


def only(objects, kind):
    (found,) = (each for each in objects if each["kind"] == kind)
    return found


@pytest.mark.parametrize("values", [{}, EVERYTHING, cluster_api(kubeconfigSecret="management")])
def test_it_passes_strict_lint(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values=values)


@pytest.mark.parametrize("config", [{}, EVERYTHING["config"]])
@pytest.mark.parametrize("catalog", [{"csv": "name,arch\n"}, {"configMap": "prices", "key": "eu.csv"}])
def test_a_catalog_is_mounted_where_the_flag_points(catalog, config):
    objects = render(catalog=catalog, config=config)
    spec = only(objects, "Deployment")["spec"]["template"]["spec"]
    (container,) = spec["containers"]
    (path,) = (each.partition("=")[2] for each in container["args"] if each.startswith("--catalog="))
    folder, _, file = path.rpartition("/")
    (mount,) = (each for each in container["volumeMounts"] if each["mountPath"] == folder)
    (source,) = (each["configMap"] for each in spec["volumes"] if each["name"] == mount["name"])
    if "csv" in catalog:
        assert only(objects, "ConfigMap")["data"][file] == catalog["csv"]
    else:
        assert source == {"name": "prices", "items": [{"key": "eu.csv", "path": file}]}


def test_two_catalogs_are_refused():
    with pytest.raises(RuntimeError, match=r"either catalog\.csv or catalog\.configMap"):
        render(catalog={"csv": "name", "configMap": "prices"})


def test_its_rules_are_those_that_the_code_needs():
    assert (CHART / "files" / "rules.yaml").read_text() == chart_rules(), "see the file's header"


def test_the_api_server_accepts_every_object_and_the_pod_is_restricted(new_sandbox):
    api = new_sandbox().api  # The chart's names are fixed, and may be taken on the shared one.
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    api.apply(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kubestow", "labels": restricted}}
    )
    objects = [each for each in render(**EVERYTHING) if not each["apiVersion"].startswith("monitoring.")]
    template = only(objects, "Deployment")["spec"]["template"]
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "p", "namespace": "kubestow"},
        "spec": template["spec"],
    }

    accepted = [api.dry_run(each)["kind"] for each in [*objects, pod]]

    assert {"Pod", "PodDisruptionBudget", "DaemonSet", "ValidatingAdmissionPolicy"} <= set(accepted)


def test_its_own_pods_need_neither_it_nor_its_nodes():
    spec = only(render(), "Deployment")["spec"]["template"]["spec"]
    (term,) = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][
        "nodeSelectorTerms"
    ]

    assert spec["schedulerName"] == "default-scheduler"
    assert term["matchExpressions"] == [{"key": "kubestow.io/nodepool", "operator": "DoesNotExist"}]


def test_a_scheduler_alone_may_touch_no_node_and_no_secret():
    rules = [rule for each in render() for rule in each.get("rules", ())]
    verbs_on = {resource: rule["verbs"] for rule in rules for resource in rule.get("resources", ())}

    assert verbs_on["nodes"] == ["list", "watch"]
    assert not {"secrets", "pods/eviction", "*"} & verbs_on.keys()


def test_the_agent_gets_the_image_and_on_old_clusters_no_policy():
    objects = render("1.29.4", **EVERYTHING)

    assert only(objects, "DaemonSet")["spec"]["template"]["spec"]["containers"][0]["image"].startswith(
        "example.com/"
    )
    assert "ValidatingAdmissionPolicy" not in [each["kind"] for each in objects]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replica": 3}, "replica"),
        ({"listen": {"securePort": None}}, "securePort"),
        ({"cloud": "gcp"}, "cloud"),
        ({"cloud": "aws"}, "aws.clusterName"),
        ({"cloud": "cluster-api"}, "clusterApi.clusterName"),
        (cluster_api(clonedKinds=["vspheremachinetemplates.infrastructure.cluster.x-k8s.io"]), "clonedKinds"),
        (cluster_api() | {"shadow": {"enabled": True}}, "does not work with cloud: cluster-api"),
        (cluster_api() | {"catalog": {"csv": "name"}}, "kubestow.io/price"),
        ({"shadow": {"enabled": True}, "webhook": {"enabled": True}}, "Turn webhook.enabled off"),
        ({"schedulerName": "default-scheduler"}, "would then depend on it"),
        ({"config": {"profiles": [{"schedulerName": "default-scheduler"}]}}, "would then depend on it"),
    ],
)
def test_bad_values_are_refused_by_name(values, complaint):
    with pytest.raises(RuntimeError, match=complaint):
        render(**values)


def test_it_listens_on_both_address_families():
    (container,) = only(render(**EVERYTHING), "Deployment")["spec"]["template"]["spec"]["containers"]

    assert {"--listen=:8080", "--webhook-listen=:9443"} <= set(container["args"])


def test_the_network_policy_lets_the_named_peers_reach_both_ports():
    _, peers = only(render(**EVERYTHING), "NetworkPolicy")["spec"]["ingress"]

    assert peers == {"ports": [{"port": 8080}, {"port": 8443}], "from": [{"podSelector": {}}]}


def test_nobody_is_a_reader_by_default():
    objects = render()

    assert {each["roleRef"]["name"] for each in objects if "roleRef" in each} == {"kubestow"}
    assert "Secret" not in {each["kind"] for each in objects}


@pytest.mark.parametrize(
    ("values", "policy"), [({}, "Default"), ({"dnsPolicy": "ClusterFirst"}, "ClusterFirst")]
)
def test_it_needs_the_clusters_dns_only_if_asked(values, policy):
    assert only(render(**values), "Deployment")["spec"]["template"]["spec"]["dnsPolicy"] == policy


def test_the_agent_pulls_its_image_as_the_controller_does():
    objects = render(
        image={"pullPolicy": "Always", "pullSecrets": ["a", "b"]}, topologyAgent={"enabled": True}
    )

    for kind in ("Deployment", "DaemonSet"):
        spec = only(objects, kind)["spec"]["template"]["spec"]
        assert spec["imagePullSecrets"] == [{"name": "a"}, {"name": "b"}]
        assert spec["containers"][0]["imagePullPolicy"] == "Always"


def test_a_shadow_may_write_only_its_totals_and_pushes_nothing_aside():
    pool = {"apiVersion": "kubestow.io/v1alpha1", "kind": "NodePool", "metadata": {"name": "what-if"}}
    objects = render(shadow={"enabled": True, "manifests": [pool]}, cloud="aws", monitoring={"alerts": True})
    rules = [rule for each in objects for rule in each.get("rules", ()) if "resources" in rule]
    writes = [rule for rule in rules if set(rule["verbs"]) - {"list", "watch"}]
    deployment = only(objects, "Deployment")["spec"]

    assert sorted((*rule["resources"], *rule.get("resourceNames", ())) for rule in writes) == [
        ("configmaps", "kubestow-shadow"),
        ("subjectaccessreviews",),
        ("tokenreviews",),
    ]
    assert not {"FlowSchema", "PodDisruptionBudget", "Secret"} & {each["kind"] for each in objects}
    assert deployment["replicas"] == 1
    assert "priorityClassName" not in deployment["template"]["spec"]
    assert (
        "--filename=/etc/kubestow/manifests.yaml" in deployment["template"]["spec"]["containers"][0]["args"]
    )
    assert "name: what-if" in only(objects, "ConfigMap")["data"]["manifests.yaml"]
    (group,) = only(objects, "PrometheusRule")["spec"]["groups"]
    assert [each["alert"] for each in group["rules"]] == ["KubestowWatchFailing", "KubestowLoopErrors"]


@pytest.mark.parametrize(("asked", "writes"), [(False, set()), (True, {"create", "patch"})])
def test_karpenters_objects_may_be_written_only_on_request(asked, writes):
    objects = render(cloud="simulated", migrateFromKarpenter=asked)
    rules = [rule for each in objects for rule in each.get("rules", ())]

    verbs = {verb for rule in rules if "karpenter.sh" in rule.get("apiGroups", ()) for verb in rule["verbs"]}

    assert verbs - {"get", "list"} == writes


def granted(objects):
    return {
        (each["metadata"].get("namespace"), group, resource, name, verb)
        for each in objects
        for rule in each.get("rules", ())
        for group in rule.get("apiGroups", ())
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
        for verb in rule["verbs"]
    }


@pytest.mark.parametrize(
    ("namespace", "kinds"),
    [
        ("kube-system", []),
        ("fleet", ["vspheremachines.vmware.example.com", "kubeadmconfigs.bootstrap.cluster.x-k8s.io"]),
    ],
)
def test_only_a_cluster_that_manages_itself_gets_the_management_roles(capsys, namespace, kinds):
    values = {"namespace": namespace, "clonedKinds": kinds}
    flags = ("--cluster-name=prod", f"--cluster-namespace={namespace}", f"--cloned-kinds={','.join(kinds)}")
    printed = run(capsys, "rbac", "someone", "--cloud=cluster-api", "--management", *flags)[1]

    own, elsewhere = (granted(render(**cluster_api(**values, kubeconfigSecret=each))) for each in ("", "m"))

    assert own == elsewhere | granted(yaml.safe_load_all(printed))
    assert not [each for each in elsewhere if each[1].endswith("cluster.x-k8s.io") or each[0] == "fleet"]
    assert not [each for each in own if "secret" in each[2] or "scale" in each[2] or "ec2" in each[2]]
    assert {each[4] for each in own if each[2] in ("machinedeployments", "clusters")} == {"get", "list"}


def test_the_management_kubeconfig_is_mounted_where_the_flag_points():
    objects = render(**cluster_api(kubeconfigSecret="management", kubeconfigKey="value", namespace="fleet"))
    spec = only(objects, "Deployment")["spec"]["template"]["spec"]
    (container,), (volume,) = spec["containers"], spec["volumes"]
    (mount,), (item,) = container["volumeMounts"], volume["secret"]["items"]

    assert (volume["secret"]["secretName"], item["key"], mount["name"]) == (
        "management",
        "value",
        volume["name"],
    )
    assert container["args"][-3:] == [
        "--cluster-name=prod",
        "--cluster-namespace=fleet",
        f"--management-kubeconfig={mount['mountPath']}/{item['path']}",
    ]


@pytest.mark.parametrize("values", [{"cloud": "simulated"}, cluster_api(), cluster_api(kubeconfigSecret="m")])
def test_the_values_of_a_release_without_cluster_api_can_be_reused(tmp_path, values):
    """With --reuse-values, the old chart's defaults take the place of the new one's."""
    old = shutil.copytree(CHART, tmp_path / "chart")
    defaults = yaml.safe_load((old / "values.yaml").read_text())
    del defaults["clusterApi"]
    (old / "values.yaml").write_text(yaml.safe_dump(defaults))

    text = helm("template", "kubestow", old, "--namespace=kubestow", "--kube-version=1.34.3", values=values)

    assert [each for each in yaml.safe_load_all(text) if each] == render(**values)
