"""The simulation's `Api`, on Kubestow's own client."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from cloud.simulated.api import ApiFailure, Follower, Kind, Object, PatchKind
from kubestow.kube import resources
from kubestow.kube.client import Client
from kubestow.kube.errors import ApiError, Conflict, KubeError, NotFound
from kubestow.kube.informer import Informer

_FIELD_MANAGER = "kubestow-simulated-cloud"
_RESOURCES: dict[Kind, resources.Resource] = {
    "configmaps": resources.CONFIG_MAPS,
    "csidrivers": resources.CSI_DRIVERS,
    "csinodes": resources.CSI_NODES,
    "daemonsets": resources.DAEMON_SETS,
    "leases": resources.LEASES,
    "namespaces": resources.NAMESPACES,
    "nodepools": resources.NODE_POOLS,
    "noderesourcetopologies": resources.NODE_RESOURCE_TOPOLOGIES,
    "nodes": resources.NODES,
    "pods": resources.PODS,
}


@contextmanager
def _as_failures() -> Iterator[None]:
    try:
        yield
    except KubeError as error:
        raise ApiFailure(error.status if isinstance(error, ApiError) else 0, str(error)) from error


class ClientApi:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def serves(self, kind: Kind) -> bool:
        with _as_failures(), suppress(NotFound):
            served = await self._client.request("GET", _RESOURCES[kind].prefix)
            return any(each["name"] == kind for each in served["resources"])
        return False

    async def get(self, kind: Kind, namespace: str, name: str) -> Object | None:
        with _as_failures():
            return await self._client.find(_RESOURCES[kind], name, namespace)

    async def select(self, kind: Kind, namespace: str, labels: str) -> list[Object]:
        with _as_failures():
            return await self._client.list(_RESOURCES[kind], namespace, labels=labels)

    async def create(self, kind: Kind, body: Object) -> Object:
        with _as_failures():
            return await self._client.create(_RESOURCES[kind], body)

    async def patch(
        self, kind: Kind, namespace: str, name: str, body: Object, how: PatchKind, subresource: str = ""
    ) -> Object:
        with _as_failures():
            return await self._client.patch(
                _RESOURCES[kind],
                name,
                body,
                namespace,
                how=how,
                subresource=subresource,
                field_manager=_FIELD_MANAGER,
            )

    async def delete(self, kind: Kind, namespace: str, name: str, uid: str | None = None) -> None:
        with _as_failures(), suppress(NotFound, Conflict):
            await self._client.delete(_RESOURCES[kind], name, namespace, uid=uid, grace_seconds=0)

    async def follow(self, kind: Kind, namespace: str, fields: str, follower: Follower) -> None:
        informer = Informer(
            self._client,
            _RESOURCES[kind],
            msgspec.json.Decoder(Object).decode,
            follower.put,
            lambda _key, uid: follower.remove(uid),
            namespace=namespace,
            fields=fields,
        )
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(informer.run())
            await informer.synced.wait()
            follower.listed()
