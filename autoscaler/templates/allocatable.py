"""How much a pool's node will hold: by the formulas, and as real nodes have corrected them."""

from collections.abc import Collection
from dataclasses import fields, replace

from autoscaler.inventory import NodeClassSettings
from autoscaler.pool import Pool
from autoscaler.templates.gpus import devices
from autoscaler.templates.placement_groups import group_of
from cloud.node_settings import NodeSettings
from cloud.offerings import InstanceType
from scheduler.gpu.request import GPU_MEMORY
from scheduler.model.frozen import FrozenMap, Resources
from scheduler.model.node import Node
from scheduler.model.resources import CPU, EPHEMERAL_STORAGE, MEMORY, PODS
from scheduler.state.cluster import Cluster


def settings_for(cluster: Cluster, pool: Pool) -> NodeSettings:
    """The settings of the pool's node class, or the defaults, with the pool's kubelet policies."""
    node_class = cluster.get(NodeClassSettings, pool.node_class)
    settings = NodeSettings() if node_class is None else node_class.settings
    if node_class is None and (group := group_of(cluster, pool.node_class)):
        settings = replace(settings, placement_group=group, labels=dict([group.label]))
    given = ((each.name, getattr(pool.policies, each.name)) for each in fields(pool.policies))
    policies = {name: value for name, value in given if value}
    return replace(settings, kubelet=replace(settings.kubelet, **policies), has_dra_driver=pool.gpu.dra)


def capacity(pool: Pool, settings: NodeSettings, instance_type: InstanceType) -> Resources:
    """Without learned extended resources: the cloud is asked for those that are listed here."""
    whole = instance_type.capacity(settings) | _extended(pool, settings, instance_type)
    predicted = by_formula(pool, settings, instance_type) if pool.corrections else {}
    for name, actual in _corrected(pool, instance_type, predicted).items():
        if name == GPU_MEMORY and name in whole:
            whole[name] = actual  # a card's size is read from the capacity
        elif name in (CPU, MEMORY, PODS, EPHEMERAL_STORAGE):
            whole[name] = max(whole.get(name, 0), actual)
    return FrozenMap(whole)


def allocatable(pool: Pool, settings: NodeSettings, instance_type: InstanceType) -> Resources:
    room = by_formula(pool, settings, instance_type)
    return FrozenMap(room | _corrected(pool, instance_type, room))


def by_formula(pool: Pool, settings: NodeSettings, instance_type: InstanceType) -> dict[str, int]:
    room = instance_type.allocatable(settings) | _extended(pool, settings, instance_type)
    hugepages = sum(amount for name, amount in pool.extra_resources.items() if name.startswith("hugepages-"))
    return room | {MEMORY: max(0, room[MEMORY] - hugepages)}


def on_request(pool: Pool, settings: NodeSettings, instance_type: InstanceType) -> frozenset[str]:
    """The resources that a node has only if it is launched for them. A pool can have them on all."""
    return instance_type.on_request(settings).difference(pool.extra_resources)


def without(node: Node, resources: Collection[str]) -> Node:
    def rest(amounts: Resources) -> Resources:
        return FrozenMap({name: amount for name, amount in amounts.items() if name not in resources})

    return replace(node, capacity=rest(node.capacity), allocatable=rest(node.allocatable))


def _extended(pool: Pool, settings: NodeSettings, instance_type: InstanceType) -> dict[str, int]:
    return instance_type.network_resources(settings) | devices(instance_type, pool.gpu) | pool.extra_resources


def _corrected(pool: Pool, instance_type: InstanceType, predicted: dict[str, int]) -> dict[str, int]:
    return {
        each.resource: each.actual
        for each in pool.corrections
        if each.instance_type == instance_type.name
        and each.actual
        and each.predicted == predicted.get(each.resource, 0)
    }
