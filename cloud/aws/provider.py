"""The `Provider` for Amazon EC2, put together from its parts."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from cloud.aws.api import AwsApi
from cloud.aws.catalog.live import LiveCatalog
from cloud.aws.instances import Instances
from cloud.aws.interruptions import InterruptionQueue
from cloud.aws.launch.dry_run import NOT_TRIED, LaunchDryRuns
from cloud.aws.launch.fleet import FleetLauncher
from cloud.aws.launch.request import FleetRequest, build_request
from cloud.aws.launch.templates import LaunchTemplates
from cloud.aws.options import AwsOptions
from cloud.aws.resolve.reservations import ReservationFinder
from cloud.aws.resolve.resolver import LaunchableClass, resolve_class
from cloud.aws.status_checks import failed_status_checks
from cloud.ec2.instance_type import Ec2InstanceType
from cloud.offerings import Catalog
from cloud.provider import (
    CloudError,
    Impairment,
    Instance,
    Interruption,
    LaunchSpec,
    NodeClassNotReady,
    ResolvedClass,
)
from cloud.stored_catalog import StoredCatalog

_CATALOG_SECONDS = 120.0
"""A call to an endpoint that cannot be reached takes longer to fail than a control loop may stand still."""


class AwsProvider:
    """Makes no call until it is used. The first `catalog()` shows whether credentials and a region exist."""

    def __init__(self, options: AwsOptions, now: Callable[[], datetime] = lambda: datetime.now(UTC)) -> None:
        self._cluster_name = options.cluster_name
        self._api = api = AwsApi(options)
        self._catalog = LiveCatalog(api, options.price_list, now)
        self._templates = LaunchTemplates(api, options.cluster_name, now)
        self._instances = Instances(api, options.cluster_name, now)
        self._launcher = FleetLauncher(
            api, self._templates, self._instances, self.catalog, now, self._mark_subnet_full
        )
        self._reservations = ReservationFinder(api, self._instances, now)
        self._dry_runs = LaunchDryRuns(api, options.cluster_name, now)
        self._queue = InterruptionQueue(api, options.interruption_queue)
        self._classes: dict[str, LaunchableClass | None] = {}

    async def catalog(self) -> Catalog:
        try:
            async with asyncio.timeout(_CATALOG_SECONDS):
                return await self._catalog.get()
        except TimeoutError:
            raise CloudError("AWS has not yet answered for instance types and prices") from None

    def fall_back_on(self, stored: StoredCatalog) -> None:
        if stored.source.startswith("AWS "):
            self._catalog.fall_back_on(stored.catalog([Ec2InstanceType]))

    async def resolve(self, name: str, spec: Mapping[str, Any]) -> ResolvedClass:
        catalog = await self.catalog()
        resolved, self._classes[name] = await resolve_class(
            self._api, self._cluster_name, catalog, name, spec, self._reservations
        )
        launchable = self._classes[name]
        check = await self._dry_runs.check(launchable, catalog) if launchable else NOT_TRIED
        return replace(resolved, checks=(check,))

    async def prepare(self, spec: LaunchSpec) -> str:
        if spec.node_class is None:
            raise NodeClassNotReady(f"NodePool {spec.pool} needs a nodeClassRef to launch on AWS")
        node_class = self._classes.get(spec.node_class)
        if node_class is None:
            raise NodeClassNotReady(f"EC2NodeClass {spec.node_class} is missing or not ready; see its status")
        request = await build_request(spec, node_class, self._cluster_name, self._templates)
        self._launcher.note_prepared(request)
        return request.encode()

    async def launch(self, request: str, attempt: int) -> Instance:
        return await self._launcher.launch(FleetRequest.decode(request), attempt)

    async def get(self, provider_id: str) -> Instance | None:
        return await self._instances.get(provider_id)

    async def terminate(self, provider_id: str) -> None:
        await self._instances.terminate(provider_id)

    async def tag(self, provider_id: str, cluster_uid: str) -> None:
        await self._instances.tag(provider_id, cluster_uid)

    async def instances(self) -> list[Instance]:
        return await self._instances.alive()

    async def progress(self, provider_id: str) -> None:
        return None

    async def impairments(self) -> list[Impairment]:
        return await failed_status_checks(self._api)

    async def interruptions(self) -> list[Interruption]:
        return await self._queue.receive()

    async def acknowledge(self, interruption: Interruption) -> None:
        await self._queue.delete(interruption.receipt)

    async def housekeeping(self, cluster_uid: str) -> None:
        self._launcher.forget_old()
        await self._templates.delete_idle(cluster_uid)

    async def run(self) -> None:
        """EC2 needs nothing between calls."""

    async def close(self) -> None:
        self._catalog.close()
        self._instances.close()
        self._api.close()

    def _mark_subnet_full(self, subnet_id: str) -> None:
        for node_class in filter(None, self._classes.values()):
            for subnet in node_class.subnets:
                if subnet.id == subnet_id:
                    subnet.free_addresses = min(other.free_addresses for other in node_class.subnets) - 1
