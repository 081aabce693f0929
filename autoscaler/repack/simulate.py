"""Plays removals, launches and moves on the cluster state. Call these inside a trial, or on a copy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from autoscaler.inventory import ManagedNode, available_offerings
from autoscaler.provisioning.plan import Launch, open_node
from autoscaler.repack.outcome import Move, Step
from scheduler.devices.claims import claim_keys
from scheduler.devices.inventory import inventory_of
from scheduler.model.node import Node
from scheduler.model.pod import Pod
from scheduler.model.resource_claims import ResourceClaim
from scheduler.model.volumes import VolumeClaim
from scheduler.state.cluster import Cluster
from scheduler.state.placement import Expected, Placement


def evict(cluster: Cluster, pod: Pod) -> None:
    """Frees the pod's room. Its ephemeral volumes go with it, and will be made again wherever it lands."""
    if (placement := cluster.get(Placement, pod.key)) is not None and cluster.all(ResourceClaim):
        deallocate(cluster, placement.pod)
    cluster.release(pod.key)
    for each in pod.claims:
        claim = cluster.get(VolumeClaim, f"{pod.namespace}/{each.name}") if each.ephemeral else None
        if claim is not None:
            cluster.put(claim.anew(claim.key, pod.uid))


def deallocate(cluster: Cluster, pod: Pod) -> None:
    """A claim that another pod uses too keeps its devices."""
    named = filter(None, map(cluster.all(ResourceClaim).get, claim_keys(pod)))
    for claim in [*named, *inventory_of(cluster).extended_claims.members(pod.uid)]:
        if claim.allocation is not None and set(claim.reserved_for) <= {pod.uid}:
            cluster.put(replace(claim, allocation=None, reserved_for=()))


def make_move(cluster: Cluster, move: Move) -> None:
    evict(cluster, move.pod)
    if move.target:
        cluster.reserve(move.pod, move.target)


def close_node(cluster: Cluster, name: str) -> None:
    for pod in list(cluster.planned.pods_on(name)):
        cluster.release(pod.key)
    for kind in (Expected, Node, ManagedNode):
        cluster.drop(kind, name)


@contextmanager
def launching_in(cluster: Cluster, zone: str | None) -> Iterator[None]:
    """Meanwhile no other zone has capacity. None stands for any zone."""
    if zone is None:
        yield
        return
    known = available_offerings(cluster)
    elsewhere = (each.key for each in known.catalog.offerings if each.zone_label != zone)
    cluster.put(replace(known, unavailable=known.unavailable.union(elsewhere)))
    try:
        yield
    finally:
        cluster.put(known)


def carry_out(cluster: Cluster, steps: Iterable[Step]) -> None:
    """Afterwards the launches are expected nodes, and the moved pods hold reservations."""
    for step in steps:
        for launch in step.launches:
            open_node(cluster, launch)
        for move in step.moves:
            make_move(cluster, move)
        for removal in step.removals:
            close_node(cluster, removal.node)


def start_node(cluster: Cluster, launch: Launch) -> None:
    """Makes a real node of an expected one."""
    cluster.put(launch.node)
    cluster.drop(Expected, launch.name)


def land(cluster: Cluster, pod: Pod, node: str) -> None:
    """The pod runs there, or holds a reservation if the node is still starting."""
    if node in cluster.all(Expected):
        cluster.reserve(pod, node)
    else:
        cluster.put(replace(pod, node_name=node, phase="Running", ready=True))
