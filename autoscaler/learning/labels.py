"""Learns the labels that operators give to nodes after they join."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from autoscaler.labels import describes_offering
from autoscaler.learned import LearnedType
from autoscaler.learning.observed import ObservedNode
from scheduler.model.frozen import FrozenMap, Labels
from scheduler.model.node import HOSTNAME, INSTANCE_LABEL, ZONE, Node
from scheduler.model.pod import Pod
from scheduler.model.selectors import Requirement
from scheduler.state.cluster import Cluster

MOST_LABELS = 32
_NEVER = (
    "kubestow.io/",
    "karpenter.sh/",
    HOSTNAME,
    INSTANCE_LABEL,
    "node.kubernetes.io/exclude-from-external-load-balancers",
)
_SERIAL = re.compile(r"(?=[a-f]*\d)[0-9a-f]{10}|[0-9a-f]{8}-[0-9a-f]{4}-")
_SHORTEST_NAME = 6
"""A shorter name is found inside a value by chance."""


def late_labels(node: Node, predicted: Collection[str]) -> dict[str, str]:
    """Those that Kubestow did not give it, and that another node could have too."""
    late = (key for key in node.labels if key not in predicted and not key.startswith(_NEVER))
    return {key: node.labels[key] for key in late if not describes_offering(key)}


def certain_labels(
    old: LearnedType,
    promised: Labels,
    nodes: Sequence[tuple[ObservedNode, Mapping[str, str]]],
    selected: Callable[[], Collection[str]],
) -> tuple[Labels, Labels]:
    """The labels that pods may count on, and those that failed to come. `promised` is the forecast so far.

    One node is enough only while it is new: on an old one, the label may be a person's.
    """
    shown = Counter(
        label for each, labels in nodes for label in labels.items() if not _is_own(each.node, label[1])
    )
    fresh = {label for each, labels in nodes if each.recent for label in labels.items()}
    certain, missed = {}, dict(old.missed_labels)
    for key, value in sorted({*shown, *promised.items()}):
        count, was_promised = shown[key, value], promised.get(key) == value
        if any(labels.get(key) != value and (each.settled or key in labels) for each, labels in nodes):
            if was_promised:
                missed[key] = value
        elif key in missed:
            if (key, value) in fresh and (count > 1 or missed[key] == value):
                certain[key] = value
        elif was_promised or count > 1 or (key, value) in fresh:
            certain[key] = value
    wanted = selected() if len(certain) > MOST_LABELS else ()
    kept = sorted(certain, key=lambda key: (key not in wanted, key not in promised, key))[:MOST_LABELS]
    failed = sorted(missed.keys() - certain.keys())[:MOST_LABELS]
    return FrozenMap({key: certain[key] for key in sorted(kept)}), FrozenMap({k: missed[k] for k in failed})


def possible_labels(
    old: LearnedType, nodes: Sequence[tuple[ObservedNode, Mapping[str, str]]], daemons: Iterable[Pod]
) -> tuple[tuple[str, str], ...]:
    """The labels of any node that draw a DaemonSet, unless one node has it and two newer ones do not."""
    drawing = [each for daemon in daemons for each in requirements(daemon) if not each.may_be_absent]
    found = set() if any(each.settled for each, _ in nodes) else set(old.possible_labels)
    for wanted in drawing:
        having = [n for n, (_, labels) in enumerate(nodes) if wanted.allows(labels.get(wanted.key))]
        if not having or (len(having) == 1 and sum(each.settled for each, _ in nodes[: having[0]]) > 1):
            continue
        observed, labels = nodes[having[0]]
        if wanted.complement or not _names(observed.node, labels[wanted.key]):
            # A value that is known serves as well, and the labels then stay as they are.
            known = (v for key, v in old.possible_labels if key == wanted.key and wanted.allows(v))
            found.add((wanted.key, next(known, labels[wanted.key])))
    return tuple(sorted(found)[:MOST_LABELS])


def is_avoided(cluster: Cluster, key: str, value: str) -> bool:
    """Whether a pending pod needs a node without the label. Then none is launched that could disprove it."""

    def aversions() -> set[Requirement]:
        pending = {pod.shape: pod for pod in cluster.all(Pod).values() if pod.needs_node and not pod.gates}
        return {each for pod in pending.values() for each in requirements(pod) if each.may_be_absent}

    found = cluster.derived(Pod, is_avoided, aversions)
    return any(each.key == key and not each.allows(value) for each in found)


def requirements(pod: Pod) -> Iterator[Requirement]:
    yield from pod.shape.node_selector
    for term in pod.shape.node_affinity or ():
        yield from term


def _is_own(node: Node, value: str) -> bool:
    """Whether the value tells of this very node or of its zone."""
    zone = node.labels.get(ZONE, "")
    return _names(node, value) or _contains(value, zone) or _SERIAL.search(value) is not None


def _names(node: Node, value: str) -> bool:
    names = (node.name.partition(".")[0], node.labels.get(HOSTNAME, ""), node.provider_id.rpartition("/")[2])
    return any(_contains(value, name) for name in names)


def _contains(value: str, name: str) -> bool:
    return name in value if len(name) >= _SHORTEST_NAME else bool(name) and name == value
