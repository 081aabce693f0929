"""Builds the machine that a SimulatedMachine's spec and its bootstrap data describe.

It reads none of Kubestow's annotations, so a group that is described wrongly gives a surprise.
"""

import math
from collections.abc import Mapping
from typing import Any

import msgspec

from benchmarks.harness.cluster_api.bootstrap import Registration
from benchmarks.harness.cluster_api.manifests import GPU
from cloud.kube_api import Object
from cloud.simulated.admission.topology import CPU_OPTIONS, Topology, Zone
from cloud.simulated.machine import Internals, Machine
from scheduler.model.quantity import parse_amount

_GIB = 2**30
_DISK = 40 * _GIB
_KERNEL_LEAVES = 0.97
_EVICTION = "memory.available<100Mi,nodefs.available<10%"
_SIGNALS = {"memory.available": "memory", "nodefs.available": "ephemeral-storage"}


def build_machine(spec: Object, boot: Registration, cloud_labels: Mapping[str, str]) -> Machine:
    flags: dict[str, str] = spec.get("kubelet", {}) | dict(boot.flags)
    capacity = {
        "cpu": spec["cpus"] * 1000,
        "memory": int(spec["memoryGiB"] * 1024 * _KERNEL_LEAVES) * 2**20,
        "ephemeral-storage": _DISK,
        "pods": int(flags.get("max-pods", 110)),
    }
    reserved = _reserved(flags, capacity)
    own = {"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux"}
    return Machine(
        capacity,
        {resource: amount - reserved[resource] for resource, amount in capacity.items()},
        spec["providerID"],
        own | _pairs(flags.get("node-labels", "")) | dict(cloud_labels),
        boot.taints,
        Internals(
            {GPU: spec["gpus"]} if spec.get("gpus") else {},
            topology=_topology(spec, flags, capacity["memory"], reserved),
        ),
    )


def _reserved(flags: Mapping[str, str], capacity: Mapping[str, int]) -> dict[str, int]:
    reserved = dict.fromkeys(capacity, 0)
    for flag in ("kube-reserved", "system-reserved"):
        for resource, amount in _pairs(flags.get(flag, "")).items():
            reserved[resource] += parse_amount(resource, amount)
    for signal, level in _pairs(flags.get("eviction-hard", _EVICTION).replace("<", "=")).items():
        if resource := _SIGNALS.get(signal, ""):
            share = level.endswith("%") and int(capacity[resource] * float(level[:-1]) / 100)
            reserved[resource] += share or parse_amount(resource, level)
    return reserved


def _topology(spec: Object, flags: Mapping[str, str], memory: int, reserved: Mapping[str, int]) -> Topology:
    count = spec.get("numaZones", 1)
    cpus, cards = spec["cpus"] // count, spec.get("gpus", 0) // count
    zones = tuple(
        Zone(cpus, memory // count, 0 if index else reserved["memory"], devices={GPU: cards} if cards else {})
        for index in range(count)
    )
    fields: dict[str, Any] = {
        "zones": zones,
        "threadsPerCore": 1 if cpus % 2 else 2,
        "reservedCpus": math.ceil(reserved["cpu"] / 1000),
        "policy": flags.get("topology-manager-policy", "none"),
        "scope": flags.get("topology-manager-scope", "container"),
        "staticCpus": flags.get("cpu-manager-policy") == "static",
        "staticMemory": flags.get("memory-manager-policy") == "Static",
    }
    given = _pairs(flags.get("cpu-manager-policy-options", ""))
    options = {field: given.get(name) == "true" for name, field in CPU_OPTIONS.items()}
    return msgspec.structs.replace(msgspec.convert(fields, Topology), **options)


def _pairs(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (each.partition("=") for each in text.split(",") if each)}
