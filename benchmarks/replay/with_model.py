"""The Karpenter model with its default timings and budget, beside the model of kube-scheduler."""

from functools import partial

from benchmarks.karpenter_model.consolidation import Command, evaluate, next_command, pods_on_deleting_nodes
from benchmarks.karpenter_model.fleet import Fleet, Node, Shop
from benchmarks.karpenter_model.kube_scheduler import choose_node
from benchmarks.karpenter_model.packing import Claim, launch, pack
from benchmarks.layout import Layout, Replica
from benchmarks.replay.timeline import Batcher, Process
from benchmarks.replay.world import BOOT_SECONDS, DRAIN_SECONDS, World

_BATCH_IDLE, _BATCH_LONGEST = 1.0, 10.0
_POLL_SECONDS, _VALIDATION_SECONDS, _SHIELD_SECONDS = 10.0, 15.0, 20.0
_BUDGET_PERCENT = 10


class WithModel:
    def __init__(self, world: World, *, most_allocated: bool) -> None:
        self._world, self._timeline, self._most_allocated = world, world.timeline, most_allocated
        self._fleet = Fleet(Shop(world.scenario.workload, world.machines))
        self._scheduler = Batcher(self._timeline, 0.0, 0.0, self._schedule)
        self._provisioner = Batcher(self._timeline, _BATCH_IDLE, _BATCH_LONGEST, self._provision)
        self._changed = False
        self._timeline.start(self._consolidate())

    def arrive(self, pod: Replica) -> None:
        self._scheduler.ring()

    def leave(self, pod: Replica) -> None:
        if pod in self._fleet.node_of:
            self._fleet.unbind(pod)
        self._scheduler.ring()

    def layout(self) -> Layout:
        return self._fleet.layout()

    def _schedule(self) -> None:
        self._changed = True
        for pod in list(self._world.pending):
            if node := choose_node(self._fleet, pod, most_allocated=self._most_allocated):
                self._fleet.bind(pod, node)
                self._world.stopped_waiting(pod)
        if self._world.pending:
            self._provisioner.ring()

    def _provision(self) -> None:
        if not self._world.pending:
            return
        packing = pack(self._fleet, [*self._world.pending, *pods_on_deleting_nodes(self._fleet)])
        for _, node in packing.on_nodes:
            node.shielded_until = max(node.shielded_until, self._timeline.now + _SHIELD_SECONDS)
        for claim in packing.claims:
            self._launch(claim)
        self._timeline.after(_POLL_SECONDS, self._scheduler.ring)

    def _launch(self, claim: Claim) -> None:
        node = launch(self._fleet, claim, ready=False)
        node.shielded_until = self._timeline.now + BOOT_SECONDS + _SHIELD_SECONDS
        self._world.launched(node, node.price)
        self._timeline.after(BOOT_SECONDS, partial(self._initialize, node))

    def _initialize(self, node: Node) -> None:
        self._fleet.ready[node.row] = True
        self._scheduler.ring()

    def _consolidate(self) -> Process:
        fleet, pending = self._fleet, self._world.pending
        while True:
            now = self._timeline.now
            found = next_command(fleet, pending, now, _BUDGET_PERCENT) if self._changed else None
            if found is None:
                # Looking at an unchanged cluster again would find the same, unless a shield has run out.
                self._changed = any(node.shielded_until > now for node in fleet.nodes.values())
                yield _POLL_SECONDS
                continue
            yield _VALIDATION_SECONDS
            if self._still_holds(found):
                self._timeline.start(self._carry_out(found))

    def _still_holds(self, command: Command) -> bool:
        """What is launched is the command's own claim, so the pods must need no more than that."""
        if any(node.shielded_until > self._timeline.now for node in command.nodes):
            return False
        again, claims = evaluate(self._fleet, command.nodes, self._world.pending), command.packing.claims
        if again is None or len(again.packing.claims) != len(claims):
            return False
        shop = self._fleet.shop
        pairs = zip(claims, again.packing.claims, strict=True)
        return all(shop.holding(old.used)[0] in shop.holding(new.used) for old, new in pairs)

    def _carry_out(self, command: Command) -> Process:
        self._fleet.staying[[node.row for node in command.nodes]] = False
        for claim in command.packing.claims:
            self._launch(claim)
            yield BOOT_SECONDS
        for pod in sorted(pod for node in command.nodes for pod in node.pods):
            self._fleet.unbind(pod)
            self._world.evicted(pod)
        self._scheduler.ring()
        yield DRAIN_SECONDS
        for node in command.nodes:
            self._fleet.terminate(node)
            self._world.terminated(node)
        self._scheduler.ring()
