"""What a pod demands of its neighbours: host ports, affinity terms and spread constraints."""

from collections.abc import Mapping
from dataclasses import dataclass

from scheduler.model.selectors import Selector, matches

ANY_ADDRESS = "0.0.0.0"


@dataclass(frozen=True, slots=True)
class HostPort:
    port: int
    protocol: str = "TCP"
    address: str = ANY_ADDRESS

    def clashes(self, other: "HostPort") -> bool:
        same_address = self.address == other.address or ANY_ADDRESS in (self.address, other.address)
        return self.port == other.port and self.protocol == other.protocol and same_address


@dataclass(frozen=True, slots=True)
class AffinityTerm:
    """The pods that a term is about. matchLabelKeys are already merged into the selector.

    A term that names no namespace in either way has its own pod's namespace in `namespaces`.
    """

    topology_key: str
    selector: Selector
    namespaces: frozenset[str]
    namespace_selector: Selector | None = None

    def covers(self, namespace: str, namespace_labels: Mapping[str, str]) -> bool:
        if namespace in self.namespaces:
            return True
        return self.namespace_selector is not None and matches(self.namespace_selector, namespace_labels)


@dataclass(frozen=True, slots=True)
class WeightedTerm:
    """A preferred term. The weight is negative for anti-affinity."""

    weight: int
    term: AffinityTerm


@dataclass(frozen=True, slots=True)
class NodePreference:
    weight: int
    selector: Selector


@dataclass(frozen=True, slots=True)
class Spread:
    """A topology spread constraint. matchLabelKeys are already merged into the selector."""

    topology_key: str
    selector: Selector
    max_skew: int = 1
    hard: bool = True
    min_domains: int = 1
    honor_node_affinity: bool = True
    honor_taints: bool = False
