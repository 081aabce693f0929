"""The addresses in the API of the kinds that providers name."""

from collections.abc import Collection

from autoscaler.api.base import GROUP, VERSION, plural_of
from cloud.kube_api import KindName
from cloud.plugin import NodeClassType
from cloud.registry import node_class_types
from kubestow.kube import resources
from kubestow.kube.resources import Resource

_SHORT_NAMES: dict[KindName, Resource] = {
    "configmaps": resources.CONFIG_MAPS,
    "csidrivers": resources.CSI_DRIVERS,
    "csinodes": resources.CSI_NODES,
    "daemonsets": resources.DAEMON_SETS,
    "leases": resources.LEASES,
    "namespaces": resources.NAMESPACES,
    "nodepools": resources.NODE_POOLS,
    "noderesourcetopologies": resources.NODE_RESOURCE_TOPOLOGIES,
    "nodes": resources.NODES,
    "pods": resources.PODS,
}


def resource_named(kind: KindName, namespace: str = "") -> Resource:
    if "." not in kind:
        return _SHORT_NAMES[kind]
    plural, version, group = kind.split(".", 2)
    return Resource(group, version, plural, plural, namespaced=bool(namespace))


def autoscaler_resources() -> list[Resource]:
    """The node classes, pools and claims of Karpenter, and then Kubestow's."""
    classes = node_class_types()
    theirs = [*filter(None, map(karpenter_resource, classes)), resources.KARPENTER_NODE_POOLS]
    ours = [*map(node_class_resource, classes), resources.NODE_POOLS]
    return [*theirs, resources.KARPENTER_NODE_CLAIMS, *ours, resources.NODE_CLAIMS]


def node_class_resources() -> list[Resource]:
    """Kubestow's, of every provider."""
    return list(map(node_class_resource, node_class_types()))


def of_other_providers(readable: Collection[Resource]) -> list[Resource]:
    """The node classes that nobody misses. Whoever may read one provider's uses that provider."""
    kinds = {each.kind for each in node_class_resources() if each in readable}
    others = [each for each in node_class_types() if kinds and each.kind not in kinds]
    return [*map(node_class_resource, others), *filter(None, map(karpenter_resource, others))]


def node_class_resource(node_class: NodeClassType) -> Resource:
    return Resource(GROUP, VERSION, plural_of(node_class.kind), node_class.kind)


def karpenter_resource(node_class: NodeClassType) -> Resource | None:
    if node_class.karpenter is None:
        return None
    group, kind = node_class.karpenter.group, node_class.kind
    return Resource(group, "v1", plural_of(kind), kind, other_versions=("v1beta1",))
