"""Objects from an API server are decoded in the differential test. These are manifests."""

import json

import pytest

from kubestow.kube.decode import volumes
from kubestow.kube.decode.fields import DecodeError


def raw(**fields):
    return json.dumps({"metadata": {"name": "x", **fields.pop("metadata", {})}, **fields}).encode()


def test_only_a_manifest_leaves_its_class_to_the_default():
    written, stored = map(volumes.decode_volume_claim, (raw(), raw(metadata={"uid": "1"})))
    assert (written.storage_class, written.presumed) == (None, True)
    assert (stored.storage_class, stored.presumed) == ("", False)


def test_the_old_class_annotation_wins():
    metadata = {"annotations": {"volume.beta.kubernetes.io/storage-class": "old"}}
    given = raw(metadata=metadata, spec={"storageClassName": "new"})
    assert (
        volumes.decode_volume_claim(given).storage_class
        == volumes.decode_volume(given).storage_class
        == "old"
    )


def test_a_volume_written_by_hand_is_free_and_its_disk_is_named_as_the_driver_would():
    volume = volumes.decode_volume(raw(spec={"awsElasticBlockStore": {"volumeID": "aws://us-east-1a/vol-1"}}))
    assert (volume.free, volume.driver, volume.handle) == (True, "kubernetes.io/aws-ebs", "vol-1")


def test_a_default_class_may_be_marked_without_quotes():
    metadata = {"annotations": {"storageclass.kubernetes.io/is-default-class": True}}
    assert volumes.decode_storage_class(raw(metadata=metadata)).default


@pytest.mark.parametrize(
    ("decode", "fields", "field"),
    [
        (volumes.decode_volume, {"spec": {"capacity": {"storage": "5GB"}}}, "spec.capacity.storage"),
        (volumes.decode_volume_claim, {"spec": {"accessModes": "ReadWriteOnce"}}, "spec.accessModes"),
        (volumes.decode_storage_class, {"volumeBindingMode": "Wait"}, "volumeBindingMode"),
        (volumes.decode_storage_capacity, {"capacity": "-1"}, "capacity"),
    ],
)
def test_an_error_names_the_field(decode, fields, field):
    with pytest.raises(DecodeError) as raised:
        decode(raw(**fields))
    assert raised.value.field == field
