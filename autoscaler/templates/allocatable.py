"""How much a pool's node will hold: by the formulas, and as real nodes have corrected them."""

from dataclasses import fields, replace

from autoscaler.fleet import NodeClassSettings
from autoscaler.pool import Correction, Pool
from autoscaler.templates.gpus import devices
from cloud.node_settings import NodeSettings
from cloud.offerings import InstanceType
from scheduler.gpu.request import GPU_COUNT, GPU_MEMORY
from scheduler.model.frozen import FrozenMap, Resources
from scheduler.model.node import Node
from scheduler.model.resources import CPU, EPHEMERAL_STORAGE, MEMORY, PODS
from scheduler.state.cluster import Cluster

# Devices are left out: one broken card, or a plugin that is late, says nothing about the next node.
_LEARNED = (CPU, MEMORY, PODS, EPHEMERAL_STORAGE)


def settings_for(cluster: Cluster, pool: Pool) -> NodeSettings:
    """The settings of the pool's node class, or the defaults, with the pool's kubelet policies."""
    node_class = cluster.get(NodeClassSettings, pool.node_class)
    settings = NodeSettings() if node_class is None else node_class.settings
    policies = {
        each.name: value for each in fields(pool.policies) if (value := getattr(pool.policies, each.name))
    }
    return settings.with_kubelet(replace(settings.kubelet, **policies))


def capacity(pool: Pool, settings: NodeSettings, machine: InstanceType) -> Resources:
    whole = settings.capacity(machine) | devices(machine, pool.gpu) | pool.extra_resources
    if smaller := _learned(pool, machine, whole).get(GPU_MEMORY):
        whole[GPU_MEMORY] = smaller  # a card's size is read from the capacity
    return FrozenMap(whole)


def allocatable(pool: Pool, settings: NodeSettings, machine: InstanceType) -> Resources:
    room = _by_formula(pool, settings, machine)
    return FrozenMap(room | _learned(pool, machine, room))


def corrections_after(
    cluster: Cluster, pool: Pool, machine: InstanceType, real: Node
) -> tuple[Correction, ...]:
    """The pool's corrections once an initialized node of its present template has been seen.

    The least that was reported is kept. A node that has more than the formulas say teaches nothing,
    because the next one may not.
    """
    predicted = _by_formula(pool, settings_for(cluster, pool), machine)
    known = _learned(pool, machine, predicted)
    reported = {name: amount for name in _LEARNED if (amount := real.allocatable.get(name, 0))}
    if real.capacity.get(GPU_MEMORY) and GPU_MEMORY in predicted and _has_all_cards(real, predicted):
        reported[GPU_MEMORY] = real.capacity[GPU_MEMORY]
    less = {name: amount for name, amount in reported.items() if amount < known.get(name, predicted[name])}
    if not less:
        return pool.corrections
    others = [each for each in pool.corrections if each.instance_type != machine.name]
    mine = [Correction(machine.name, name, predicted[name], least) for name, least in (known | less).items()]
    return tuple(sorted(others + mine, key=lambda each: (each.instance_type, each.resource)))


def _has_all_cards(real: Node, predicted: dict[str, int]) -> bool:
    """Then less GPU memory means smaller cards: the driver keeps some of what the catalog lists."""
    return real.capacity.get(GPU_COUNT) == predicted.get(GPU_COUNT)


def _by_formula(pool: Pool, settings: NodeSettings, machine: InstanceType) -> dict[str, int]:
    room = settings.allocatable(machine) | devices(machine, pool.gpu) | pool.extra_resources
    hugepages = sum(amount for name, amount in pool.extra_resources.items() if name.startswith("hugepages-"))
    return room | {MEMORY: max(0, room[MEMORY] - hugepages)}


def _learned(pool: Pool, machine: InstanceType, predicted: dict[str, int]) -> dict[str, int]:
    return {
        each.resource: each.actual
        for each in pool.corrections
        if each.instance_type == machine.name and each.predicted == predicted.get(each.resource)
    }
