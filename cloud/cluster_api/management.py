"""Requests to the management cluster, within the namespace of one Cluster."""

import asyncio
import re
import time
from collections.abc import Awaitable
from dataclasses import replace
from typing import TypeVar

from cloud.cluster_api.objects import (
    CLUSTER_NAME,
    DEFINITIONS,
    GROUP,
    VERSIONS,
    TemplateReference,
    is_paused,
    labels_of,
)
from cloud.kube_api import ApiFailure, KindName, KubeApi, Object
from cloud.provider import AccessError, CloudError

T = TypeVar("T")
_PATIENCE_SECONDS = 20.0
_DEFINITION_SECONDS = 600.0
"""How long a kind's version is remembered. A provider's CRD can take a megabyte."""


class Refused(CloudError):
    """The management cluster has answered that it did nothing, and would answer the same again."""


class NotAllowed(Refused, AccessError):
    """By RBAC, a quota or admission."""


class Changed(CloudError):
    """The object exists already, or is no longer as it was read."""


class Management:
    """Every method raises `CloudError`."""

    def __init__(self, api: KubeApi, namespace: str, cluster_name: str) -> None:
        self._api, self.namespace, self.cluster_name = api, namespace, cluster_name
        self._version = ""
        self._definitions: dict[tuple[str, str], tuple[str, float]] = {}

    def __str__(self) -> str:
        return f"Cluster {self.namespace}/{self.cluster_name}"

    async def version(self) -> str:
        for each in () if self._version else VERSIONS:
            if await self._answer(self._api.serves(f"machines.{each}.{GROUP}")):
                self._version = each
                break
        if not self._version:
            raise AccessError(
                f"the management cluster serves neither {' nor '.join(VERSIONS)} of {GROUP}. "
                "Name the cluster that runs Cluster API with --management-kubeconfig"
            )
        return self._version

    async def kind(self, plural: str) -> KindName:
        """One of Cluster API's own."""
        return f"{plural}.{await self.version()}.{GROUP}"

    async def cluster(self) -> Object:
        """A wrong name, or a Cluster that has moved, must not pass for one without machines."""
        for _ in range(2):
            if (found := await self.get(await self.kind("clusters"), self.cluster_name)) is not None:
                return found
            self._version = ""  # an upgrade may have retired it
        raise AccessError(
            f"the management cluster has no {self}. "
            "Check --cluster-name, --cluster-namespace and --management-kubeconfig"
        )

    async def active_cluster(self) -> Object:
        """`clusterctl move` pauses a Cluster, and then deletes its objects while their machines run on."""
        if is_paused(cluster := await self.cluster()):
            raise CloudError(f"{self} is paused")
        return cluster

    async def of_cluster(self, kind: KindName, *labels: str) -> list[Object]:
        return await self.select(kind, ",".join((f"{CLUSTER_NAME}={self.cluster_name}", *labels)))

    async def versioned(self, reference: TemplateReference) -> TemplateReference:
        if reference.version:
            return reference
        key = (reference.group, reference.kind)
        version, until = self._definitions.get(key, ("", 0.0))
        if time.monotonic() >= until:
            version = await self._contract_version(f"{plural_of(reference.kind)}.{reference.group}")
            self._definitions[key] = version, time.monotonic() + _DEFINITION_SECONDS
        return replace(reference, version=version)

    async def _contract_version(self, name: str) -> str:
        if (definition := await self._answer(self._api.get(DEFINITIONS, "", name))) is None:
            raise Refused(f"the CRD {name} is not installed")
        labels = labels_of(definition)
        if not (listed := next(filter(None, (labels.get(f"{GROUP}/{each}") for each in VERSIONS)), "")):
            raise Refused(f"the CRD {name} lacks the label {GROUP}/{VERSIONS[0]}")
        return max(listed.split("_"), key=_maturity)

    async def template(self, reference: TemplateReference) -> Object:
        reference = await self.versioned(reference)
        if (found := await self.get(kind_of(reference), reference.name)) is None:
            self._definitions.pop((reference.group, reference.kind), None)
            raise Refused(f"{reference} does not exist")
        return found

    async def get(self, kind: KindName, name: str) -> Object | None:
        return await self._answer(self._api.get(kind, self.namespace, name))

    async def select(self, kind: KindName, labels: str = "") -> list[Object]:
        return await self._answer(self._api.select(kind, self.namespace, labels))

    async def create(self, kind: KindName, body: Object) -> Object:
        """Returns the object of that name, if there is one already."""
        body = body | {"metadata": body["metadata"] | {"namespace": self.namespace}}
        try:
            return await self._answer(self._api.create(kind, body))
        except Changed:
            if (existing := await self.get(kind, body["metadata"]["name"])) is None:
                raise
            return existing

    async def patch(self, kind: KindName, name: str, body: Object) -> Object:
        return await self._answer(self._api.patch(kind, self.namespace, name, body, "merge"))

    async def delete(self, kind: KindName, item: Object) -> None:
        """This very object, and no later one of its name."""
        metadata = item["metadata"]
        await self._answer(self._api.delete(kind, self.namespace, metadata["name"], metadata["uid"]))

    async def _answer(self, request: Awaitable[T]) -> T:
        try:
            return await asyncio.wait_for(request, _PATIENCE_SECONDS)
        except TimeoutError:
            raise CloudError(f"the management cluster gave no answer in {_PATIENCE_SECONDS:g} s") from None
        except ApiFailure as error:
            said = "answered" if error.status else "cannot be reached"
            raise _ERRORS.get(error.status, CloudError)(f"the management cluster {said}: {error}") from error


_ERRORS = {400: Refused, 401: AccessError, 403: NotAllowed, 404: Refused, 409: Changed, 422: Refused}


def plural_of(kind: str) -> str:
    """Cluster API's contract fixes the name of a provider's CRD."""
    name = re.sub(r"([^aeiou])y$", r"\1ie", kind.lower())
    return name + ("es" if name.endswith(("s", "x", "ch", "sh")) else "s")


def kind_of(reference: TemplateReference) -> KindName:
    return f"{plural_of(reference.kind)}.{reference.version}.{reference.group}"


def _maturity(version: str) -> tuple[int, int, int]:
    """Kubernetes' order: v1 is above v2beta1, which is above v1beta2."""
    if (parts := re.fullmatch(r"v(\d+)(?:(alpha|beta)(\d+))?", version)) is None:
        return -1, 0, 0
    return ("alpha", "beta", None).index(parts[2]), int(parts[1]), int(parts[3] or 0)
