"""Reads a Cluster's groups from the management cluster, and from real nodes what their places are called."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from cloud.cluster_api.groups import GroupObjects, MachineGroup, Places, read_group
from cloud.cluster_api.management import Management, Refused
from cloud.cluster_api.objects import (
    bootstrap_reference,
    field,
    infrastructure_reference,
    labels_of,
    name_of,
)
from cloud.kube_api import ApiFailure, KubeApi, Object
from cloud.provider import CloudError
from scheduler.model.node import REGION, ZONE

_SAMPLES = 3


@dataclass(frozen=True, slots=True)
class Survey:
    cluster: Object
    groups: tuple[MachineGroup, ...]


class Surveyor:
    def __init__(self, management: Management, workload: KubeApi | None) -> None:
        self._management, self._workload = management, workload
        self._turn = asyncio.Lock()
        self._last: tuple[float, Survey | CloudError] | None = None
        self._places: dict[str, dict[str, str]] = {}

    async def survey(self) -> Survey:
        """No older than this call. Calls that wait together share one reading, or its failure."""
        asked = time.monotonic()
        async with self._turn:
            if self._last is None or self._last[0] < asked:
                began = time.monotonic()
                try:
                    self._last = began, await self._read()
                except CloudError as error:
                    self._last = time.monotonic(), error
            if isinstance(found := self._last[1], CloudError):
                raise found
            return found

    async def _read(self) -> Survey:
        management = self._management
        cluster = await management.cluster()
        every = await management.select(await management.kind("machinedeployments"))
        deployments = [
            each for each in every if field(each, "spec", "clusterName") == management.cluster_name
        ]
        machines = await management.of_cluster(await management.kind("machines"))
        places = await self._look_at_nodes(machines)
        objects = [await self._with_templates(each) for each in sorted(deployments, key=name_of)]
        return Survey(cluster, tuple(read_group(each, cluster, machines, places) for each in objects))

    async def _with_templates(self, deployment: Object) -> GroupObjects:
        infrastructure, bootstrap = infrastructure_reference(deployment), bootstrap_reference(deployment)
        if infrastructure is None:
            return GroupObjects(deployment, problem="it lacks spec.template.spec.infrastructureRef")
        read = self._management.template
        try:
            return GroupObjects(
                deployment, await read(infrastructure), await read(bootstrap) if bootstrap else None
            )
        except CloudError as error:
            if not isinstance(error, Refused):
                await self._management.cluster()  # Unless this fails too, one provider's webhook is down.
            return GroupObjects(deployment, problem=str(error))

    async def _look_at_nodes(self, machines: list[Object]) -> Places:
        """A cloud controller may call the failure domain 1 the zone eastus-1. It outlasts the nodes."""
        by_place: dict[str, list[Object]] = {}
        for each in sorted(machines, key=lambda each: each["metadata"]["creationTimestamp"]):
            if (domain := field(each, "spec", "failureDomain")) and field(each, "status", "nodeRef", "name"):
                by_place.setdefault(domain, []).append(each)
        with suppress(ApiFailure):
            for key, there in by_place.items():
                seen = [place for each in there[-_SAMPLES:] if (place := await self._place_of(each))]
                if seen:
                    self._places[key] = {k: v for k, v in seen[0].items() if all(o.get(k) == v for o in seen)}
        return self._places

    async def _place_of(self, machine: Object) -> dict[str, str]:
        node = self._workload and await self._workload.get("nodes", "", machine["status"]["nodeRef"]["name"])
        if not node or field(node, "spec", "providerID") != field(machine, "spec", "providerID"):
            return {}
        return {key: value for key, value in labels_of(node).items() if key in (ZONE, REGION)}
