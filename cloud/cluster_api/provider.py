"""The `Provider` for Cluster API."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import msgspec
from pydantic import ValidationError

from cloud.cluster_api import resolve
from cloud.cluster_api.attempts import AttemptStore
from cloud.cluster_api.catalog import catalog_of, keeping_dollars
from cloud.cluster_api.groups import MachineGroup
from cloud.cluster_api.instance_type import GroupType
from cloud.cluster_api.launch import MachineLauncher
from cloud.cluster_api.machines import Machines
from cloud.cluster_api.management import Management
from cloud.cluster_api.nodeclass import KIND, ClusterAPINodeClassSpec
from cloud.cluster_api.objects import failure_of, field
from cloud.cluster_api.progress import progress_of
from cloud.cluster_api.request import MachineRequest, request_for
from cloud.cluster_api.survey import Survey, Surveyor
from cloud.kube_api import KubeApi
from cloud.offerings import Catalog
from cloud.provider import (
    CloudError,
    Impairment,
    Instance,
    Interruption,
    InterruptionKind,
    JoinProgress,
    LaunchSpec,
    NodeClassNotReady,
    ResolvedClass,
)
from cloud.stored_catalog import StoredCatalog

_NOTICE_SECONDS, _ACTIVE_SECONDS = 15.0, 2.0


class ClusterApiProvider:
    def __init__(
        self,
        management: Management,
        workload: KubeApi | None,
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        """`workload` is the cluster whose nodes these are. Only their zone labels are read."""
        self._management, self._now = management, now
        self._surveyor, attempts = Surveyor(management, workload), AttemptStore(management)
        self._machines = Machines(management, attempts, now)
        self._launcher = MachineLauncher(management, attempts, self._machines)
        self._source = f"the MachineDeployments of {management}"
        self._catalog: Catalog | None = None
        self._classes: dict[str, dict[str, MachineGroup]] = {}
        """The groups that each node class can launch from, as its drift check knows them."""
        self._acknowledged: set[str] = set()
        self._has_listed, self._seen_active = False, -math.inf

    async def catalog(self) -> Catalog:
        try:
            groups = (await self._survey()).groups
        except CloudError as error:
            if self._catalog is None:
                raise
            if self._catalog.warnings != (warnings := (f"the groups are as last read, because {error}",)):
                self._catalog = replace(self._catalog, warnings=warnings)
        else:
            self._catalog = catalog_of(groups, self._source, self._catalog)
        return self._catalog

    async def _survey(self) -> Survey:
        survey = await self._surveyor.survey()
        return replace(survey, groups=keeping_dollars(survey.groups, self._catalog))

    def fall_back_on(self, stored: StoredCatalog) -> None:
        if self._catalog is None and stored.source == self._source:
            self._catalog = stored.catalog([GroupType])

    async def resolve(self, name: str, spec: Mapping[str, Any]) -> ResolvedClass:
        try:
            selection = ClusterAPINodeClassSpec.model_validate(spec).selection()
        except ValidationError as error:
            self._classes.pop(name, None)
            return resolve.invalid(error)
        try:
            survey = await self._survey()
        except CloudError as error:
            return resolve.unreachable(error)
        self._classes[name] = {g.name: g for g in resolve.selected_groups(selection, survey) if not g.problem}
        return resolve.resolved(selection, survey, self._now())

    async def prepare(self, spec: LaunchSpec) -> str:
        if (groups := self._classes.get(spec.node_class or "")) is None:
            await self._management.cluster()  # An outage is waited out, and is no fault of the class.
            raise NodeClassNotReady(f"{KIND} {spec.node_class} is not ready")
        return msgspec.json.encode(request_for(spec, groups, self._now()), order="sorted").decode()

    async def launch(self, request: str, attempt: int) -> Instance:
        return await self._launcher.launch(msgspec.json.decode(request, type=MachineRequest), attempt)

    async def get(self, provider_id: str) -> Instance | None:
        return await self._machines.instance(provider_id)

    async def progress(self, provider_id: str) -> JoinProgress:
        machine = await self._machines.find(provider_id)
        if time.monotonic() > self._seen_active + _ACTIVE_SECONDS:  # Every claim that waits asks this.
            await self._management.active_cluster()
            self._seen_active = time.monotonic()
        if machine is None:
            return JoinProgress(
                "MachineDeleted", f"Machine {provider_id} is gone", "Find what deletes it.", True
            )
        return progress_of(machine)

    async def terminate(self, provider_id: str) -> None:
        await self._machines.terminate(provider_id)

    async def tag(self, provider_id: str, cluster_uid: str) -> None:
        await self._machines.tag(provider_id, cluster_uid)

    async def instances(self) -> list[Instance]:
        return [each.instance() for each in await self._machines.all()]

    async def impairments(self) -> list[Impairment]:
        joined = (each for each in await self._machines.all() if field(each.raw, "status", "nodeRef"))
        return [
            Impairment(each.name, "its infrastructure provider's checks")
            for each in joined
            if failure_of(each.raw)
        ]

    async def interruptions(self) -> list[Interruption]:
        if self._has_listed:
            await asyncio.sleep(_NOTICE_SECONDS)
        self._has_listed = True
        deleted = {each.name for each in await self._machines.all() if each.is_deleted_by_another}
        self._acknowledged &= deleted
        if news := sorted(deleted - self._acknowledged):
            await self._management.active_cluster()
        return [Interruption(InterruptionKind.DELETED, (name,), name) for name in news]

    async def acknowledge(self, interruption: Interruption) -> None:
        """After a restart the notice comes once more, which does no harm."""
        await self._machines.note_end(interruption.receipt)
        self._acknowledged.add(interruption.receipt)

    async def housekeeping(self, cluster_uid: str) -> None:
        await self._machines.clear_up(cluster_uid)

    async def run(self) -> None:
        """Cluster API's own controllers do the rest."""

    async def close(self) -> None:
        """The program closes the clients that it has lent."""
