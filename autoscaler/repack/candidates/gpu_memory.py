"""Keeps a pod that asks for just any GPU off those with less memory than the one that it runs on."""

import re
from collections.abc import Hashable, Iterator

from autoscaler.grouping import group_by
from autoscaler.inventory import available_offerings
from autoscaler.labels import GPU_CARD_MEMORY, GPU_PRODUCT, NODE_POOL, describes_card
from autoscaler.pool import GpuSetup, Pool
from autoscaler.templates.gpu_models import can_be_cut
from cloud.offerings import MIB, InstanceType
from scheduler.gpu.request import is_counted
from scheduler.model.devices import ResourceSlice
from scheduler.model.node import INSTANCE_TYPE, Node, catalog_type
from scheduler.model.resources import NVIDIA_GPU
from scheduler.model.selectors import NODE_NAME_FIELD, NodeSelector, Requirement, Selector, requirement
from scheduler.model.shape import Shape
from scheduler.state.cluster import Cluster

_PROFILE = re.compile(r"\dg\.(\d{1,4})gb")
_Unit = tuple[float, str]
"""The MiB behind one unit of the resource, or 0 if that is unknown, and the model of the card."""


def unsized_gpu(shape: Shape) -> str:
    """The GPU resource that the pod asks for without saying which cards will do, or nothing."""
    terms = (shape.node_selector + term for term in shape.node_affinity or ((),))
    asked = next((name for name in shape.requests if is_counted(name) and "/mig-" not in name), "")
    return "" if not asked or all(any(map(_says_size, term)) for term in terms) else asked


def _says_size(wanted: Requirement) -> bool:
    """Ruling some cards out does not say that all others will do."""
    names_some = wanted.minimum is not None if wanted.complement else bool(wanted.values)
    return names_some and describes_card(wanted.key)


class GpuMemory:
    """Whether a device plugin or a DRA driver serves the resource. Time slices share their card's memory."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._types = cluster, available_offerings(cluster).catalog.types
        self._known: dict[Hashable, NodeSelector] = {}
        self._published: dict[str, list[int]] | None = None

    def no_less_than(self, node: Node, resource: str) -> NodeSelector:
        """Selects the nodes, present and future, on which a unit has as much memory as on this one."""
        own = self._of_node(node, resource, is_source=True)
        if (own, resource) not in self._known:
            self._known[own, resource] = tuple(self._terms(own, resource))
        return self._known[own, resource]

    def _terms(self, own: _Unit, resource: str) -> Iterator[Selector]:
        def will_do(other: _Unit) -> bool:
            return other[0] >= own[0] if own[0] else other[1] == own[1]

        nodes = self._cluster.all(Node).values()
        verdicts = group_by(nodes, lambda each: will_do(self._of_node(each, resource)))
        yield (requirement(NODE_NAME_FIELD, "In", (each.name for each in verdicts.get(True, ()))),)
        # A node may be older than its pool's GPU settings.
        smaller = (each.name for each in verdicts.get(False, ()) if each.allocatable.get(resource))
        not_those = requirement(NODE_NAME_FIELD, "NotIn", smaller)
        with_gpus = [each for each in self._types.values() if each.gpu_count]
        for setup, pools in group_by(self._cluster.all(Pool).values(), lambda pool: pool.gpu).items():
            types = (
                each.labels()[INSTANCE_TYPE] for each in with_gpus if will_do(_of_type(each, setup, resource))
            )
            names = (each.name for each in pools)
            yield requirement(NODE_POOL, "In", names), requirement(INSTANCE_TYPE, "In", types), not_those

    def _of_node(self, node: Node, resource: str, *, is_source: bool = False) -> _Unit:
        listed = self._types.get(catalog_type(node.labels))
        pool = self._cluster.get(Pool, node.labels.get(NODE_POOL, ""))
        units, product = node.capacity.get(resource, 0), node.labels.get(GPU_PRODUCT, "")
        if listed is not None and pool is not None:
            memory, model = _of_type(listed, pool.gpu, resource)
            if (pool.gpu != GpuSetup() or units <= listed.gpu_count) and "-MIG-" not in product:
                return memory, model
        replicas = max(_number(node, "nvidia.com/gpu.replicas"), pool.gpu.replicas if pool else 1)
        if profile := _PROFILE.search(product):
            return int(profile[1]) * 1024 / replicas, product
        if listed is not None and listed.gpu_count:  # first, because a driver reports less than a catalog
            return listed.gpu_memory_mib * listed.gpu_count / max(units, listed.gpu_count), listed.gpu_name
        cards = [_number(node, GPU_CARD_MEMORY)] if GPU_CARD_MEMORY in node.labels else self._cards(node)
        return (max if is_source else min)(cards or [0]) / replicas, product

    def _cards(self, node: Node) -> list[int]:
        """The MiB of each GPU that a DRA driver has published for it."""
        if self._published is None:
            self._published = {}
            for each in self._cluster.all(ResourceSlice).values():
                for device in each.devices if each.driver.startswith("gpu.") and each.reach else ():
                    if "memory" in device.capacity and each.reach:
                        sizes = self._published.setdefault(each.reach.node, [])
                        sizes.append(int(device.capacity["memory"].value // MIB))
        return self._published.get(node.name, [])


def _of_type(listed: InstanceType, setup: GpuSetup, resource: str) -> _Unit:
    if setup.dra or not resource.startswith(NVIDIA_GPU):
        return listed.gpu_memory_mib, listed.gpu_name
    memory = listed.gpu_memory_mib
    if setup.mig_strategy == "single" and can_be_cut(listed, setup.mig_profiles):
        memory = min(int(found[1]) * 1024 for found in map(_PROFILE.search, setup.mig_profiles) if found)
    return memory / setup.replicas, listed.gpu_name


def _number(node: Node, label: str) -> int:
    text = node.labels.get(label, "")
    return int(text) if text.isascii() and text.isdigit() else 0
