"""The DaemonSet pods that a new node will run, as they will really be admitted."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace

from autoscaler.grouping import group_by
from autoscaler.inventory import available_offerings
from autoscaler.labels import NODE_POOL
from autoscaler.pool import Pool
from autoscaler.templates.forecast import DaemonForecast, daemon_forecast
from scheduler.admission import admitted
from scheduler.model.frozen import NO_RESOURCES, FrozenMap, Resources
from scheduler.model.node import Node, catalog_type
from scheduler.model.objects import DaemonSet, LimitRange, PriorityClass, RuntimeClass
from scheduler.model.pod import Owner, Pod
from scheduler.model.resources import added, largest
from scheduler.model.selectors import NODE_NAME_FIELD, Selector
from scheduler.model.shape import Shape, digest
from scheduler.placement import without
from scheduler.rules.node_affinity import selected_nodes
from scheduler.state.arrays import Mask
from scheduler.state.cluster import Cluster
from scheduler.state.nodes import NodeTable


def daemon_pods(cluster: Cluster) -> tuple[Pod, ...]:
    """One pod for each DaemonSet, with the DaemonSet's key."""
    # Each token is replaced when a value of its kind changes, and the pods with it.
    kinds = (LimitRange, RuntimeClass, PriorityClass)
    tokens = tuple(cluster.derived(kind, "token", object) for kind in kinds)
    daemon_sets = cluster.all(DaemonSet)
    return cluster.derived(
        DaemonSet, tokens, lambda: tuple(_pod_of(cluster, daemon_sets[key]) for key in sorted(daemon_sets))
    )


def hosts(daemon: Pod, nodes: NodeTable) -> Mask:
    """The nodes for which the DaemonSet controller makes a pod. It does not ask whether there is room."""
    return selected_nodes(nodes, daemon.shape) & nodes.tolerated_by(daemon.shape.tolerations)


def placeholder(daemon: Pod, node: str) -> Pod:
    return replace(daemon, key=f"{daemon.key}@{node}", name=f"{daemon.name}@{node}")


def placeholders(cluster: Cluster, node: Node) -> tuple[Pod, ...]:
    """The pods that reserve DaemonSets' room on a predicted node, keyed NAMESPACE/DAEMONSET@NODE."""
    table, pool = NodeTable(), cluster.get(Pool, node.labels.get(NODE_POOL, ""))
    instance_type = available_offerings(cluster).catalog.types.get(catalog_type(node.labels))
    forecast = daemon_forecast(pool, instance_type) if pool and instance_type else DaemonForecast()
    row = table.put(node)
    return tuple(
        placeholder(as_seen(each, forecast), node.name)
        for each in daemon_pods(cluster)
        if may_host(each, table, forecast)[row]
    )


def may_host(daemon: Pod, nodes: NodeTable, forecast: DaemonForecast) -> Mask:
    """Like `hosts`, for nodes that may yet get any of the forecast's labels."""
    shape, possible = daemon.shape, forecast.possible_labels
    if not possible or not (shape.node_selector or shape.node_affinity):
        return hosts(daemon, nodes)

    def rest(selector: Selector) -> Selector:
        return tuple(r for r in selector if not any(r.allows(v) for key, v in possible if key == r.key))

    affinity = shape.node_affinity and tuple(map(rest, shape.node_affinity))
    relaxed = replace(shape, node_selector=rest(shape.node_selector), node_affinity=affinity)
    return hosts(replace(daemon, shape=relaxed), nodes)


def as_seen(daemon: Pod, forecast: DaemonForecast) -> Pod:
    """With the requests that real pods of its present template have."""
    for each in forecast.sizes:
        if each.key == daemon.key and each.template == digest(daemon.shape):
            floor = daemon.shape.requests if each.key in forecast.at_least_template else NO_RESOURCES
            return replace(daemon, shape=resized(daemon.shape, largest(floor, each.requests)))
    return daemon


def resized(shape: Shape, requests: Resources) -> Shape:
    """With these requests in all. The containers stay, as it is not known which of them has changed."""
    if largest(shape.requests, requests) == requests:
        growth = {name: amount - shape.requests.get(name, 0) for name, amount in requests.items()}
        return replace(shape, overhead=added(shape.overhead, growth)).shared()
    whole = FrozenMap(dict.fromkeys(shape.requests, 0) | requests)
    return replace(
        shape, pod_level_requests=whole, reported_requests=NO_RESOURCES, overhead=NO_RESOURCES
    ).shared()


def daemon_set_key(pod: Pod) -> str:
    """Empty for a pod that is not a DaemonSet's."""
    return f"{pod.namespace}/{pod.owner.name}" if pod.owner is not None and pod.is_daemon else ""


def pinned_node(pod: Pod) -> str:
    """The node that a DaemonSet made the pod for."""
    pinned = (each for term in pod.shape.node_affinity or () for each in term if each.key == NODE_NAME_FIELD)
    return next((name for each in pinned for name in each.values), "")


def pending_daemons(cluster: Cluster) -> Mapping[str, list[Pod]]:
    """The DaemonSets' pods that are not bound, by the node that each is for."""
    pods = (p for p in cluster.all(Pod).values() if not p.node_name and p.is_daemon and p.needs_node)
    return cluster.derived(Pod, "pending daemons", lambda: by_node(pods))


def by_node(daemons: Iterable[Pod]) -> dict[str, list[Pod]]:
    return group_by(daemons, pinned_node)


def _pod_of(cluster: Cluster, daemon_set: DaemonSet) -> Pod:
    namespace, _, name = daemon_set.key.partition("/")
    pod = admitted(cluster, replace(daemon_set.pod, namespace=namespace), daemon_set.runtime_class)
    owner = pod.owner if pod.is_daemon else Owner("DaemonSet", name)
    return replace(pod, key=daemon_set.key, name=name, owner=owner, uid="", resource_version="")


def daemon_placeholder_key(pod: Pod) -> str | None:
    """The key under which room may be kept for a DaemonSet's pod."""
    if not pod.is_daemon or pod.owner is None:
        return None
    return f"{pod.namespace}/{pod.owner.name}@{pod.node_name or pinned_node(pod)}"


def own_room(cluster: Cluster, pod: Pod, *, keep_nomination: bool = False) -> AbstractContextManager[None]:
    """A trial in which the room that is reserved for this very pod is free."""
    keys = (daemon_placeholder_key(pod), None if keep_nomination else pod.key)
    return without(cluster, *(key for key in keys if key in cluster.reservations))
