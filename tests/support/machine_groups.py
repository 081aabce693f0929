"""Builders of Cluster API's objects, for the tests of its provider that need no server."""

from datetime import UTC, datetime

from autoscaler.inventory import AvailableOfferings, NodeClassSettings
from cloud.cluster_api.catalog import catalog_of
from cloud.cluster_api.groups import GroupObjects, read_group
from cloud.cluster_api.nodeclass import ClusterAPINodeClassSpec
from cloud.cluster_api.objects import MAX_SIZE
from cloud.cluster_api.resolve import resolved
from cloud.cluster_api.survey import Survey
from tests.support.builders import cluster
from tests.support.repacking import open_pool

NOON = datetime(2026, 6, 1, 12, tzinfo=UTC)
THEIRS = "capacity.cluster-autoscaler.kubernetes.io/"
_THEIR_KEYS = {"cpu", "memory", "labels", "taints", "maxPods", "ephemeral_disk", "csi_driver"}
_THEIR_KEYS |= {"gpu_type", "gpu_count", "dra_driver"}


def template(
    kind="VSphereMachineTemplate",
    name="first",
    version="v1beta2",
    status=None,
    uid="first",
    generation=1,
    **spec,
):
    group = "bootstrap" if "Config" in kind else "infrastructure"
    return {
        "apiVersion": f"{group}.cluster.x-k8s.io/{version}",
        "kind": kind,
        "metadata": {"name": name, "uid": uid, "generation": generation},
        "spec": {"template": {"spec": spec}},
        "status": status,
    }


def kubeadm(version="v1beta2", **registration):
    return template(
        "KubeadmConfigTemplate", version=version, joinConfiguration={"nodeRegistration": registration}
    )


def objects(name="small", *, most=10, spec=None, machine=None, infrastructure=None, bootstrap=None, **more):
    """`machine` changes the Machine's spec. Other keywords are annotations, Cluster Autoscaler's or ours."""
    tags, of_machines = more.pop("tags", {}), more.pop("machine_labels", {})
    version = more.pop("api_version", "v1beta2")
    annotations = {} if most is None else {MAX_SIZE: str(most)}
    for key, value in {"cpu": 4, "memory": "16Gi", **more}.items():
        if value is not None:
            annotations[(THEIRS if key in _THEIR_KEYS else "kubestow.io/") + key.replace("_", "-")] = str(
                value
            )
    given = {
        "clusterName": "prod",
        "version": "v1.34.3",
        "bootstrap": {"dataSecretName": "join"},
        **(machine or {}),
    }
    deployment = {
        "apiVersion": f"cluster.x-k8s.io/{version}",
        "metadata": {"name": name, "labels": tags, "annotations": annotations},
        "spec": {"template": {"metadata": {"labels": of_machines}, "spec": given}, **(spec or {})},
    }
    return GroupObjects(deployment, infrastructure or template(), bootstrap)


def cluster_object(*domains, **spec):
    return {
        "metadata": {"name": "prod"},
        "spec": spec,
        "status": {"failureDomains": [{"name": d} for d in domains]},
    }


def group(name="small", *, domains=(), machines=(), places=None, **more):
    return read_group(objects(name, **more), cluster_object(*domains), machines, places or {})


def node_class(*groups, spec=None, of=None):
    selection = ClusterAPINodeClassSpec.model_validate(spec or {}).selection()
    return resolved(selection, Survey(of or cluster_object(), groups), NOON)


def world_of(*groups, spec=None, requirements=(), nodes=None, **pool):
    """A cluster state with these groups, a node class and the pool general."""
    found = node_class(*groups, spec=spec)
    return cluster(
        AvailableOfferings(catalog_of(groups, "groups"), needs_node_class=True),
        NodeClassSettings("default", found.settings, "", found.spec_hash, found.drift),
        open_pool(
            "general", *requirements, nodes={"nodeClassRef": {"name": "default"}, **(nodes or {})}, **pool
        ),
    )
