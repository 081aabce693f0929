"""The names of GPU resources, and what a pod asks of the cards of a shared node."""

from dataclasses import dataclass
from functools import lru_cache

from scheduler.model.frozen import Resources
from scheduler.model.resources import NVIDIA_GPU, Role
from scheduler.model.shape import Shape

GPU_MEMORY = "aliyun.com/gpu-mem"
GPU_COUNT = "aliyun.com/gpu-count"
ONE_REPLICA_EACH = "kubestow.io/gpu-one-replica-each"
"""A label on nodes whose device plugin has failRequestsGreaterThanOne."""

_OF_NVIDIA = (NVIDIA_GPU, "nvidia.com/mig-")
_COUNTED = (*_OF_NVIDIA, "amd.com/gpu", "habana.ai/gaudi")
_BY_CARD = (GPU_MEMORY, GPU_COUNT)


@dataclass(frozen=True, slots=True)
class CardRequest:
    """With both, the share lies on the first of the whole cards."""

    share: int
    """Memory on one card, in the device plugin's unit."""
    whole: int
    """Cards that no other pod may use."""


def uses_cards(shape: Shape) -> bool:
    """Whether the scheduler, and not the kubelet, chooses the pod's cards."""
    return GPU_MEMORY in shape.requests or GPU_COUNT in shape.requests


@lru_cache(maxsize=1024)
def card_request(shape: Shape) -> CardRequest:
    return CardRequest(shape.requests.get(GPU_MEMORY, 0), shape.requests.get(GPU_COUNT, 0))


def needs_single_card_node(shape: Shape) -> bool:
    """The plugin finds a container's pod by the pod's total share, so only one container may have any."""
    asking = [each.role for each in shape.containers if each.requests.get(GPU_MEMORY)]
    return asking not in ([], [Role.REGULAR])


def wants_several_units(shape: Shape) -> bool:
    """Whether one container asks NVIDIA's device plugin for more than one unit."""
    return _several(shape.requests) and any(_several(each.requests) for each in shape.containers)


def _several(requests: Resources) -> bool:
    return any(amount > 1 and name.startswith(_OF_NVIDIA) for name, amount in requests.items())


def is_counted(resource: str) -> bool:
    """Whether it is a GPU resource of which the kubelet hands out interchangeable units."""
    return resource.startswith(_COUNTED)


def gpu_resource(shape: Shape) -> str:
    """The kind of GPU that the pod asks for, or nothing. Shared nodes' cards go by GPU_MEMORY."""
    for name in shape.requests:
        if "/" in name:
            if name in _BY_CARD:
                return GPU_MEMORY
            if is_counted(name):
                return name
    return ""
