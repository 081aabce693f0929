"""A group's kubelet settings, from the kubelet's own flags."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial

from cloud.cluster_api import values
from cloud.node_settings import KubeletSettings
from scheduler.model.quantity import parse_amount
from scheduler.numa.options import CPU_OPTIONS, TOPOLOGY_OPTIONS, PolicyOption, checked_options

Flags = tuple[tuple[str, str], ...]
_MOST_PODS = 100_000
_POLICIES = {
    "topology-manager-policy": ("none", "best-effort", "restricted", "single-numa-node"),
    "topology-manager-scope": ("container", "pod"),
    "cpu-manager-policy": ("none", "static"),
    "memory-manager-policy": ("None", "Static"),
}
"""The first value of each is the kubelet's default."""
_OPTIONS = {"topology-manager-policy-options": TOPOLOGY_OPTIONS, "cpu-manager-policy-options": CPU_OPTIONS}


def _one_of(allowed: tuple[str, ...], text: str) -> str:
    if text not in allowed:
        raise ValueError(f"{text!r} is not one of {', '.join(allowed)}")
    return text


def _options(table: Mapping[str, PolicyOption], text: str) -> dict[str, str]:
    return checked_options(table, values.pairs(text, f"{next(iter(table))}=true"))


def _reserved(text: str) -> dict[str, str]:
    reserved = values.pairs(text, "cpu=500m,memory=1Gi")
    for resource, amount in reserved.items():
        parse_amount(_one_of(("cpu", "memory", "ephemeral-storage", "pid"), resource), amount)
    return reserved


def _thresholds(text: str) -> dict[str, str]:
    thresholds = values.pairs(text.replace("=", "<"), "memory.available<500Mi", "<")
    for signal, level in thresholds.items():
        if not re.fullmatch(r"(memory|pid|\w+fs)\.(available|inodesFree)", signal):
            raise ValueError(f"{signal!r} is not an eviction signal, such as memory.available")
        if not re.fullmatch(r"(100|[0-9]{1,2}(\.[0-9]{1,9})?)%", level):
            parse_amount("memory", level)
    return thresholds


def _cpu_count(text: str) -> int:
    cpus: set[int] = set()
    for item in values.items(text):
        first, _, last = item.partition("-")
        cpus.update(range(values.whole_number(first, 8191), values.whole_number(last or first, 8191) + 1))
    return len(cpus)


READERS: dict[str, Callable[[str], object]] = {
    **{flag: partial(_one_of, allowed) for flag, allowed in _POLICIES.items()},
    **{flag: partial(_options, table) for flag, table in _OPTIONS.items()},
    "kube-reserved": _reserved,
    "system-reserved": _reserved,
    "reserved-cpus": _cpu_count,
    "eviction-hard": _thresholds,
    "max-pods": partial(values.whole_number, most=_MOST_PODS),
    "pods-per-core": partial(values.whole_number, most=_MOST_PODS),
}
"""By flag. Each raises ValueError."""


@lru_cache(1024)
def settings_of(flags: Flags) -> KubeletSettings:
    """Of flags that their `READERS` have passed."""
    given = dict(flags)
    kube, system = (_reserved(given.get(each, "")) for each in ("kube-reserved", "system-reserved"))
    if cpus := _cpu_count(given.get("reserved-cpus", "")):
        kube["cpu"], system["cpu"] = "0", str(cpus)
    elif given.get("cpu-manager-policy") == "static" and "cpu" not in kube | system:
        system["cpu"] = "1"  # The kubelet does not start without some.
    return KubeletSettings(
        int(given.get("max-pods", 0)) or None,
        int(given.get("pods-per-core", 0)) or None,
        kube,
        system,
        _thresholds(given.get("eviction-hard", "")),
        given.get("topology-manager-policy"),
        given.get("topology-manager-scope"),
        _options(TOPOLOGY_OPTIONS, given.get("topology-manager-policy-options", "")),
        given.get("cpu-manager-policy"),
        _options(CPU_OPTIONS, given.get("cpu-manager-policy-options", "")),
        given.get("memory-manager-policy"),
    )


def first_difference(asked: KubeletSettings, own: KubeletSettings) -> str:
    """A policy that a pool asks for and the group lacks, as FLAG=VALUE. Empty if there is none."""
    for flag, (default, *_) in _POLICIES.items():
        wanted, had = (getattr(each, flag.replace("-", "_")) for each in (asked, own))
        if wanted and wanted != (had or default):
            return f"{flag}={wanted}"
    for flag, table in _OPTIONS.items():
        wanted, had = (getattr(each, flag.replace("-", "_")) for each in (asked, own))
        for option, value in checked_options(table, wanted).items():
            if value != had.get(option, "false"):
                return f"{flag}={option}={value}"
    return ""
