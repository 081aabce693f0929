"""Turn a workload and a price list straight into a solver problem, to measure the solver by itself."""

import csv
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import numpy as np

from autoscaler.solver.problem import (
    UNLIMITED,
    Compartments,
    Group,
    Kinds,
    Layout,
    Need,
    NodeCap,
    Problem,
    Spread,
)
from benchmarks.workloads import ZONES, Workload

_WHOLE_CARD: Final = 1000
_ZONE_KEY: Final = 0


@dataclass(frozen=True, slots=True)
class Machine:
    """An instance type's allocatable resources and on-demand price."""

    name: str
    cpu_milli: int
    memory_mib: int
    pods: int
    gpus: int
    price: float


def read_machines(path: Path) -> list[Machine]:
    """The amd64 c, m, r, g and p types of generation 4 and up, without metal, flex and sliced GPUs."""
    with path.open(newline="", encoding="utf-8") as file:
        return [_machine(row) for row in csv.DictReader(file) if _is_mainstream(row)]


def to_problem(workload: Workload, machines: list[Machine]) -> Problem:
    """Every machine in every zone, unlimited."""
    daemons = workload.daemon_sets
    overhead = (sum(d.cpu_milli for d in daemons), sum(d.memory_mib for d in daemons), len(daemons), 0)
    offers = [(machine, zone) for machine in machines for zone in range(len(ZONES))]
    kinds = Kinds(
        np.array([(m.cpu_milli, m.memory_mib, m.pods, m.gpus * _WHOLE_CARD) for m, _ in offers]) - overhead,
        np.array([machine.price for machine, _ in offers]),
        np.full(len(offers), UNLIMITED),
        np.array([[zone] for _, zone in offers]),
    )
    services = list(enumerate(workload.services))
    empty_zones = dict.fromkeys(range(len(ZONES)), 0)
    return Problem(
        kinds,
        tuple(Group((s.cpu_milli, s.memory_mib, 1, s.gpus * s.gpu_milli), s.replicas) for _, s in services),
        caps=tuple(NodeCap((index,), 1) for index, s in services if s.one_per_node),
        spreads=tuple(Spread(_ZONE_KEY, (i,), (i,), 1, empty_zones) for i, s in services if s.zone_spread),
        compartments=_cards(workload, [machine.gpus for machine, _ in offers]),
    )


def _cards(workload: Workload, cards: list[int]) -> tuple[Compartments, ...]:
    users = {index: service for index, service in enumerate(workload.services) if service.gpus}
    if all(service.gpu_milli == _WHOLE_CARD for service in users.values()):
        return ()
    layouts = tuple(Layout(((_WHOLE_CARD,),) * count) for count in range(max(cards) + 1))
    needs = {index: Need((s.gpu_milli,), s.gpus, s.gpu_milli == _WHOLE_CARD) for index, s in users.items()}
    return (Compartments(layouts, np.array(cards), needs),)


def _is_mainstream(row: dict[str, str]) -> bool:
    family = re.match(r"[cmrgp](\d+)", row["name"])
    if family is None or int(family[1]) < 4 or row["arch"] != "amd64" or row["bare_metal"] == "true":
        return False
    return "flex" not in row["name"] and not row["name"].startswith("g6f")


def _machine(row: dict[str, str]) -> Machine:
    """Allocatable as on EKS: less the hypervisor's 7.5% of memory and the kubelet's reservations."""
    cores, advertised = int(row["vcpus"]), int(row["memory_mib"])
    pods = int(row["max_enis"]) * (int(row["ipv4_per_eni"]) - 1) + 2
    reserved_cpu = 60 + 10 * (cores > 1) + 5 * min(max(cores - 2, 0), 2) + int(2.5 * max(cores - 4, 0))
    memory = advertised - math.ceil(advertised * 0.075) - (255 + 11 * pods) - 100
    gpus = int(row["gpu_count"]) if row["gpu_manufacturer"].lower() == "nvidia" else 0
    return Machine(
        row["name"], cores * 1000 - reserved_cpu, memory, pods, gpus, float(row["on_demand_usd_per_hour"])
    )
