"""Builders of claims, volumes and storage classes."""

from scheduler.model.frozen import FrozenMap
from scheduler.model.migration import EBS_DRIVER
from scheduler.model.node import HOSTNAME, ZONE
from scheduler.model.pod import ClaimRef
from scheduler.model.selectors import equal_to
from scheduler.model.volumes import CSINode, StorageClass, Volume, VolumeClaim
from tests.support.builders import pod

LOCAL = StorageClass("local", waits_for_consumer=True)
EBS = StorageClass("ebs", EBS_DRIVER, waits_for_consumer=True)


def claim(name, storage_class="ebs", size=1, **more):
    return VolumeClaim(f"default/{name}", storage_class, size, **{"uid": f"uid-{name}", **more})


def local_volume(name, on, size=1, **more):
    return Volume(name, "local", size, node_affinity=(equal_to({HOSTNAME: on}),), **more)


def bound(name, zone=None, modes=(), **more):
    """A claim and its EBS volume."""
    affinity = None if zone is None else (equal_to({ZONE: zone}),)
    fields = {"driver": EBS_DRIVER, "handle": name, "node_affinity": affinity, **more}
    return (
        claim(name, volume=f"pv-{name}", bind_completed=True, access_modes=frozenset(modes)),
        Volume(f"pv-{name}", "ebs", claim=f"default/{name}", **fields),
    )


def attach_limit(node, most, **more):
    return CSINode(node, FrozenMap({EBS_DRIVER: most}), drivers=frozenset({EBS_DRIVER}), **more)


def mounting(*claims, **more):
    return pod(claims=tuple(ClaimRef(name) for name in claims), **more)
