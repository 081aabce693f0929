"""The largest volume of a class that can be made for a node, as its driver publishes it."""

from collections.abc import Iterable

from scheduler.model.frozen import Labels
from scheduler.model.volumes import CSIDriver, StorageCapacity, StorageClass
from scheduler.state.cluster import Cluster
from scheduler.state.selector_index import SelectorIndex

_MOST_REMEMBERED = 20_000


class Capacities:
    def __init__(self, published: Iterable[StorageCapacity]) -> None:
        self._index: SelectorIndex[StorageCapacity] = SelectorIndex()
        self._largest: dict[Labels, int] = {}
        for capacity in published:
            self._index.add(capacity, capacity.nodes)

    def largest(self, node_labels: Labels) -> int:
        if node_labels not in self._largest:
            if len(self._largest) >= _MOST_REMEMBERED:
                self._largest.clear()
            sizes = (capacity.largest for capacity in self._index.matching(node_labels))
            self._largest[node_labels] = max(sizes, default=0)
        return self._largest[node_labels]


def capacities_of(cluster: Cluster, storage_class: StorageClass) -> Capacities | None:
    """None if the class's driver does not publish its capacity, which then counts as endless."""
    driver = cluster.get(CSIDriver, storage_class.provisioner)
    if driver is None or not driver.publishes_capacity:
        return None
    name, published = storage_class.key, cluster.all(StorageCapacity).values()
    return cluster.derived(
        StorageCapacity, name, lambda: Capacities(each for each in published if each.storage_class == name)
    )
