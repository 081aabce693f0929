"""A Cluster's MachineDeployments, each with where and how many of its machines may be launched."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from cloud.cluster_api.description import GroupDescription, describe, maximum_of
from cloud.cluster_api.instance_type import GroupSelection
from cloud.cluster_api.objects import (
    CONTROL_PLANE,
    DEPLOYMENT_NAME,
    MAX_SIZE,
    annotations_of,
    failure_domains,
    field,
    is_deleted,
    is_paused,
    labels_of,
    machine_spec,
    name_of,
)
from cloud.kube_api import Object
from scheduler.model.label_syntax import is_label_value
from scheduler.model.node import ZONE

Places = Mapping[str, Mapping[str, str]]
"""The zone and region labels that real nodes have, by failure domain."""
_PINNING = ("subnet", "resourcePool", "datastore")
"""Fields of a machine template that a failure domain would override, or conflict with."""


@dataclass(frozen=True, slots=True)
class GroupObjects:
    deployment: Object
    infrastructure: Object | None = None
    """Its machine template."""
    bootstrap: Object | None = None
    problem: str = ""
    """Why a template could not be read."""

    @property
    def name(self) -> str:
        return name_of(self.deployment)


@dataclass(frozen=True, slots=True)
class Domain:
    """A place in which a group launches."""

    zone: str
    """The offering's."""
    failure_domain: str
    """For the Machine. Empty leaves it as the group has it."""
    labels: tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class MachineGroup:
    objects: GroupObjects
    description: GroupDescription | None = None
    """None if it cannot be read."""
    domains: tuple[Domain, ...] = ()
    room: int | None = None
    """How many Machines Kubestow may have of it. None for no limit."""
    problem: str = ""
    """Why nothing is launched from it for now."""

    @property
    def name(self) -> str:
        return self.objects.name

    @property
    def why_unused(self) -> str:
        return f"MachineDeployment {self.name} is not used: {self.problem}"

    def is_selected_by(self, *selections: GroupSelection) -> bool:
        deployment = self.objects.deployment
        has_maximum = MAX_SIZE in annotations_of(deployment)
        return any(each.selects(labels_of(deployment), has_maximum=has_maximum) for each in selections)


def read_group(
    objects: GroupObjects, cluster: Object | None, machines: Sequence[Object], places: Places
) -> MachineGroup:
    """`machines` are all of the Cluster's."""
    if objects.problem:
        return MachineGroup(objects, problem=objects.problem)
    try:
        description = describe(objects.deployment, objects.infrastructure, objects.bootstrap)
        domains = tuple(_domains(objects, description, cluster, places))
        room, problem = room_in(objects.deployment, machines), _why_held(objects.deployment, machines)
    except ValueError as error:
        return MachineGroup(objects, problem=str(error))
    except (AttributeError, KeyError, TypeError) as error:
        return MachineGroup(objects, problem=f"it or a template is not as Cluster API defines it: {error!r}")
    description = replace(description, machine=replace(description.machine, problem=problem))
    return MachineGroup(objects, description, domains, room, problem)


def room_in(deployment: Object, machines: Iterable[Object]) -> int | None:
    """Its maximum, less the Machines that it has or will have of its own. Raises ValueError."""
    if (most := maximum_of(deployment)) is None:
        return None
    own = sum(labels_of(each).get(DEPLOYMENT_NAME) == name_of(deployment) for each in machines)
    return max(0, most - max(own, int(field(deployment, "spec", "replicas") or 0)))


def _domains(
    objects: GroupObjects, description: GroupDescription, cluster: Object | None, places: Places
) -> Iterable[Domain]:
    of_template = field(objects.infrastructure, "spec", "template", "spec") or {}
    own = machine_spec(objects.deployment).get("failureDomain") or of_template.get("failureDomain")
    is_pinned = ZONE in description.place or (not description.zones and any(map(of_template.get, _PINNING)))
    for name in [str(own)] if own else (not is_pinned and failure_domains(cluster)) or [""]:
        labels = {**places.get(name, {}), **description.place}
        labels |= {ZONE: description.zones[name]} if name in description.zones else {}
        if ZONE not in labels and not is_label_value(name):
            raise ValueError(
                f"the failure domain {name!r} cannot be a zone label; map it in kubestow.io/zones"
            )
        yield Domain(
            name or description.place.get(ZONE, ""), "" if own else name, tuple(sorted(labels.items()))
        )


def _why_held(deployment: Object, machines: Iterable[Object]) -> str:
    """As Cluster API would hold the group's own Machines back."""
    if is_deleted(deployment):
        return "it is being deleted"
    if is_paused(deployment):
        return "it is paused"
    versions = (field(each, "spec", "version") for each in machines if CONTROL_PLANE in labels_of(each))
    oldest = min(filter(_minor, versions), key=_minor, default=None)
    if oldest and _minor(own := machine_spec(deployment).get("version")) > _minor(oldest):
        return f"its version {own} is ahead of the control plane's {oldest}"
    return ""


def _minor(version: object) -> tuple[int, ...]:
    parts = re.match(r"v?([0-9]{1,9})\.([0-9]{1,9})", str(version))
    return tuple(map(int, parts.groups())) if parts else ()
