"""The loop that writes each NodePool's status and finalizer, and drains the nodes of a deleted pool."""

import asyncio
from dataclasses import dataclass

from prometheus_client import Gauge

from autoscaler.api.base import ObjectMeta
from autoscaler.api.nodeclaim import NodeClaim
from autoscaler.api.nodepool import NodePoolStatus
from autoscaler.cost_unit import CostUnit
from autoscaler.pool import Pool
from autoscaler.status import NODES_HEALTHY, invalid_conditions, pool_status, with_troubles
from kubestow.controller.context import Context
from kubestow.controller.crds import read_crd
from kubestow.controller.nodeclaim.store import FINALIZER, Claims, set_finalizer, set_part
from kubestow.controller.nodepool.backoffs import Backoffs
from kubestow.controller.nodepool.pools import Pools, StoredPool
from kubestow.kube.errors import Conflict, NotFound
from kubestow.kube.resources import NODE_POOLS
from kubestow.kube.timestamps import second_time
from kubestow.observability import metrics

_COST_GAUGES = {CostUnit.DOLLARS: metrics.HOURLY_COST, CostUnit.UNITS: metrics.HOURLY_UNITS}
_GAUGES = (metrics.NODES, *_COST_GAUGES.values(), metrics.UNREPAIRED)
_REFRESH_SECONDS = 10.0
_GATHER_SECONDS = 0.5
_SECONDS_A_CLAIM = 0.002
"""A status adds up all nodes, so it is written less often where they are many."""


@dataclass(frozen=True, slots=True)
class PoolReconciler:
    _context: Context
    _pools: Pools
    _claims: Claims
    _backoffs: Backoffs

    async def run(self) -> None:
        try:
            while True:
                for seen in list(self._pools.by_name.values()):
                    with self._context.turn("nodepools", seen.metadata.name):
                        try:
                            await self._reconcile(seen)
                        except (Conflict, NotFound):
                            self._pools.changed.notify()
                await self._pools.changed.wait(_REFRESH_SECONDS)
                await asyncio.sleep(_GATHER_SECONDS + _SECONDS_A_CLAIM * len(self._claims.by_name))
        finally:
            self._pools.forget_unsaved()
            for gauge in _GAUGES:
                gauge.clear()

    async def _reconcile(self, seen: StoredPool) -> None:
        metadata = seen.metadata
        self._pools.forget_obstacles_on_retry(metadata)
        if metadata.deletion_timestamp is None:
            if FINALIZER not in metadata.finalizers:
                return await set_finalizer(self._context.client, NODE_POOLS, metadata, present=True)
        elif claims := await self._claims_to_drain(metadata):
            await asyncio.gather(*(self._claims.delete(claim) for claim in claims))
        elif FINALIZER in metadata.finalizers and not self._pools.finalizers.is_protected(metadata.name):
            await set_finalizer(self._context.client, NODE_POOLS, metadata, present=False)
            for gauge in _GAUGES:
                _remove(gauge, metadata.name)
            return None
        return await self._write_status(seen)

    async def _claims_to_drain(self, deleted: ObjectMeta) -> list[NodeClaim]:
        if (await read_crd(self._context.client, NODE_POOLS)).caused_deletion_of(deleted):
            return []
        return [each for each in self._claims.by_name.values() if each.spec.node_pool == deleted.name]

    async def _write_status(self, seen: StoredPool) -> None:
        name, old = seen.metadata.name, NodePoolStatus.model_validate(seen.status)
        pool, now = self._context.cluster.get(Pool, name), second_time(self._context.now())
        if seen.fault is not None:
            new = old.model_copy(update={"conditions": invalid_conditions(seen.fault, old.conditions, now)})
        elif pool is not None:
            conditions = with_troubles(self._context.cluster, pool, old.conditions, self._context.now(), now)
            new = pool_status(self._context.cluster, pool, conditions, now)
            new = new.model_copy(update={"backoffs": self._backoffs.stored(name)})
            metrics.UNREPAIRED.labels(name).set(any(each.type == NODES_HEALTHY for each in conditions))
        else:
            return
        metrics.NODES.labels(name).set(new.nodes)
        for unit, gauge in _COST_GAUGES.items():
            if unit is new.cost_unit:
                gauge.labels(name).set(new.hourly_cost)
            else:
                _remove(gauge, name)
        if new.to_json() != seen.status:
            await set_part(self._context.client, NODE_POOLS, seen.metadata, "status", new.to_json())


def _remove(gauge: Gauge, pool: str) -> None:
    gauge.labels(pool)  # older clients raise for a series that is not there
    gauge.remove(pool)
