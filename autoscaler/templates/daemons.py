"""The DaemonSet pods that a new node will run, as they will really be admitted."""

from dataclasses import replace

from scheduler.admission import admitted
from scheduler.model.node import Node
from scheduler.model.objects import DaemonSet, LimitRange, PriorityClass, RuntimeClass
from scheduler.model.pod import Owner, Pod
from scheduler.rules.node_affinity import selected_nodes
from scheduler.state.arrays import Mask
from scheduler.state.cluster import Cluster
from scheduler.state.nodes import NodeTable


def daemon_pods(cluster: Cluster) -> tuple[Pod, ...]:
    """One pod for each DaemonSet, with the DaemonSet's key."""
    # Each token is replaced when a value of its kind changes, and the pods with it.
    tokens = tuple(
        cluster.derived(kind, "token", object) for kind in (LimitRange, RuntimeClass, PriorityClass)
    )
    daemon_sets = cluster.all(DaemonSet)
    return cluster.derived(
        DaemonSet, tokens, lambda: tuple(_pod_of(cluster, daemon_sets[key]) for key in sorted(daemon_sets))
    )


def hosts(daemon: Pod, nodes: NodeTable) -> Mask:
    """The nodes for which the DaemonSet controller makes a pod. It does not ask whether there is room."""
    return selected_nodes(nodes, daemon.shape) & nodes.tolerated_by(daemon.shape.tolerations)


def stand_in(daemon: Pod, node: str) -> Pod:
    return replace(daemon, key=f"{daemon.key}@{node}", name=f"{daemon.name}@{node}")


def stand_ins(cluster: Cluster, node: Node) -> tuple[Pod, ...]:
    """The pods that hold DaemonSets' room on a predicted node, keyed NAMESPACE/DAEMONSET@NODE."""
    table = NodeTable()
    row = table.put(node)
    return tuple(stand_in(each, node.name) for each in daemon_pods(cluster) if hosts(each, table)[row])


def _pod_of(cluster: Cluster, daemon_set: DaemonSet) -> Pod:
    namespace, _, name = daemon_set.key.partition("/")
    pod = admitted(cluster, replace(daemon_set.pod, namespace=namespace), daemon_set.runtime_class)
    owner = pod.owner if pod.is_daemon else Owner("DaemonSet", name)
    return replace(pod, key=daemon_set.key, name=name, owner=owner, uid="", resource_version="")
