"""Which offerings a pool may launch, and why it may launch none."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from weakref import WeakKeyDictionary

import numpy as np

from autoscaler.backoff import Purpose, in_force
from autoscaler.grouping import group_by
from autoscaler.inventory import NodeClassSettings, available_offerings
from autoscaler.labels import (
    ALIASES,
    CAPACITY_TYPE,
    KARPENTER_NODE_POOL,
    NODE_POOL,
    OF_LIFECYCLE,
    OURS,
    describes_offering,
    with_aliases,
)
from autoscaler.pool import GpuSetup, Pool
from autoscaler.templates.choices import choose, open_keys
from autoscaler.templates.gpus import gpu_labels
from autoscaler.wording import spell_requirement
from cloud.kubelet_start import why_kubelet_exits
from cloud.node_settings import NodeSettings
from cloud.offerings import ON_DEMAND, RESERVED_CAPACITY, SPOT, Catalog, InstanceType, Offering
from scheduler.model.node import INSTANCE_TYPE
from scheduler.model.selectors import Requirement, Selector, equal_to, matches
from scheduler.model.taints import Taint
from scheduler.state.arrays import Ints, Mask
from scheduler.state.cluster import Cluster

_MOST_SETTINGS = 512
_Only = frozenset[str] | None
_indexes: WeakKeyDictionary[Catalog, "_OfferingIndex"] = WeakKeyDictionary()
"""Every pool asks about every offering, and there may be a hundred pools."""


def labels_of(pool: Pool, settings: NodeSettings, offering: Offering) -> dict[str, str]:
    """All of a node's labels but its hostname and those that the pool leaves open."""
    of_gpus = gpu_labels(offering.instance_type, pool.gpu)
    labels = {**OF_LIFECYCLE, **of_gpus, **pool.labels, **settings.labels, **offering.labels()}
    labels = with_aliases(labels, offering)
    labels[NODE_POOL] = labels[KARPENTER_NODE_POOL] = pool.name
    return labels


def type_taints(pool: Pool, instance_type: InstanceType) -> tuple[Taint, ...]:
    """Those that a type's nodes keep beside the pool's. Where both have one, the pool decides."""
    if not (own := instance_type.taints()):
        return ()
    decided = {(each.key, each.effect) for each in (*pool.taints, *pool.startup_taints)}
    return tuple(each for each in own if (each.key, each.effect) not in decided)


def with_open_labels(pool: Pool, catalog: Catalog) -> Pool:
    """To `choose` labels with. A requirement on a label of offerings selects them, and sets nothing."""
    if not (taken := _index(catalog).keys.intersection(open_keys(pool))):
        return pool
    return replace(pool, requirements=tuple(each for each in pool.requirements if each.key not in taken))


def offerings_of(
    pool: Pool, settings: NodeSettings, catalog: Catalog
) -> Iterator[tuple[Offering, dict[str, str]]]:
    """Each with its `labels_of`."""
    for number in offered_by(pool, settings, catalog).tolist():
        yield catalog.offerings[number], labels_of(pool, settings, catalog.offerings[number])


def offered_by(pool: Pool, settings: NodeSettings, catalog: Catalog) -> Ints:
    """The numbers, in the catalog, of the offerings that the pool may launch."""
    return (_selected(pool, settings, catalog) & _index(catalog).starting(settings)).nonzero()[0]


def why_no_kubelet(pool: Pool, settings: NodeSettings, catalog: Catalog) -> str:
    """Why the kubelet starts on none of the offerings that the pool selects, or nothing."""
    selected = _selected(pool, settings, catalog)
    if not selected.any() or (selected & _index(catalog).starting(settings)).any():
        return ""
    types = (each.instance_type for each in compress(catalog.offerings, selected.tolist()))
    largest = max(types, key=lambda each: (each.memory_mib, each.vcpus))
    if why := largest.why_unsuited(settings):
        return f"its node class suits none of the instance types that are left, such as {largest.name}: {why}"
    why = why_kubelet_exits(settings, largest)
    return f"the kubelet would exit on each instance type that is left, such as {largest.name}: {why}"


def _why_no_node(settings: NodeSettings, instance_type: InstanceType) -> str:
    return instance_type.why_unsuited(settings) or why_kubelet_exits(settings, instance_type)


def _selected(pool: Pool, settings: NodeSettings, catalog: Catalog) -> Mask:
    index, chosen, selector = _index(catalog), choose(with_open_labels(pool, catalog), {}), _selector(pool)
    given = {**pool.labels, **settings.labels, NODE_POOL: pool.name, KARPENTER_NODE_POOL: pool.name}
    mask = index.suiting(
        settings.zones, settings.architectures, settings.instance_types, settings.type_selection
    ).copy()
    for number, offering in index.reserved:
        mask[number] &= offering.is_open_to(settings.capacity_reservations)
    for each in selector:
        if each.key in chosen:
            mask &= each.allows(chosen[each.key])
        else:
            otherwise = given.get(ALIASES.get(each.key, each.key), given.get(each.key))
            mask &= index.allowing(each, otherwise, pool.gpu)
    for offering, labels, numbers in index.opting_in:
        if mask[numbers[0] : numbers[-1] + 1].any() and _missing_opt_in(pool, selector, offering, labels):
            mask[numbers] = False
    return mask


def own_labels(pool: Pool, settings: NodeSettings, catalog: Catalog) -> dict[str, str]:
    """The labels that the pool alone decides, and that say nothing of what a node can hold."""
    taken = _index(catalog).keys
    mine = (k for k in pool.labels if not (k in taken or k in settings.labels or describes_offering(k)))
    labels = {key: pool.labels[key] for key in mine if not key.startswith(OURS)}
    return labels | {NODE_POOL: pool.name, KARPENTER_NODE_POOL: pool.name}


class _OfferingIndex:
    """The offerings' own labels, and the answers that pools have had about them."""

    def __init__(self, offerings: Sequence[Offering]) -> None:
        self._offerings = offerings
        self._labels = [with_aliases(each.labels(), each) for each in offerings]
        self.keys = frozenset[str]().union(*self._labels)
        self.reserved = [(number, each) for number, each in enumerate(offerings) if each.capacity_reservation]
        # Whoever has reserved a type has opted in to it.
        on_sale = (number for number, each in enumerate(offerings) if not each.capacity_reservation)
        by_type = group_by(on_sale, lambda number: offerings[number].instance_type.name)
        self.opting_in = [
            (offerings[numbers[0]], self._labels[numbers[0]], numbers)
            for numbers in by_type.values()
            if offerings[numbers[0]].instance_type.opt_ins()
        ]
        self.allowing, self.suiting = lru_cache(512)(self._allowing), lru_cache(32)(self._suiting)
        self._starting: dict[str, Mask] = {}

    def starting(self, settings: NodeSettings) -> Mask:
        """The offerings on which a node can be launched, and its kubelet starts."""
        key = repr(
            replace(settings, zones=None, architectures=None, instance_types=None, labels={}, extras=None)
        )
        if key not in self._starting:
            if len(self._starting) == _MOST_SETTINGS:
                self._starting.clear()
            types = {each.instance_type.name: each.instance_type for each in self._offerings}
            starts = {name: not _why_no_node(settings, each) for name, each in types.items()}
            self._starting[key] = np.array([starts[e.instance_type.name] for e in self._offerings], np.bool_)
        return self._starting[key]

    def _allowing(self, wanted: Requirement, otherwise: str | None, gpu: GpuSetup) -> Mask:
        """`otherwise` is what the pool or its class gives a node whose offering has no such label."""

        def value(offering: Offering, labels: dict[str, str]) -> str | None:
            if (found := labels.get(wanted.key, otherwise)) is not None:
                return found
            return (OF_LIFECYCLE | gpu_labels(offering.instance_type, gpu)).get(wanted.key)

        return np.fromiter(map(wanted.allows, map(value, self._offerings, self._labels)), np.bool_)

    def _suiting(self, zones: _Only, architectures: _Only, types: _Only, selection: Hashable) -> Mask:
        settings = NodeSettings(
            zones=zones, architectures=architectures, instance_types=types, type_selection=selection
        )
        return np.array([each.suits(settings) for each in self._offerings], np.bool_)


def _index(catalog: Catalog) -> _OfferingIndex:
    if catalog not in _indexes:
        _indexes[catalog] = _OfferingIndex(catalog.offerings)
    return _indexes[catalog]


def why_halted(cluster: Cluster, pool: Pool) -> str:
    """Why the pool must not launch whatever it selects, or nothing."""
    node_class = cluster.get(NodeClassSettings, pool.node_class)
    if pool.deleting:
        return "it is being deleted"
    if node_class is None and available_offerings(cluster).needs_node_class:
        named = f"its node class {pool.node_class} was not found"
        return named if pool.node_class else "it needs spec.template.spec.nodeClassRef"
    if node_class is not None and node_class.problem:
        return f"its node class {pool.node_class} is not ready: {node_class.problem}"
    if why := why_it_needs_prices(pool, available_offerings(cluster).catalog):
        return why
    return str(in_force(cluster, pool.name, Purpose.NODES) or "")


def why_it_needs_prices(pool: Pool, catalog: Catalog) -> str:
    """Its dollars can be neither compared with cost units nor added to them."""
    if catalog.in_dollars:
        return ""
    has = {
        "maxPerHour": pool.max_per_hour is not None,
        "perNode": pool.price_per_node,
        "commitments": pool.commitments,
    }
    named = " and ".join(f"pricing.{name}" for name, is_set in has.items() if is_set)
    return named and (
        f"it sets {named}, which is real money, but the catalog has only cost units; "
        "give every instance type a price, or remove that and cap the pool with limits"
    )


def why_no_offering(pool: Pool, settings: NodeSettings, catalog: Catalog) -> str:
    """Names the first requirement that leaves nothing."""
    if why := why_no_kubelet(pool, settings, catalog):
        return why
    chosen = choose(with_open_labels(pool, catalog), {})
    every = [labels_of(pool, settings, each) | chosen for each in _suited(settings, catalog)]
    if not catalog.offerings:
        return "the catalog is empty"
    if not every:
        return "its node class can launch none of the catalog's offerings; see the class's status"
    left = every
    for each in _selector(pool):
        if not (left := [labels for labels in left if matches((each,), labels)]):
            if any(matches((each,), labels) for labels in every):
                return f"no offering has {spell_requirement(each)} and meets its other requirements"
            hint = _missing_from(catalog, each)
            return f"no offering has {spell_requirement(each)}" + (f": {hint}" if hint else "")
    kinds = "only burstable or metal types, old ones, or those with a slice of a GPU,"
    return f"{kinds} meet its requirements; add them to spec.template.spec.include"


def why_not_offered(pool: Pool, settings: NodeSettings, offering: Offering) -> str:
    """Of a capacity reservation that the pool's class selects, and the pool may not launch."""
    labels = {**choose(pool, {}), **labels_of(pool, settings, offering)}
    if unmet := next((each for each in _selector(pool) if not matches((each,), labels)), None):
        return f"it requires {spell_requirement(unmet)}"
    if why := _why_no_node(settings, offering.instance_type):
        return f"its node class does not suit that type: {why}"
    return "its node class launches in other zones, or has no image for that type"


def why_lacking(pool: Pool, settings: NodeSettings, catalog: Catalog, wanted: Requirement) -> str:
    """What the pool's own requirements do not show about why none of its nodes meets a pod's, or nothing."""
    with_all = replace(pool, include=frozenset({"Burstable", "Metal", "FractionalGPU", "OldGeneration"}))
    if describes_offering(wanted.key):
        if why := why_no_kubelet(replace(pool, requirements=(*pool.requirements, wanted)), settings, catalog):
            return why
        for offering, labels in offerings_of(with_all, settings, catalog):
            if matches((wanted,), labels) and (
                entry := _missing_opt_in(pool, _selector(pool), offering, labels)
            ):
                return f"add {entry} to spec.template.spec.include"
    return _missing_from(catalog, wanted)


def _missing_from(catalog: Catalog, wanted: Requirement) -> str:
    if wanted.key == CAPACITY_TYPE and wanted.allows(SPOT):
        has_spot = any(each.capacity_type == SPOT for each in catalog.offerings)
        return "" if has_spot else "the catalog has no spot prices"
    if wanted.key == CAPACITY_TYPE and wanted.allows(RESERVED_CAPACITY) and not wanted.allows(ON_DEMAND):
        return "its node class selects no active capacity reservation that suits it"
    if wanted.key == INSTANCE_TYPE and not any(map(wanted.allows, catalog.types)):
        return "the catalog lists no such type"
    return ""


def _selector(pool: Pool) -> Selector:
    """A template label such as the zone can only be had by choosing an offering that has it."""
    return pool.requirements + equal_to({k: v for k, v in pool.labels.items() if describes_offering(k)})


def _suited(settings: NodeSettings, catalog: Catalog) -> Iterator[Offering]:
    selected = settings.capacity_reservations
    return (each for each in catalog.offerings if each.suits(settings) and each.is_open_to(selected))


def _missing_opt_in(pool: Pool, selector: Selector, offering: Offering, labels: dict[str, str]) -> str:
    """What the pool's `include` lacks to launch the offering, or nothing."""
    for entry, keys in offering.instance_type.opt_ins().items():
        naming = (r for r in selector if ALIASES.get(r.key, r.key) in (INSTANCE_TYPE, *keys))
        is_named = any(not each.complement and labels.get(each.key) in each.values for each in naming)
        if entry not in pool.include and not is_named:
            return entry
    return ""
