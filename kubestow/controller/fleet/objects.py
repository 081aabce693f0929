"""Writes to the objects that users own, each conditional on the version that was read."""

from autoscaler.api.base import Metadata
from kubestow.kube.client import Client, Object
from kubestow.kube.resources import Resource


async def set_finalizer(
    client: Client, resource: Resource, metadata: Metadata, finalizer: str, *, present: bool
) -> None:
    finalizers = [each for each in metadata.finalizers if each != finalizer] + [finalizer] * present
    patch = {"metadata": {"resourceVersion": metadata.resource_version, "finalizers": finalizers}}
    await client.patch(resource, metadata.name, patch)


async def set_status(client: Client, resource: Resource, metadata: Metadata, status: Object) -> None:
    patch = [
        {"op": "replace", "path": "/metadata/resourceVersion", "value": metadata.resource_version},
        {"op": "add", "path": "/status", "value": status},
    ]
    await client.patch(resource, metadata.name, patch, how="json", subresource="status")
