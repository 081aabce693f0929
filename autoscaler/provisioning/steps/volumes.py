"""What waiting pods' volumes do to each other: attach limits, shared claims and in-line disks."""

import numpy as np

from autoscaler.provisioning.batches import Batch
from autoscaler.provisioning.draft import Draft
from autoscaler.solver.problem import NODE, UNLIMITED, Affinity, NodeCap
from scheduler.model.node import ZONE
from scheduler.rules.volumes.binding import settled_nodes
from scheduler.state.arrays import Ints


def state(draft: Draft) -> None:
    slots: dict[str, dict[int, int]] = {}
    waiting: dict[str, list[int]] = {}
    writers: dict[tuple[str, str], list[int]] = {}
    for group, batch in enumerate(draft.batches):
        for driver, count in batch.volumes.attachments.items() if batch.obeys("NodeVolumeLimits") else ():
            slots.setdefault(driver, {})[group] = count
        for claim in sorted(batch.volumes.together & batch.shared_claims):
            waiting.setdefault(claim, []).append(group)
        for disk in batch.ask.pod.disks if batch.obeys("VolumeRestrictions") else ():
            if not disk.read_only or disk.kind == "awsElasticBlockStore":
                writers.setdefault((disk.kind, disk.identity), []).append(group)
        if tie_to_existing_nodes(batch):
            draft.restrict([group], ~draft.sites.is_new)
        if batch.ask.pod.claims:
            draft.tied_to[group].add(ZONE)  # a volume may be chosen for the node before it is launched
    for driver, taken in slots.items():
        _limit_attachments(draft, driver, taken)
    for groups in dict.fromkeys(map(tuple, waiting.values())):
        draft.affinities.append(Affinity(NODE, groups, groups))
    for groups in dict.fromkeys(tuple(dict.fromkeys(each)) for each in writers.values()):
        draft.caps.append(NodeCap(groups, 1))
        draft.tighten()


def tie_to_existing_nodes(batch: Batch) -> str:
    """Why the pods' claims rule out every new node. The rules cannot see that among templates alone."""
    cluster, view, pod = batch.ask.cluster, batch.ask.view, batch.ask.pod
    for claim in cluster.storage.claims_of(pod):
        exclusive = claim.key in batch.volumes.alone and batch.obeys("VolumeRestrictions")
        if exclusive and any(cluster.storage.users(claim.key, view)):
            return f"another pod uses its ReadWriteOncePod claim {claim.name}"
        waiting = claim.key in batch.volumes.together and batch.obeys("VolumeBinding")
        if waiting and (nodes := settled_nodes(cluster, view, claim, pod.key)):
            return f"the volume of its claim {claim.name} is to be made for the node {min(nodes)}"
    return ""


def _limit_attachments(draft: Draft, driver: str, taken: dict[int, int]) -> None:
    room = _room(draft, driver)
    if (room == UNLIMITED).all():
        return
    draft.caps.append(NodeCap(tuple(taken), room, tuple(taken.values())))
    if any(_mounted_twice(draft, group) for group in taken):
        draft.tighten()  # such a volume takes one slot on a node, however many pods there use it


def _room(draft: Draft, driver: str) -> Ints:
    sites, storage = draft.sites, draft.cluster.storage
    existing, new = storage.attachments(sites.view), storage.attachments(sites.shelf.view)
    rooms = (
        (existing if kind < sites.first_new else new).room(driver, sites.node(kind).name)
        for kind in range(len(sites))
    )
    return np.array([UNLIMITED if room is None else room for room in rooms], np.int64)


def _mounted_twice(draft: Draft, group: int) -> bool:
    batch, storage = draft.batches[group], draft.cluster.storage
    in_use = (any(storage.users(key, draft.sites.view)) for pod in batch.pods for key in pod.claim_keys)
    return bool(batch.shared_claims or batch.ask.pod.disks) or any(in_use)
