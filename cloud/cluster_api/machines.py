"""Finds, ends and clears up after the Machines that Kubestow has made. No other Machine is ever written."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import msgspec

from cloud.cluster_api.attempts import AttemptStore, StoredAttempt
from cloud.cluster_api.management import Management
from cloud.cluster_api.objects import (
    GROUP,
    annotations_of,
    conditions_of,
    field,
    is_deleted,
    labels_of,
    name_of,
)
from cloud.cluster_api.request import ORIGIN, Origin
from cloud.kube_api import Object
from cloud.provider import CLUSTER_UID_TAG, CloudError, Instance, InstanceState
from scheduler.model.node import INSTANCE_LABEL

_TERMINATED = "kubestow.io/terminated"
_DRAINED = dict.fromkeys(
    (f"machine.{GROUP}/exclude-node-draining", f"machine.{GROUP}/exclude-wait-for-node-volume-detach"), ""
)
_is_name = re.compile(r"[a-z][-a-z0-9]{0,50}-[0-9a-f]{10}").fullmatch
_SIGNS_OF_USE = (("metadata", "ownerReferences"), ("metadata", "finalizers"), ("spec", "providerID"))
_LONGEST_LAUNCH = timedelta(minutes=15)
_REMEMBERED = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class OwnMachine:
    raw: Object
    origin: Origin

    @property
    def name(self) -> str:
        return name_of(self.raw)

    @property
    def is_deleted_by_another(self) -> bool:
        """Cluster API then drains it, and the machine runs until that is done."""
        return is_deleted(self.raw) and _TERMINATED not in annotations_of(self.raw)

    def instance(self) -> Instance:
        metadata = self.raw["metadata"]
        state = InstanceState.RUNNING if field(self.raw, "spec", "providerID") else InstanceState.PENDING
        ended = None
        if is_deleted(self.raw) and not self.is_deleted_by_another:
            state, ended = InstanceState.TERMINATING, datetime.fromisoformat(metadata["deletionTimestamp"])
        launched = datetime.fromisoformat(metadata["creationTimestamp"])
        cluster_uid = labels_of(self.raw).get(CLUSTER_UID_TAG, "")
        instance = _instance(self.name, self.origin, state, launched, ended, cluster_uid)
        deleting = (each.get("message", "") for each in conditions_of(self.raw) if each["type"] == "Deleting")
        return replace(instance, state_reason=next(deleting, "")[:600]) if ended else instance


class Machines:
    def __init__(self, management: Management, attempts: AttemptStore, now: Callable[[], datetime]) -> None:
        self._management, self._attempts, self._now = management, attempts, now

    async def find(self, name: str) -> OwnMachine | None:
        """None only if the Cluster is there and at rest, and so are its Machines."""
        if not _is_name(name):
            return None
        management = self._management
        if (raw := await management.get(await management.kind("machines"), name)) is None:
            await management.active_cluster()  # which also finds the version of the API again
            raw = await management.get(await management.kind("machines"), name)
        return await self._own(raw)

    async def all(self) -> list[OwnMachine]:
        management = self._management
        await management.cluster()
        found = await management.of_cluster(await management.kind("machines"), INSTANCE_LABEL)
        return [machine for each in found if (machine := await self._own(each))]

    async def instance(self, name: str) -> Instance | None:
        if (machine := await self.find(name)) is not None:
            return machine.instance()
        stored = await self._attempts.get(name) if _is_name(name) else None
        return None if stored is None else self.ended(stored)

    def ended(self, stored: StoredAttempt) -> Instance | None:
        """Of an attempt without a Machine. A Machine that is merely missing proves nothing."""
        record = stored.record
        if record.origin is None or record.failure or record.ended is None:
            return None
        ended, state = max(record.ended, stored.created), InstanceState.TERMINATED
        return _instance(stored.name, record.origin, state, stored.created, ended, record.cluster_uid)

    async def note_end(self, name: str) -> None:
        if (stored := await self._attempts.get(name)) is not None and stored.record.ended is None:
            await self._attempts.change(stored, replace(stored.record, ended=self._now()))

    async def terminate(self, name: str) -> None:
        if (machine := await self.find(name)) is None:
            return
        management, kind = self._management, await self._management.kind("machines")
        await management.active_cluster()
        await self.note_end(name)
        # Kubestow has drained the node if it knows it. One that is only now matched is left to Cluster API.
        drained = _DRAINED if field(machine.raw, "status", "nodeRef", "name") else {}
        await self._annotate(machine, annotations={_TERMINATED: "true", **drained})
        await management.delete(kind, machine.raw)

    async def tag(self, name: str, cluster_uid: str) -> None:
        if (machine := await self.find(name)) is not None:
            await self._annotate(machine, labels={CLUSTER_UID_TAG: cluster_uid})
            if (stored := await self._attempts.get(name)) is not None:
                await self._attempts.change(stored, replace(stored.record, cluster_uid=cluster_uid))

    async def clear_up(self, cluster_uid: str) -> None:
        """Removes old records without a Machine, and the clones that those name."""
        management, now = self._management, self._now()
        stored = [each for each in await self._attempts.all() if each.record.cluster_uid == cluster_uid]
        living = set(map(name_of, await management.of_cluster(await management.kind("machines"))))
        await management.active_cluster()
        failures = []
        for each in (each for each in stored if each.name not in living):
            try:
                if (since := each.record.ended or each.record.missed) is None:
                    if now > each.created + _LONGEST_LAUNCH:
                        await self._attempts.change(each, replace(each.record, missed=now))
                elif now > since + _REMEMBERED:
                    await self.remove_clones(each)
                    await self._attempts.forget(each)
            except CloudError as error:
                failures.append(error)
        if failures:
            raise failures[0]

    async def remove_clones(self, stored: StoredAttempt) -> None:
        """Deleting a Machine's infrastructure ends the machine, so one that was ever taken up is left."""
        for kind in stored.record.clones:
            clone = await self._management.get(kind, stored.name)
            is_ours = labels_of(clone).get(INSTANCE_LABEL) == stored.name
            if clone is not None and is_ours and not any(field(clone, *each) for each in _SIGNS_OF_USE):
                await self._management.delete(kind, clone)

    async def _annotate(self, machine: OwnMachine, **changes: dict[str, str]) -> None:
        """Does nothing to one that has gone meanwhile."""
        body = {"metadata": {"uid": machine.raw["metadata"]["uid"], **changes}}
        try:
            await self._management.patch(await self._management.kind("machines"), machine.name, body)
        except CloudError:
            if await self.find(machine.name) is not None:
                raise

    async def _own(self, raw: Object | None) -> OwnMachine | None:
        if raw is None or labels_of(raw).get(INSTANCE_LABEL) != name_of(raw):
            return None
        if field(raw, "spec", "clusterName") != self._management.cluster_name:
            return None
        try:
            return OwnMachine(raw, msgspec.json.decode(annotations_of(raw).get(ORIGIN, ""), type=Origin))
        except msgspec.MsgspecError:
            stored = await self._attempts.get(name_of(raw))
            return OwnMachine(raw, stored.record.origin) if stored and stored.record.origin else None


def _instance(
    name: str,
    origin: Origin,
    state: InstanceState,
    launched: datetime,
    ended: datetime | None,
    cluster_uid: str,
) -> Instance:
    return Instance(
        provider_id=name,
        claim_name=origin.claim_name,
        claim_uid=origin.claim_uid,
        pool=origin.pool,
        instance_type=origin.group,
        zone=origin.zone,
        capacity_type=origin.capacity_type,
        state=state,
        launched_at=launched,
        details=origin.details,
        cluster_uid=cluster_uid,
        ended_at=ended,
    )
