"""How far a smoke test has come, and what holds it, judged from its objects alone."""

from collections.abc import Callable
from dataclasses import dataclass

from autoscaler.cost_unit import CostUnit
from kubestow.kube.client import Object

_WILL_NOT_START = frozenset(
    {"ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError"}
)


@dataclass(frozen=True, slots=True)
class SmokeObjects:
    """Each is empty while it does not exist."""

    pool: Object
    pod: Object
    claim: Object


@dataclass(frozen=True, slots=True)
class StepVerdict:
    message: str
    passed: bool = False
    hopeless: bool = False


@dataclass(frozen=True, slots=True)
class SmokeStep:
    name: str
    judge: Callable[[SmokeObjects], StepVerdict]
    remedy: str


def _status(found: Object) -> Object:
    return found.get("status") or {}


def _condition(found: Object, type: str) -> Object:
    return next((each for each in _status(found).get("conditions") or () if each["type"] == type), {})


def _said(found: Object, type: str, otherwise: str) -> str:
    return str(_condition(found, type).get("message") or otherwise)


def given_up(seen: SmokeObjects) -> str:
    """Why the controller has paused the pool, if it has."""
    paused = _condition(seen.pool, "Converging")
    return str(paused.get("message", "")) if paused.get("status") == "False" else ""


def _pool_is_ready(seen: SmokeObjects) -> StepVerdict:
    if _condition(seen.pool, "Ready").get("status") == "True":
        return StepVerdict(f"the controller has accepted NodePool {seen.pool['metadata']['name']}", True)
    return StepVerdict(_said(seen.pool, "Ready", "no controller has reported on the test's NodePool"))


def _planned(seen: SmokeObjects) -> StepVerdict:
    if seen.claim:
        return StepVerdict(f"NodeClaim {seen.claim['metadata']['name']} is planned for the pod", True)
    if not seen.pod:
        return StepVerdict("the Job has made no pod")
    return StepVerdict(_said(seen.pod, "PodScheduled", "no scheduler has looked at the pod"))


def _launched(seen: SmokeObjects) -> StepVerdict:
    if (instance := _status(seen.claim).get("providerID")) and (sold := _status(seen.claim).get("offering")):
        price = sold["hourlyCost"] + sold.get("perNodeCost", 0)
        what = f"{sold['capacityType']} {sold['instanceType']}" + (
            f" in {zone}" if (zone := sold.get("zone")) else ""
        )
        cost = CostUnit(sold.get("costUnit", CostUnit.DOLLARS)).spell(f"{price:.4f}")
        return StepVerdict(f"{instance}: {what}, {cost} an hour", True)
    otherwise = _said(seen.pod, "PodScheduled", "the cloud has not answered")
    return StepVerdict(_said(seen.claim, "Launched", otherwise))


def _joined(seen: SmokeObjects) -> StepVerdict:
    if node := _status(seen.claim).get("nodeName"):
        return StepVerdict(f"Node {node} has registered", True)
    return StepVerdict(_said(seen.claim, "Registered", "its Node has not registered"))


def _initialized(seen: SmokeObjects) -> StepVerdict:
    if _status(seen.claim).get("readyTime"):
        return StepVerdict("the node is Ready, and has no startup taint left", True)
    return StepVerdict(_said(seen.claim, "Ready", "the node is not ready"))


def _pod_runs(seen: SmokeObjects) -> StepVerdict:
    status, node = _status(seen.pod), seen.pod.get("spec", {}).get("nodeName")
    if not node:
        return StepVerdict(_said(seen.pod, "PodScheduled", "the pod is not bound"))
    if status.get("phase") == "Succeeded" or _condition(seen.pod, "Ready").get("status") == "True":
        return StepVerdict(f"the pod has run on {node}", True)
    for container in status.get("containerStatuses") or ():
        state = container.get("state", {})
        if (stuck := state.get("waiting") or state.get("terminated")) and stuck.get("reason"):
            why = ": ".join(filter(None, (stuck["reason"], stuck.get("message"))))
            hopeless = stuck["reason"] in _WILL_NOT_START or status.get("phase") == "Failed"
            return StepVerdict(f"the pod's container does not run: {why}", hopeless=hopeless)
    if status.get("phase") == "Failed":
        return StepVerdict(
            f"the pod has failed: {status.get('message') or status.get('reason')}", hopeless=True
        )
    return StepVerdict("the pod is bound, and not ready")


POOL = SmokeStep("Pool", _pool_is_ready, "See in the controller's log whether it runs and holds both leases.")
NODE_STEPS = (
    SmokeStep("Plan", _planned, "Give doctor the controller's --scheduler-name or --config."),
    SmokeStep(
        "Launch", _launched, "Check the controller's cloud permissions, the quotas and the node class."
    ),
    SmokeStep(
        "Join",
        _joined,
        "Check that the cluster admits the node's identity, that the node can reach the API server, and its "
        "user data. To examine the machine, connect to it while this step waits.",
    ),
    SmokeStep(
        "Ready",
        _initialized,
        "Check the network plugin, and whatever lifts startup taints. Their DaemonSets must tolerate the "
        "taint kubestow.io/smoke-test, as those that tolerate every taint do.",
    ),
    SmokeStep(
        "Pod",
        _pod_runs,
        "Check the network plugin, and that nodes can pull the image; --smoke-image names another.",
    ),
)
