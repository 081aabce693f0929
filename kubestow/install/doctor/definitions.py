"""Whether Kubestow's CustomResourceDefinitions are installed, and are those of this version."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from cloud.findings import Finding, Level
from kubestow.install.crds import definitions
from kubestow.install.doctor.installation import Installation
from kubestow.kube.resources import CUSTOM_RESOURCE_DEFINITIONS, Resource
from kubestow.providers.resources import node_class_resource, node_class_resources
from kubestow.wording import listed

SUBJECT = "CRDs"
_INSTALL = "kubestow crds | kubectl apply -f -"


async def check(installation: Installation) -> AsyncIterator[Finding]:
    ours = {each["metadata"]["name"]: each["spec"] for each in definitions()}
    absent = [name for name, spec in ours.items() if not await installation.discovery.find(_resource(spec))]
    provider = installation.provider
    own = node_class_resource(provider.node_class()) if provider and provider.node_class else None
    for name in (str(each) for each in node_class_resources() if each != own):
        if provider or name in absent:  # Without --cloud, one that is installed may be in use.
            del ours[name]
    absent = [name for name in absent if name in ours]
    if len(absent) == len(ours) and not installation.launches_nodes:
        yield Finding("ok", SUBJECT, "not installed, and not needed without --cloud")
        return
    level: Level = "error" if installation.launches_nodes else "warning"
    if absent:
        yield Finding(level, SUBJECT, f"not installed: {', '.join(absent)}", _INSTALL)
    outdated = False
    for name in sorted(ours.keys() - absent):
        installed = await installation.client.get(CUSTOM_RESOURCE_DEFINITIONS, name)
        if differences := list(_differences(_contract(ours[name]), _contract(installed["spec"]), "")):
            outdated = True
            yield Finding(
                level, SUBJECT, f"{name} is not this version's: see {listed(differences)}", _INSTALL
            )
    if not absent and not outdated:
        yield Finding("ok", SUBJECT, f"all {len(ours)} are installed and current")


def _resource(spec: dict[str, Any]) -> Resource:
    names = spec["names"]
    return Resource(spec["group"], spec["versions"][0]["name"], names["plural"], names["kind"])


def _contract(spec: dict[str, Any]) -> dict[str, Any]:
    """What decides which writes the API server takes, and which fields it silently drops."""
    return {
        version["name"]: {"subresources": version.get("subresources", {})}
        | version["schema"]["openAPIV3Schema"]
        for version in spec["versions"]
    }


def _differences(ours: Any, theirs: Any, path: str) -> Iterator[str]:
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        dropped_as_empty = theirs is None and ours in (False, "", [], {})
        if ours != theirs and not dropped_as_empty:
            yield path
        return
    for key, value in ours.items():
        if not (key == "description" and isinstance(value, str)):
            below = path if key == "properties" else f"{path}.{key}".lstrip(".")
            yield from _differences(value, theirs.get(key), below)
