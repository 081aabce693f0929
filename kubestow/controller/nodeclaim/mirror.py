"""Shows NodeClaims in the cluster state: as managed nodes, as expected nodes, and as reserved room.

It writes nothing to the API server, so followers and `plan` use it too.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from autoscaler.api.fields import amounts, seconds_or_never
from autoscaler.api.nodeclaim import REPLACING, ClaimPhase, NodeClaim
from autoscaler.cost_unit import CostUnit, catalog_unit
from autoscaler.inventory import AvailableOfferings, ManagedNode, NodeClassSettings, available_offerings
from autoscaler.node_prices import extras_of, has_older_class
from autoscaler.pool import Pool
from autoscaler.prepaid import billed_offering
from autoscaler.templates.daemons import daemon_placeholder_key, placeholders
from autoscaler.templates.gpus import with_dra_cards
from autoscaler.templates.slices import NVIDIA_DRIVER
from cloud.offerings import Offering
from kubestow.controller.nodeclaim import planned
from kubestow.controller.nodeclaim.nodes import DISRUPTED
from kubestow.controller.nodeclaim.store import FINALIZER, Claims
from kubestow.controller.scheduling.hints import is_heartbeat
from kubestow.kube.timestamps import unix_time
from scheduler.model.node import Node
from scheduler.model.pod import Pod
from scheduler.state.cluster import Cluster
from scheduler.state.placement import Expected, Placement, PlacementState


class ClaimMirror:
    """A node belongs to a claim by provider ID alone, because a new instance may reuse an old one's name."""

    def __init__(self, cluster: Cluster, claims: Claims, now: Callable[[], float] = time.time) -> None:
        self._cluster, self._claims, self._now = cluster, claims, now
        self._node_names: dict[str, str] = {}
        self._claim_names: dict[str, set[str]] = {}
        self._shown_as: dict[str, str] = {}
        self._trusts_stored = True
        self.node_listeners: list[Callable[[str], None]] = []
        """Each is told the name of a claim whose node has changed."""

    def start(self) -> None:
        """Call it once pods, nodes and claims have all been listed."""
        for node in self._cluster.all(Node).values():
            self._node_names[node.provider_id] = node.name
        self._cluster.listeners.append(self._on_change)
        self._claims.listeners.append(self._on_claim)
        self._show_all()

    def stop(self) -> None:
        """The cluster state then changes only by what its user does, as when a plan is played on it."""
        self._cluster.listeners.remove(self._on_change)
        self._claims.listeners.remove(self._on_claim)

    @contextmanager
    def leading(self) -> Iterator[None]:
        """Reads the stored reservations once more, and ignores them meanwhile: this instance decides them."""
        self._show_all()
        self._trusts_stored = False
        try:
            yield
        finally:
            self._trusts_stored = True

    def _show_all(self) -> None:
        for name, claim in self._claims.by_name.items():
            self._on_claim(name, None, claim)

    def node_of(self, claim: NodeClaim) -> Node | None:
        provider_id = instance_of(claim)
        node = self._cluster.get(Node, self._node_names.get(provider_id, "")) if provider_id else None
        return node if node is not None and node.provider_id == provider_id else None

    def superseding(self, claim: NodeClaim) -> NodeClaim | None:
        """Another claim that names the same instance, and takes precedence."""
        names = self._claim_names.get(instance_of(claim), ())
        if len(names) < 2:
            return None
        kept = min((self._claims.by_name[name] for name in names), key=_precedence)
        return None if kept.name == claim.name else kept

    def name_of(self, claim: str) -> str:
        """The name under which the claim's node stands in the cluster state."""
        return self._shown_as.get(claim, claim)

    def is_draining(self, node: str) -> bool:
        return (claim := self.claim_of(node)) is not None and claim.deleting

    def claim_of(self, node: str) -> NodeClaim | None:
        machine = self._cluster.get(ManagedNode, node)
        return None if machine is None else self._claims.by_name.get(machine.claim)

    def _on_claim(self, name: str, old: NodeClaim | None, claim: NodeClaim | None) -> None:
        if old is not None and (names := self._claim_names.get(instance_of(old))):
            names.discard(name)
            if not names:
                del self._claim_names[instance_of(old)]
        if claim is not None and instance_of(claim):
            self._claim_names.setdefault(instance_of(claim), set()).add(name)
        # Its duplicates first, so that the node passes from one claim to the other with its reservations.
        for instance in {instance_of(each) for each in (old, claim) if each is not None}:
            self._show_claims_of(instance, but=name)
        if claim is None:
            self._hide(name)
            return
        self._show(claim)
        if self._trusts_stored and name in self._shown_as:
            self._restore(old, claim)

    def _show_claims_of(self, provider_id: str, but: str = "") -> None:
        for name in sorted(self._claim_names.get(provider_id, ())):
            if name != but:
                self._show(self._claims.by_name[name])
                for listener in self.node_listeners:
                    listener(name)

    def _show(self, claim: NodeClaim) -> None:
        if (kept := self.superseding(claim)) is not None:
            self._show(kept)
            self._hide(claim.name)
            return
        cluster, node = self._cluster, self.node_of(claim)
        name, before = claim.name if node is None else node.name, self._shown_as.get(claim.name)
        machine = self._machine(claim, name, node, cluster.get(ManagedNode, before or name))
        coming = machine.initialized is None and not claim.deleting
        predicted = planned.expected_node(claim.spec.node, name) if coming else None
        is_news = predicted is not None and cluster.get(Expected, name) != Expected(predicted)
        if cluster.get(ManagedNode, name) != machine:
            cluster.put(machine)
        self._shown_as[claim.name] = name
        if is_news and predicted is not None:
            cluster.expect(predicted)
        if before is not None and before != name:
            for pod in planned.reserved_on(self._cluster, before) if coming else ():
                if not pod.is_daemon:
                    cluster.reserve(pod, name)
            self._clear(before, claim.name)
        if is_news and predicted is not None:
            self._keep_room_for_daemons(predicted)
        elif not coming:
            if claim.deleting:
                planned.release_all(self._cluster, name)
            cluster.drop(Expected, name)

    def _machine(
        self, claim: NodeClaim, name: str, node: Node | None, known: ManagedNode | None
    ) -> ManagedNode:
        pool = self._cluster.get(Pool, claim.spec.node_pool)
        node_class = self._cluster.get(NodeClassSettings, claim.spec.node_class)
        offering = billed_offering(self._cluster, claim.choice.key)
        unit = catalog_unit(self._cluster) or claim.choice.cost_unit
        born = claim.status.launch_time if claim.spec.adopts else None
        life = claim.spec.expire_after
        real = node if claim.status.phase is ClaimPhase.READY else None
        capacity = amounts(claim.spec.node.capacity) if real is None else real.capacity
        if offering is not None and (NVIDIA_DRIVER in claim.spec.node.slices or (pool and pool.gpu.dra)):
            capacity = with_dra_cards(capacity, offering.instance_type)
        return ManagedNode(
            name,
            claim.name,
            claim.spec.node_pool,
            offering,
            self._price(claim, pool, offering, unit),
            capacity,
            created=unix_time(born or claim.metadata.creation_timestamp) or 0.0,
            initialized=unix_time(claim.status.ready_time),
            last_pod_event=(known and known.last_pod_event) or unix_time(claim.status.last_pod_event_time),
            leaving=claim.deleting or (node is not None and DISRUPTED in node.taints),
            deleted=unix_time(claim.metadata.deletion_timestamp),
            expire_after=None if life is None else seconds_or_never(life) or math.inf,
            advised_away=pool is not None and _takes_advice(pool, claim),
            outdated=claim.drifted is not None,
            pool_hash=claim.spec.pool_hash,
            class_hash=claim.status.node_class_hash,
            drift=node_class.drift_of(claim.choice.key, claim.status.launch_details) if node_class else "",
            predicted=amounts(claim.spec.node.allocatable),
            in_dollars=unit.is_money,
        )

    def _price(self, claim: NodeClaim, pool: Pool | None, offering: Offering | None, unit: CostUnit) -> float:
        """The claim knows the per-node costs while the class is not looked up, and after it was edited."""
        is_usable = claim.choice.cost_unit is unit
        if offering is None:
            return claim.choice.price if is_usable else 0.0
        if pool is None:
            return claim.choice.price if is_usable else offering.price
        extras, stored = extras_of(self._cluster, pool), claim.choice.per_node_cost if is_usable else 0.0
        if extras is None:
            has_classes = available_offerings(self._cluster).needs_node_class
            return pool.price(offering) + (stored if has_classes else 0.0)
        is_as_launched = stored and has_older_class(self._cluster, pool, claim.status.node_class_hash)
        return pool.price(offering) + (stored if is_as_launched else extras.in_zone(offering.zone))

    def _keep_room_for_daemons(self, node: Node) -> None:
        cluster = self._cluster
        for pod in planned.reserved_on(self._cluster, node.name):
            if pod.is_daemon and pod.is_placeholder:
                cluster.release(pod.key)
        arrived = {daemon_placeholder_key(pod) for pod in cluster.planned.pods_on(node.name)}
        for pod in placeholders(cluster, node):
            if pod.key not in arrived:
                cluster.reserve(pod, node.name)

    def _restore(self, old: NodeClaim | None, claim: NodeClaim) -> None:
        cluster, name = self._cluster, self.name_of(claim.name)
        stored = {} if claim.deleting else {each.pod: each for each in claim.spec.reservations}
        for each in old.spec.reservations if old is not None else ():
            reserved = cluster.reservations.get(each.pod)
            if each.pod not in stored and reserved is not None and reserved.node == name:
                cluster.release(each.pod)
        for key, each in stored.items():
            pod = cluster.get(Pod, key)
            if pod and pod.uid == each.uid and pod.needs_node and cluster.get(Placement, key) is None:
                cluster.reserve(planned.as_placed(pod, each), name)

    def _hide(self, claim: str) -> None:
        if (name := self._shown_as.pop(claim, None)) is not None:
            self._clear(name, claim)

    def _clear(self, name: str, claim: str) -> None:
        machine = self._cluster.get(ManagedNode, name)
        if machine is not None and machine.claim == claim:
            planned.release_all(self._cluster, name)
            self._cluster.drop(Expected, name)
            self._cluster.drop(ManagedNode, name)

    def _on_change(self, kind: type, key: str, old: Any, new: Any) -> None:
        if kind is Placement:
            if _is_bound(old) != _is_bound(new):
                self._note_pod_event(new if _is_bound(new) else old)
        elif kind is Node:
            if not is_heartbeat(old, new):
                self._on_node(old, new)
        elif (
            (kind is AvailableOfferings and (old and old.catalog) is not (new and new.catalog))
            or (kind is Pool and (old and _for_nodes(old)) != (new and _for_nodes(new)))
            or (kind is NodeClassSettings and (old and _as_nodes_see(old)) != (new and _as_nodes_see(new)))
        ):
            for claim in self._claims.by_name.values():
                self._show(claim)
        if kind is Pool and old is not None and new is not None and old.learned != new.learned:
            for name, expected in list(self._cluster.all(Expected).items()):
                if (machine := self._cluster.get(ManagedNode, name)) is not None and machine.pool == key:
                    self._keep_room_for_daemons(expected.node)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if old is not None and self._node_names.get(old.provider_id) == old.name:
            del self._node_names[old.provider_id]
        if new is not None:
            self._node_names[new.provider_id] = new.name
        for provider_id in {node.provider_id for node in (old, new) if node is not None}:
            self._show_claims_of(provider_id)

    def _note_pod_event(self, placement: Placement) -> None:
        machine = self._cluster.get(ManagedNode, placement.node)
        if machine is not None and not placement.pod.belongs_to_node:
            now = self._now()
            if now - (machine.last_pod_event or 0.0) >= 1.0:
                self._cluster.put(replace(machine, last_pod_event=now))


def _for_nodes(pool: Pool) -> object:
    return pool.adjustments, pool.price_per_node, pool.node_class, pool.disruption.replace_on_rebalance


def _takes_advice(pool: Pool, claim: NodeClaim) -> bool:
    """A pool that opts out later keeps the node. One that opts in later does not act on old advice."""
    return claim.advice == REPLACING and pool.disruption.replace_on_rebalance is not False


def _as_nodes_see(node_class: NodeClassSettings) -> object:
    return node_class.drift, node_class.hash, node_class.settings.extras


def _is_bound(placement: Placement | None) -> bool:
    return placement is not None and placement.state is PlacementState.BOUND


def instance_of(claim: NodeClaim) -> str:
    return claim.status.provider_id or claim.spec.adopts


def _precedence(claim: NodeClaim) -> tuple[object, ...]:
    """Of several claims for one instance, as when a backup brings back a replaced one, the least stays."""
    return (
        FINALIZER not in claim.metadata.finalizers,  # its removal as a duplicate has begun
        not (claim.deleting or claim.status.deadline),  # a drain is not taken back
        -list(ClaimPhase).index(claim.status.phase),  # an earlier phase could time out, and end a good node
        bool(claim.spec.adopts),  # the other knows what the node was launched from
        claim.name,
    )
