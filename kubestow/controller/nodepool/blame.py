"""Decides whether a node that never got ready counts against its type, its zone or its pool."""

from autoscaler.api.nodeclaim import ClaimPhase, NodeClaim
from autoscaler.backoff import Backoff, Purpose, family_of, in_force, key_of
from autoscaler.pool import Pool
from autoscaler.templates.node_templates import templates_for
from cloud.offerings import Offering
from kubestow.controller.context import Context
from kubestow.controller.nodeclaim.store import Claims, created_at
from kubestow.controller.nodepool.backoffs import HOW_TO_RETRY, Backoffs
from kubestow.kube.timestamps import unix_time
from scheduler.model.node import Node

_ENOUGH_ZONES = 3
_WITHOUT_PODS = ("minNodes", "trial")
"""No pod's backoff would slow the launches for these purposes down."""
_REMEDIES = {
    Purpose.ZONE: "Check that zone's network: its routes and free addresses.",
    Purpose.TYPE: "Check that the node class's image and the DaemonSets support that instance type.",
    Purpose.NODES: f"Check the node class's network, image, role and user data, "
    f"and startup taints. {HOW_TO_RETRY}",
}


class Blame:
    """The evidence is the pool's other nodes: those that got ready, and those that failed before."""

    def __init__(self, context: Context, claims: Claims, backoffs: Backoffs) -> None:
        self._context, self._claims, self._backoffs = context, claims, backoffs
        self.failures: dict[str, tuple[str, bool]] = {}
        """By claim, why it failed and whether the next try will be in another zone."""
        claims.listeners.append(self._on_claim)

    def pool_failed(self, pool: str, began: float, why: str) -> None:
        """For a cause that no other type or zone would escape."""
        remedy = f"Remove that cause. {HOW_TO_RETRY}"
        self._backoffs.missed(Backoff(pool, Purpose.NODES, "", why, remedy), began)

    def node_failed(self, claim: NodeClaim, why: str) -> None:
        """Call it before the claim's pods are free to be planned again."""
        if not claim.choice.zone:
            self.type_failed(claim, why, _REMEDIES[Purpose.TYPE])
            return
        backoffs, pool, choice = self._backoffs, claim.spec.node_pool, claim.choice
        began, why = created_at(claim), _cause(claim, why)

        def miss(purpose: Purpose, subject: str = "") -> None:
            backoffs.missed(Backoff(pool, purpose, subject, why, _REMEDIES[purpose]), began)

        ready = [each for each in self._claims.by_name.values() if each.status.phase is ClaimPhase.READY]
        recent = [each for each in ready if (unix_time(each.status.ready_time) or 0.0) >= began]
        node = self._context.cluster.get(Node, claim.status.node_name)
        zone_works = (node is not None and node.ready) or any(e.choice.zone == choice.zone for e in recent)
        pools = self._context.cluster.all(Pool)
        own = pools[pool].node_class if pool in pools else None
        others_of_class = {name for name, each in pools.items() if each.node_class == own and name != pool}
        alike = (
            each
            for each in ready
            if (each.spec.node_pool, each.spec.pool_hash) == (pool, claim.spec.pool_hash)
            or each.spec.node_pool in others_of_class
        )
        type_works = any(each.choice.instance_type == choice.instance_type for each in alike)
        known = in_force(self._context.cluster, pool, Purpose.ZONE, choice.zone)
        is_news = not zone_works and (known is None or began < int(known.since))
        if not type_works:
            family = family_of(choice.instance_type)
            others = {each.subject for each in backoffs.of(pool, Purpose.TYPE)} - {choice.instance_type}
            miss(Purpose.TYPE, family if family in map(family_of, others) else choice.instance_type)
        if not zone_works:
            miss(Purpose.ZONE, choice.zone)
        pool_works = any(each.spec.node_pool == pool for each in recent)
        unbraked = claim.spec.purpose in _WITHOUT_PODS and not is_news
        if unbraked or (
            not pool_works and (backoffs.of(pool, Purpose.NODES) or self._failed_in_every_zone(pool))
        ):
            miss(Purpose.NODES)
            for each in backoffs.of(pool, Purpose.ZONE) if not pool_works else ():
                backoffs.forget(each.key)  # other pools need not avoid them
            is_news = False
        self.failures[claim.name] = (why, is_news)

    def type_failed(self, claim: NodeClaim, why: str, remedy: str) -> None:
        """For a machine whose progress the cloud reports. Its pool pauses once all its types have failed."""
        pool, name, why = claim.spec.node_pool, claim.choice.instance_type, _cause(claim, why)
        known = in_force(self._context.cluster, pool, Purpose.TYPE, name)
        self._backoffs.missed(Backoff(pool, Purpose.TYPE, name, why, remedy), created_at(claim))
        failed = {each.subject for each in self._backoffs.of(pool, Purpose.TYPE)}
        has_others = any(each.instance_type.name not in failed for each in self._offerings_of(pool))
        is_news = has_others and (known is None or created_at(claim) < int(known.since))
        if not has_others or (claim.spec.purpose in _WITHOUT_PODS and not is_news):
            pause = Backoff(pool, Purpose.NODES, "", why, f"{remedy} {HOW_TO_RETRY}")
            self._backoffs.missed(pause, created_at(claim))
        self.failures[claim.name] = (why, is_news)

    def stranded_with(self, failed: NodeClaim) -> list[NodeClaim]:
        """Its pool's claims that wait to join in the zone now blamed for `failed`, and are about as old."""
        if not (failed.choice.zone and self.failures.get(failed.name, ("", False))[1]):
            return []
        latest = (created_at(failed) + self._context.now()) / 2
        return [
            each
            for each in self._claims.by_name.values()
            if each.status.phase is ClaimPhase.LAUNCHED and not each.deleting and not each.spec.adopts
            if each.name != failed.name
            and (each.spec.node_pool, each.choice.zone) == (failed.spec.node_pool, failed.choice.zone)
            and created_at(each) <= latest
        ]

    def node_ready(self, claim: NodeClaim) -> None:
        if claim.spec.adopts:
            return
        backoffs, pool, name = self._backoffs, claim.spec.node_pool, claim.choice.instance_type
        backoffs.achieved(pool, Purpose.NODES)
        for subject in (name, family_of(name)):
            backoffs.achieved(pool, Purpose.TYPE, subject)
        for other in self._context.cluster.all(Pool):
            backoffs.forget(key_of(other, Purpose.ZONE, claim.choice.zone))

    def _failed_in_every_zone(self, pool: str) -> bool:
        zones = {each.zone for each in self._offerings_of(pool)}
        return len(self._backoffs.of(pool, Purpose.ZONE)) >= min(len(zones), _ENOUGH_ZONES)

    def _offerings_of(self, pool: str) -> list[Offering]:
        templates = templates_for(self._context.cluster)
        numbers = range(len(templates))[templates.span(pool)] if pool in templates.pools else ()
        return [templates[number].offering for number in numbers]

    def _on_claim(self, name: str, old: NodeClaim | None, new: NodeClaim | None) -> None:
        if new is None:
            self.failures.pop(name, None)


def _cause(claim: NodeClaim, why: str) -> str:
    return f"NodeClaim {claim.name} failed{claim.choice.in_zone}: {why}"
