"""The simulated cloud's side of the provider protocol. Its instances are records in the API server."""

import asyncio
import dataclasses
import hashlib
import random
import time
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from cloud.kube_api import ApiFailure, KubeApi, Object
from cloud.node_settings import NodeSettings
from cloud.offerings import SPOT, Catalog, OfferingKey, reservation_in
from cloud.provider import (
    NODECLAIM_LABEL,
    UNREGISTERED_TAINT,
    AccessError,
    CloudError,
    Impairment,
    Instance,
    Interruption,
    LaunchFailed,
    LaunchSpec,
    ResolvedClass,
    instance_id,
)
from cloud.simulated.api import NAMESPACE, PROVIDER_ID_PREFIX, Clock
from cloud.simulated.hardware import LaunchRequest, build_machine
from cloud.simulated.records import (
    NOTICE_LABEL,
    RECORD_LABEL,
    LaunchRecord,
    read_record,
    record_manifest,
    record_patch,
)
from cloud.simulated.settings import (
    SETTINGS_NAME,
    SimulationSettings,
    matches,
    namespace_manifest,
    read_settings,
)
from cloud.simulated.simulation import simulate
from cloud.stored_catalog import StoredCatalog

_SETTINGS_POLL_SECONDS = 1
_REMEMBER_SECONDS = 3600
_NOTICE_POLL_SECONDS = 0.5
_NOTICE_POLLS = 40
_REDELIVER_SECONDS = 5


@contextmanager
def _as_cloud_errors() -> Iterator[None]:
    try:
        yield
    except ApiFailure as failure:
        kind = AccessError if failure.status in (401, 403) else CloudError
        raise kind(f"the simulated cloud cannot use the API server: {failure}") from failure


class SimulatedProvider:
    """Sells what the catalog lists. Its machines become nodes only while `simulate` runs somewhere."""

    def __init__(self, api: KubeApi, catalog: Catalog, clock: Clock = time.time) -> None:
        self._api = api
        self._listed = self._catalog = _with_spot(catalog)
        self._catalog_for: object = ({}, (), {})
        self._reserving = asyncio.Lock()
        self._clock = clock
        self._delivered: dict[str, float] = {}

    async def catalog(self) -> Catalog:
        """The same object until prices change. They stay as they were while the settings cannot be read."""
        with suppress(ApiFailure):
            self._follow(await self._settings())
        return self._catalog

    def _follow(self, settings: SimulationSettings) -> None:
        reservations = settings.active_reservations(self._clock())
        if (inputs := (settings.price_factor, reservations, settings.placement_groups)) != self._catalog_for:
            self._catalog_for = inputs
            listed = dataclasses.replace(self._listed, placement_groups=settings.groups())
            self._catalog = _repriced(listed, settings).with_reservations(reservations)

    def fall_back_on(self, stored: StoredCatalog) -> None:
        """Its own catalog is always at hand."""

    async def resolve(self, name: str, spec: Mapping[str, Any]) -> ResolvedClass:
        return ResolvedClass()

    async def prepare(self, spec: LaunchSpec) -> str:
        taints = [{"key": each.key, "value": each.value, "effect": each.effect} for each in spec.taints]
        if all(taint["key"] != UNREGISTERED_TAINT for taint in taints):
            taints.append({"key": UNREGISTERED_TAINT, "effect": "NoExecute"})
        template = await self._node_template(spec.pool)
        gpu = template.get("gpu") or {}
        uses_dra = gpu.get("dra") is not None
        # A fallback has network interfaces of its own, and not as many as the first choice.
        interfaces = (
            spec.offerings[0].instance_type.network_resources(NodeSettings()) if spec.offerings else {}
        )
        usual = dict(interfaces.items() & spec.extended_resources.items())
        request = LaunchRequest(
            claim_name=spec.claim_name,
            claim_uid=spec.claim_uid,
            pool=spec.pool,
            offerings=tuple(each.key for each in spec.offerings if each.key[2] == spec.offerings[0].key[2]),
            labels={key: value for key, value in spec.labels.items() if key != NODECLAIM_LABEL},
            taints=tuple(taints),
            startup_taints=tuple(taint["key"] for taint in template.get("startupTaints") or ()),
            kubelet=spec.kubelet,
            extended_resources={k: v for k, v in spec.extended_resources.items() if k not in usual},
            on_request=tuple(sorted(usual)),
            cluster_uid=spec.cluster_uid,
            dra=uses_dra,
            mig=(gpu.get("mig") or {}).get("profiles", {}) if uses_dra else {},
        )
        return msgspec.json.encode(request, enc_hook=dict, order="deterministic").decode()

    async def launch(self, request: str, attempt: int) -> Instance:
        name = "i-" + hashlib.sha256(f"{attempt}:{request}".encode()).hexdigest()[:17]
        try:
            asked = msgspec.json.decode(request, type=LaunchRequest)
        except msgspec.MsgspecError as error:
            message = f"this request was not prepared for the simulated cloud: {error}"
            raise LaunchFailed(message, reason="InvalidRequest") from error
        with _as_cloud_errors():
            settings = await self._settings()
            if any(map(reservation_in, asked.offerings)):
                record = await self._launch_reserved(name, asked, settings)
            else:
                record = await self._store_once(name, self._attempt(name, asked, settings))
        if record.machine is None:
            tried = ", ".join("/".join(key) for key in record.unavailable[:3]) or "an empty list of offerings"
            raise LaunchFailed(f"no capacity for {tried}", record.unavailable)
        instance = record.instance(self._clock(), {reservation_in(record.offering)})
        return dataclasses.replace(instance, unavailable=record.unavailable)

    async def _launch_reserved(
        self, name: str, asked: LaunchRequest, settings: SimulationSettings
    ) -> LaunchRecord:
        """One at a time, so that no two take the last place."""
        async with self._reserving:
            self._follow(settings)
            records, now = await self._records(f"{RECORD_LABEL}=instance"), self._clock()
            taken = Counter(each.offering for each in records.values() if not each.has_ended(now))
            full = {each.key for each in self._catalog.reserved if taken[each.key] >= (each.count or 0)}
            record = self._attempt(name, asked, settings, full)
            offering = self._catalog.find(*record.offering)
            if offering and offering.capacity_reservation and offering.capacity_reservation.reclaimed:
                record = record.ending_by(offering.capacity_reservation.reclaimed)
            return await self._store_once(name, record)

    async def _instances_of(self, records: list[LaunchRecord]) -> list[Instance]:
        now, active = self._clock(), set[str]()
        if any(reservation_in(each.offering) for each in records):
            with _as_cloud_errors():
                active = {each.id for each in (await self._settings()).active_reservations(now)}
        return [each.instance(now, active) for each in records]

    async def get(self, provider_id: str) -> Instance | None:
        if not _is_ours(provider_id):
            return None
        with _as_cloud_errors():
            record = read_record(await self._api.get("configmaps", NAMESPACE, instance_id(provider_id)))
        return (await self._instances_of([record]))[0] if record and record.machine else None

    async def terminate(self, provider_id: str) -> None:
        if not _is_ours(provider_id):
            return
        with _as_cloud_errors():
            settings = await self._settings()
        deadline = self._clock() + settings.shutdown_seconds
        await self._change(
            instance_id(provider_id), lambda old: replace(old.ending_by(deadline), terminating=True)
        )

    async def tag(self, provider_id: str, cluster_uid: str) -> None:
        if _is_ours(provider_id):
            await self._change(instance_id(provider_id), lambda old: replace(old, cluster_uid=cluster_uid))

    async def instances(self) -> list[Instance]:
        records = await self._records(f"{RECORD_LABEL}=instance")
        now = self._clock()
        return await self._instances_of([each for each in records.values() if not each.has_ended(now)])

    async def progress(self, provider_id: str) -> None:
        return None

    async def impairments(self) -> list[Impairment]:
        """A simulated machine fails only in ways that its Node shows."""
        return []

    async def interruptions(self) -> list[Interruption]:
        for _ in range(_NOTICE_POLLS):
            records = await self._records(f"{NOTICE_LABEL}=pending")
            now = self._clock()
            self._delivered = {
                name: at for name, at in self._delivered.items() if now < at + _REDELIVER_SECONDS
            }
            notices = [
                Interruption(record.notice, (name,), name, _moment(record.ends_at))
                for name, record in records.items()
                if record.notice and name not in self._delivered
            ]
            if notices:
                self._delivered.update((notice.receipt, now) for notice in notices)
                return notices
            await asyncio.sleep(_NOTICE_POLL_SECONDS)
        return []

    async def acknowledge(self, interruption: Interruption) -> None:
        await self._change(
            interruption.receipt,
            lambda old: replace(old, acknowledged=True) if old.notice == interruption.kind else old,
        )

    async def housekeeping(self, cluster_uid: str) -> None:
        """Records are kept for an hour after their end, so that a late repeat launches nothing."""
        long_ago = self._clock() - _REMEMBER_SECONDS
        for name, record in (await self._records(RECORD_LABEL)).items():
            is_anothers = record.cluster_uid not in ("", cluster_uid)
            if not is_anothers and record.launched_at < long_ago and record.has_ended(long_ago):
                with _as_cloud_errors():
                    await self._api.delete("configmaps", NAMESPACE, name)

    async def run(self) -> None:
        """Runs the machines and kubelets, except while another process does."""
        while True:
            await self._until_kubelets_are("controller")
            async with asyncio.TaskGroup() as tasks:
                simulation = tasks.create_task(simulate(self._api))
                await self._until_kubelets_are("external")
                simulation.cancel()

    async def close(self) -> None:
        """The API client belongs to the caller."""

    async def _settings(self) -> SimulationSettings:
        return read_settings(await self._api.get("configmaps", NAMESPACE, SETTINGS_NAME))

    async def _until_kubelets_are(self, whose: str) -> None:
        while True:
            with suppress(ApiFailure):
                if (await self._settings()).kubelets == whose:
                    return
            await asyncio.sleep(_SETTINGS_POLL_SECONDS)

    async def _node_template(self, pool_name: str) -> Object:
        """Real agents and drivers have settings of their own. The simulated ones take them from the pool."""
        with _as_cloud_errors():
            pool = await self._api.get("nodepools", "", pool_name) or {}
        template: Object = pool.get("spec", {}).get("template", {}).get("spec", {})
        return template

    def _attempt(
        self,
        name: str,
        request: LaunchRequest,
        settings: SimulationSettings,
        full: Container[OfferingKey] = (),
    ) -> LaunchRecord:
        now, jitter = self._clock(), random.Random(name).random() * settings.boot_jitter_seconds
        record = LaunchRecord(
            request.claim_name, request.claim_uid, request.pool, now, cluster_uid=request.cluster_uid
        )
        unavailable: list[OfferingKey] = []
        for key in request.offerings:
            offering = self._catalog.find(*key)
            if offering is None or key in full or matches(settings.no_capacity, key):
                unavailable.append(key)
                continue
            provider_id = f"{PROVIDER_ID_PREFIX}{offering.zone}/{name}"
            record = replace(
                record,
                offering=key,
                machine=build_machine(request, offering, provider_id, settings),
                boots_at=now + settings.boot_seconds + jitter,
                never_joins=matches(settings.never_join, key),
            )
            break
        return replace(record, unavailable=tuple(unavailable))

    async def _store_once(self, name: str, record: LaunchRecord) -> LaunchRecord:
        """The first outcome stored under a name stands for every repeat."""
        try:
            await self._create(record_manifest(name, record))
        except ApiFailure as failure:
            stored = await self._api.get("configmaps", NAMESPACE, name) if failure.status == 409 else None
            if first := read_record(stored):
                return first
            raise
        return record

    async def _create(self, manifest: Object) -> None:
        try:
            await self._api.create("configmaps", manifest)
        except ApiFailure as failure:
            if failure.status != 404:
                raise
            await self._api.patch("namespaces", "", NAMESPACE, namespace_manifest(), "apply")
            await self._api.create("configmaps", manifest)

    async def _records(self, selector: str) -> dict[str, LaunchRecord]:
        with _as_cloud_errors():
            found = await self._api.select("configmaps", NAMESPACE, selector)
        return {item["metadata"]["name"]: record for item in found if (record := read_record(item))}

    async def _change(self, name: str, change: Callable[[LaunchRecord], LaunchRecord]) -> None:
        with _as_cloud_errors():
            while stored := await self._api.get("configmaps", NAMESPACE, name):
                record = read_record(stored)
                if record is None or (changed := change(record)) == record:
                    return
                try:
                    await self._api.patch(
                        "configmaps", NAMESPACE, name, record_patch(stored, changed), "merge"
                    )
                    return
                except ApiFailure as failure:
                    if not failure.is_stale:
                        raise


def _with_spot(catalog: Catalog) -> Catalog:
    """A price list without any spot prices gets spot at no discount, so that spot pools can be tried."""
    if any(offering.capacity_type == SPOT for offering in catalog.offerings):
        return catalog
    spot = tuple(dataclasses.replace(offering, capacity_type=SPOT) for offering in catalog.offerings)
    return dataclasses.replace(catalog, offerings=catalog.offerings + spot)


def _repriced(catalog: Catalog, settings: SimulationSettings) -> Catalog:
    offerings = (
        dataclasses.replace(each, price=each.price * settings.price_factor_of(each.key))
        for each in catalog.offerings
    )
    return dataclasses.replace(catalog, offerings=tuple(offerings))


def _is_ours(provider_id: str) -> bool:
    return provider_id.startswith((PROVIDER_ID_PREFIX, "i-")) and instance_id(provider_id).startswith("i-")


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
