"""Finds other schedulers and autoscalers that would act on the same pods, by the leases that they renew."""

import time
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from autoscaler.wording import counted
from cloud.findings import Finding
from kubestow.controller.leases import IDENTITY_PREFIX, scheduler_lease
from kubestow.install.doctor.installation import Installation
from kubestow.kube.client import Client, Object
from kubestow.kube.resources import KARPENTER_NODE_POOLS, LEASES, PODS
from kubestow.kube.timestamps import unix_time
from kubestow.wording import listed
from scheduler.config.profile import DEFAULT_SCHEDULER

SCHEDULERS, UNCLAIMED, AUTOSCALERS = "Schedulers", "Pending pods", "Autoscalers"

_AUTOSCALER_LEASES = {"karpenter-leader-election": "Karpenter", "cluster-autoscaler": "Cluster Autoscaler"}
_CLOCK_SKEW_SECONDS = 30
_UNCLAIMED_SECONDS = 60


@dataclass(frozen=True, slots=True)
class HeldLease:
    namespace: str
    name: str
    holder: str

    def __str__(self) -> str:
        return f"{self.holder} holds the lease {self.namespace}/{self.name}"


async def check_schedulers(installation: Installation) -> AsyncIterator[Finding]:
    configuration, own = installation.settings.configuration, scheduler_lease(installation.settings)
    # A scheduler's lease is commonly named after it.
    names = {
        "kube-scheduler" if each.name == DEFAULT_SCHEDULER else each.name for each in configuration.profiles
    }
    held = [
        lease for name in sorted(names | {own[1]}) for lease in await held_leases(installation.client, name)
    ]
    if not held:
        found = f"nobody holds the lease {'/'.join(own)}, and no other scheduler was found"
        yield Finding("ok", SCHEDULERS, found)
    for lease in held:
        if not configuration.leader_election.enabled:
            problem = f"{lease}, and with leader election off both would bind the same pods"
            yield Finding("error", SCHEDULERS, problem, "Turn leaderElection.leaderElect on.")
        elif (lease.namespace, lease.name) != own:
            problem = f"{lease}, but Kubestow would take {'/'.join(own)}, so both would bind the same pods"
            remedy = (
                f"Set leaderElection.resourceNamespace to {lease.namespace} and resourceName to {lease.name}."
            )
            yield Finding("error", SCHEDULERS, problem, remedy)
        elif lease.holder.startswith(IDENTITY_PREFIX):
            yield Finding("ok", SCHEDULERS, str(lease))
        else:
            remedy = "Stop that scheduler, and Kubestow takes over (docs/replacing-kube-scheduler.md)."
            yield Finding("warning", SCHEDULERS, f"{lease}, so Kubestow waits", remedy)


async def check_unclaimed_pods(installation: Installation) -> AsyncIterator[Finding]:
    """Every scheduler gives a pod that it cannot bind a condition, so a pod without one has no scheduler."""
    pending = await installation.client.list(PODS, fields="spec.nodeName=,status.phase=Pending")
    unclaimed = Counter(pod["spec"].get("schedulerName", "") for pod in pending if _is_unclaimed(pod))
    for name, count in sorted(unclaimed.items()):
        problem = f"no scheduler has looked at {counted(count, 'pod')} with the schedulerName {name}"
        remedy = "Give the pods Kubestow's schedulerName, start that scheduler, or add a profile in --config."
        if installation.settings.configuration.profile(name):
            remedy = "See that Kubestow runs and holds its lease."
        yield Finding("warning", UNCLAIMED, problem, remedy)


async def check_autoscalers(installation: Installation) -> AsyncIterator[Finding]:
    if not installation.launches_nodes:
        return
    rivals = await other_autoscalers(installation)
    if not rivals:
        yield Finding("ok", AUTOSCALERS, "neither Karpenter nor Cluster Autoscaler was found")
    for rival, sign in rivals.items():
        if installation.settings.serve_other_schedulers:
            problem = f"{rival} ({sign}) and Kubestow would both launch nodes for other schedulers' pods"
            remedy = f"Run with --no-serve-other-schedulers, or stop {rival}."
            yield Finding("warning", AUTOSCALERS, problem, remedy)
        else:
            found = f"{rival} ({sign}) launches the nodes for other schedulers' pods"
            yield Finding("ok", AUTOSCALERS, found)
    for finding in installation.provider.beside_rivals if installation.provider else ():
        if finding.subject in rivals:
            yield replace(finding, subject=AUTOSCALERS)


async def other_autoscalers(installation: Installation) -> dict[str, str]:
    found = {
        rival: str(lease)
        for name, rival in _AUTOSCALER_LEASES.items()
        for lease in await held_leases(installation.client, name)
    }
    # A Karpenter that the cloud runs for the cluster may show nothing but its pools.
    if pools := [each["metadata"]["name"] for each in await installation.objects(KARPENTER_NODE_POOLS)]:
        found.setdefault("Karpenter", f"it has the pools {listed(pools)}")
    return found


async def held_leases(client: Client, name: str) -> list[HeldLease]:
    """Those of this name, in any namespace, that are being renewed."""
    held = []
    for lease in await client.list(LEASES, fields=f"metadata.name={name}"):
        namespace, spec = lease["metadata"]["namespace"], lease.get("spec") or {}
        expiry = (unix_time(spec.get("renewTime")) or 0.0) + (spec.get("leaseDurationSeconds") or 0)
        is_alive = spec.get("holderIdentity") and time.time() < expiry + _CLOCK_SKEW_SECONDS
        if is_alive and namespace != "kube-node-lease":
            held.append(HeldLease(namespace, name, spec["holderIdentity"]))
    return held


def _is_unclaimed(pod: Object) -> bool:
    age = time.time() - (unix_time(pod["metadata"].get("creationTimestamp")) or 0.0)
    return age > _UNCLAIMED_SECONDS and not pod["status"].get("conditions")
