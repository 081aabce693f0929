"""Tells a snapshot what the controller would learn from the cloud: what is on sale, and what nodes cost."""

import re
from dataclasses import replace

from autoscaler.api.read import general_purpose_pool
from autoscaler.fleet import Machine, Market, NodeClassSettings
from autoscaler.labels import CAPACITY_TYPE, KARPENTER_NODE_POOL, NODE_POOL
from autoscaler.pool import Pool
from cloud.offerings import ON_DEMAND, Catalog, Offering
from kubestow.report.wording import listed
from kubestow.snapshot.model import Snapshot
from scheduler.model.node import INSTANCE_TYPE, ZONE, Node

_AWS_ZONE = re.compile(r"([a-z]{2}(?:-[a-z]+)+-\d)[a-z]")


def add_market(snapshot: Snapshot, catalog: Catalog) -> None:
    cluster = snapshot.cluster
    if snapshot.live:
        catalog = _in_the_clusters_zones(snapshot, catalog)
    cluster.put(Market(catalog))
    if not cluster.all(Pool) and not cluster.all(Node):
        cluster.put(general_purpose_pool())
        snapshot.assume(
            "The input has no Nodes or NodePools, so a general-purpose pool is assumed: "
            "on-demand amd64 types of the c, m and r categories."
        )
    elif not cluster.all(Pool):
        snapshot.assume("The input has Nodes but no NodePool, so no node can be launched.")
    classes = {pool.node_class for pool in cluster.all(Pool).values()} - {"", *cluster.all(NodeClassSettings)}
    if classes:
        snapshot.assume(f"EC2NodeClass {listed(classes)} is not in the input. AL2023's defaults are used.")
    _price_nodes(snapshot, catalog)


def _in_the_clusters_zones(snapshot: Snapshot, catalog: Catalog) -> Catalog:
    """Pods and volumes of a cluster in another region could otherwise use no new node at all."""
    labelled = {node.labels.get(ZONE, "") for node in snapshot.cluster.all(Node).values()}
    regions = {zone: match[1] for zone in sorted(labelled) if (match := _AWS_ZONE.fullmatch(zone))}
    if regions.keys() <= set(catalog.zones):
        return catalog
    distinct = {(each.instance_type.name, each.capacity_type): each for each in catalog.offerings}
    moved = (
        replace(each, zone=zone, region=region, zone_id="")
        for each in distinct.values()
        for zone, region in regions.items()
    )
    snapshot.assume(f"Every type is taken to be on sale in {listed(regions, 6)}, at the catalog's prices.")
    return replace(catalog, offerings=tuple(moved))


def _price_nodes(snapshot: Snapshot, catalog: Catalog) -> None:
    """Makes a Machine of each node that is labelled with a known pool."""
    cluster = snapshot.cluster
    unpriced, at_list_price = [], []
    for node in cluster.all(Node).values():
        pool = cluster.get(Pool, node.labels.get(NODE_POOL) or node.labels.get(KARPENTER_NODE_POOL, ""))
        if pool is None or cluster.get(Machine, node.name) is not None:
            continue
        capacity_type = node.labels.get(CAPACITY_TYPE, ON_DEMAND)
        offering = _offering(catalog, node, capacity_type) or _offering(catalog, node, ON_DEMAND)
        if offering is None:
            unpriced.append(node.name)
        elif offering.capacity_type != capacity_type:
            at_list_price.append(node.name)
        price = 0.0 if offering is None else pool.price(offering)
        cluster.put(
            Machine(
                node.name,
                node.name,
                pool.name,
                offering,
                price,
                node.capacity,
                created=node.created,
                initialized=node.created,
                leaving=node.deleted is not None,
                pool_hash=pool.hash,
            )
        )
    if unpriced:
        snapshot.warn(f"The catalog lacks the instance type of {listed(unpriced)}, which the cost leaves out")
    if at_list_price:
        snapshot.assume(
            f"{listed(at_list_price)}: priced on demand, for lack of a price for the capacity type."
        )


def _offering(catalog: Catalog, node: Node, capacity_type: str) -> Offering | None:
    instance_type = node.labels.get(INSTANCE_TYPE, "")
    if offering := catalog.find(instance_type, node.labels.get(ZONE, ""), capacity_type):
        return offering
    zones = catalog.zones if instance_type in catalog.types else ()
    return next(filter(None, (catalog.find(instance_type, zone, capacity_type) for zone in zones)), None)
