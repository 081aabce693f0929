"""Launches one standalone Machine. Each step may be repeated, by any process."""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from cloud.cluster_api.attempts import AttemptRecord, AttemptStore, StoredAttempt
from cloud.cluster_api.description import maximum_of
from cloud.cluster_api.groups import room_in
from cloud.cluster_api.instance_type import GROUP_LABEL
from cloud.cluster_api.machines import Machines, OwnMachine
from cloud.cluster_api.management import Management, Refused, kind_of
from cloud.cluster_api.objects import GROUP, labels_of, name_of
from cloud.cluster_api.request import (
    MachineChoice,
    MachineRequest,
    clone_manifest,
    clone_reference,
    machine_manifest,
)
from cloud.kube_api import Object
from cloud.provider import CloudError, Instance, LaunchFailed

_NO_ROOM, _REFUSED = "NoCapacity", "Refused"


class MachineLauncher:
    def __init__(self, management: Management, attempts: AttemptStore, machines: Machines) -> None:
        self._management, self._attempts, self._machines = management, attempts, machines
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """By group. One with a maximum is counted and added to in one turn."""

    async def launch(self, request: MachineRequest, attempt: int) -> Instance:
        name, cluster = request.name(attempt), await self._management.active_cluster()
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
                why_not[group] = await self._why_full(group, await self._deployment(group), name)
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
        async with AsyncExitStack() as stack:
            deployment = await self._deployment(group)
            with suppress(ValueError):  # `_why_full` tells of it
                if deployment is not None and maximum_of(deployment) is not None:
                    await stack.enter_async_context(self._turns[group])
            if full := await self._why_full(group, deployment, name):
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

    async def _deployment(self, group: str) -> Object | None:
        return await self._management.get(await self._management.kind("machinedeployments"), group)

    async def _why_full(self, group: str, deployment: Object | None, name: str) -> str:
        """A Machine counts until it is gone, as its host is in use until then."""
        if deployment is None:
            return f"MachineDeployment {group} does not exist"
        try:
            if (most := maximum_of(deployment)) is None:
                return ""
        except ValueError as error:
            return f"MachineDeployment {group}: {error}"
        machines = await self._management.of_cluster(await self._management.kind("machines"))
        ours = sum(labels_of(each).get(GROUP_LABEL) == group and name_of(each) != name for each in machines)
        is_full = ours >= (room_in(deployment, machines) or 0)
        return f"MachineDeployment {group} is at its maximum of {most}" if is_full else ""


def _failure(record: AttemptRecord) -> LaunchFailed:
    reason, message = record.failure or (_REFUSED, "its record names no group")
    return LaunchFailed(message, record.unavailable, reason)
