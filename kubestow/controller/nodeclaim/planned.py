"""Converts between what a plan says of a node and the form in which its claim stores that."""

from collections.abc import Iterable
from dataclasses import replace

from autoscaler.api.base import StoredTaint
from autoscaler.api.fields import amounts, duration_or_never, quantities
from autoscaler.api.nodeclaim import Choice, NodeClaimSpec, PlannedNode, Reservation
from autoscaler.cost_unit import cost_unit
from autoscaler.inventory import available_offerings
from autoscaler.labels import OF_LIFECYCLE
from autoscaler.node_prices import per_node_price
from autoscaler.pool import Pool
from autoscaler.provisioning.plan import Launch
from autoscaler.templates.forecast import ExpectedMetadata
from autoscaler.templates.packed_slices import pack, unpack
from cloud.offerings import Offering
from kubestow.kube.timestamps import second_time
from scheduler.model.devices import ResourceSlice
from scheduler.model.frozen import FrozenMap
from scheduler.model.node import HOSTNAME, Node
from scheduler.model.pod import Pod
from scheduler.model.shape import digest
from scheduler.model.taints import Taint
from scheduler.state.cluster import Cluster


def spec_of(
    cluster: Cluster, launch: Launch, pool: Pool, reservations: list[Reservation], purpose: str = ""
) -> NodeClaimSpec:
    return NodeClaimSpec(
        node_pool=pool.name,
        pool_hash=pool.hash,
        node_class=pool.node_class,
        purpose=purpose or launch.purpose,
        offerings=[choice_of(cluster, each, pool) for each in (launch.offering, *launch.fallbacks)],
        node=planned_node(launch.node, pool),
        termination_grace_seconds=pool.termination_grace_period,
        expire_after=duration_or_never(pool.expire_after),
        reservations=reservations,
    )


def choice_of(cluster: Cluster, offering: Offering, pool: Pool) -> Choice:
    reserved = offering.capacity_reservation
    # The plan's own may be from before the catalog changed its unit.
    current = available_offerings(cluster).catalog.find(*offering.key) or offering
    return Choice(
        instance_type=offering.instance_type.name,
        zone=offering.zone,
        capacity_type=offering.capacity_type,
        hourly_cost=round(pool.price(current), 6),
        cost_unit=cost_unit(cluster),
        per_node_cost=round(per_node_price(cluster, pool, offering.zone), 6),
        capacity_reservation=reserved.id if reserved else None,
        reclaim_time=second_time(reserved.reclaimed) if reserved and reserved.reclaimed else None,
    )


def planned_node(node: Node, pool: Pool) -> PlannedNode:
    """Its labels and taints are those that Kubestow sets at the start. The others follow from them."""
    expected = ExpectedMetadata.read(node.annotations)
    later = (expected.labels.keys() | OF_LIFECYCLE.keys()) - pool.labels.keys()
    return PlannedNode(
        labels={k: v for k, v in node.labels.items() if v != node.labels.get(HOSTNAME) and k not in later},
        annotations=dict(node.annotations),
        taints=stored_taints(each for each in node.taints if each not in expected.taints),
        startup_taints=stored_taints(pool.startup_taints),
        capacity=quantities(node.capacity),
        allocatable=quantities(node.allocatable),
        attach_limits=dict(node.attach_limits),
        slices={each.driver: pack(each) for each in node.predicted_slices},
    )


def expected_node(planned: PlannedNode, name: str) -> Node:
    expected = ExpectedMetadata.read(planned.annotations)
    return Node(
        name,
        FrozenMap({**OF_LIFECYCLE, **expected.labels, **planned.labels, HOSTNAME: name}),
        amounts(planned.allocatable),
        amounts(planned.capacity),
        taints_of(planned.taints) + expected.taints,
        annotations=FrozenMap(planned.annotations),
        attach_limits=FrozenMap(planned.attach_limits),
        absent_drivers=expected.absent_drivers,
        declared_features=expected.declared_features,
        predicted_slices=slices_of(planned),
    )


def slices_of(planned: PlannedNode) -> tuple[ResourceSlice, ...]:
    return tuple(filter(None, (unpack(driver, text) for driver, text in sorted(planned.slices.items()))))


def reserved_on(cluster: Cluster, node: str) -> list[Pod]:
    return [pod for pod in cluster.planned.pods_on(node) if pod.key in cluster.reservations]


def release_all(cluster: Cluster, node: str) -> None:
    for pod in reserved_on(cluster, node):
        cluster.release(pod.key)


def reservations_on(cluster: Cluster, node: str) -> list[Reservation]:
    """DaemonSets' placeholders are left out, because they follow from the node."""
    pods = sorted(reserved_on(cluster, node), key=lambda pod: pod.key)
    return [reservation_of(cluster, pod) for pod in pods if not pod.is_daemon]


def reservation_of(cluster: Cluster, placed: Pod) -> Reservation:
    own = (cluster.get(Pod, placed.key) or placed).annotations
    return Reservation(
        pod=placed.key,
        uid=placed.uid,
        owner=owner_name(placed),
        shape=digest(placed.shape),
        annotations=dict(placed.annotations.items() - own.items()),
    )


def owner_name(pod: Pod) -> str:
    return "" if pod.owner is None else f"{pod.owner.kind}/{pod.owner.name}"


def as_placed(pod: Pod, reservation: Reservation) -> Pod:
    if not reservation.annotations:
        return pod
    return replace(pod, annotations=FrozenMap({**pod.annotations, **reservation.annotations}))


def taints_of(stored: Iterable[StoredTaint]) -> tuple[Taint, ...]:
    return tuple(Taint(each.key, each.value, each.effect) for each in stored)


def stored_taints(taints: Iterable[Taint]) -> list[StoredTaint]:
    return [StoredTaint(key=each.key, value=each.value, effect=each.effect) for each in taints]
