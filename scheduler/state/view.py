"""One account of which nodes exist and which pods are on them."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

import numpy as np

from scheduler.model.node import Node
from scheduler.model.pod import Pod
from scheduler.state.arrays import Ints
from scheduler.state.nodes import NodeTable, padded


class Ledger(Protocol):
    """Running totals over the pods on nodes. A rule that needs some defines a ledger of its own."""

    def count(self, row: int, pod: Pod, sign: int) -> None:
        """Takes note that a pod came (+1) or went (-1)."""


L = TypeVar("L", bound=Ledger)


class View:
    def __init__(self) -> None:
        self.nodes = NodeTable()
        self._pods: dict[str, dict[str, Pod]] = {}
        self._ledgers: dict[Callable[[View], Ledger], Ledger] = {}

    def pods_on(self, node: str) -> Iterable[Pod]:
        return self._pods.get(node, {}).values()

    def ledger(self, kind: Callable[["View"], L]) -> L:
        """The view's ledger of this kind. It is filled on first use, so an unused one costs nothing."""
        ledger = self._ledgers.get(kind)
        if ledger is None:
            ledger = self._ledgers[kind] = kind(self)
            for name, row in self.nodes.row_of.items():
                for pod in self.pods_on(name):
                    ledger.count(row, pod, 1)
        return ledger  # type: ignore[return-value]  # spares the hot path a call of cast

    def set_node(self, name: str, node: Node | None) -> None:
        """Pods outlast their node here, because the two are watched apart and arrive in any order."""
        row = self.nodes.row_of.get(name)
        if node is not None:
            new_row = self.nodes.put(node)
            if row is None:
                self._count(new_row, self.pods_on(name), 1)
        elif row is not None:
            self._count(row, self.pods_on(name), -1)
            self.nodes.remove(name)

    def add(self, pod: Pod, node: str) -> None:
        self._pods.setdefault(node, {})[pod.key] = pod
        if (row := self.nodes.row_of.get(node)) is not None:
            self._count(row, (pod,), 1)

    def remove(self, key: str, node: str) -> None:
        pod = self._pods[node].pop(key)
        if not self._pods[node]:
            del self._pods[node]
        if (row := self.nodes.row_of.get(node)) is not None:
            self._count(row, (pod,), -1)

    def refresh(self, pod: Pod, node: str) -> None:
        """Swaps in a newer copy of a pod that counts the same in every ledger."""
        self._pods[node][pod.key] = pod

    def _count(self, row: int, pods: Iterable[Pod], sign: int) -> None:
        for pod in pods:
            for ledger in self._ledgers.values():
                ledger.count(row, pod, sign)


K = TypeVar("K")


class Columns(dict[K, Ints]):
    """Columns of counts by key, for ledgers. `of` starts them at zero and lengthens them with the table."""

    def __init__(self, view: View) -> None:
        self._nodes = view.nodes

    def of(self, key: K) -> Ints:
        column = self.get(key)
        if column is None:
            column = self[key] = np.zeros(self._nodes.size, np.int64)
        elif len(column) != self._nodes.size:
            column = self[key] = padded(column, self._nodes.size)
        return column
