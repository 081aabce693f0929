"""Why pods are being evicted, as their events tell it and as a deleted claim remembers it."""

from contextlib import suppress

import msgspec

from autoscaler.api.nodeclaim import NodeClaim
from autoscaler.cost_unit import CostUnit
from autoscaler.disruption.causes import Cause
from autoscaler.pool import Pool
from kubestow.controller.context import Context
from kubestow.controller.nodeclaim.store import Claims
from kubestow.kube.errors import NotFound
from kubestow.kube.resources import NODE_CLAIMS
from kubestow.kube.timestamps import unix_time

DISRUPTION_ANNOTATION = "kubestow.io/disruption"
_DELETED_WITHIN_SECONDS = 120.0


class EvictionReason(msgspec.Struct, frozen=True, omit_defaults=True):
    cause: Cause
    detail: str = ""
    report: str = ""
    saving: float = 0.0
    """What that report plans to save an hour."""
    at: float = 0.0
    """When it was stored."""
    unit: CostUnit = CostUnit.DOLLARS

    def in_words(self, node: str) -> str:
        why = f"{self.cause}: {self.detail}" if self.detail else self.cause.value
        saving = f"The whole repack is to save {self.unit.hourly(self.saving)} an hour."
        saving = saving if self.saving > 0 else "It saves nothing."
        if self.cause is Cause.MIGRATED:
            saving = "Someone has asked for that with `kubestow migrate`."
        report = f" See `kubestow report {self.report}`." if self.report else ""
        return f"Node {node} is being removed ({why}). {saving}{report}"

    def stamped(self, now: float) -> str:
        return msgspec.json.encode(msgspec.structs.replace(self, at=round(now))).decode()


def read_eviction_reason(text: str) -> EvictionReason | None:
    try:
        return msgspec.json.decode(text, type=EvictionReason)
    except msgspec.DecodeError:
        return None


def eviction_reason_of(claim: NodeClaim) -> EvictionReason:
    """Of a deleted claim. Unless Kubestow wrote otherwise just before, someone else has deleted it."""
    if claim.status.deadline:
        return EvictionReason(Cause.INTERRUPTED, "the cloud is taking its instance away")
    stored = read_eviction_reason(claim.metadata.annotations.get(DISRUPTION_ANNOTATION, ""))
    deleted = unix_time(claim.metadata.deletion_timestamp) or 0.0
    if stored is not None and deleted < stored.at + _DELETED_WITHIN_SECONDS:
        return stored
    return EvictionReason(Cause.DELETED, "its Node, NodeClaim or NodePool was deleted")


def was_requested(claim: NodeClaim) -> bool:
    """Whether a person or the cloud asked for the drain of a deleted claim."""
    return bool(claim.status.deadline) or eviction_reason_of(claim).cause is Cause.DELETED


async def delete_claim_for(
    context: Context, claims: Claims, claim: NodeClaim, eviction_reason: EvictionReason
) -> None:
    """Deletes a claim of our own accord. The reason goes first, since it decides what the drain may evict."""
    pool = context.cluster.get(Pool, claim.spec.node_pool)
    annotations = {DISRUPTION_ANNOTATION: eviction_reason.stamped(context.now())}
    patch: dict[str, object] = {"metadata": {"uid": claim.metadata.uid, "annotations": annotations}}
    if eviction_reason.cause.renews and pool is not None and pool.termination_grace_period is not None:
        patch["spec"] = {"terminationGraceSeconds": pool.termination_grace_period}
    with suppress(NotFound):
        await context.client.patch(NODE_CLAIMS, claim.name, patch)
    await claims.delete(claim)
