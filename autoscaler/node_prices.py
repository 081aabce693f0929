"""What a Node costs, by its labels, whoever launched it. What has no price is never free."""

from dataclasses import dataclass, replace

from autoscaler.inventory import NodeClassSettings, available_offerings
from autoscaler.labels import ALIASES, CAPACITY_TYPE, KARPENTER_NODE_POOL, OS
from autoscaler.pool import Pool
from cloud.node_settings import NodeExtras
from cloud.offerings import ON_DEMAND, RESERVED_CAPACITY, SPOT, Catalog, Offering
from scheduler.model.node import CATALOG_TYPE, INSTANCE_TYPE, REGION, ZONE, Node
from scheduler.state.cluster import Cluster

_CAPACITY_LABELS = (CAPACITY_TYPE, "eks.amazonaws.com/capacityType")
"""Karpenter's and a managed node group's. Their values are always capacity types."""
_LIFECYCLE_LABELS = (
    *("node.kubernetes.io/lifecycle", "kubernetes.io/lifecycle", "node-lifecycle", "lifecycle"),
    *("spotinst.io/node-lifecycle", "kubernetes.azure.com/scalesetpriority"),
)
"""Set by convention on Auto Scaling groups. They may hold anything, so only a word for spot counts."""
_SPOT_MARKS = (
    *("node-role.kubernetes.io/spot-worker", "cluster.x-k8s.io/interruptible"),
    *("cloud.google.com/gke-spot", "cloud.google.com/gke-preemptible"),
)
_SPOT_WORDS = frozenset({"spot", "ec2spot", "preemptible"})
_FULLER_CATALOG = "Use --prices aws, or give its price with --catalog."


@dataclass(frozen=True, slots=True)
class NodePrice:
    hourly: float | None
    """Dollars an hour, or None if the node has no price."""
    offering: Offering | None = None
    note: str = ""
    """Why it has no price, or why its price is only an estimate. Nodes with one cause have one note."""
    remedy: str = ""
    per_node: float = 0.0
    """The part of `hourly` that is not for the instance."""


def extras_of(cluster: Cluster, pool: Pool) -> NodeExtras | None:
    """None for a pool with neither `pricing.perNode` nor a known node class."""
    if not available_offerings(cluster).catalog.in_dollars:  # they are dollars
        return NodeExtras()
    node_class = cluster.get(NodeClassSettings, pool.node_class)
    return pool.extras(None if node_class is None else node_class.settings)


def per_node_price(cluster: Cluster, pool: Pool, zone: str) -> float:
    return (extras_of(cluster, pool) or NodeExtras()).in_zone(zone)


def launch_price(cluster: Cluster, pool: Pool, offering: Offering) -> float:
    """All that a new node of the pool costs, in dollars an hour."""
    return pool.price(offering) + per_node_price(cluster, pool, offering.zone)


def has_older_class(cluster: Cluster, pool: Pool, class_hash: str) -> bool:
    """Whether a node that was launched with this hash may have other disks than its pool's next one."""
    node_class = cluster.get(NodeClassSettings, pool.node_class)
    is_edited = node_class is not None and class_hash not in ("", node_class.hash)
    return is_edited and pool.price_per_node is None


def price_whole_node(cluster: Cluster, node: Node, catalog: Catalog, pool: Pool | None = None) -> NodePrice:
    """`price_node`, with the per-node costs. Without a pool, it is priced so that it compares with ours."""
    price, zone = price_node(node, catalog, pool), _label(node, ZONE)
    if price.hourly is None:
        return price
    per_node = _per_foreign_node(cluster, node, zone) if pool is None else per_node_price(cluster, pool, zone)
    return replace(price, hourly=price.hourly + per_node, per_node=per_node)


def _per_foreign_node(cluster: Cluster, node: Node, zone: str) -> float:
    """By the pool or class that its labels name. Any other node has disks too: it gets the least of ours."""
    if not available_offerings(cluster).catalog.in_dollars:
        return 0.0
    namesake = cluster.get(Pool, node.labels.get(KARPENTER_NODE_POOL, ""))
    classes = (each.settings for each in cluster.all(NodeClassSettings).values())
    own = next((s for s in classes if s.labels and s.labels.items() <= node.labels.items()), None)
    if named := (namesake or Pool("")).extras(own) or (namesake and extras_of(cluster, namesake)):
        return named.in_zone(zone)
    known = filter(None, (extras_of(cluster, pool) for pool in cluster.all(Pool).values()))
    return min((each.in_zone(zone) for each in known), default=0.0)


def price_node(node: Node, catalog: Catalog, pool: Pool | None = None) -> NodePrice:
    """Of the instance, with the pool's adjustments. Unless a label says otherwise, it is on-demand."""
    instance_type, zone, capacity_type = offering_key_of(node)
    if not instance_type:
        return NodePrice(None, None, f"the label {INSTANCE_TYPE} is missing", "Set that label.")
    if (system := _label(node, OS)) not in ("", "linux"):
        return NodePrice(None, None, f"the catalog's prices are for Linux, not for {system}")
    capacity_type = capacity_type or ON_DEMAND
    for each in catalog.reserved if capacity_type == RESERVED_CAPACITY else ():
        own = each.capacity_reservation.labels if each.capacity_reservation else ()
        if each.key[:2] == (instance_type, zone) and all(node.labels.get(k) == v for k, v in own):
            return NodePrice(each.price, each)
    exact = catalog.find(instance_type, zone, capacity_type)
    offering = exact or catalog.find_in_any_zone(instance_type, capacity_type)
    if offering is None:
        return _not_listed(catalog, instance_type, capacity_type)
    hourly = offering.price if pool is None else pool.price(offering)
    place = _label(node, REGION) or zone
    if place and not place.startswith(catalog.region):
        note = f"the prices are those of {catalog.region}, not of {place}"
        return NodePrice(hourly, offering, note, "Use --prices aws, or give the region's with --catalog.")
    is_local_zone = zone.startswith(f"{catalog.region}-")
    if exact is None and catalog.region and (capacity_type == SPOT or is_local_zone):
        return NodePrice(hourly, offering, f"the price is that of another zone, {offering.zone}")
    return NodePrice(hourly, offering)


def offering_key_of(node: Node) -> tuple[str, str, str]:
    """Its instance type, zone and capacity type, in Kubestow's spelling. Each is empty if no label says."""
    return (
        node.labels.get(CATALOG_TYPE) or _label(node, INSTANCE_TYPE),
        _label(node, ZONE),
        _capacity_type(node),
    )


def _not_listed(catalog: Catalog, instance_type: str, capacity_type: str) -> NodePrice:
    if capacity_type not in (ON_DEMAND, SPOT):
        return NodePrice(
            None, None, f"{capacity_type} capacity is paid for in advance, at a price of its own"
        )
    kind = f"{capacity_type} " if instance_type in catalog.types else ""
    remedy = "" if catalog.has_real_zones else _FULLER_CATALOG  # no price list could replace such a one
    return NodePrice(None, None, f"the catalog has no {kind}price for {instance_type}", remedy)


def _label(node: Node, key: str) -> str:
    spellings = (key, *(alias for alias, meant in ALIASES.items() if meant == key))
    return next(filter(None, map(node.labels.get, spellings)), "")


def _capacity_type(node: Node) -> str:
    labels = node.labels
    if stated := next(filter(None, map(labels.get, _CAPACITY_LABELS)), ""):
        return stated.lower().replace("_", "-")
    is_spot = any(labels.get(key, "").lower() in _SPOT_WORDS for key in _LIFECYCLE_LABELS)
    return SPOT if is_spot or any(labels.get(key, "false") != "false" for key in _SPOT_MARKS) else ""
