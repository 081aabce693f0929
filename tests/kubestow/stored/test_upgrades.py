"""What one release stored, every later one must read. A digest that changed would replace every node."""

import json
from pathlib import Path

import pytest
import yaml

from autoscaler.api.base import parse
from autoscaler.api.read import read_pool
from cloud.aws.nodeclass.spec import EC2NodeClassSpec
from kubestow.install.crds import RESOURCES
from kubestow.kube.decode.pods import decode_pod
from scheduler.model.shape import digest

STORED = {
    each["kind"]: each for each in yaml.safe_load_all(Path(__file__).with_name("v1alpha1.yaml").read_text())
}
CLAIM = STORED["NodeClaim"]


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        yield path, value
        return
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(child, f"{path}.{key}")


@pytest.mark.parametrize("kind", sorted(STORED.keys() - {"Pod", "Node"}))
def test_every_stored_field_is_still_read(kind):
    stored, (resource,) = STORED[kind], [each for each in RESOURCES if each.__name__ == kind]
    read = dict(leaves(parse(resource, stored).to_json()))
    for path, value in leaves(stored):
        assert read.get(path) in (value, str(value)), path


def test_an_unchanged_pool_and_class_do_not_drift():
    assert read_pool(STORED["NodePool"]).hash == CLAIM["spec"]["poolHash"]
    assert (
        parse(EC2NodeClassSpec, STORED["EC2NodeClass"]["spec"]).drift_hash()
        == CLAIM["status"]["nodeClassHash"]
    )


def test_a_pod_still_matches_its_reservation():
    pod = decode_pod(json.dumps(STORED["Pod"]).encode())
    assert digest(pod.shape) == CLAIM["spec"]["reservations"][0]["shape"]
