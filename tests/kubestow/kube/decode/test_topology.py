import json

import pytest

from kubestow.kube.decode.fields import DecodeError
from kubestow.kube.decode.topology import decode_topology
from scheduler.numa.describe import describe_zones
from tests.support.builders import cluster, node


def zone(number, **resources):
    listed = [
        {"name": name, "capacity": whole, "allocatable": usable, "available": free}
        for name, (whole, usable, free) in resources.items()
    ]
    return {"name": f"node-{number}", "type": "Node", "resources": listed}


def decoded(*zones, metadata=None, **fields):
    raw = {"metadata": {"name": "a", **(metadata or {})}, "zones": zones, **fields}
    return decode_topology(json.dumps(raw).encode())


def described(report, **more):
    return describe_zones(cluster(node("a", cpu=16, **more), report), "a")


def test_an_nfd_report_is_taken_to_have_static_cpus_and_to_pin_memory_if_it_lists_any():
    policy = [{"name": "topologyManagerPolicy", "value": "single-numa-node"}]
    zones = described(decoded(zone(1, cpu=("8", "8", "8")), zone(0, cpu=(8, 7, 3)), attributes=policy))
    assert (zones.policy, zones.scope) == ("single-numa-node", "container")
    assert (zones.cpu_policy, zones.memory_policy) == ("static", "None")
    assert [(each.id, each.free["cpu"]) for each in zones.zones] == [(0, 3000), (1, 8000)]
    assert described(decoded(zone(0, cpu=(8, 7, 3), memory=("8Gi", "7Gi", "1Gi")))).memory_policy == "Static"


def test_the_cpu_policy_comes_from_the_user_then_the_agent_then_the_pool():
    def policy(agent=None, **annotations):
        attributes = [{"name": "cpuManagerPolicy", "value": agent}] if agent else []
        notes = {f"kubestow.io/{key.replace('_', '-')}": value for key, value in annotations.items()}
        return described(decoded(zone(0, cpu=(8, 8, 8)), attributes=attributes), annotations=notes)

    pool = '{"layout":"predicted","cpus":[8],"kubelet":{"cpuManagerPolicy":"none"}}'
    assert policy(numa=pool).cpu_policy == "none"
    assert policy("static", numa=pool).cpu_policy == "static"
    assert policy("static", cpu_manager_policy="none").cpu_policy == "none"
    assert "is 'off', not one of none, static" in policy(cpu_manager_policy="off").notes[0]


def test_the_deprecated_fields_are_read_and_attributes_override_them():
    old = {
        "topologyPolicies": ["SingleNUMANodePodLevel", "None"],
        "metadata": {"annotations": {"topology.node.k8s.io/fingerprint": "pfp0v001dced628646ab6893"}},
    }
    report = decoded(zone(0, cpu=(8, 8, 8)), **old)
    assert report.fingerprint == "pfp0v001dced628646ab6893"
    assert (described(report).policy, described(report).scope) == ("single-numa-node", "pod")
    newer = [{"name": "topologyManagerPolicy", "value": "restricted"}]
    assert described(decoded(zone(0, cpu=(8, 8, 8)), attributes=newer, **old)).policy == "restricted"


def test_zones_of_other_types_are_skipped():
    assert len(decoded({"name": "socket-0", "type": "Socket"}, zone(2, cpu=(8, 8, 8))).zones) == 1


@pytest.mark.parametrize(
    ("zones", "field"),
    [
        ([zone(0, cpu=("many", 8, 8))], "zones[0].resources[0]"),
        ([zone(0), zone(0)], "zones[1].name"),
        ([{"name": "numa0", "type": "Node"}], "zones[0].name"),
        ([zone(0, cpu=("1M", "1M", "1M"))], "zones[0].resources[0]"),
    ],
)
def test_a_bad_report_names_its_field(zones, field):
    with pytest.raises(DecodeError) as raised:
        decoded(*zones)
    assert raised.value.field == field
    assert decoded(*zones, metadata={"uid": "1"}).problem == str(raised.value)
