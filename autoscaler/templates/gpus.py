"""What a pool's device plugin makes of an instance type's GPUs."""

from autoscaler.pool import GpuSetup
from cloud.offerings import InstanceType
from scheduler.model.resources import NVIDIA_GPU

GPU_MEMORY = "aliyun.com/gpu-mem"
GPU_COUNT = "aliyun.com/gpu-count"

_MIG_CAPABLE = ("a30", "a100", "h100", "h200", "gh200", "b200", "b300", "gb200", "gb300")


def devices(machine: InstanceType, setup: GpuSetup) -> dict[str, int]:
    """The extended resources that the node advertises once its plugins run."""
    found = machine.devices()
    cards = found.pop(NVIDIA_GPU, 0)
    if not cards:
        return found
    if setup.memory_unit:
        card = machine.gpu_memory_mib // (1024 if setup.memory_unit == "GiB" else 1)
        return found | {GPU_MEMORY: cards * card, GPU_COUNT: cards}
    suffix = ".shared" if setup.renamed else ""
    per_card = _per_card(machine, setup)
    return found | {name + suffix: cards * count * setup.replicas for name, count in per_card.items()}


def _per_card(machine: InstanceType, setup: GpuSetup) -> dict[str, int]:
    if not setup.mig_profiles or not machine.gpu_name.lower().startswith(_MIG_CAPABLE):
        return {NVIDIA_GPU: 1}
    if setup.mig_strategy == "single":
        return {NVIDIA_GPU: sum(setup.mig_profiles.values())}
    return {f"nvidia.com/mig-{profile}": count for profile, count in setup.mig_profiles.items()}
