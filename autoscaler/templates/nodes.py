"""The ordinary Node that an offering becomes in a pool."""

from collections.abc import Mapping
from dataclasses import replace

from autoscaler.inventory import available_offerings
from autoscaler.pool import Pool
from autoscaler.templates.allocatable import allocatable, capacity, settings_for
from autoscaler.templates.choices import choose, open_keys
from autoscaler.templates.daemons import placeholders
from autoscaler.templates.device_forecast import predicted_slices
from autoscaler.templates.forecast import ExpectedMetadata, expectation, own_record
from autoscaler.templates.numa import measured_types, numa_annotation
from autoscaler.templates.offerings import labels_of, type_taints, with_open_labels
from autoscaler.templates.placement_groups import with_partitions
from cloud.node_settings import NodeSettings
from cloud.offerings import Offering
from scheduler.model.devices import ResourceSlice
from scheduler.model.frozen import NO_LABELS, FrozenMap, Labels, Resources
from scheduler.model.node import HOSTNAME, Node
from scheduler.model.pod import Pod
from scheduler.model.volumes import CSIDriver, CSINode, StorageClass, Volume
from scheduler.numa.reports.report import ReportedZones
from scheduler.rules.volumes.forecast import StorageForecast
from scheduler.state.cluster import Cluster


def node_for(
    cluster: Cluster, pool: Pool, offering: Offering, name: str, labels: Mapping[str, str] = NO_LABELS
) -> tuple[Node, tuple[Pod, ...]]:
    """The node once it is initialized, and placeholders for its DaemonSet pods.

    Of `labels`, only those whose value the pool leaves open are read.
    """
    settings = settings_for(cluster, pool)
    choosing = with_open_labels(with_partitions(pool, settings), available_offerings(cluster).catalog)
    every = labels_of(pool, settings, offering) | choose(choosing, labels)
    predictor = NodePredictor(pool, settings, storage_forecast(cluster), measured_types(cluster))
    node = predictor.node(offering, every, name)
    return node, placeholders(cluster, node)


class NodePredictor:
    """Builds one pool's nodes, working out each instance type's resources once."""

    def __init__(
        self,
        pool: Pool,
        settings: NodeSettings,
        storage: StorageForecast,
        measured: Mapping[str, ReportedZones],
    ) -> None:
        self._pool, self._settings, self._storage, self._measured = pool, settings, storage, measured
        self._resources: dict[str, tuple[Resources, Resources, Labels, dict[str, int], ExpectedMetadata]] = {}
        self._slices: dict[str, tuple[ResourceSlice, ...]] = {}

    def node(self, offering: Offering, labels: Mapping[str, str], name: str) -> Node:
        pool, instance_type = self._pool, offering.instance_type
        if instance_type.name not in self._resources:
            given = (pool, self._settings, instance_type)
            record, expected = own_record(pool, instance_type.name), expectation(pool, instance_type)
            measured = self._measured.get(instance_type.name) or (record.numa if record else None)
            zones = numa_annotation(pool, instance_type.kubelet(self._settings), instance_type, measured)
            # What another type got from an operator, this one may get from Kubestow.
            ours = {*labels, *open_keys(pool)}
            late = FrozenMap({key: value for key, value in expected.labels.items() if key not in ours})
            expected = replace(expected, labels=late)
            notes = FrozenMap(zones | pool.annotations | expected.annotation())
            volumes = instance_type.attach_limits(self._settings)
            room, whole = allocatable(*given), capacity(*given)
            self._resources[instance_type.name] = (room, whole, notes, volumes, expected)
            self._slices[instance_type.name] = predicted_slices(*given)
        room, whole, notes, volumes, expected = self._resources[instance_type.name]
        named = FrozenMap({**expected.labels, **labels, HOSTNAME: name})
        taints = pool.taints + type_taints(pool, instance_type) + expected.taints
        return self._storage.apply(
            Node(
                name,
                named,
                room,
                whole,
                taints,
                annotations=notes,
                absent_drivers=expected.absent_drivers,
                declared_features=expected.declared_features,
                predicted_slices=self._slices[instance_type.name],
            ),
            volumes,
        )


def storage_forecast(cluster: Cluster) -> StorageForecast:
    """Kept until storage changes, so that a trial which takes nodes away predicts the same new ones."""
    tokens = tuple(cluster.derived(kind, "token", object) for kind in (StorageClass, CSIDriver, Volume))
    kept: dict[tuple[object, ...], StorageForecast] = cluster.derived(CSINode, "forecast", dict)
    if tokens in kept:
        return kept[tokens]
    forecast = StorageForecast(cluster)
    # A CSINode may be seen before its Node, and the forecast is incomplete until both are.
    if cluster.all(CSINode).keys() <= cluster.all(Node).keys():
        kept.clear()
        kept[tokens] = forecast
    return forecast
