"""The ResourceSlices that DRA drivers are expected to publish for a type, before any node has shown them."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from autoscaler.pool import GpuSetup, Pool
from autoscaler.templates.gpu_models import can_be_cut, model_of, slice_memory_mib
from autoscaler.templates.packed_slices import shared
from cloud.node_settings import NodeSettings
from cloud.offerings import MIB, InstanceType, NetworkCards, PcieLayout, even_shares
from scheduler.model.devices import MILLI, NO_CAPACITY, Attribute, Capacity, Device, ResourceSlice
from scheduler.model.frozen import FrozenMap
from scheduler.model.resources import NVIDIA_GPU

NVIDIA_DRIVER = "gpu.nvidia.com"
PROFILE = f"{NVIDIA_DRIVER}/profile"
PCIE_ROOT = "resource.kubernetes.io/pcieRoot"
PCI_BUS_ID = "resource.kubernetes.io/pciBusID"
NUMA_NODE = "resource.kubernetes.io/numaNode"


def listed_slices(
    pool: Pool, settings: NodeSettings, instance_type: InstanceType
) -> tuple[ResourceSlice, ...]:
    """One for each driver, by its name. Equal ones are the same object."""
    if not (pool.gpu.dra and NVIDIA_GPU in instance_type.devices()):
        return ()
    zones = pool.numa_zones.get(instance_type.name)
    return _slices(instance_type, pool.gpu, instance_type.pcie_layout(settings), zones)


@lru_cache(maxsize=4096)
def _slices(
    instance_type: InstanceType, setup: GpuSetup, layout: PcieLayout, zones: int | None
) -> tuple[ResourceSlice, ...]:
    places = [
        {PCIE_ROOT: _symbol(card // layout.gpus_per_root)} | zone
        for card, zone in enumerate(_zones_of_cards(instance_type, zones))
    ]
    gpus = ResourceSlice("", NVIDIA_DRIVER, devices=tuple(_gpus(instance_type, setup, places)))
    if (nics := layout.nics) is None:
        return (shared(gpus),)
    cards = ResourceSlice("", nics.driver, devices=tuple(_nics(nics, places)))
    return tuple(sorted(map(shared, (gpus, cards)), key=lambda each: each.driver))


def _zones_of_cards(instance_type: InstanceType, zones: int | None) -> list[dict[str, Attribute]]:
    """Linux ties a device to a zone only on a machine that has several."""
    cards = instance_type.gpu_count
    if zones is None:
        counts = [each.gpus or 0 for each in instance_type.numa or ()]
    else:
        counts = list(even_shares(cards, zones))
    if len(counts) < 2 or sum(counts) != cards:
        return [{}] * cards
    return [{NUMA_NODE: Attribute("int", zone)} for zone, count in enumerate(counts) for _ in range(count)]


def _gpus(
    instance_type: InstanceType, setup: GpuSetup, places: list[dict[str, Attribute]]
) -> Iterator[Device]:
    model = model_of(instance_type)
    named = {"productName": model.product, "brand": model.brand, "architecture": model.architecture}
    common = {name: Attribute("string", value) if value else _symbol(0) for name, value in named.items()}
    capability = Attribute("version", model.compute_capability) if model.compute_capability else _symbol(0)
    common |= {
        "cudaComputeCapability": capability,
        "driverVersion": _symbol(0),
        "cudaDriverVersion": _symbol(0),
    }
    is_cut = can_be_cut(instance_type, setup.mig_profiles)
    profiles = [name for name, count in sorted(setup.mig_profiles.items()) for _ in range(count)]
    for card, place in enumerate(places):
        of_card = common | place | {PCI_BUS_ID: _symbol(card)}
        if not is_cut:
            own = {"type": Attribute("string", "gpu"), "uuid": _symbol(card)}
            yield _device(NVIDIA_DRIVER, of_card | own, model.memory_mib)
            continue
        for number, profile in enumerate(profiles, card * len(profiles)):
            own = {"type": Attribute("string", "mig"), "profile": Attribute("string", profile)}
            own |= {"uuid": _symbol(number), "parentUUID": _symbol(card)}
            yield _device(NVIDIA_DRIVER, of_card | own, slice_memory_mib(instance_type, profile))


def _nics(nics: NetworkCards, places: list[dict[str, Attribute]]) -> Iterator[Device]:
    common = {k: Attribute("bool" if isinstance(v, bool) else "string", v) for k, v in nics.attributes}
    for number in range(nics.count):
        if not nics.beside_gpus:
            yield _device(nics.driver, common | {PCIE_ROOT: _symbol(len(places) + number)})
            continue
        place = places[number * len(places) // nics.count]
        zone = {"numaNode": place[NUMA_NODE]} if NUMA_NODE in place else {}
        yield _device(nics.driver, common | place | zone)


def _device(driver: str, attributes: Mapping[str, Attribute], memory_mib: int = 0) -> Device:
    qualified = {name if "/" in name else f"{driver}/{name}": each for name, each in attributes.items()}
    memory = FrozenMap({"memory": Capacity(memory_mib * MIB * MILLI)}) if memory_mib else NO_CAPACITY
    return Device("", FrozenMap(qualified), memory)


def _symbol(number: int) -> Attribute:
    return Attribute("unknown", number)
