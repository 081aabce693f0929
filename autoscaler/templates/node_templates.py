"""Every node that could be launched, set out in a view of its own so that the rules can be asked about it."""

from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autoscaler.grouping import group_by
from autoscaler.inventory import available_offerings, counts_in_use
from autoscaler.pool import DOLLARS, NODES, GpuSetup, Pool
from autoscaler.solver.problem import Floats
from autoscaler.templates.allocatable import settings_for
from autoscaler.templates.choices import combinations
from autoscaler.templates.daemons import daemon_pods, placeholder
from autoscaler.templates.gpus import devices
from autoscaler.templates.nodes import storage_forecast
from autoscaler.templates.numa import measured_types
from autoscaler.templates.offerings import labels_of, why_halted, why_no_offering, with_open_labels
from autoscaler.templates.placement_groups import nodes_by_zone, settled_zone, with_partitions
from autoscaler.templates.rows import PoolSection, PoolVariants, TemplateRows
from autoscaler.templates.slices import listed_slices
from cloud.node_settings import NodeExtras, PlacementGroup
from cloud.offerings import Catalog, Offering, OfferingKey
from scheduler.model.node import ZONE, Node
from scheduler.model.pod import Pod
from scheduler.model.resources import MEMORY, NVIDIA_GPU, PODS
from scheduler.model.selectors import Selector, equal_to
from scheduler.model.shape import Shape
from scheduler.rules.cycle_state import CycleState
from scheduler.rules.node_affinity import selected_nodes
from scheduler.rules.registry import EVERY_ROW
from scheduler.rules.rule import Refusal, Rule
from scheduler.rules.volumes.forecast import StorageForecast
from scheduler.state.arrays import Ints, Mask
from scheduler.state.cluster import Cluster
from scheduler.state.nodes import Codes
from scheduler.state.usage import Usage
from scheduler.state.view import View


@dataclass(frozen=True, slots=True)
class NodeTemplate:
    pool: Pool
    offering: Offering
    price: float


class Selection:
    """Some templates, in order. What is asked of a view comes back with one entry for each."""

    def __init__(self, parts: list[tuple[View, Ints]]) -> None:
        self.parts = parts
        """Each is a view and rows of it."""

    def column(self, ask: Callable[[View], NDArray[Any]]) -> NDArray[Any]:
        columns = [ask(view)[rows] for view, rows in self.parts]
        return columns[0] if len(columns) == 1 else np.concatenate(columns)

    def codes(self, label: str, known: dict[Hashable, int]) -> Ints:
        """A number for each one's value of the label. Values that are not known yet are added."""

        @cache
        def joint(own: Codes) -> Ints:
            numbers = [known.setdefault(value, len(known)) for value in own.values]
            return np.array(numbers, np.int64)[own.of_row]

        return self.column(lambda view: joint(view.nodes.label(label)))


class NodeTemplates:
    """Template number N is entry N of every array, and row `row[N]` of `view`.

    `view` knows what nodes hold. Ask about labels and taints through `select`, as pools may share a row.
    """

    def __init__(
        self,
        pool_variants: tuple[PoolVariants, ...],
        catalog: Catalog,
        daemons: tuple[Pod, ...],
        storage: StorageForecast,
    ) -> None:
        self.pools = {variants.pool.name: variants.pool for variants in pool_variants}
        built = TemplateRows(pool_variants, catalog, daemons, storage)
        self.view, self._sections, self._offerings = built.view, built.sections, catalog.offerings
        sizes = [len(each.rows) for each in self._sections]
        self._starts = [0, *accumulate(sizes)]
        self._spans: dict[str, slice] = {}
        self.problems: dict[str, str] = {}
        """Why a pool has no template, by its name."""
        for each, (start, stop) in zip(self._sections, pairwise(self._starts), strict=True):
            pool = each.variants.pool
            self._spans[pool.name] = slice(self._spans.get(pool.name, slice(start, stop)).start, stop)
            if start == stop:
                self.problems[pool.name] = why_no_offering(pool, each.variants.settings, catalog)
        pools = [each.variants.pool for each in self._sections]
        self.row: Ints = _joined(each.rows for each in self._sections)
        self._offered: Ints = _joined(each.offered for each in self._sections)
        self.instance_price: Floats = self._instance_prices()
        per_node = self._per_node_costs()
        self.has_per_node_costs = bool(per_node.any())
        self.price: Floats = (
            self.instance_price + per_node if self.has_per_node_costs else self.instance_price
        )
        """With the per-node costs."""
        self.weight: Ints = np.repeat(np.array([pool.weight for pool in pools], np.int64), sizes)
        self.variant: Ints = self._variants()
        """Equal where one claim could stand for either: the same pool, open labels, devices and taints."""
        self.every = self.select(np.arange(len(self)))
        self.fits_daemons = self._fit_daemons(daemons)
        self.counted: Mask = self.of_offerings(lambda each: each.count is not None)
        counted = (self._offerings[number] for number in np.unique(self._offered[self.counted]).tolist())
        self._counts = {
            key: (alike[0].count or 0, self.of_offerings(partial(_draws_on, key)))
            for key, alike in group_by(counted, lambda each: each.count_key).items()
        }

    @cached_property
    def placement_groups(self) -> list[tuple[PlacementGroup, Mask]]:
        """Each with its templates."""
        groups = (each.variants.settings.placement_group for each in self._sections)
        distinct = {each.label: each for each in groups if each}
        return [(each, self.matching(equal_to(dict([label])))) for label, each in distinct.items()]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, number: int) -> NodeTemplate:
        offering = self._offerings[self._offered[number]]
        return NodeTemplate(self._section(number).variants.pool, offering, self.price.item(number))

    def __iter__(self) -> Iterator[NodeTemplate]:
        return map(self.__getitem__, range(len(self)))

    def select(self, numbers: Ints) -> Selection:
        """The numbers must ascend."""
        edges, rows = numbers.searchsorted(self._starts).tolist(), self.row[numbers]
        spans = zip(self._sections, pairwise(edges), strict=True)
        parts = []
        for view, run in groupby(((s.view, at) for s, at in spans if at[0] < at[1]), key=itemgetter(0)):
            ends = [end for _, at in run for end in at]
            parts.append((view, rows[ends[0] : ends[-1]]))
        return Selection(parts or [(self.view, rows)])

    def node(self, number: int) -> Node:
        """As the rules see it."""
        return self._section(number).view.nodes.node(self.row[number])

    def refusals(self, rule: Rule, cycle: CycleState, pool: str) -> Iterator[Refusal]:
        """What the rule says of one pool's templates."""
        first = self._spans[pool].start
        for view, rows in self.select(np.arange(first, self._spans[pool].stop)).parts:
            for reason, refused in rule.check(replace(cycle, view=view), EVERY_ROW):
                mask = np.zeros(len(self), np.bool_)
                mask[first : first + len(rows)] = refused[rows]
                yield reason, mask
            first += len(rows)

    def of_offerings(self, test: Callable[[Offering], bool]) -> Mask:
        return np.fromiter(map(test, self._offerings), np.bool_, len(self._offerings))[self._offered]

    def span(self, pool: str) -> slice:
        return self._spans[pool]

    def of_pool(self, name: str) -> Mask:
        mask = np.zeros(len(self), np.bool_)
        mask[self._spans[name]] = True
        return mask

    def weights_up_to(self, most: int | None) -> Ints:
        return self.weight if most is None else np.minimum(self.weight, most)

    def matching(self, selector: Selector) -> Mask:
        return self.every.column(lambda view: view.nodes.matching(selector))

    def open_to(self, shape: Shape) -> Mask:
        """Those that it selects and tolerates."""
        return self.every.column(
            lambda view: selected_nodes(view.nodes, shape) & view.nodes.tolerated_by(shape.tolerations)
        )

    def codes(self, label: str) -> Ints:
        """A number for each one's value of the label, or 0 if it has none."""
        return self.view.nodes.cached(("by template", label), lambda: self.every.codes(label, {None: 0}))

    def capacity(self, resource: str) -> Ints:
        column = self.view.nodes.amounts(("capacity", resource), lambda node: node.capacity.get(resource, 0))
        return column[self.row]

    def usage(self, what: str) -> Floats:
        """What each template counts towards its pool's limit on nodes, dollars or a resource."""

        def build() -> Floats:
            if what == NODES:
                return np.ones(len(self))
            amounts = self.capacity(what).astype(np.float64)
            for pool in self.pools.values() if what == NVIDIA_GPU else ():
                if pool.gpu.dra:
                    offered = self._offered[span := self._spans[pool.name]].tolist()
                    amounts[span] = [self._offerings[n].instance_type.devices().get(what, 0) for n in offered]
            return amounts

        return self.price if what == DOLLARS else self.view.nodes.cached(("usage", what), build)

    def free(self, resource: str) -> Ints:
        """What DaemonSets leave."""
        used = self.view.ledger(Usage).requested(resource)
        return (self.view.nodes.allocatable(resource) - used)[self.row]

    def launchable(self, cluster: Cluster) -> Mask:
        """The templates that can be launched now."""
        unavailable = available_offerings(cluster).unavailable

        def has_capacity() -> Mask:
            return self.of_offerings(lambda each: each.key not in unavailable)

        mask = self.fits_daemons & self.view.nodes.cached(("has capacity", unavailable), has_capacity)
        for pool in self.pools.values():
            if why_halted(cluster, pool):
                mask[self._spans[pool.name]] = False
        for counted, left in self.counts_left(cluster):
            mask[counted] &= left > 0
        for group, inside in self.placement_groups:
            if zone := settled_zone(cluster, group):
                mask &= ~inside | self.matching(equal_to({ZONE: zone}))
        for scope, short in group_by(
            available_offerings(cluster).unavailable_in_groups, itemgetter(0)
        ).items():
            lacking = self.of_offerings(partial(_is_among, {key for _, key in short}))
            mask &= ~(lacking & self.matching(equal_to(dict(scope))))
        return mask

    def counts_left(self, cluster: Cluster) -> list[tuple[Mask, int]]:
        """For each count, the templates that draw on it, and how many more of them may be launched."""
        used = counts_in_use(cluster) if self._counts else {}
        left = [(rows, max(0, count - used.get(key, 0))) for key, (count, rows) in self._counts.items()]
        return [*left, *self._left_in_groups(cluster)]

    def _left_in_groups(self, cluster: Cluster) -> Iterator[tuple[Mask, int]]:
        for group, inside in self.placement_groups:
            if group.most_in_a_zone is not None:
                used = nodes_by_zone(cluster, group) + Counter(group.foreign_instances)
                for zone in sorted({each.zone for each in self._offerings}):
                    rows = inside & self.matching(equal_to({ZONE: zone}))
                    yield rows, max(0, group.most_in_a_zone - used[zone])

    def launch(self, number: int, name: str) -> tuple[Node, tuple[Pod, ...]]:
        """What `node_for` gives for this template."""
        section, offering = self._section(number), self[number].offering
        labels = labels_of(section.variants.pool, section.variants.settings, offering) | section.chosen
        daemons = self.view.pods_on(self.view.nodes.node(self.row[number]).name)
        return section.predictor.node(offering, labels, name), tuple(placeholder(p, name) for p in daemons)

    def _section(self, number: int) -> PoolSection:
        return self._sections[bisect_right(self._starts, number) - 1]

    def _per_node_costs(self) -> Floats:
        zones, zone_of = np.unique([each.zone for each in self._offerings], return_inverse=True)

        def of(section: PoolSection) -> Floats:
            extras = section.variants.pool.extras(section.variants.settings) or NodeExtras()
            return np.fromiter(map(extras.in_zone, zones.tolist()), np.float64)[zone_of[section.offered]]

        return np.concatenate([np.zeros(0), *map(of, self._sections)])

    def _instance_prices(self) -> Floats:
        known: dict[Hashable, Floats] = {}

        def of(section: PoolSection) -> Floats:
            pool = section.variants.pool
            read = (pool.labels.get(r.key) for each in pool.adjustments for r in each.selector)
            if (key := (pool.adjustments, *read, section.offered.tobytes())) not in known:
                known[key] = np.array([pool.price(self._offerings[n]) for n in section.offered.tolist()])
            return known[key]

        return np.concatenate([np.zeros(0), *map(of, self._sections)])

    def _variants(self) -> Ints:
        codes: dict[Hashable, int] = {}

        @cache
        def by_offering(gpu: GpuSetup) -> Ints:
            types = (each.instance_type for each in self._offerings)
            kinds = ((*devices(each, gpu).items(), *each.taints()) for each in types)
            return np.array([codes.setdefault(frozenset(each), len(codes)) for each in kinds], np.int64)

        def of(section: PoolSection) -> Ints:
            pool, settings = section.variants.pool, section.variants.settings
            advertised = by_offering(pool.gpu)[section.offered]
            if not pool.gpu.dra:
                return advertised
            types = (self._offerings[number].instance_type for number in section.offered.tolist())
            slices = (listed_slices(pool, settings, each) for each in types)
            kinds = zip(advertised.tolist(), slices, strict=True)
            return np.array([codes.setdefault(each, len(codes)) for each in kinds], np.int64)

        return _joined(of(each) * len(self._sections) + number for number, each in enumerate(self._sections))

    def _fit_daemons(self, daemons: tuple[Pod, ...]) -> Mask:
        enough = self.view.nodes.allocatable(MEMORY)[self.row] > 0  # hugepages may have taken it all
        records = (record for pool in self.pools.values() for record in pool.learned.types)
        seen = (each.requests for record in records for each in record.daemons)
        for resource in {PODS}.union(*(each.shape.requests for each in daemons), *seen):
            # A daemon that needs a device which the node lacks stays Pending, and harms no other pod.
            lacking = self.capacity(resource) == 0
            enough &= (self.free(resource) >= 0) | lacking
        return enough


def _joined(columns: Iterable[Ints]) -> Ints:
    return np.concatenate([np.zeros(0, np.int64), *columns])


def _is_among(keys: Collection[OfferingKey], offering: Offering) -> bool:
    return offering.key in keys


def _draws_on(key: str, offering: Offering) -> bool:
    return offering.count is not None and offering.count_key == key


_recent: deque[tuple[tuple[object, ...], NodeTemplates]] = deque(maxlen=3)


def templates_for(cluster: Cluster, shapes: Collection[Shape] = ()) -> NodeTemplates:
    """The templates for pods of these shapes. They are built again only when an input has changed."""
    catalog, measured = available_offerings(cluster).catalog, measured_types(cluster)
    pool_variants = tuple(
        PoolVariants(pool, settings, combinations(with_open_labels(pool, catalog), shapes), measured)
        for _, stored in sorted(cluster.all(Pool).items())
        for settings in [settings_for(cluster, stored)]
        for pool in [with_partitions(stored, settings)]
    )
    daemons, storage = daemon_pods(cluster), storage_forecast(cluster)
    inputs = (pool_variants, daemons, vars(storage), catalog.offerings)
    node_templates = next((node_templates for known, node_templates in _recent if known == inputs), None)
    if node_templates is None:
        node_templates = NodeTemplates(pool_variants, catalog, daemons, storage)
    # Equal inputs are replaced by these very ones, which the next call then compares by identity.
    others = [entry for entry in _recent if entry[1] is not node_templates]
    _recent.clear()
    _recent.extend([*others, (inputs, node_templates)])
    return node_templates
