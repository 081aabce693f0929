"""What a pool has learned, applied to one instance type: its own record, or else those of other types."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from autoscaler.grouping import group_by
from autoscaler.learned import LearnedDaemon, LearnedType, taint_identity
from autoscaler.pool import Pool
from cloud.offerings import InstanceType
from scheduler.model.features import FEATURES
from scheduler.model.frozen import NO_LABELS, FrozenMap, Labels
from scheduler.model.resources import largest
from scheduler.model.taints import Taint

EXPECTED = "kubestow.io/expected"
"""On a predicted node: which of its labels and taints come from others, and must not be set by Kubestow."""


@dataclass(frozen=True, slots=True)
class ExpectedMetadata:
    """The labels and taints that something else will give a node, and what it will lack."""

    labels: Labels = NO_LABELS
    taints: tuple[Taint, ...] = ()
    absent_features: frozenset[str] = frozenset()
    absent_drivers: frozenset[str] = frozenset()

    @property
    def declared_features(self) -> frozenset[str]:
        """A node is taken to have a feature until one has shown otherwise."""
        return FEATURES - self.absent_features if self.absent_features else FEATURES

    def annotation(self) -> dict[str, str]:
        absent = {"absentFeatures": self.absent_features, "absentDrivers": self.absent_drivers}
        lacks = {key: sorted(names) for key, names in absent.items() if names}
        if not (self.labels or self.taints or lacks):
            return {}
        taints = [[each.key, each.value, each.effect] for each in self.taints]
        return {EXPECTED: json.dumps({"labels": self.labels, "taints": taints, **lacks}, sort_keys=True)}

    @staticmethod
    def read(annotations: Mapping[str, str]) -> "ExpectedMetadata":
        """Nothing is expected if the annotation is missing or is malformed."""
        try:
            given = json.loads(annotations[EXPECTED])
            taints = tuple(Taint(*each) for each in given["taints"])
            absent = (frozenset(given.get(key, ())) for key in ("absentFeatures", "absentDrivers"))
            return ExpectedMetadata(FrozenMap(given["labels"]), taints, *absent)
        except (KeyError, TypeError, ValueError):
            return ExpectedMetadata()


@dataclass(frozen=True, slots=True)
class DaemonForecast:
    possible_labels: frozenset[tuple[str, str]] = frozenset()
    sizes: tuple[LearnedDaemon, ...] = ()
    at_least_template: frozenset[str] = frozenset()
    """The DaemonSets whose pods may also be as their template says."""


def own_record(pool: Pool, instance_type: str) -> LearnedType | None:
    return next((each for each in pool.learned.types if each.name == instance_type), None)


def expectation(pool: Pool, instance_type: InstanceType) -> ExpectedMetadata:
    own, peers = own_record(pool, instance_type.name), _peers(pool, instance_type)
    return ExpectedMetadata(
        own.labels if own else _common_labels(instance_type, peers),
        _taints(own, () if instance_type.has_own_kubelet else peers),
        _absent(instance_type, peers, lambda record: record.features),
        _absent(instance_type, peers, lambda record: record.drivers),
    )


def daemon_forecast(pool: Pool, instance_type: InstanceType) -> DaemonForecast:
    own, peers = own_record(pool, instance_type.name), _peers(pool, instance_type)
    possible = frozenset(label for each in peers for label in (*each.possible_labels, *each.labels.items()))
    if own is not None:
        return DaemonForecast(possible, own.daemons)
    records, sizes = pool.learned.types, dict[tuple[str, str], LearnedDaemon]()
    for size in (size for each in records for size in each.daemons):
        known = sizes.get((size.key, size.template), size)
        requests = largest(known.requests, size.requests)
        sizes[size.key, size.template] = LearnedDaemon(size.key, size.template, requests)
    counts = Counter(size.key for each in records for size in each.daemons)
    varying = frozenset(key for key, count in counts.items() if count < len(records))
    return DaemonForecast(possible, tuple(sizes.values()), varying)


def _peers(pool: Pool, instance_type: InstanceType) -> list[LearnedType]:
    """GPU nodes get labels, taints and daemons that say nothing about other nodes."""
    return [each for each in pool.learned.types if instance_type.gpu_count or not each.has_gpus]


def _common_labels(instance_type: InstanceType, peers: Sequence[LearnedType]) -> Labels:
    """A label may describe the hardware, so one family speaks only for itself."""
    kin = [each for each in peers if instance_type.family_of(each.name) == instance_type.family]
    if not kin and len({instance_type.family_of(each.name) for each in peers}) < 2:
        return NO_LABELS
    first, *others = kin or peers
    general = ((key, value) for key, value in first.labels.items() if first.name not in value)
    return FrozenMap({k: v for k, v in general if all(each.labels.get(k) == v for each in others)})


def _absent(
    instance_type: InstanceType,
    peers: Sequence[LearnedType],
    shown: Callable[[LearnedType], Mapping[str, bool]],
) -> frozenset[str]:
    """By the type's own nodes, or else its family's, or else the pool's, lest each type be tried in turn."""
    absent = set()
    for name in {name for each in peers for name, has in shown(each).items() if not has}:
        witnesses = [each for each in peers if name in shown(each)]
        own = [each for each in witnesses if each.name == instance_type.name]
        kin = [each for each in witnesses if instance_type.family_of(each.name) == instance_type.family]
        if not all(shown(each)[name] for each in own or kin or witnesses):
            absent.add(name)
    return frozenset(absent)


def _taints(own: LearnedType | None, peers: Sequence[LearnedType]) -> tuple[Taint, ...]:
    """A taint that two types have had is the pool's, except on types that were seen without it."""
    seen = group_by((each.taint for record in peers for each in record.taints), taint_identity)
    shared = {identity: same[-1] for identity, same in seen.items() if len(same) > 1}
    if own is None:
        return tuple(shared.values())
    return tuple(each.taint for each in own.taints if each.confirmed or taint_identity(each.taint) in shared)
