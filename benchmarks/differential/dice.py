"""Seeded chance, and the bare bones of a manifest."""

import random
from collections.abc import Sequence
from typing import Any, TypeVar

T = TypeVar("T")
Object = dict[str, Any]
_API_VERSIONS = {
    "ReplicaSet": "apps/v1",
    "PodDisruptionBudget": "policy/v1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "RuntimeClass": "node.k8s.io/v1",
    **dict.fromkeys(
        ("StorageClass", "CSINode", "CSIDriver", "CSIStorageCapacity", "VolumeAttachment"),
        "storage.k8s.io/v1",
    ),
}


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def some(self, choices: Sequence[T], most: int = 2) -> list[T]:
        return self.sample(choices, self.randint(1, min(most, len(choices))))

    def maybe(self, probability: float, /, **fields: Any) -> Object:
        """The fields, or none of them, to be spread into a manifest."""
        return fields if self.chance(probability) else {}


def manifest(kind: str, name: str, namespace: str = "", meta: Object | None = None, **fields: Any) -> Object:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **(meta or {})}
    return {"apiVersion": _API_VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata, **fields}


def expression(key: str, operator: str, *values: str) -> Object:
    return {"key": key, "operator": operator, "values": list(values)}
