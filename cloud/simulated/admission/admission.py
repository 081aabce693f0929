"""One kubelet's admission: the pods that it holds, and whether it takes another."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from cloud.simulated.admission.demand import amounts, pod_requests
from cloud.simulated.admission.predicates import HostPort, check_placement, host_ports
from cloud.simulated.admission.rejection import Rejection
from cloud.simulated.admission.topology import Topology
from cloud.simulated.api import Object

_FIRST_CHECKED = ("pods", "cpu", "memory", "ephemeral-storage")
_DEVICE_VENDORS = ("nvidia.com/", "amd.com/", "aliyun.com/", "aws.amazon.com/")


@dataclass(frozen=True, slots=True)
class _Held:
    requests: Counter[str]
    ports: list[HostPort]


def pod_key(pod: Object) -> str:
    """The UID, or for a manifest that has none, NAMESPACE/NAME."""
    metadata = pod["metadata"]
    return str(metadata.get("uid") or f"{metadata.get('namespace', 'default')}/{metadata['name']}")


class Admission:
    """Pods and Nodes are manifests. `devices` names what the node will have but may not yet show."""

    def __init__(self, topology: Topology | None = None, devices: Collection[str] = ()) -> None:
        self._devices = devices
        self._held: dict[str, _Held] = {}
        self._used: Counter[str] = Counter()

    def admit(self, pod: Object, node: Object) -> Rejection | None:
        """Take the pod, or say why not and change nothing."""
        requests = pod_requests(pod)
        ports = (port for held in self._held.values() for port in held.ports)
        rejection = self._check_room(requests, node) or check_placement(pod, node, ports)
        if rejection is None:
            self._hold(pod, requests)
        return rejection

    def restore(self, pod: Object) -> None:
        """Take back a pod that was admitted before a restart."""
        self._hold(pod, pod_requests(pod))

    def release(self, key: str) -> None:
        if held := self._held.pop(key, None):
            self._used -= held.requests

    def checkpoint(self, key: str) -> dict[str, str]:
        return {}

    def _hold(self, pod: Object, requests: Counter[str]) -> None:
        self._held[pod_key(pod)] = _Held(requests, host_ports(pod))
        self._used += requests

    def _check_room(self, requests: Counter[str], node: Object) -> Rejection | None:
        allocatable = amounts(node["status"].get("allocatable"))
        for resource in (*_FIRST_CHECKED, *sorted(requests.keys() - _FIRST_CHECKED)):
            asked, used, room = requests[resource], self._used[resource], allocatable[resource]
            if asked and used + asked > room and (resource in allocatable or self._is_node_level(resource)):
                figures = f"requested: {asked}, used: {used}, capacity: {room}"
                return Rejection(
                    f"OutOf{resource}", f"Node didn't have enough resource: {resource}, {figures}"
                )
        return None

    def _is_node_level(self, resource: str) -> bool:
        """A kubelet overlooks extended resources that its node lacks, as they may be the whole cluster's.

        For devices this one is stricter: such a pod would start without its device, and hide a wrong bind.
        """
        return "/" not in resource or resource in self._devices or resource.startswith(_DEVICE_VENDORS)
