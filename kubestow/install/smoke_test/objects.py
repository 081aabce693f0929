"""The NodePool and the Job that a smoke test makes, and what its node will cost."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass

from autoscaler.api.read import read_pool
from autoscaler.cost_unit import CostUnit, cost_unit
from autoscaler.labels import CAPACITY_TYPE, NODE_POOL
from autoscaler.learning.daemons import GENERATION
from autoscaler.provisioning.reasons import why_idle
from autoscaler.templates.node_templates import NodeTemplate, templates_for
from autoscaler.templates.offerings import type_taints
from cloud.offerings import ON_DEMAND, RESERVED_CAPACITY
from kubestow.kube.client import Object
from kubestow.kube.resources import NODE_POOLS
from scheduler.model.node import HOSTNAME, INSTANCE_TYPE
from scheduler.model.objects import DaemonSet
from scheduler.model.pod import Pod
from scheduler.model.taints import Taint
from scheduler.state.cluster import Cluster

MARK = "kubestow.io/smoke-test"
"""The label of all that a test makes, and the taint of its node."""
EXPIRES = "kubestow.io/smoke-test-expires"
"""On its pool: the time after which no test can be using it."""
DRAIN_SECONDS = 120
_ROOM_FOR_FALLBACKS = 2.0


class CannotSmokeTest(Exception):
    """Nothing has been made yet. The message says what to change."""


@dataclass(frozen=True, slots=True)
class SmokeOptions:
    name: str
    """Of the pool and the Job."""
    namespace: str
    image: str
    scheduler_name: str
    seconds: int
    """For the pod to run. The removal gets as long again."""


@dataclass(frozen=True, slots=True)
class SmokePlan:
    options: SmokeOptions
    source: str
    """The NodePool that is copied."""
    pool: Object
    pod: Object
    cheapest: NodeTemplate
    most_per_hour: float
    unit: CostUnit

    def job(self, pool_uid: str) -> Object:
        """If the command is killed, the deadline ends the pod, and the empty node is then removed."""
        name = self.options.name
        owner = {**NODE_POOLS.type_meta, "name": name, "uid": pool_uid}
        return {
            "metadata": {**self.pod["metadata"], "ownerReferences": [owner]},
            "spec": {
                "backoffLimit": 0,
                "activeDeadlineSeconds": self.options.seconds,
                "ttlSecondsAfterFinished": 60,
                "template": {"metadata": {"labels": {MARK: name}}, "spec": self.pod["spec"]},
            },
        }


def plan_smoke_test(
    cluster: Cluster, pools: Iterable[Object], wanted: str, options: SmokeOptions
) -> SmokePlan:
    """Of the pool that is wanted, or else of the Ready one with the cheapest node."""
    own = {each["metadata"]["name"]: each for each in pools if MARK not in each["metadata"].get("labels", {})}
    if not own:
        raise CannotSmokeTest("there is no NodePool to try; create one (docs/nodepools.md)")
    if wanted and wanted not in own:
        raise CannotSmokeTest(f"there is no NodePool {wanted}; give one of {', '.join(sorted(own))}")
    plans, refusals = [], []
    for name in [wanted] if wanted else sorted(own):
        try:
            plans.append(_plan(cluster, own[name], options))
        except CannotSmokeTest as error:
            refusals.append(f"NodePool {name} cannot be tried: {error}")
    if not plans:
        raise CannotSmokeTest("; ".join(refusals[:3]))
    return min(plans, key=lambda each: each.cheapest.price)


def _plan(cluster: Cluster, source: Object, options: SmokeOptions) -> SmokePlan:
    conditions = (source.get("status") or {}).get("conditions") or ()
    ready = next((each for each in conditions if each["type"] == "Ready"), None)
    if ready is None:
        raise CannotSmokeTest("no controller has reported on it. Start `kubestow run` with --cloud")
    if ready["status"] != "True":
        raise CannotSmokeTest(f"it is not Ready: {ready.get('message') or ready.get('reason')}")
    made = _pool(source["spec"], options.name)
    with cluster.trial():
        cluster.put(pool := read_pool(made))
        templates = templates_for(cluster)
        if why := why_idle(cluster, templates, pool):
            raise CannotSmokeTest(f"capacity reservations aside, {why}")
        usable = templates.of_pool(pool.name) & templates.fits_daemons
        numbers = usable.nonzero()[0]
        cheapest = templates[int(numbers[templates.price[numbers].argmin()])]
        for pod in cluster.all(Pod).values():
            if pod.needs_node and not pod.is_daemon and (templates.open_to(pod.shape) & usable).any():
                raise CannotSmokeTest(
                    f"the pending pod {pod.key} tolerates every taint, so it could take the test's node. "
                    "Try again once it runs"
                )
    most, unit = round(max(cheapest.price * _ROOM_FOR_FALLBACKS, 0.01), 4), cost_unit(cluster)
    if unit.is_money:
        made["spec"]["pricing"]["maxPerHour"] = most
    else:  # a cap is in dollars
        cheap = (templates[number].offering for number in numbers[templates.price[numbers] <= most].tolist())
        names = sorted({each.instance_type.name for each in cheap})
        only = {"key": INSTANCE_TYPE, "operator": "In", "values": names}
        made["spec"]["template"]["spec"]["requirements"].append(only)
    name, own = source["metadata"]["name"], type_taints(pool, cheapest.offering.instance_type)
    return SmokePlan(options, name, made, _pod(cluster, made, own, options), cheapest, most, unit)


def _pool(source: Object, name: str) -> Object:
    """One node as the source would launch it, which serves nothing else and uses up nobody's reservation."""
    template = deepcopy(source["template"])
    spec, labels = template.setdefault("spec", {}), template.get("metadata", {}).get("labels", {})
    asked = [{k: v for k, v in each.items() if k != "minValues"} for each in spec.get("requirements", ())]
    paid = {"key": CAPACITY_TYPE, "operator": "In", "values": [ON_DEMAND]}
    if CAPACITY_TYPE in labels or any(each["key"] == CAPACITY_TYPE for each in asked):
        paid |= {"operator": "NotIn", "values": [RESERVED_CAPACITY]}
    spec["requirements"] = [*asked, paid]
    spec["taints"] = [*spec.get("taints", ()), {"key": MARK, "value": name, "effect": "NoSchedule"}]
    spec["terminationGracePeriod"] = f"{DRAIN_SECONDS}s"
    # Without its annotations, since do-not-disrupt would keep the node of a test that was killed.
    template["metadata"] = {
        "labels": labels | {"node.kubernetes.io/exclude-from-external-load-balancers": ""}
    }
    pricing = {k: v for k, v in source.get("pricing", {}).items() if k in ("perNode", "adjustments")}
    return {
        **NODE_POOLS.type_meta,
        "metadata": {"name": name, "labels": {MARK: name}},
        "spec": {
            "template": template,
            "limits": {"nodes": "1"},
            "pricing": pricing,
            "disruption": {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1m"},
        },
    }


def _pod(cluster: Cluster, pool: Object, of_type: Iterable[Taint], options: SmokeOptions) -> Object:
    size = {"cpu": "10m", "memory": "32Mi"}
    keys = [each["key"] for each in pool["spec"]["template"]["spec"]["taints"]] + [
        each.key for each in of_type
    ]
    container = {
        "name": "smoke-test",
        "image": options.image,
        "resources": {"requests": size, "limits": size},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    alone = {"requiredDuringSchedulingIgnoredDuringExecution": [_all_but_daemons(cluster)]}
    return {
        "metadata": {"name": options.name, "namespace": options.namespace, "labels": {MARK: options.name}},
        "spec": {
            "schedulerName": options.scheduler_name,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "nodeSelector": {NODE_POOL: options.name},
            "tolerations": [{"key": key, "operator": "Exists"} for key in keys],
            "affinity": {"podAntiAffinity": alone},
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": 65535,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
        },
    }


def _all_but_daemons(cluster: Cluster) -> Object:
    """Keeps off the node even the pods that tolerate every taint. Static pods are in kube-system."""
    # A DaemonSet's pod gets GENERATION only once it exists, so a plan must know it by a label of its own.
    daemons: dict[str, set[str]] = {}
    for each in cluster.all(DaemonSet).values():
        if labels := each.pod.labels:
            key = next(
                (key for key in ("app.kubernetes.io/name", "k8s-app", "app") if key in labels), min(labels)
            )
            daemons.setdefault(key, set()).add(labels[key])
    others = [
        {"key": key, "operator": "NotIn", "values": sorted(each)} for key, each in sorted(daemons.items())
    ]
    namespaces = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]}
    return {
        "topologyKey": HOSTNAME,
        "namespaceSelector": {"matchExpressions": [namespaces]},
        "labelSelector": {"matchExpressions": [{"key": GENERATION, "operator": "DoesNotExist"}, *others]},
    }
