"""Keeps launches within each group's maximum, without listing all Machines for each of a burst."""

import asyncio
import math
import time

from cloud.cluster_api.description import maximum_of
from cloud.cluster_api.groups import room_in
from cloud.cluster_api.instance_type import GROUP_LABEL
from cloud.cluster_api.management import Management
from cloud.cluster_api.objects import labels_of, name_of
from cloud.kube_api import Object

_LISTING_SECONDS = 5.0


class GroupRoom:
    """A Machine counts from when its launch takes room until it is gone, as its host is in use until then."""

    def __init__(self, management: Management) -> None:
        self._management = management
        self._turn = asyncio.Lock()
        self._machines: list[Object] = []
        self._listed = -math.inf
        self._taken: dict[str, tuple[str, float]] = {}
        """By name, the group of each launch that the listing may lack, and when the launch ended."""

    async def take(self, group: str, name: str) -> str:
        """Why there is no room, or nothing. Call `done` afterwards."""
        management, asked = self._management, time.monotonic()
        if (deployment := await management.get(await management.kind("machinedeployments"), group)) is None:
            return f"MachineDeployment {group} does not exist"
        try:
            if (most := maximum_of(deployment)) is None:
                return ""
        except ValueError as error:
            return f"MachineDeployment {group}: {error}"
        async with self._turn:
            # A refusal rests on a new listing: a Machine may just have gone.
            if self._listed < asked - (0 if self._is_full(deployment, name) else _LISTING_SECONDS):
                await self._list()
            if self._is_full(deployment, name):
                return f"MachineDeployment {group} is at its maximum of {most}"
            self._taken[name] = group, math.inf
        return ""

    def done(self, name: str) -> None:
        if name in self._taken:
            self._taken[name] = self._taken[name][0], time.monotonic()

    async def _list(self) -> None:
        began = time.monotonic()
        found = await self._management.of_cluster(await self._management.kind("machines"))
        self._machines = [{"metadata": {"name": name_of(each), "labels": labels_of(each)}} for each in found]
        self._taken = {name: each for name, each in self._taken.items() if each[1] >= began}
        self._listed = began

    def _is_full(self, deployment: Object, name: str) -> bool:
        group = name_of(deployment)
        ours = {name_of(each) for each in self._machines if labels_of(each).get(GROUP_LABEL) == group}
        ours.update(other for other, (its_group, _) in self._taken.items() if its_group == group)
        return len(ours - {name}) >= (room_in(deployment, self._machines) or 0)
