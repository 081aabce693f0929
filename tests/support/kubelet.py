"""Manifests for the simulated kubelet's admission, which is pure and needs no server."""

import itertools

from cloud.simulated.admission.admission import Admission
from cloud.simulated.admission.topology import Topology, Zone

GIB = 2**30
GPU = "nvidia.com/gpu"
_serial = itertools.count()


def container(cpu=None, memory="1Mi", *, gpus=0, sidecar=False, **limits):
    """With `cpu`, its pod can be Guaranteed."""
    limits |= {"cpu": str(cpu), "memory": memory} if cpu else {}
    limits |= {GPU: gpus} if gpus else {}
    made = {"name": f"c{next(_serial)}", "image": "app", "resources": {"limits": limits}}
    return made | ({"restartPolicy": "Always"} if sidecar else {})


def manifest(*containers, init=(), name=None, **spec):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name or f"p{next(_serial)}", "namespace": "default"},
        "spec": {"containers": list(containers) or [container()], "initContainers": list(init), **spec},
    }


def even_topology(zones=2, cpus=8, memory=16 * GIB, gpus=0, hugepages=None, **policies):
    zone = Zone(cpus, memory, hugepages=hugepages or {}, devices={GPU: gpus} if gpus else {})
    defaults = {"policy": "single-numa-node", "static_cpus": True, "reserved_cpus": 0}
    return Topology((zone,) * zones, **defaults | policies)


class Host:
    """An `Admission` with a Node that offers the whole of a topology."""

    def __init__(self, topology):
        self.admission = Admission(topology)
        room = {"pods": 1000, "cpu": 0, "memory": 0}
        for zone in topology.zones:
            for name, amount in {
                "cpu": zone.cpus,
                "memory": zone.memory,
                **zone.hugepages,
                **zone.devices,
            }.items():
                room[name] = room.get(name, 0) + amount
        self.node = {"metadata": {"name": "host"}, "status": {"allocatable": room}}

    def admit(self, *containers, **fields):
        """The reason for the pod's rejection, or None."""
        self.last = manifest(*containers, **fields)
        rejection = self.admission.admit(self.last, self.node)
        return rejection and rejection.reason

    def available(self, resource="cpu", *, exact=True):
        zones = self.admission.report(exact=exact)["zones"]
        return [
            int(each["available"]) for zone in zones for each in zone["resources"] if each["name"] == resource
        ]
