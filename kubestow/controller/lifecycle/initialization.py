"""Compares a new node with its prediction: what it is still to get or lose, and who no longer fits."""

from collections.abc import Iterator
from dataclasses import dataclass

from autoscaler.api.nodeclaim import NodeClaim
from autoscaler.inventory import ManagedNode, available_offerings
from autoscaler.learning.allocatable import OF_KUBELET
from autoscaler.learning.labels import requirements
from autoscaler.learning.taints import undeclared_taints
from autoscaler.pool import Pool
from autoscaler.pool_limits import staying
from autoscaler.templates.allocatable import allocatable, settings_for
from autoscaler.templates.forecast import ExpectedMetadata
from autoscaler.wording import spell_taint
from kubestow.controller.context import Context, Divergence, about
from kubestow.controller.lifecycle import slices
from kubestow.controller.nodeclaim.planned import reserved_on
from scheduler.gpu.request import GPU_MEMORY
from scheduler.model.node import Node
from scheduler.model.pod import Pod
from scheduler.model.resources import added
from scheduler.model.taints import tolerated
from scheduler.rules import declared_features
from scheduler.state.cluster import Cluster
from scheduler.state.placement import Expected
from scheduler.volumes.attachments import attachables, installed_drivers, required_drivers


@dataclass(frozen=True, slots=True)
class Difference:
    reason: str
    message: str
    pods: list[Pod]
    """Those planned for the node that it keeps off."""


def differences(cluster: Cluster, claim: NodeClaim, node: Node) -> Iterator[Difference]:
    """Those that matter to what the node was launched for, and that an operator may yet remove."""
    pods = _planned_pods(cluster, node)
    expected = ExpectedMetadata.read(claim.spec.node.annotations)
    pool = cluster.get(Pool, claim.spec.node_pool)
    foreseen = {each.key for each in expected.taints}
    offering = available_offerings(cluster).catalog.find(*claim.choice.key)
    for taint in [] if pool is None or claim.spec.adopts else undeclared_taints(pool, node, offering):
        kept_off = [pod for pod in pods if not tolerated(taint, pod.shape.tolerations)]
        if kept_off or not (pods or taint.key in foreseen):
            message = f"its node has the taint {spell_taint(taint)}, which its NodePool does not declare"
            yield Difference("UndeclaredTaint", message, kept_off)
    for key, value in expected.labels.items():
        if node.labels.get(key) != value and (kept_off := [pod for pod in pods if _needs(pod, key, node)]):
            message = f"its node lacks the label {key}={value}, which earlier nodes got"
            yield Difference("LabelMissing", message, kept_off)
    for name in claim.spec.node.allocatable.keys() - claim.spec.node.capacity.keys():
        kept_off = [pod for pod in pods if name in pod.shape.requests]
        if kept_off and not node.allocatable.get(name):
            message = f"its node does not advertise {name}, as earlier nodes did"
            yield Difference("DevicesNotAdvertised", message, kept_off)
    for driver in sorted(
        required_drivers(cluster) - expected.absent_drivers - installed_drivers(cluster, node.name)
    ):
        kept_off = [pod for pod in pods if any(each.driver == driver for each in attachables(cluster, pod))]
        # It waits for pods that are yet to come too, each of which would otherwise get a node of its own.
        if kept_off or (pool is not None and not claim.spec.adopts and _runs_in(cluster, pool, driver)):
            yield Difference("DriverMissing", f"its node does not have the CSI driver {driver}", kept_off)
    yield from (Difference(reason, message, []) for reason, message in slices.lags(cluster, claim, node))


def _runs_in(cluster: Cluster, pool: Pool, driver: str) -> bool:
    return any(driver in installed_drivers(cluster, each.key) for each in staying(cluster, pool).nodes)


def kept_off_by_features(context: Context, node: Node) -> list[Pod]:
    """The planned pods that need more than the node declares, which no waiting changes."""
    pods = _planned_pods(context.cluster, node)
    unmet = (pod for pod in pods if not pod.shape.required_features <= node.declared_features)
    return [pod for pod in unmet if declared_features.RULE.name in context.profile_for(pod).filters]


def is_smaller(cluster: Cluster, claim: NodeClaim, node: Node) -> bool:
    """Whether the pool would predict more for its next node of this type."""
    pool, machine = cluster.get(Pool, claim.spec.node_pool), cluster.get(ManagedNode, node.name)
    if pool is None or machine is None or machine.offering is None:
        return False
    predicted = allocatable(pool, settings_for(cluster, pool), machine.offering.instance_type)
    names = {*OF_KUBELET, GPU_MEMORY}.union(*(pod.shape.requests for pod in _planned_pods(cluster, node)))
    return any(0 < node.allocatable.get(name, 0) < predicted.get(name, 0) for name in names)


def make_room_for_daemons(context: Context, node: Node) -> None:
    """A daemon can go nowhere else, so where it turns out larger, planned pods are planned again."""
    cluster = context.cluster
    if (expected := cluster.get(Expected, node.name)) is None:
        return
    room, present = expected.node.allocatable, list(cluster.planned.pods_on(node.name))
    used = dict(added(*(pod.shape.requests for pod in present)))
    of_daemons = {name for pod in present if pod.is_daemon for name in pod.shape.requests if room.get(name)}
    for pod in sorted(_planned_pods(cluster, node), key=lambda pod: (pod.priority, pod.key)):
        if short := sorted(n for n in of_daemons & pod.shape.requests.keys() if used[n] > room[n]):
            detail = f"DaemonSets need more {short[0]} than predicted"
            give_up(context, pod, node, Divergence.ROOM_TAKEN, detail)
            for name, amount in pod.shape.requests.items():
                used[name] -= amount


def give_up(context: Context, pod: Pod, node: Node, why: Divergence, detail: str) -> None:
    if pod.key in context.cluster.reservations:
        regarding = context.cluster.get(Pod, pod.original_key) or pod
        context.diverged(why, about(regarding), f"it cannot go to {node.name} as planned: {detail}")
        context.cluster.release(pod.key)


def _planned_pods(cluster: Cluster, node: Node) -> list[Pod]:
    return [pod for pod in reserved_on(cluster, node.name) if not pod.is_daemon]


def _needs(pod: Pod, key: str, node: Node) -> bool:
    """Whether the pod cannot be bound as planned while the node has the label as it is."""
    shape = pod.shape
    domains = [each.topology_key for each in shape.affinity]
    domains += [each.topology_key for each in shape.spread if each.hard]
    if key in domains and key not in node.labels:
        return True
    terms = (shape.node_selector + term for term in shape.node_affinity or ((),))
    is_selected = any(all(each.allows(node.value(each.key)) for each in term) for term in terms)
    return not is_selected and any(each.key == key for each in requirements(pod))
