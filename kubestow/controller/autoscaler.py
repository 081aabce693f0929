"""Puts the autoscaler's loops together, and runs each under the leases that it needs."""

import asyncio
import contextlib
from dataclasses import replace
from functools import partial

import msgspec

from autoscaler.provisioning.requests.bookings import Bookings
from cloud.plugin import Cloud
from kubestow.controller.context import Context
from kubestow.controller.cost.loop import Accountant, LedgerView
from kubestow.controller.crds import ClaimCrd, require_crds
from kubestow.controller.demand import NodeDemand
from kubestow.controller.disruption.execution.surge import Surges
from kubestow.controller.disruption.recovery import reserve_for_evicted
from kubestow.controller.disruption.reports import ReportStore, decode_report
from kubestow.controller.garbage_collection.loop import GarbageCollector
from kubestow.controller.leases import Leases, during
from kubestow.controller.lifecycle.adoption import Adopter
from kubestow.controller.lifecycle.deletion import ClaimDeleter
from kubestow.controller.lifecycle.impairments import Impairments
from kubestow.controller.lifecycle.interruptions import Interruptions
from kubestow.controller.lifecycle.joining import Joining
from kubestow.controller.lifecycle.launch import Launcher
from kubestow.controller.lifecycle.loop import Lifecycle
from kubestow.controller.lifecycle.registration import Registrar
from kubestow.controller.lifecycle.reservation_ends import ReservationEnds
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.nodeclaim.store import Claims, decode_claim
from kubestow.controller.nodepool.backoffs import Backoffs
from kubestow.controller.nodepool.blame import Blame
from kubestow.controller.nodepool.catalog import CatalogSync
from kubestow.controller.nodepool.learning import Learner
from kubestow.controller.nodepool.node_classes import NodeClasses
from kubestow.controller.nodepool.pools import Pools
from kubestow.controller.nodepool.spot_risks import SpotRiskKeeper
from kubestow.controller.nodepool.status import PoolReconciler
from kubestow.controller.planning import PlanningLoops
from kubestow.controller.provisioning.requests.buffers import BufferLoop
from kubestow.controller.provisioning.requests.loop import RequestLoop
from kubestow.controller.scheduling.placeholders import Placeholders
from kubestow.controller.termination.drain import Drainer
from kubestow.controller.termination.evacuation_queue import EvacuationQueue
from kubestow.controller.termination.evictor import Evictor
from kubestow.controller.termination.terminator import Terminator
from kubestow.controller.watches import Watches
from kubestow.kube.resources import (
    CONSOLIDATION_REPORTS,
    NODE_CLAIMS,
    NODE_POOLS,
    PROVISIONING_REQUESTS,
    Resource,
)
from kubestow.tasks import Loop, together

_RELIST_SECONDS = 10.0


class Autoscaler:
    def __init__(
        self,
        context: Context,
        cloud: Cloud,
        leases: Leases,
        watches: Watches,
        demand: NodeDemand,
        placeholders: Placeholders,
        bookings: Bookings,
    ) -> None:
        held, provider = leases.autoscaler.held, cloud.provider
        as_scheduler = context
        self._context = context = replace(context, client=context.client.fenced(held), may_act=held)
        self._cloud, self._leases, self._watches = cloud, leases, watches
        self._demand, self._placeholders = demand, placeholders
        self._claims = claims = Claims(context.client, context.now)
        self._mirror = ClaimMirror(context.cluster, claims, context.now)
        self._requests = RequestLoop(as_scheduler, bookings, claims, demand, self._as_watched)
        self._pools = Pools(context.cluster, claims)
        self._backoffs = Backoffs(context, self._pools)
        self._blame = Blame(context, claims, self._backoffs)
        self._learner = Learner(context, self._pools)
        self._classes = NodeClasses(context, provider, claims, cloud.node_class)
        self._catalog = CatalogSync(context, provider, needs_node_class=cloud.node_class is not None)
        self._evictor, self._evacuations = Evictor(context), EvacuationQueue(leases.schedules)
        self._surges = Surges(context, self._mirror, self._evictor)
        self.reports, self.ledger = ReportStore(context), LedgerView(context)

    async def prepare(self) -> None:
        """Raises UnsupportedCluster without the CRDs."""
        watches = self._watches
        classes = [self._classes.resource] if self._classes.resource else []
        await require_crds(
            self._context, watches.discovery, [NODE_POOLS, NODE_CLAIMS, CONSOLIDATION_REPORTS, *classes]
        )
        await self._catalog.first_look()
        for resource in classes:
            watches.follow(resource, msgspec.json.decode, self._classes.seen, self._classes.gone)
        watches.follow(NODE_POOLS, msgspec.json.decode, self._pools.seen, self._pools.gone)
        watches.follow(NODE_CLAIMS, decode_claim, self._claims.seen, self._claims.gone)
        watches.follow(CONSOLIDATION_REPORTS, decode_report, self.reports.seen, self.reports.gone)

    def on_synced(self) -> None:
        self._mirror.start()

    async def schedule(self, scheduler: Loop) -> None:
        """Room that the last leader reserved must be reserved here too before any pod is placed."""
        await asyncio.gather(
            self._watches.relist(NODE_CLAIMS, CONSOLIDATION_REPORTS), self._relist_requests()
        )
        reserve_for_evicted(self._context.cluster, self._mirror, self.reports)
        await self._requests.lead(scheduler)

    async def _relist_requests(self) -> None:
        """Their CRD, or the permission, may be missing or go at any time."""
        informer = self._watches.informers.get(str(PROVISIONING_REQUESTS))
        if informer is not None and informer.error is None:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(informer.relist(), _RELIST_SECONDS)

    def _as_watched(self, resource: Resource) -> Resource:
        return self._watches.informers[str(resource)].resource

    async def run(self) -> None:
        await together(
            self._catalog.run,
            self.ledger.follow,
            self._requests.follow,
            partial(self._leases.make_way, lambda: bool(self._claims.by_name)),
            partial(during, self._leases.autoscaler, self._run_node_loops),
        )

    async def _run_node_loops(self) -> None:
        """For as long as the autoscaler's lease is held, even without the scheduler's."""
        await self._watches.relist(NODE_CLAIMS)
        context, claims, mirror, provider = self._context, self._claims, self._mirror, self._cloud.provider
        crd, blame, began = ClaimCrd(context), self._blame, context.now()
        deleter = ClaimDeleter(context, claims, provider, blame)
        launcher = Launcher(
            context, claims, mirror, provider, self._catalog, self._classes, blame, deleter, began
        )
        joining = Joining(context, claims, mirror, provider, self._catalog, blame, deleter)
        registrar = Registrar(context, claims, mirror, self._learner, blame, deleter, began, joining)
        adopter = Adopter(context, claims, mirror, provider, self._evacuations)
        drainer = Drainer(context, claims, self._evictor, self._evacuations)
        terminator = Terminator(context, claims, mirror, provider, drainer, self._evacuations)
        accountant = Accountant(context, claims, mirror, provider, self.reports, self.ledger)
        collector = GarbageCollector(
            context, claims, mirror, provider, self._pools, crd, adopter, deleter, accountant.on_listing
        )
        planning = partial(crd.while_claims_complete, self._run_planning_loops, self._demand)
        risks = SpotRiskKeeper(context, self._catalog)
        await risks.restore()
        self._backoffs.restore()
        with mirror.leading():
            self._requests.restore()  # or the claims would be written without the requests' room
            await together(
                accountant.run,
                provider.run,
                self._classes.run,
                self._catalog.keep_stored,
                crd.run,
                Lifecycle(context, claims, mirror, crd, launcher, registrar, adopter, terminator).run,
                risks.run,
                Interruptions(context, claims, provider, self._catalog, risks, deleter).run,
                Impairments(context, claims, mirror, provider).run,
                ReservationEnds(context, claims, mirror, provider, self._classes, deleter).run,
                self._surges.run,
                collector.run,
                collector.run_housekeeping,
                self._run_pool_loops,
                partial(during, self._leases.scheduler, planning),
            )

    async def _run_pool_loops(self) -> None:
        await self._classes.first_look()
        reconciler = PoolReconciler(self._context, self._pools, self._claims, self._backoffs)
        await together(self._backoffs.run, self._learner.run, reconciler.run)

    async def _run_planning_loops(self) -> None:
        """For as long as both leases are held."""
        await asyncio.gather(self._watches.relist(CONSOLIDATION_REPORTS), self._classes.first_look())
        buffers = BufferLoop(self._context, self._demand, self._as_watched)
        await buffers.first_look()
        loops = PlanningLoops(
            self._context,
            self._claims,
            self._mirror,
            self._demand,
            self._placeholders,
            self._blame,
            self._backoffs,
            self._evictor,
            self._evacuations,
            self._surges,
            self.reports,
            self._pools.finalizers,
            self._classes.finalizers,
            _migrates=True,
        )
        await together(buffers.run, loops.run)
