"""What `doctor` says of the management cluster, the Cluster and its groups. It changes nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from cloud.cluster_api import kubeadm
from cloud.cluster_api.description import PRICE
from cloud.cluster_api.groups import MachineGroup
from cloud.cluster_api.instance_type import GroupSelection
from cloud.cluster_api.management import Management, NotAllowed, plural_of
from cloud.cluster_api.nodeclass import KIND, ClusterAPINodeClassSpec
from cloud.cluster_api.objects import (
    GROUP,
    MAX_SIZE,
    bootstrap_reference,
    infrastructure_reference,
    is_deleted,
    is_paused,
)
from cloud.cluster_api.survey import Surveyor
from cloud.findings import Finding
from cloud.kube_api import ApiFailure, KubeApi, Object
from cloud.provider import AccessError, CloudError

_CLUSTER, _GROUPS = "Cluster API", "Machine groups"
_IF_NOT_ALLOWED = (
    "Check --cluster-name and --cluster-namespace, since the roles are for one Cluster. "
    "If they are right, grant the permissions in the management cluster."
)


async def examine_management(management: Management, workload: KubeApi) -> list[Finding]:
    findings = []
    try:
        version = await management.version()
        findings.append(Finding("ok", _CLUSTER, f"the management cluster serves {GROUP}/{version}"))
        survey = await Surveyor(management, workload).survey()
    except CloudError as error:
        problem, _, remedy = str(error).partition(". ")
        if isinstance(error, NotAllowed):
            problem, remedy = str(error), _IF_NOT_ALLOWED
        elif not (remedy and isinstance(error, AccessError)):
            problem, remedy = str(error), "Check the address and the credentials in its kubeconfig."
        return [*findings, Finding("error", _CLUSTER, problem, remedy)]
    findings.append(_of_cluster(management, survey.cluster))
    return findings + list(of_groups(survey.groups, await _selections(workload)))


async def cloned_kinds(management: Management, workload: KubeApi) -> list[str]:
    """The CRDs that the selected groups' templates are cloned into. Empty if that cannot be read."""
    groups: Sequence[MachineGroup] = ()
    with suppress(CloudError):
        groups = (await Surveyor(management, None).survey()).groups
    selections = await _selections(workload)
    deployments = (each.objects.deployment for each in groups if each.is_selected_by(*selections))
    references = (read(e) for e in deployments for read in (bootstrap_reference, infrastructure_reference))
    return sorted({f"{plural_of(r.kind.removesuffix('Template'))}.{r.group}" for r in references if r})


async def _selections(workload: KubeApi) -> list[GroupSelection]:
    """Until there is a node class, that of one with an empty spec."""
    found = []
    with suppress(ApiFailure):  # Other checks tell of a missing CRD or permission, and of an invalid class.
        for each in await workload.select(f"{plural_of(KIND)}.v1alpha1.kubestow.io", "", ""):
            with suppress(ValueError):
                found.append(ClusterAPINodeClassSpec.model_validate(each.get("spec") or {}).selection())
    return found or [GroupSelection()]


def _of_cluster(management: Management, cluster: Object) -> Finding:
    if is_deleted(cluster):
        return Finding("error", _CLUSTER, f"{management} is being deleted, so no Machine is launched")
    if is_paused(cluster):
        remedy = f"Unset its spec.paused, and remove the annotation {GROUP}/paused."
        return Finding(
            "error", _CLUSTER, f"{management} is paused, so no Machine is launched or deleted", remedy
        )
    return Finding("ok", _CLUSTER, f"{management} exists, and is not paused")


def of_groups(groups: Sequence[MachineGroup], selections: Sequence[GroupSelection]) -> Iterator[Finding]:
    unpriced = [each.name for each in groups if each.description and each.description.price is None]
    for group in groups:
        if not group.is_selected_by(*selections):
            yield Finding("ok", _GROUPS, f"MachineDeployment {group.name} is selected by no node class")
        elif group.problem:
            yield Finding("warning", _GROUPS, group.why_unused)
        else:
            yield from _of_usable(group, in_dollars=not unpriced)
    if not any(each.is_selected_by(*selections) and not each.problem for each in groups):
        remedy = f"Give one a size and the annotation {MAX_SIZE}, or select it in a {KIND}."
        yield Finding("error", _GROUPS, "no MachineDeployment can be launched from", remedy)
    elif not unpriced:
        yield Finding("ok", _GROUPS, "every group has a price, so costs are in dollars")
    else:
        is_partial = any(each.description and each.description.price is not None for each in groups)
        lacking = f"MachineDeployment {', '.join(unpriced)} lacks" if is_partial else "no group has"
        found = f"costs are in units, and not money, because {lacking} the annotation {PRICE}"
        if is_partial:
            found += ". A controller that counts dollars already leaves such a group out instead"
        yield Finding("warning" if is_partial else "ok", _GROUPS, found, "Give every group a price.")


def _of_usable(group: MachineGroup, *, in_dollars: bool) -> Iterator[Finding]:
    assert group.description is not None
    name, machine, price = (
        f"MachineDeployment {group.name}",
        group.description.machine,
        group.description.price,
    )
    facts = (
        f"{machine.vcpus} CPUs, {machine.memory_mib / 1024:g}Gi",
        machine.gpu_count and f"{machine.gpu_count} x GPU",
        (zones := " or ".join(each.zone for each in group.domains)) and f"in {zones}",
        "no maximum" if group.room is None else f"at most {group.room}",
        f"${price:.4f} an hour" if in_dollars else "in cost units",
    )
    yield Finding("ok", _GROUPS, f"{name} is usable: {', '.join(each for each in facts if each)}")
    if group.room == 0:
        problem = f"{name} has no room, because its maximum is not above its own replicas"
        yield Finding("warning", _GROUPS, problem, f"Raise the annotation {MAX_SIZE}, or lower its replicas.")
    for note in group.description.notes:
        yield Finding("warning", _GROUPS, f"{name}: {note}")
    reference = bootstrap_reference(group.objects.deployment)
    if reference is None or reference.kind != kubeadm.TEMPLATE:
        problem = (
            f"{name} is bootstrapped by {reference or 'a Secret'} and not by kubeadm, so its nodes get "
            "their pool's taints only after they have joined, and other pods may land there first"
        )
        remedy = "If it has no replicas, give its kubelet the taint kubestow.io/unregistered:NoExecute."
        yield Finding("warning", _GROUPS, problem, remedy)
