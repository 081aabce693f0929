"""A history holds all that decisions read, nothing else, and no line for a change that matters to none."""

import copy
import inspect
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from autoscaler.api.read import read_pool
from cloud.aws.node_class_type import EC2_NODE_CLASS
from cloud.cluster_api.nodeclass import CLUSTER_API_NODE_CLASS
from kubestow.controller.nodeclaim.store import decode_claim
from kubestow.kube.decode.fields import Fields
from kubestow.kube.decode.kinds import KINDS
from kubestow.offline.history import allowed
from kubestow.offline.history.changes import ChangeFilter
from kubestow.offline.history.kinds import RECORDED_KINDS
from scheduler.model.frozen import FrozenMap

OBJECTS = list(yaml.safe_load_all((Path(__file__).parent / "every_kind.yaml").read_text()))
RESOURCES = {(each.resource.api_version, each.resource.kind): each.resource for each in RECORDED_KINDS}


def stored(kind, version=None):
    found = next(each for each in OBJECTS if each["kind"] == kind and version in (None, each["apiVersion"]))
    whole = copy.deepcopy(found)
    whole["metadata"] |= {"uid": "u", "resourceVersion": "7", "creationTimestamp": "2026-05-28T19:00:00Z"}
    whole["metadata"].setdefault("annotations", {})["kubectl.kubernetes.io/last-applied-configuration"] = (
        "HUSH"
    )
    return whole


def lines(changes, whole):
    return changes.seen(RESOURCES[whole["apiVersion"], whole["kind"]], json.dumps(whole).encode(), 0)[1]


def redacted(whole):
    (event,) = lines(ChangeFilter(), whole)
    return event.document


def planted(value):
    """With a field that a later Kubernetes might add in every object, at every depth."""
    if isinstance(value, list):
        return list(map(planted, value))
    if isinstance(value, dict):
        return {key: planted(each) for key, each in value.items()} | {"later": {"name": "HUSH"}}
    return value


@pytest.mark.parametrize("kind", KINDS, ids=lambda each: each.resource.kind)
def test_a_redacted_object_decodes_to_the_same_value(kind):
    is_shared = kind.resource.kind == "PodGroup"
    whole = stored(kind.resource.kind, kind.resource.api_version if is_shared else None)
    assert kind.decode(redacted(whole).raw) == kind.decode(json.dumps(whole).encode())


@pytest.mark.parametrize("version", ["karpenter.sh/v1", "kubestow.io/v1alpha1"])
def test_a_pool_loses_only_the_annotations_that_no_decision_reads(version):
    whole = stored("NodePool", version)
    pool, kept = read_pool(whole), read_pool(redacted(whole).body())
    read = FrozenMap({key: value for key, value in pool.annotations.items() if value != "HUSH"})
    assert kept == replace(pool, annotations=read, hash=kept.hash)


@pytest.mark.parametrize("version", ["karpenter.k8s.aws/v1", "kubestow.io/v1alpha1"])
def test_a_node_class_stays_valid_and_makes_the_same_nodes(version):
    whole = stored("EC2NodeClass", version)
    spec = redacted(whole).body()["spec"]
    EC2_NODE_CLASS.spec.model_validate(spec)
    assert EC2_NODE_CLASS.offline_settings("a", spec, {}) == EC2_NODE_CLASS.offline_settings(
        "a", whole["spec"], {}
    )


def test_a_node_class_selects_the_same_machine_deployments():
    whole, read = stored("ClusterAPINodeClass"), CLUSTER_API_NODE_CLASS.offline_settings
    assert read("a", redacted(whole).body()["spec"], {}) == read("a", whole["spec"], {}) != read("a", {}, {})


def test_a_claim_keeps_its_price_and_its_launch_time():
    claim = decode_claim(redacted(stored("NodeClaim", "kubestow.io/v1alpha1")).raw)
    assert (claim.choice.hourly_cost, claim.status.launch_time) == (0.03, "2026-05-28T20:00:00Z")


def test_every_field_that_a_decoder_reads_is_allowed():
    def family(parent):
        return [each for child in parent.__subclasses__() for each in (child, *family(child))]

    decoders = [each for each in family(Fields) if each.__module__.startswith("kubestow.kube.decode.")]
    decoders = [
        each for each in decoders if not each.__struct_config__.forbid_unknown_fields
    ]  # they only skip
    read = {name for each in decoders for name in each.__struct_encode_fields__}
    assert read - set(re.findall(r"\w+", inspect.getsource(allowed))) == {"message"}  # only shown to people


@pytest.mark.parametrize(("version", "kind"), RESOURCES)
def test_no_secret_is_stored_wherever_it_is_planted(version, kind):
    whole = stored(kind, version)
    assert b"hush" not in redacted(whole).raw.lower()
    assert b"hush" not in redacted(planted(whole)).raw.lower()


def test_other_config_maps_are_not_stored():
    other = stored("ConfigMap")
    other["metadata"]["name"] = "aws-auth"
    assert lines(ChangeFilter(), other) == []


def test_heartbeats_and_image_pulls_get_no_line_but_a_cordon_does():
    changes, node = ChangeFilter(), stored("Node")
    assert [each.type for each in lines(changes, node)] == ["ADDED"]
    node["metadata"]["resourceVersion"] = "8"
    node["status"]["conditions"][0]["lastHeartbeatTime"] = "2026-05-28T21:00:00Z"
    node["status"]["images"] = []
    assert lines(changes, node) == []
    node["spec"]["unschedulable"] = False
    assert [each.type for each in lines(changes, node)] == ["MODIFIED"]


def test_an_eviction_is_kept_and_nothing_after_a_pod_has_ended():
    changes, pod = ChangeFilter(), stored("Pod")
    lines(changes, pod)
    pod["status"]["conditions"][1]["reason"] = "EvictionByEvictionAPI"
    pod["metadata"] |= {"deletionTimestamp": "2026-05-28T21:00:05Z", "deletionGracePeriodSeconds": 5}
    (evicted,) = lines(changes, pod)
    assert b"EvictionByEvictionAPI" in evicted.document.raw
    assert evicted.document.body()["metadata"]["deletionTimestamp"] == "2026-05-28T21:00:05Z"
    pod["status"]["phase"] = "Failed"
    assert len(lines(changes, pod)) == 1
    pod["metadata"]["deletionGracePeriodSeconds"] = 0
    assert lines(changes, pod) == lines(ChangeFilter(), pod) == []


def test_an_object_that_was_replaced_under_its_name_is_deleted_first():
    changes, pod = ChangeFilter(), stored("Pod")
    lines(changes, pod)
    pod["metadata"]["uid"] = "another"
    said = [(each.type, each.document.body()["metadata"]["uid"]) for each in lines(changes, pod)]
    assert said == [("DELETED", "u"), ("ADDED", "another")]


def test_the_controllers_prices_are_stored_once():
    changes, prices = (
        ChangeFilter(),
        stored("ConfigMap") | {"binaryData": {"state.json.gz": "AA==", "a": "HUSH"}},
    )
    prices["metadata"]["name"] = "kubestow-catalog"
    (first,) = lines(changes, prices)
    assert first.document.body()["binaryData"] == {"state.json.gz": "AA=="}
    assert lines(changes, prices | {"binaryData": {"state.json.gz": "AQ=="}}) == []
