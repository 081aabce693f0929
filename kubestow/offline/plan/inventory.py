"""Tells a snapshot what the controller would know: the offerings, each node's own, and what nodes show."""

import time
from dataclasses import replace

from autoscaler.headroom import one_of_each_buffer
from autoscaler.inventory import (
    ManagedNode,
    NodeClassSettings,
    selected_reservations,
)
from autoscaler.labels import KARPENTER_NODE_POOL, NODE_POOL
from autoscaler.learning.observed import Moment
from autoscaler.learning.pools import learn
from autoscaler.learning.wording import learned_facts
from autoscaler.node_prices import offering_key_of, price_node, price_whole_node
from autoscaler.pool import Pool
from autoscaler.prepaid import offerings_at
from autoscaler.templates.daemons import pending_daemons
from autoscaler.templates.gpus import with_dra_cards
from cloud.ec2.labels import ZONE_ID
from cloud.ec2.offline import ZONES, about_missing_classes, regions_of
from cloud.ec2.zone_ids import moved_to, with_zone_ids
from cloud.offerings import Catalog
from cloud.provider import NODECLAIM_LABEL
from kubestow.controller.nodeclaim.nodes import DISRUPTED
from kubestow.offline.plan.assumed_pools import assume_pools
from kubestow.offline.plan.pool_notes import pool_warnings
from kubestow.offline.snapshot import Snapshot
from kubestow.offline.workloads.scaling import possible_shapes
from kubestow.wording import listed
from scheduler.model.node import Node
from scheduler.model.selectors import equal_to

_MOST_FACTS = 4
_LEAVING = frozenset({DISRUPTED.key, "karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"})
"""The taints that autoscalers put on a node which they are removing."""


def add_offerings(snapshot: Snapshot, catalog: Catalog) -> None:
    cluster = snapshot.cluster
    ids_are_assumed = catalog.zones == ZONES and not catalog.has_real_zones
    if snapshot.live and not catalog.has_real_zones:
        catalog = _in_the_clusters_zones(snapshot, catalog)
    if ids_are_assumed:
        catalog = _with_the_inputs_zone_ids(snapshot, catalog)
    cluster.put(offered := offerings_at(cluster, catalog, time.time()))
    catalog = offered.catalog
    _note_reservations(snapshot, catalog)
    if not cluster.all(Pool) and not cluster.all(Node):
        asked = (pod.shape for pod in (*snapshot.requested, *one_of_each_buffer(cluster)))
        assume_pools(snapshot, catalog, {*possible_shapes(cluster, snapshot.declared), *asked})
    elif not cluster.all(Pool):
        snapshot.assume(
            "The input has Nodes but no NodePool, so no node can be launched or removed. "
            "To see what node groups could save, use `kubestow record` and `kubestow backtest`."
        )
    elif not (snapshot.live or catalog.has_real_zones) and (
        elsewhere := _node_zones(snapshot).keys() - set(catalog.zones)
    ):
        snapshot.assume(
            f"New nodes are offered in {listed(catalog.zones)}, not in {listed(elsewhere)}. "
            "With --kubeconfig they are offered in the cluster's own zones."
        )
    classes = {pool.node_class for pool in cluster.all(Pool).values()} - {"", *cluster.all(NodeClassSettings)}
    if classes:
        snapshot.assume(about_missing_classes(catalog).format(listed(classes)))
    _price_nodes(snapshot, catalog)
    for sentence in pool_warnings(cluster, cluster.all(Pool).values()):
        snapshot.warn(sentence)
    _learn_from_nodes(snapshot, time.time())
    if snapshot.mirror is not None:  # It would bring back the claim of each node that a plan removes.
        snapshot.mirror.stop()
        snapshot.mirror = None


def _note_reservations(snapshot: Snapshot, catalog: Catalog) -> None:
    known = [each.capacity_reservation for each in catalog.reserved if each.capacity_reservation]
    if blocks := [each.id for each in known if each.reclaimed is not None and each.hourly]:
        snapshot.assume(f"The capacity block {listed(blocks)} is taken to cost the on-demand price.")
    selected = {each.id for each in selected_reservations(snapshot.cluster, time.time())}
    if unpriced := (selected | {each.id for each in known}) - {each.id for each in known if each.hourly}:
        snapshot.warn(
            f"The capacity reservation {listed(unpriced)} is paid for, but the cost leaves it out. "
            "Fix: Give an on-demand price for its type with --catalog."
        )


def _node_zones(snapshot: Snapshot) -> dict[str, str]:
    """The zones of the nodes, each with its region."""
    return regions_of({offering_key_of(node)[1] for node in snapshot.cluster.all(Node).values()})


def _in_the_clusters_zones(snapshot: Snapshot, catalog: Catalog) -> Catalog:
    """Pods and volumes of a cluster in another region could otherwise use no new node at all."""
    regions = _node_zones(snapshot)
    if regions.keys() <= set(catalog.zones):
        return catalog
    ids = _zone_ids(snapshot)
    on_sale = (each for each in catalog.offerings if each.capacity_reservation is None)
    distinct = {(each.instance_type.name, each.capacity_type): each for each in on_sale}
    moved = (
        moved_to(o, zone, regions[zone], ids.get(zone, "")) for o in distinct.values() for zone in regions
    )
    snapshot.assume(f"Every type is taken to be on sale in {listed(regions, 6)}, at the catalog's prices.")
    return replace(catalog, offerings=(*moved, *catalog.reserved))


def _zone_ids(snapshot: Snapshot) -> dict[str, str]:
    nodes = snapshot.cluster.all(Node).values()
    return {offering_key_of(node)[1]: node.labels[ZONE_ID] for node in nodes if ZONE_ID in node.labels}


def _with_the_inputs_zone_ids(snapshot: Snapshot, catalog: Catalog) -> Catalog:
    cluster, seen = snapshot.cluster, _zone_ids(snapshot)
    shapes = {*possible_shapes(cluster, snapshot.declared), *(pod.shape for pod in snapshot.requested)}
    selectors = [each.node_selector + term for each in shapes for term in each.node_affinity or ((),)]
    selectors += (pool.requirements + equal_to(pool.labels) for pool in cluster.all(Pool).values())
    asked = (each for selector in selectors for each in selector if each.key == ZONE_ID)
    named = {value for each in asked if not each.complement for value in each.values}
    if unseen := named - {*seen.values()}:
        snapshot.assume(f"No node shows which zone has the ID {listed(unseen)}, so that is guessed.")
    return with_zone_ids(catalog, seen, named)


def _price_nodes(snapshot: Snapshot, catalog: Catalog) -> None:
    """Makes a ManagedNode of each node that is labelled with a known pool, and has none from a claim."""
    cluster = snapshot.cluster
    unknown_pools = set()
    for node in cluster.all(Node).values():
        name = node.labels.get(NODE_POOL) or node.labels.get(KARPENTER_NODE_POOL, "")
        # A node may register before its claim names its instance. The claim then stands for it.
        claim = cluster.get(ManagedNode, node.labels.get(NODECLAIM_LABEL, ""))
        if not name or node.name in cluster.all(ManagedNode) or (claim and claim.initialized is None):
            continue
        if (pool := cluster.get(Pool, name)) is None:
            unknown_pools.add(name)
            continue
        price = price_whole_node(cluster, node, catalog, pool)
        capacity = node.capacity
        if pool.gpu.dra and price.offering is not None:
            capacity = with_dra_cards(capacity, price.offering.instance_type)
        cluster.put(
            ManagedNode(
                node.name,
                node.name,
                pool.name,
                price.offering,
                price.hourly or 0.0,
                capacity,
                created=node.created,
                initialized=node.created,
                leaving=node.deleted is not None or any(each.key in _LEAVING for each in node.taints),
                pool_hash=pool.hash,
            )
        )
    if unknown_pools:
        snapshot.warn(
            f"NodePool {listed(unknown_pools)} is not in the input, so its nodes stay, unpriced. "
            "Fix: Give it with -f."
        )
    _name_doubtful_prices(snapshot, catalog)


def _name_doubtful_prices(snapshot: Snapshot, catalog: Catalog) -> None:
    """A node that the catalog lacks may still have a price: the one on its NodeClaim."""
    cluster = snapshot.cluster
    unpriced: dict[tuple[str, str], list[str]] = {}
    estimated: dict[tuple[str, str], list[str]] = {}
    for name, managed in cluster.all(ManagedNode).items():
        price = price_node(cluster.planned.nodes.get(name) or Node(name), catalog)
        if managed.known_price is None:
            snapshot.unpriced[name] = why = price.note or "the catalog does not list its offering"
            unpriced.setdefault((why, price.remedy), []).append(name)
        elif managed.offering is not None and price.hourly is not None and price.note:
            estimated.setdefault((price.note, price.remedy), []).append(name)
    for (why, remedy), names in sorted(unpriced.items()):
        snapshot.warn(f"Node {listed(names)} has no price: {why}" + (f". Fix: {remedy}" if remedy else ""))
    for (why, remedy), names in sorted(estimated.items()):
        snapshot.assume(f"The price of node {listed(names)} is only an estimate: {why}. {remedy}".rstrip())


def _learn_from_nodes(snapshot: Snapshot, now: float) -> None:
    """The nodes must have their ManagedNodes."""
    cluster = snapshot.cluster
    for known in list(cluster.all(Pool).values()):
        pool = learn(cluster, known, pending_daemons(cluster), Moment(now))
        if pool.node_class in snapshot.new_node_classes:  # the nodes were not launched with it
            pool = replace(pool, corrections=tuple(c for c in known.corrections if c.actual < c.predicted))
        cluster.put(pool)
        if facts := [f"{listed(types)} nodes {fact}" for fact, types in learned_facts(pool).items()]:
            told = "; ".join(facts[:_MOST_FACTS])
            if len(facts) > _MOST_FACTS:
                told += f"; and {len(facts) - _MOST_FACTS} more, which `explain` lists"
            snapshot.assume(f"New nodes of NodePool {pool.name} are predicted from its real ones: {told}.")
