"""Which nodes there are and what runs on them: the form in which every contestant hands in its answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.workloads import Workload


class Replica(NamedTuple):
    """One pod. `service` is an index into its workload's services."""

    service: int
    number: int


@dataclass(frozen=True, slots=True)
class FilledNode:
    instance_type: str
    zone: str
    price: float
    pods: tuple[Replica, ...]
    allocatable: tuple[float, ...] | None = None
    """Milli-CPU, MiB, pods and GPUs, if the contestant made a prediction of its own."""


Layout = tuple[FilledNode, ...]


def replicas_of(workload: Workload) -> list[Replica]:
    services = enumerate(workload.services)
    return [Replica(index, number) for index, service in services for number in range(service.replicas)]


def cost_of(nodes: Iterable[FilledNode]) -> float:
    return sum(node.price for node in nodes)
