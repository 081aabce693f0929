"""Reads a machine's NUMA zones from sysfs."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from kubestow.agent.errors import AgentError
from scheduler.model.quantity import format_amount

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class HostZone:
    """A zone may lack CPUs or memory. `memory` is bytes by resource; that of "memory" includes hugepages."""

    id: int
    cores: frozenset[frozenset[int]]
    socket: int | None
    memory: Mapping[str, int]
    distances: Mapping[int, int]

    @property
    def cpus(self) -> frozenset[int]:
        return frozenset[int]().union(*self.cores)


def read_zones(sysfs: Path) -> list[HostZone]:
    system = sysfs / "devices/system"
    online = _read(system / "cpu/online", _cpu_list)
    ids = sorted(int(each.name[4:]) for each in system.glob("node/node*") if each.name[4:].isdigit())
    if not ids:  # A kernel built without NUMA support.
        return [HostZone(0, _cores(system, online), _socket(system, online), {}, {0: 10})]
    return [_zone(system, each, ids, online) for each in ids]


def threads_per_core(zones: list[HostZone]) -> int:
    """As the kubelet reckons it, which rounds down where cores differ."""
    return sum(len(zone.cpus) for zone in zones) // max(1, sum(len(zone.cores) for zone in zones))


def _zone(system: Path, zone_id: int, ids: list[int], online: frozenset[int]) -> HostZone:
    folder = system / f"node/node{zone_id}"
    cpus = _read(folder / "cpulist", _cpu_list) & online
    memory = {"memory": _read(folder / "meminfo", _total_memory)}
    for pages in folder.glob("hugepages/hugepages-[0-9]*kB"):
        size = int(pages.name.removeprefix("hugepages-").removesuffix("kB")) * 1024
        if count := _read(pages / "nr_hugepages", int):
            memory[f"hugepages-{format_amount('memory', size)}"] = count * size
    distances = _read(folder / "distance", lambda text: dict(zip(ids, map(int, text.split()), strict=True)))
    return HostZone(zone_id, _cores(system, cpus), _socket(system, cpus), memory, distances)


def _cores(system: Path, cpus: frozenset[int]) -> frozenset[frozenset[int]]:
    return frozenset(
        _read(system / f"cpu/cpu{cpu}/topology/thread_siblings_list", _cpu_list) & cpus for cpu in cpus
    )


def _socket(system: Path, cpus: frozenset[int]) -> int | None:
    """None unless the zone lies in one known socket."""
    sockets = {_read(system / f"cpu/cpu{cpu}/topology/physical_package_id", int) for cpu in cpus}
    return sockets.pop() if len(sockets) == 1 and -1 not in sockets else None


def _cpu_list(text: str) -> frozenset[int]:
    ranges = (part.partition("-") for part in text.split(",") if part)
    return frozenset(cpu for first, _, last in ranges for cpu in range(int(first), int(last or first) + 1))


def _total_memory(text: str) -> int:
    if match := re.search(r"MemTotal:\s+(\d+) kB", text):
        return int(match[1]) * 1024
    raise ValueError("it has no MemTotal")


def _read(path: Path, parse: Callable[[str], T]) -> T:
    try:
        return parse(path.read_text().strip("\0\n "))
    except OSError as error:
        raise AgentError(f"cannot read {path}: {error.strerror}; is --sysfs the host's /sys?") from error
    except ValueError as error:
        raise AgentError(f"cannot understand {path}: {error}") from error
