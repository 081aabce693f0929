"""Decides when pools learn from their nodes: now and then, and at once when a prediction proves wrong."""

import asyncio
from collections.abc import Collection
from typing import Any

from autoscaler.inventory import ManagedNode, NodeClassSettings
from autoscaler.learning.observed import Moment
from autoscaler.learning.pools import learn
from autoscaler.learning.taints import undeclared_taints
from autoscaler.pool import Pool
from autoscaler.templates.daemons import by_node, daemon_placeholder_key, pinned_node
from kubestow.controller.context import Context
from kubestow.controller.nodepool.pools import Pools
from kubestow.tasks import Signal, Sweep, listening
from scheduler.model.node import Node
from scheduler.model.pod import Pod
from scheduler.model.resources import largest

_LOOK_SECONDS = 2.0
_GATHER_SECONDS = 0.1


class Learner:
    def __init__(self, context: Context, pools: Pools) -> None:
        self._context, self._cluster, self._pools = context, context.cluster, pools
        self._pending_daemons: dict[str, Pod] = {}
        self._mispredicted: set[str] = set()
        self._tainted: dict[str, float] = {}
        """When each node last got an undeclared taint."""
        self._needed_features: set[str] = set()
        self._signal = Signal()

    async def run(self) -> None:
        cluster, sweep = self._cluster, Sweep()
        daemons = (pod for pod in cluster.all(Pod).values() if pod.is_daemon and pod.needs_node)
        self._pending_daemons = {pod.key: pod for pod in daemons}
        with listening(cluster.listeners, self._on_change):
            while True:
                with self._context.turn("learning", "real nodes"):
                    for name in list(self._mispredicted):
                        self.learn(name)
                    if not sweep.wait:
                        with sweep.timed():
                            for name in list(cluster.all(Pool)):
                                self.learn(name)
                await self._signal.wait(_LOOK_SECONDS)
                await asyncio.sleep(_GATHER_SECONDS)

    def catch_up(self, pool: str) -> None:
        if pool in self._mispredicted:
            self.learn(pool)

    def learn(self, name: str, overdue: Collection[str] = (), ready: Collection[str] = ()) -> None:
        """Takes effect at once. The nodes that are named are as `Moment` describes."""
        self._mispredicted.discard(name)
        if (pool := self._cluster.get(Pool, name)) is not None:
            machines, settling = self._cluster.all(ManagedNode), self._context.settings.settling_time
            self._tainted = {node: at for node, at in self._tainted.items() if node in machines}
            touched = {
                n for n, at in self._tainted.items() if at > (machines[n].initialized or at) + settling
            }
            moment = Moment(self._context.now(), settling, overdue, ready, touched)
            self._pools.keep(learn(self._cluster, pool, by_node(self._pending_daemons.values()), moment))

    def _on_change(self, kind: type, key: str, old: Any, new: Any) -> None:
        if kind is Pod:
            if new is not None and not self._needed_features.issuperset(new.shape.required_features):
                self._needed_features |= new.shape.required_features
                self._mispredicted.update(self._cluster.all(Pool))  # their nodes may show that they lack it
                self._signal.notify()
            if new is None or not (new.is_daemon and new.needs_node):
                self._pending_daemons.pop(key, None)
                return
            self._pending_daemons[key] = new
            machine = self._cluster.get(ManagedNode, pinned_node(new)) if old is None else None
            if machine is not None and machine.initialized is None and not self._was_predicted(new):
                self._mispredicted.add(machine.pool)
                self._signal.notify()
        elif kind is Node and old is not None and new is not None and old.taints != new.taints:
            machine = self._cluster.get(ManagedNode, key)
            pool = None if machine is None else self._cluster.get(Pool, machine.pool)
            if machine is None or pool is None:
                return
            before, after = (undeclared_taints(pool, each, machine.offering) for each in (old, new))
            if before != after:
                if not before:
                    self._tainted[key] = self._context.now()
                self._mispredicted.add(pool.name)
                self._signal.notify()
        elif kind is NodeClassSettings and old is not None and new is not None and old.hash != new.hash:
            pools = self._cluster.all(Pool).values()
            self._mispredicted.update(each.name for each in pools if each.node_class == key)
            self._signal.notify()

    def _was_predicted(self, pod: Pod) -> bool:
        reserved = self._cluster.reservations.get(daemon_placeholder_key(pod) or "")
        room = None if reserved is None else reserved.pod.shape.requests
        return room is not None and largest(room, pod.shape.requests) == room
