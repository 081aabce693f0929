"""Launches one standalone Machine. Each step may be repeated, by any process."""

from contextlib import suppress
from dataclasses import replace

from cloud.cluster_api.attempts import AttemptRecord, AttemptStore, StoredAttempt
from cloud.cluster_api.machines import Machines, OwnMachine
from cloud.cluster_api.management import Management, Refused, kind_of
from cloud.cluster_api.objects import GROUP
from cloud.cluster_api.request import (
    MachineChoice,
    MachineRequest,
    clone_manifest,
    clone_reference,
    machine_manifest,
)
from cloud.cluster_api.room import GroupRoom
from cloud.kube_api import Object
from cloud.provider import CloudError, Instance, LaunchFailed

_NO_ROOM, _REFUSED = "NoCapacity", "Refused"


class MachineLauncher:
    def __init__(self, management: Management, attempts: AttemptStore, machines: Machines) -> None:
        self._management, self._attempts, self._machines = management, attempts, machines
        self._room = GroupRoom(management)

    async def launch(self, request: MachineRequest, attempt: int) -> Instance:
        try:
            return await self._launch(request, request.name(attempt))
        finally:
            self._room.done(request.name(attempt))

    async def _launch(self, request: MachineRequest, name: str) -> Instance:
        cluster = await self._management.active_cluster()
        if (stored := await self._attempts.get(name)) is None:
            stored = await self._attempts.begin(name, await self._choose(request, name), cluster)
        if stored is None:
            raise LaunchFailed(f"the ConfigMap {name} is not Kubestow's record of a launch", reason=_REFUSED)
        record = stored.record
        if record.failure or record.origin is None:
            raise _failure(record)
        if (machine := await self._machines.find(name)) is not None:
            instance: Instance | None = machine.instance()
        elif record.ended is not None:
            instance = self._machines.ended(stored)
        else:
            choice = next(each for each in request.choices if each.offering == record.origin.offering)
            instance = await self._make(request, choice, stored)
        assert instance is not None
        return replace(instance, unavailable=record.unavailable)

    async def _choose(self, request: MachineRequest, name: str) -> AttemptRecord:
        why_not: dict[str, str] = {}
        for number, choice in enumerate(request.choices):
            if (group := choice.offering[0]) not in why_not:
                why_not[group] = await self._room.take(group, name)
            if not why_not[group]:
                blueprint = request.blueprints[group]
                templates = filter(None, (blueprint.bootstrap, blueprint.infrastructure))
                return AttemptRecord(
                    request.cluster_uid,
                    request.origin(choice),
                    tuple(kind_of(clone_reference(each, name)) for each in templates),
                    tuple(each.offering for each in request.choices[:number]),
                )
        every = tuple(each.offering for each in request.choices)
        return AttemptRecord(request.cluster_uid, None, (), every, (_NO_ROOM, "; ".join(why_not.values())))

    async def _make(self, request: MachineRequest, choice: MachineChoice, stored: StoredAttempt) -> Instance:
        group, name = choice.offering[0], stored.name
        if full := await self._room.take(group, name):  # The record may be an earlier process's.
            failure = (_NO_ROOM, full)
        else:
            try:
                return OwnMachine(
                    await self._create(request, choice, name), request.origin(choice)
                ).instance()
            except Refused as error:
                failure = (_REFUSED, f"no Machine could be made from MachineDeployment {group}: {error}")
        if (machine := await self._machines.find(name)) is not None:  # another process has made it
            return machine.instance()
        of_group = (each.offering for each in request.choices if each.offering[0] == group)
        record = replace(stored.record, failure=failure, unavailable=(*stored.record.unavailable, *of_group))
        stored = await self._attempts.change(stored, record)
        with suppress(CloudError):  # Housekeeping tries again.
            await self._machines.remove_clones(stored)
        raise _failure(record)

    async def _create(self, request: MachineRequest, choice: MachineChoice, name: str) -> Object:
        """The Machine comes last: Cluster API waits half a minute for a clone that it does not find."""
        management, blueprint = self._management, request.blueprints[choice.offering[0]]
        for each in filter(None, (blueprint.bootstrap, blueprint.infrastructure)):
            clone = clone_manifest(request, choice, name, await management.template(each))
            await management.create(kind_of(clone_reference(each, name)), clone)
        return await management.create(
            f"machines.{blueprint.version}.{GROUP}", machine_manifest(request, choice, name)
        )


def _failure(record: AttemptRecord) -> LaunchFailed:
    reason, message = record.failure or (_REFUSED, "its record names no group")
    return LaunchFailed(message, record.unavailable, reason)
