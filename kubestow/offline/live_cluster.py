"""Reads a live cluster once, for commands that change nothing. It needs only the right to list."""

import asyncio
import contextlib

import msgspec

from autoscaler.api.base import InvalidResource
from autoscaler.api.external.capacity_buffer import CapacityBuffer
from autoscaler.api.external.provisioning_request import ProvisioningRequest
from autoscaler.inventory import NodeClassSettings
from autoscaler.pool import Pool
from cloud.stored_catalog import StoredCatalog
from kubestow.controller.disruption.reports import decode_report
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.nodeclaim.store import Claims, decode_claim
from kubestow.controller.settings import DEFAULT_NAMESPACE
from kubestow.kube.client import Client
from kubestow.kube.decode.fields import DecodeError, Fields, parse
from kubestow.kube.decode.kinds import KINDS, Kind
from kubestow.kube.decode.metadata import Metadata
from kubestow.kube.decode.unknown_fields import PodDecoder
from kubestow.kube.discovery import Discovery, check_version
from kubestow.kube.errors import Forbidden
from kubestow.kube.resources import (
    CONFIG_MAPS,
    CONSOLIDATION_REPORTS,
    NODE_CLAIMS,
    NODES,
    POD_TEMPLATES,
    PODS,
    RESOURCE_CLAIMS,
    Resource,
)
from kubestow.kube.state import CATALOG_STATE, StateStore, UnreadableState
from kubestow.offline.gang_notes import note_gangs
from kubestow.offline.manifests.documents import Document
from kubestow.offline.manifests.pools import POOL_RESOURCES, add_pool_object
from kubestow.offline.snapshot import Snapshot
from kubestow.providers.resources import of_other_providers
from kubestow.wording import listed
from scheduler.model.pod import Pod
from scheduler.parsing.source import InputError


class _NamedObject(Fields):
    metadata: Metadata


async def read_cluster(client: Client) -> Snapshot:
    """Raises KubeError. An object that cannot be used is left out, with a warning."""
    await check_version(client)
    reader = _ClusterReader(client)
    await reader.discovery.prefetch([*(kind.resource for kind in KINDS), *POOL_RESOURCES, NODE_CLAIMS])
    # Every read is awaited before a failure is raised, so that none outlives the client.
    for outcome in await asyncio.gather(*map(reader.add_kind, KINDS), return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
    for resource in POOL_RESOURCES:
        await reader.add_pools(resource)
    await reader.add_claims()
    await reader.add_reports()
    await reader.add_stored_catalogs()
    if not any(map(reader.snapshot.cluster.all, (ProvisioningRequest, CapacityBuffer))):
        reader.forbidden = [each for each in reader.forbidden if each != str(POD_TEMPLATES)]  # none is needed
    named = {each.node_class for each in reader.snapshot.cluster.all(Pool).values()}
    if named <= {"", *reader.snapshot.cluster.all(NodeClassSettings)}:
        needless = set(map(str, of_other_providers(reader.readable)))
        reader.forbidden = [each for each in reader.forbidden if each not in needless]
    has_claims = any(pod.shape.resource_claims for pod in reader.snapshot.cluster.all(Pod).values())
    if has_claims and await reader.discovery.find(RESOURCE_CLAIMS) is None:
        reader.snapshot.warn(
            f"The cluster does not serve {RESOURCE_CLAIMS.api_version}, which came with Kubernetes 1.34, "
            "so pods with ResourceClaims get no place"
        )
    if reader.forbidden:
        names = listed(reader.forbidden, len(reader.forbidden))
        reader.snapshot.warn(f"You may not list {names}, so they are taken to be empty")
    note_gangs(reader.snapshot)
    return reader.snapshot


async def read_stored_catalogs(client: Client) -> Snapshot:
    """A snapshot with nothing else in it. Raises KubeError."""
    reader = _ClusterReader(client)
    await reader.add_stored_catalogs()
    return reader.snapshot


class _ClusterReader:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.discovery = Discovery(client)
        self.snapshot = Snapshot(live=True)
        self.forbidden: list[str] = []
        self.readable: list[Resource] = []
        """Of the kinds of pools and node classes."""

    async def add_kind(self, kind: Kind) -> None:
        find = self.discovery.find if kind.optional else self.discovery.require
        decode = PodDecoder(self.snapshot.warn_of_unknown).decode if kind.resource == PODS else kind.decode
        items = await self._items(resource := await find(kind.resource), kind.namespace)
        if resource is not None and str(resource) not in self.forbidden:
            self.snapshot.listed.add(kind.model)
        for raw in items:
            try:
                self.snapshot.cluster.put(decode(raw))
            except DecodeError as error:
                self.snapshot.warn(f"{kind.resource.kind} {_name(raw)} is left out: {error}")

    async def add_pools(self, wanted: Resource) -> None:
        items = await self._items(resource := await self.discovery.find(wanted))
        if resource is not None and str(resource) not in self.forbidden:
            self.readable.append(wanted)
        for raw in items:
            assert resource is not None
            document = Document("cluster", resource.api_version, resource.kind, "", _name(raw), "", True, raw)
            try:
                add_pool_object(self.snapshot, document)
            except InputError as error:
                self.snapshot.warn(f"{resource.kind} {document.name} is left out: {error.problem}")

    async def add_claims(self) -> None:
        """Comes last, because launching nodes and their reservations refer to all the rest."""
        claims = Claims(self._client)
        for raw in await self._items(await self.discovery.find(NODE_CLAIMS)):
            try:
                claims.seen(decode_claim(raw))
            except InvalidResource as error:
                self.snapshot.warn(f"NodeClaim {_name(raw)} is left out: {error}")
        self.snapshot.claims = claims.by_name
        if claims.by_name:
            self.snapshot.mirror = ClaimMirror(self.snapshot.cluster, claims)
            self.snapshot.mirror.start()

    async def add_reports(self) -> None:
        """They only add detail, so whoever may not read them is not warned."""
        resource = await self.discovery.find(CONSOLIDATION_REPORTS)
        with contextlib.suppress(Forbidden):
            for raw in [] if resource is None else await self._client.list_raw(resource):
                with contextlib.suppress(InvalidResource):
                    self.snapshot.reports.append(decode_report(raw))

    async def add_stored_catalogs(self) -> None:
        """From all namespaces if that is allowed, and else from the usual one."""
        found = []
        for scope in (None, DEFAULT_NAMESPACE):
            with contextlib.suppress(Forbidden):
                found = await self._client.list(CONFIG_MAPS, scope, fields=f"metadata.name={CATALOG_STATE}")
                break
        for config_map in found:
            namespace = config_map["metadata"]["namespace"]
            store = StateStore(self._client, namespace, CATALOG_STATE, StoredCatalog)
            try:
                if stored := await store.value_in(config_map):
                    self.snapshot.stored_catalogs[namespace] = stored
            except UnreadableState as error:
                self.snapshot.warn(f"The stored prices are left out: {error}")

    async def _items(self, resource: Resource | None, namespace: str | None = None) -> list[msgspec.Raw]:
        try:
            return [] if resource is None else await self._client.list_raw(resource, namespace)
        except Forbidden:
            if resource in (PODS, NODES):
                raise
            self.forbidden.append(str(resource))
            return []


def _name(raw: msgspec.Raw) -> str:
    metadata = parse(raw, _NamedObject).metadata
    return f"{metadata.namespace}/{metadata.name}" if metadata.namespace else str(metadata.name)
