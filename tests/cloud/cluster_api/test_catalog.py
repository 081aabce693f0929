"""Groups as offerings: their places, counts and prices."""

from datetime import UTC, datetime

import msgspec
import pytest

from cloud.cluster_api.catalog import catalog_of, keeping_dollars
from cloud.cluster_api.groups import read_group
from cloud.cluster_api.instance_type import GroupType
from cloud.cluster_api.objects import CONTROL_PLANE, DEPLOYMENT_NAME
from cloud.stored_catalog import StoredCatalog
from scheduler.model.node import REGION, ZONE
from tests.support.machine_groups import cluster_object, group, node_class, objects, template


def catalog(*groups, previous=None):
    return catalog_of(keeping_dollars(groups, previous), "groups", previous)


def prices(found):
    return {each.instance_type.name: pytest.approx(each.price) for each in found.offerings}


def machine(labels, version="v1.34.3"):
    return {"metadata": {"labels": labels}, "spec": {"version": version}}


@pytest.mark.parametrize(
    ("given", "zones"),
    [
        ({}, {"": None}),
        ({"domains": "ab"}, {"a": "a", "b": "b"}),
        ({"domains": "ab", "machine": {"failureDomain": "b"}}, {"b": "b"}),
        ({"domains": "ab", "infrastructure": template(subnet={"id": "subnet-1"})}, {"": None}),
        ({"domains": "ab", "infrastructure": template(resourcePool="gpus")}, {"": None}),
        ({"domains": "a", "infrastructure": template(resourcePool="any"), "zones": "a=a"}, {"a": "a"}),
        ({"domains": "ab", "labels": f"{ZONE}=west"}, {"west": "west"}),
        ({"domains": "12", "zones": "1=eastus-1"}, {"1": "eastus-1", "2": "2"}),
        ({"domains": "1", "places": {"1": {ZONE: "eastus-1", REGION: "eastus"}}}, {"1": "eastus-1"}),
    ],
)
def test_a_group_is_offered_in_each_of_its_failure_domains_with_the_zone_label_of_its_nodes(given, zones):
    offerings = catalog(group(**given)).offerings
    assert {each.zone: each.labels().get(ZONE) for each in offerings} == zones
    assert {each.zone: each.zone_label for each in offerings} == zones


def test_v1beta1_lists_failure_domains_in_a_map():
    found = read_group(objects(), {"status": {"failureDomains": {"b": {}, "a": {}}}}, (), {})
    assert [each.failure_domain for each in found.domains] == ["a", "b"]


def test_the_maximum_is_shared_by_the_domains_and_with_the_groups_own_machines():
    own = [machine({DEPLOYMENT_NAME: "small"})] * 4 + [machine({DEPLOYMENT_NAME: "other"})]

    def counts(**given):
        return {(each.count_key, each.count) for each in catalog(group(domains="ab", **given)).offerings}

    assert counts(spec={"replicas": 3}) == {("small", 7)}
    assert counts(spec={"replicas": 3}, machines=own) == {("small", 6)}
    assert counts(spec={"replicas": 30}) == {("small", 0)}
    assert counts(most=None) == {("small", None)}


def test_without_prices_costs_are_units_by_cpu_memory_and_gpus():
    found = catalog(group(), group("gpu", gpu_type="nvidia.com/gpu", gpu_count=2))
    assert (prices(found), found.in_dollars, found.warnings) == ({"small": 0.184, "gpu": 2.184}, False, ())


def test_prices_are_dollars_only_if_every_group_has_one():
    priced = group(price="0.368"), group("rack", price=0)

    assert (prices(catalog(*priced)), catalog(*priced).in_dollars) == ({"small": 0.368, "rack": 0}, True)
    mixed = catalog(*priced, group("large", cpu=8, memory="32Gi"))
    assert (prices(mixed)["large"], mixed.in_dollars) == (0.736, False)
    assert "the annotation kubestow.io/price is missing on large" in mixed.warnings[0]


def test_the_unit_changes_only_when_all_groups_have_gained_or_lost_their_price():
    half = group(price=1), group("large")
    in_units, in_dollars = catalog(group(), group("large")), catalog(group(price=1))

    assert prices(catalog(*half, previous=in_units)).keys() == {"small", "large"}
    kept = catalog(*half, previous=in_dollars)
    assert (prices(kept), kept.in_dollars) == ({"small": 1}, True)
    assert kept.warnings[0].startswith("MachineDeployment large is not used: the other groups have a price")
    assert not catalog(group(), group("large"), previous=kept).in_dollars


def test_a_group_that_breaks_keeps_its_price_and_stops_no_other():
    before = catalog(group(price=1), group("large", price=2))
    assert catalog(group(price=1), group("large", price=2), previous=before) is before

    after = catalog(group(price="$1"), group("large", price=2), previous=before)

    assert (prices(after), after.in_dollars) == ({"small": 1, "large": 2}, True)
    assert [bool(each.problem) for each in after.types.values()] == [True, False]
    assert after.warnings[0].startswith("MachineDeployment small is not used: annotation kubestow.io/price")


def test_a_stored_catalog_comes_back_whole():
    rich = {"taints": "a=b:NoSchedule", "numa_zones": 2, "cpu_manager_policy": "static", "tags": {"a": "b"}}
    found = catalog(group(domains="12", zones="1=eastus-1", csi_driver="a=1", **rich))

    stored = msgspec.json.decode(msgspec.json.encode(StoredCatalog.of(found)), type=StoredCatalog)

    back = stored.catalog([GroupType])
    assert (back.offerings, back.in_dollars, back.has_real_zones) == (found.offerings, False, True)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"spec": {"paused": True}}, "it is paused"),
        ({"machines": [machine({CONTROL_PLANE: ""}, each) for each in ("v1.34.0", "v1.33.9")]}, "ahead of"),
    ],
)
def test_a_group_waits_when_cluster_api_would_hold_its_own_machines(given, said):
    held = group(**given)
    (fault,) = node_class(held).faults
    assert said in fault.message and said in catalog(held).types["small"].problem
    assert node_class(held, group("other")).faults == ()


def test_a_class_selects_by_labels_and_without_a_selector_the_groups_that_have_a_maximum():
    groups = group(), group("system", most=None, tags={"tier": "system"})

    def selected(spec):
        return [each["name"] for each in node_class(*groups, spec=spec).status["machineDeployments"]]

    assert selected({}) == ["small"]
    assert selected({"machineDeploymentSelector": {}}) == ["small", "system"]
    assert selected({"machineDeploymentSelector": {"matchLabels": {"tier": "system"}}}) == ["system"]
    (fault,) = node_class(*groups, spec={"machineDeploymentSelector": {"matchLabels": {"a": "b"}}}).faults
    assert fault.reason == "NoneSelected"


def test_a_paused_or_deleted_cluster_launches_nothing():
    deleted = cluster_object() | {"metadata": {"name": "prod", "deletionTimestamp": str(datetime.now(UTC))}}
    reasons = [
        node_class(group(), of=each).faults[0].reason for each in (cluster_object(paused=True), deleted)
    ]
    assert reasons == ["ClusterPaused", "ClusterDeleted"]
