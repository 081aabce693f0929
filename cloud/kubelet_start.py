"""Whether a kubelet starts with a pool's policies, its node class's settings and one instance type.

Each part has been checked by itself where it is read. These are the faults that only their meeting shows.
"""

from collections.abc import Iterator, Mapping

from cloud.node_settings import ManagerSettings, NodeSettings
from cloud.offerings import InstanceType
from scheduler.model.quantity import format_amount
from scheduler.numa.options import (
    CPU_OPTIONS,
    DEFAULT_MOST_ZONES,
    TOPOLOGY_OPTIONS,
    PolicyOption,
    checked_options,
)

_RESERVATIONS = "the node class's kubelet.kubeReserved, systemReserved and evictionHard"
_USER_DATA = "the node class's userData"
_MOST_ZONES = "max-allowable-numa-nodes"


def why_kubelet_exits(settings: NodeSettings, machine: InstanceType) -> str:
    """The setting at fault and the fix, or nothing if it starts."""
    if machine.has_own_kubelet:
        return ""
    return next(_faults(settings, _in_effect(settings), machine), "")


def _in_effect(settings: NodeSettings) -> ManagerSettings:
    """The pool's policies override the user's configuration, and the user's flags override both."""
    pool, config, flags = settings.kubelet, settings.user_data.config, settings.user_data.flags
    ours_reserves = pool.memory_manager_policy == "Static"
    return ManagerSettings(
        flags.topology_policy or pool.topology_manager_policy or config.topology_policy,
        flags.topology_options or {**config.topology_options, **pool.topology_manager_policy_options},
        flags.cpu_policy or pool.cpu_manager_policy or config.cpu_policy,
        flags.cpu_options or {**config.cpu_options, **pool.cpu_manager_policy_options},
        flags.memory_policy or pool.memory_manager_policy or config.memory_policy,
        flags.reserved_memory or (None if ours_reserves else config.reserved_memory or {}),
    )


def _faults(settings: NodeSettings, managers: ManagerSettings, machine: InstanceType) -> Iterator[str]:
    capacity, overhead = machine.capacity(settings), machine.overhead(settings)
    if managers.cpu_options and managers.cpu_policy != "static":
        yield f"cpuManagerPolicyOptions need cpuManagerPolicy static; set it, or correct {_USER_DATA}"
    yield from _option_faults("CPUManagerPolicy", CPU_OPTIONS, managers.cpu_options, settings)
    if managers.topology_policy not in (None, "none"):
        options = managers.topology_options
        yield from _option_faults("TopologyManagerPolicy", TOPOLOGY_OPTIONS, options, settings)
        if (zones := len(machine.numa or ())) > int(options.get(_MOST_ZONES, DEFAULT_MOST_ZONES)):
            yield f"it has {zones} NUMA zones; raise {_MOST_ZONES} in topologyManagerPolicyOptions"
    if managers.cpu_policy == "static" and not overhead["cpu"]:
        yield "the static CPU manager needs some CPU in the node class's kubeReserved or systemReserved"
    if (cpu := settings.user_data.highest_reserved_cpu) >= machine.vcpus:
        yield f"it has no CPU {cpu}; remove that from reservedSystemCPUs in {_USER_DATA}"
    for resource, amount in overhead.items():
        if amount > capacity[resource]:
            asked, had = format_amount(resource, amount), format_amount(resource, capacity[resource])
            yield f"{_RESERVATIONS} take {asked} of its {had} {resource}; lower them"
    if managers.memory_policy == "Static":
        yield from _memory_faults(settings, managers.reserved_memory, machine)


def _option_faults(
    manager: str, table: Mapping[str, PolicyOption], given: Mapping[str, str], settings: NodeSettings
) -> Iterator[str]:
    try:
        checked_options(table, given)
    except ValueError as error:
        yield f"with the options in {_USER_DATA}, {error}"
    gates, version = settings.user_data.feature_gates, settings.kubelet_version
    for name in given:
        since = table[name].since
        if since is None or (version is not None and version < since):
            if not gates.get(f"{manager}AlphaOptions"):
                needs = "is alpha" if since is None else f"needs Kubernetes {since[0]}.{since[1]}"
                yield f"the option {name} {needs}; remove it"
        elif not table[name].stable and not gates.get(f"{manager}BetaOptions", True):
            yield f"the option {name} needs {manager}BetaOptions; turn that gate on in {_USER_DATA}"


def _memory_faults(
    settings: NodeSettings, by_user: Mapping[int, int] | None, machine: InstanceType
) -> Iterator[str]:
    """The Static policy needs `reservedMemory` to equal the other reservations to the byte."""
    total = machine.overhead(settings)["memory"]
    if not total:
        yield f"the Static memory manager needs some memory in {_RESERVATIONS}"
    if flag := settings.user_data.inexact_memory:
        yield f"the Static memory manager needs reservations in whole bytes; remove {flag} from {_USER_DATA}"
    if by_user is not None:
        threshold = settings.eviction_hard()["memory.available"]
        fix = f"set memoryManagerPolicy on the NodePool, and remove reservedMemory from {_USER_DATA}"
        if threshold.endswith("%") and 0 < float(threshold[:-1]) < 100:
            yield f"no reservedMemory can match an eviction threshold of {threshold}; {fix}"
        if sum(by_user.values()) != total:
            yield f"reservedMemory must come to {format_amount('memory', total)}; {fix}"
    for zone, amount in ({0: total} if by_user is None else by_user).items() if machine.numa else ():
        sizes = [each.memory_mib for each in machine.numa or ()]
        if not 0 <= zone < len(sizes):
            yield f"it has no NUMA zone {zone}; remove that from reservedMemory in {_USER_DATA}"
        elif amount > machine.capacity(settings)["memory"] * sizes[zone] // sum(sizes):
            yield f"{_RESERVATIONS} take more memory than its NUMA zone {zone} has; lower them"
