"""The NUMA zones that a pool's node will have: as real nodes showed, the pool says, or the table has it."""

from collections.abc import Mapping

from autoscaler.pool import Pool
from cloud.node_settings import KubeletSettings
from cloud.offerings import InstanceType, even_shares
from scheduler.model.frozen import NO_LABELS, FrozenMap, Labels
from scheduler.model.node import Node
from scheduler.numa.layout import LayoutSource
from scheduler.numa.reports.report import Report, ReportedZones
from scheduler.numa.reports.settings import FORECAST, Forecast
from scheduler.numa.reports.tracking import measure
from scheduler.state.cluster import Cluster

# The table's smallest zones, but for one type's, have this many vCPUs; and a kubelet takes at most 8 zones.
_SMALLEST_ZONE = 16
_MOST_ZONES = 8


def measured_types(cluster: Cluster) -> Mapping[str, ReportedZones]:
    """The tracker's, which outlast their nodes, or in a snapshot those of the nodes that there are."""

    def from_reports() -> dict[str, ReportedZones]:
        found = (measure(cluster.get(Node, name), each) for name, each in cluster.all(Report).items())
        return {each.key: each for each in found if each is not None}

    if cluster.all(ReportedZones):
        return cluster.derived(ReportedZones, "all", lambda: dict(cluster.all(ReportedZones)))
    return cluster.derived(Report, "measured", from_reports)


def numa_annotation(
    pool: Pool, kubelet: KubeletSettings, instance_type: InstanceType, measured: ReportedZones | None
) -> Labels:
    """Without policies it is worth saying only that a node has one zone, which suits a pod that asks so."""
    settings = _spelt(kubelet, instance_type)
    source, cpus, memory, cards = _zones(pool, instance_type, measured)
    if not settings and (len(cpus) > 1 or source is LayoutSource.UNKNOWN):
        return NO_LABELS
    forecast = Forecast(source, cpus, memory if len(set(memory)) > 1 else (), cards, settings)
    return FrozenMap({FORECAST: forecast.spelt()})


def _zones(
    pool: Pool, instance_type: InstanceType, measured: ReportedZones | None
) -> tuple[LayoutSource, tuple[int, ...], tuple[int, ...], tuple[int, ...]]:
    count = pool.numa_zones.get(instance_type.name)
    source, memory, cards = LayoutSource.PREDICTED, (), ()  # type: tuple[LayoutSource, tuple[int, ...], tuple[int, ...]]
    if count is not None:
        cpus = even_shares(instance_type.vcpus, min(count, instance_type.vcpus))
        cards = even_shares(instance_type.gpu_count, len(cpus))
    elif instance_type.numa:
        cpus = tuple(zone.vcpus for zone in instance_type.numa)
        memory = tuple(zone.memory_mib for zone in instance_type.numa)
        cards = tuple(zone.gpus for zone in instance_type.numa if zone.gpus is not None)
    else:
        source = LayoutSource.UNKNOWN
        most = max(1, min(_MOST_ZONES, instance_type.vcpus // _SMALLEST_ZONE))
        zones = next(n for n in range(most, 0, -1) if n == 1 or instance_type.vcpus % (2 * n) == 0)
        cpus = even_shares(instance_type.vcpus, zones)
    if measured is not None and sum(measured.cpus) == instance_type.vcpus:
        cards = measured.cards or (cards if len(measured.cpus) == len(cpus) else ())
        source, cpus, memory = LayoutSource.PREDICTED, measured.cpus, measured.memory
    return source, cpus, memory, cards if any(cards) and len(cards) == len(cpus) else ()


def _spelt(kubelet: KubeletSettings, instance_type: InstanceType) -> dict[str, str]:
    """The settings under the names that a NodeResourceTopology gives them; nothing if there are none."""
    given = {
        "topologyManagerPolicy": kubelet.topology_manager_policy,
        "topologyManagerScope": kubelet.topology_manager_scope,
        "topologyManagerPolicyOptions": _joined(kubelet.topology_manager_policy_options),
        "cpuManagerPolicy": kubelet.cpu_manager_policy,
        "cpuManagerPolicyOptions": _joined(kubelet.cpu_manager_policy_options),
        "memoryManagerPolicy": kubelet.memory_manager_policy,
    }
    settings = {name: value for name, value in given.items() if value}
    return settings and settings | {"threadsPerCore": str(instance_type.threads_per_core)}


def _joined(options: Mapping[str, str]) -> str:
    return ",".join(f"{name}={value}" for name, value in sorted(options.items()))
