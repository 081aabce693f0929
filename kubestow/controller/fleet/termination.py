"""From a deleted claim to nothing: taint, drain, wait for volumes, end the instance, remove the node."""

import contextlib
import logging

from autoscaler.api.nodeclaim import NodeClaim, Phase
from autoscaler.repack.movable import is_bare, needs_moving
from cloud.provider import InstanceState
from kubestow.controller import metrics
from kubestow.controller.fleet import drain as pods
from kubestow.controller.fleet.nodes import DISRUPTED, edit_node
from kubestow.controller.fleet.parts import Fleet
from kubestow.controller.fleet.store import FINALIZER
from kubestow.kube.errors import Conflict, Fenced, NotFound
from kubestow.kube.resources import NODES
from kubestow.kube.timestamps import unix_time
from scheduler.model.node import Node
from scheduler.model.volumes import VolumeAttachment

log = logging.getLogger(__name__)

_OUT_OF_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers"
_POLL_SECONDS = 2.0
# A cloud may deny knowing an instance for this long after launching it.
_UNSEEN_SECONDS = 300.0


async def begin(fleet: Fleet, claim: NodeClaim) -> float | None:
    """To Draining."""
    conditions = fleet.conditions(claim, "Ready", False, "Deleted", "its node is being drained")
    await fleet.write_status(claim, phase=Phase.DRAINING, conditions=conditions)
    return None


async def drain(fleet: Fleet, claim: NodeClaim) -> float | None:
    """Draining to Terminating."""
    context, node, deadline = fleet.context, fleet.mirror.node_of(claim), _deadline(claim)
    if node is not None and not await _has_ended(fleet, claim, node):
        if DISRUPTED not in node.taints or _OUT_OF_BALANCERS not in node.labels:
            # Not before the taint shows in our own state is it certain that we bind nothing more there.
            await edit_node(context, node, add_taints=[DISRUPTED], labels={_OUT_OF_BALANCERS: "kubestow"})
            return _POLL_SECONDS
        in_time = deadline is None or context.now() < deadline
        if left := pods.remaining(context, node.name):
            movable = any(needs_moving(pod) and not is_bare(pod) for pod in left)
            if (
                movable
                and not fleet.departures.may_drain(claim)
                and not pods.is_urgent(context, left, deadline)
            ):
                return await _report(fleet, claim, "its pods are being moved")
            since = unix_time(claim.metadata.deletion_timestamp) or 0.0
            blockers = await pods.evict_next_wave(fleet, left, since, deadline)
            if in_time:
                return await _report(fleet, claim, "; ".join(sorted(blockers)[:3]) or "its pods are leaving")
        if in_time and _has_volumes_to_detach(fleet, node):
            return await _report(fleet, claim, "its volumes are detaching")
    await fleet.write_status(claim, phase=Phase.TERMINATING)
    return None


async def end_instance(fleet: Fleet, claim: NodeClaim) -> float | None:
    """Terminating to gone."""
    if not fleet.context.may_act():
        raise Fenced("the lease has been lost")
    await fleet.provider.terminate(claim.status.provider_id)
    if not await _instance_is_gone(fleet, claim):
        return _POLL_SECONDS
    if (node := fleet.mirror.node_of(claim)) is not None:
        await remove_node(fleet, node)
    await let_go(fleet, claim)
    metrics.TERMINATIONS.labels(claim.spec.node_pool).inc()
    log.info("A node has ended", extra={"nodeclaim": claim.name, "node": claim.status.node_name})
    return None


async def let_go(fleet: Fleet, claim: NodeClaim) -> float | None:
    await fleet.claims.finalize(fleet.context.client, claim)
    fleet.departures.forget(claim.name)
    return None


async def remove_node(fleet: Fleet, node: Node) -> None:
    """Removes the Node of an instance that has ended."""
    with contextlib.suppress(NotFound):
        with contextlib.suppress(Conflict):  # its name has passed to another node
            await fleet.context.client.delete(NODES, node.name, uid=node.uid)
        await edit_node(fleet.context, node, remove_finalizer=FINALIZER)


def _deadline(claim: NodeClaim) -> float | None:
    grace, deleted = claim.spec.termination_grace_seconds, unix_time(claim.metadata.deletion_timestamp)
    deadlines = (
        None if grace is None or deleted is None else deleted + grace,
        unix_time(claim.status.deadline),
    )
    return min((each for each in deadlines if each is not None), default=None)


async def _has_ended(fleet: Fleet, claim: NodeClaim, node: Node) -> bool:
    """No kubelet will ever confirm that the pods of a dead machine have stopped."""
    return not node.ready and await _instance_is_gone(fleet, claim)


async def _instance_is_gone(fleet: Fleet, claim: NodeClaim) -> bool:
    instance = await fleet.provider.get(claim.status.provider_id)
    if instance is not None:
        return instance.state is InstanceState.TERMINATED
    return fleet.context.now() - (unix_time(claim.status.launch_time) or 0.0) > _UNSEEN_SECONDS


def _has_volumes_to_detach(fleet: Fleet, node: Node) -> bool:
    """Those of the pods that stay until the end, such as daemons, never will."""
    cluster = fleet.context.cluster
    staying = {
        claim.volume for pod in cluster.bound.pods_on(node.name) for claim in cluster.storage.claims_of(pod)
    }
    attachments = cluster.all(VolumeAttachment).values()
    return any(each.node == node.name and each.volume and each.volume not in staying for each in attachments)


async def _report(fleet: Fleet, claim: NodeClaim, message: str) -> float:
    await fleet.write_status(claim, conditions=fleet.conditions(claim, "Ready", False, "Draining", message))
    return _POLL_SECONDS
