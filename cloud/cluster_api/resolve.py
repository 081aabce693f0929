"""What a node class comes to, given the Cluster's groups."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import ValidationError

from cloud.cluster_api.drift import GroupDriftCheck, expectation
from cloud.cluster_api.groups import MachineGroup
from cloud.cluster_api.instance_type import GroupSelection
from cloud.cluster_api.nodeclass import GROUPS, MANAGEMENT, VALID
from cloud.cluster_api.objects import MAX_SIZE, is_deleted, is_paused, name_of
from cloud.cluster_api.survey import Survey
from cloud.kube_api import Object
from cloud.node_settings import NodeSettings
from cloud.provider import CloudError, Fault, ResolvedClass

_SPEC_HASH = "1"
"""A changed selector drifts only the nodes of the groups that it drops, which the drift check tells."""


def invalid(error: ValidationError) -> ResolvedClass:
    first = error.errors()[0]
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"])
    problem = (
        "unknown field" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
    )
    return ResolvedClass(
        faults=(Fault(VALID, "InvalidSpec", f"spec{path.removesuffix('.[key]')}: {problem}"),)
    )


def unreachable(error: CloudError) -> ResolvedClass:
    """A fault, so that no plan counts on a launch meanwhile."""
    return ResolvedClass(
        faults=(Fault(MANAGEMENT, "ManagementClusterUnavailable", str(error), is_outage=True),)
    )


def selected_groups(selection: GroupSelection, survey: Survey) -> list[MachineGroup]:
    return [each for each in survey.groups if each.is_selected_by(selection)]


def resolved(selection: GroupSelection, survey: Survey, now: datetime) -> ResolvedClass:
    groups = selected_groups(selection, survey)
    expected = tuple((each.name, None if each.problem else expectation(each, now)) for each in groups)
    return ResolvedClass(
        NodeSettings(type_selection=selection),
        {"machineDeployments": list(map(_status, groups))},
        tuple(filter(None, (_cluster_fault(survey.cluster), _groups_fault(selection, groups)))),
        tuple(each.why_unused for each in groups if each.problem),
        GroupDriftCheck(expected),
        _SPEC_HASH,
    )


def _status(group: MachineGroup) -> Object:
    domains = [each.zone for each in group.domains if each.zone]
    status = {"failureDomains": domains or None, "maxMachines": group.room, "problem": group.problem or None}
    return {"name": group.name} | {key: value for key, value in status.items() if value is not None}


def _cluster_fault(cluster: Object) -> Fault | None:
    if is_deleted(cluster):
        return Fault(MANAGEMENT, "ClusterDeleted", f"Cluster {name_of(cluster)} is being deleted")
    if is_paused(cluster):
        return Fault(MANAGEMENT, "ClusterPaused", f"Cluster {name_of(cluster)} is paused", is_outage=True)
    return None


def _groups_fault(selection: GroupSelection, groups: Sequence[MachineGroup]) -> Fault | None:
    if any(not each.problem for each in groups):
        return None
    if groups:
        return Fault(GROUPS, "NoneUsable", groups[0].why_unused)
    if selection.selector is None:
        message = f"no MachineDeployment of the cluster has the annotation {MAX_SIZE}"
        return Fault(GROUPS, "NoneSelected", f"{message}; add it, or set spec.machineDeploymentSelector")
    return Fault(
        GROUPS, "NoneSelected", "spec.machineDeploymentSelector matches no MachineDeployment of the cluster"
    )
