import pytest

from autoscaler.fleet import Market, NodeClassSettings
from scheduler.model.frozen import FrozenMap
from scheduler.model.node import ZONE
from tests.support.builders import node, pod, term
from tests.support.planning import CATALOG, daemon_set, planned, pool, reason, where, world

TAINTED = {"taints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]}
ON_AWS = Market(CATALOG, needs_node_class=True)
WITH_CLASS = pool(nodes={"nodeClassRef": {"name": "default"}})
SOLD_OUT = Market(CATALOG, set_aside=frozenset(each.key for each in CATALOG.offerings))


@pytest.mark.parametrize(
    ("objects", "wish", "expected"),
    [
        ([], {}, "There is no NodePool"),
        ([node(cpu="1")], {"cpu": "2"}, "0/1 nodes are available: 1 Insufficient cpu. There is no NodePool"),
        ([pool()], {"cpu": "64"}, "requests 64 cpu, and its largest instance type has room for 31850m"),
        ([pool()], {"resources": {"example.com/fpga": 1}}, "that suit the pod has example.com/fpga"),
        ([pool()], {"cpu": "20", "gpu": 1}, "room for 20 cpu, 1 nvidia.com/gpu at once"),
        ([pool()], {"node_selector": {"team": "red"}}, "the pod needs team=red"),
        ([pool()], {"affinity": (term("db"),)}, "pod affinity on kubernetes.io/hostname"),
        ([pool()], {"unsupported": ("spec.resourceClaims",)}, "uses spec.resourceClaims"),
        ([pool(nodes=TAINTED)], {}, "does not tolerate its taint gpu=yes:NoSchedule"),
        ([pool("far", where(ZONE, "z"))], {}, f"NodePool far: no offering has {ZONE}=z."),
        ([pool("tiny", where("karpenter.k8s.aws/instance-memory", "393216"))], {}, "only burstable or metal"),
        ([pool(), daemon_set("huge", cpu="40")], {}, "has room for its DaemonSets"),
        ([pool(), SOLD_OUT], {}, "out of capacity for now"),
        (
            [pool(), Market(CATALOG, backing_off=FrozenMap({"general": "no node joined"}))],
            {},
            "no node joined",
        ),
        ([pool(), ON_AWS], {}, "it needs spec.template.spec.nodeClassRef"),
        ([WITH_CLASS, ON_AWS], {}, "its node class default was not found"),
        ([WITH_CLASS, NodeClassSettings("default", problem="no subnet")], {}, "is not ready: no subnet"),
    ],
)
def test_the_reason_names_what_stands_in_the_way(objects, wish, expected):
    plan = planned(world(*objects), [pod(**wish)])
    assert not plan.launches
    assert expected in reason(plan)
