"""What node a MachineDeployment makes: by its templates, Cluster Autoscaler's annotations and ours."""

import difflib
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from cloud.cluster_api import kubeadm, kubelet, values
from cloud.cluster_api.instance_type import GROUP_LABEL, GroupType
from cloud.cluster_api.objects import MAX_SIZE, annotations_of, field, labels_of, machine_spec, name_of
from cloud.kube_api import Object
from cloud.node_settings import NodeSettings
from cloud.offerings import MIB, ON_DEMAND, SPOT, CapacityType, NumaZone, even_shares
from scheduler.model.label_syntax import is_label_key, label_value
from scheduler.model.node import HOSTNAME, REGION, ZONE
from scheduler.model.quantity import format_amount
from scheduler.model.taints import Taint

T = TypeVar("T")
OURS = "kubestow.io/"
PRICE = f"{OURS}price"
_THEIRS = "capacity.cluster-autoscaler.kubernetes.io/"
_AMOUNTS = {"cpu": "cpu", "memory": "memory", "ephemeral-disk": "ephemeral-storage", "maxPods": "pods"}
_KNOWN = {
    OURS: ("price", "zones", "numa-zones", "threads-per-core", *kubelet.READERS),
    _THEIRS: (*_AMOUNTS, "gpu-type", "gpu-count", "dra-driver", "csi-driver", "labels", "taints"),
}
_MOST = {"cpu": 8192_000, "memory": 2**48, "pods": 100_000}
_MOST_GPUS, _MOST_ZONES, _LEAST_MEMORY = 1024, 64, 64 * MIB
_GPU_MAKERS = {"nvidia.com/gpu": "nvidia", "amd.com/gpu": "amd", "habana.ai/gaudi": "habana"}
_NVIDIA_DRIVER = "gpu.nvidia.com"
_ARCH, _OS, _CAPACITY_TYPE = "kubernetes.io/arch", "kubernetes.io/os", "karpenter.sh/capacity-type"
_SYNCED_LABEL = re.compile(
    r"(node-role\.kubernetes\.io|(.+\.)?node-restriction\.kubernetes\.io|(.+\.)?node\.cluster\.x-k8s\.io)/"
)
_PASSING_TAINT = re.compile(
    r"node\.kubernetes\.io/|node\.cloudprovider\.kubernetes\.io/|node\.cluster\.x-k8s\.io/|readiness\.k8s\.io/"
    r"|(startup|ignore|status)-taint\.cluster-autoscaler\.kubernetes\.io/|.+/agent-not-ready"
)


@dataclass(frozen=True, slots=True)
class GroupDescription:
    machine: GroupType
    price: float | None
    capacity_type: CapacityType
    place: dict[str, str]
    """The zone and region labels, if the group's labels give them."""
    zones: dict[str, str]
    """The zone label of each failure domain that an annotation names."""
    notes: tuple[str, ...]
    """What was passed over."""


class _Annotations:
    def __init__(self, deployment: Object) -> None:
        self.given = {key: str(value).strip() for key, value in annotations_of(deployment).items()}

    def read(self, key: str, reader: Callable[[str], T], otherwise: T) -> T:
        with values.at(f"annotation {key}"):
            return reader(text) if (text := self.given.get(key)) else otherwise

    def unknown(self, prefix: str) -> Iterator[str]:
        for key in sorted(self.given):
            if key.startswith(prefix) and (name := key.removeprefix(prefix)) not in _KNOWN[prefix]:
                close = difflib.get_close_matches(name, _KNOWN[prefix], 1)
                yield f"annotation {key} is not known" + "".join(
                    f"; did you mean {prefix}{c}?" for c in close
                )


def maximum_of(deployment: Object) -> int | None:
    return _Annotations(deployment).read(MAX_SIZE, partial(values.whole_number, most=2**31 - 1), None)


def describe(deployment: Object, infrastructure: Object | None, bootstrap: Object | None) -> GroupDescription:
    """Raises ValueError, which names the annotation or field."""
    annotations = _Annotations(deployment)
    if misspelt := next(annotations.unknown(OURS), ""):
        raise ValueError(misspelt)
    notes = list(annotations.unknown(_THEIRS))
    resources = _resources(annotations, infrastructure)
    gpu_resource, gpus = _gpus(annotations, resources, notes)
    if gpu_resource:
        resources[gpu_resource] = gpus
    labels = _labels(annotations, deployment, infrastructure, bootstrap)
    flags = _kubelet_flags(annotations, bootstrap, resources.pop("pods", 0))
    vcpus, memory = math.ceil(resources["cpu"] / 1000), resources.pop("memory") // MIB
    place = {key: labels.pop(key) for key in (ZONE, REGION) if key in labels}
    is_spot = labels.pop(_CAPACITY_TYPE, SPOT if _asks_for_spot(infrastructure) else "") == SPOT
    model = re.match(r"(?:NVIDIA|Tesla)-([A-Za-z0-9]+)", labels.get("nvidia.com/gpu.product", ""))
    card_memory = labels.get("nvidia.com/gpu.memory", "")
    machine = GroupType(
        name=label_value(name_of(deployment)),
        arch=labels.pop(_ARCH),
        vcpus=vcpus,
        memory_mib=memory,
        threads_per_core=annotations.read(
            f"{OURS}threads-per-core", partial(values.whole_number, least=1, most=8), 2 - vcpus % 2
        ),
        gpu_count=gpus,
        gpu_manufacturer=_GPU_MAKERS.get(gpu_resource, ""),
        gpu_name=model[1].lower() if model else "",
        gpu_memory_mib=int(card_memory) if card_memory.isdecimal() and len(card_memory) < 8 else 0,
        numa=annotations.read(f"{OURS}numa-zones", partial(_numa, NumaZone(vcpus, memory, gpus)), None),
        extra_labels=tuple(sorted(labels.items())),
        resources=tuple(sorted(resources.items())),
        own_taints=_taints(annotations, deployment, bootstrap),
        kubelet_flags=flags,
        volume_limits=annotations.read(f"{_THEIRS}csi-driver", _volume_limits, ()),
        has_dra_gpus=bool(gpus) and annotations.given.get(f"{_THEIRS}dra-driver") == _NVIDIA_DRIVER,
        deployment_labels=tuple(sorted(labels_of(deployment).items())),
        has_maximum=maximum_of(deployment) is not None,
    )
    room = machine.allocatable(NodeSettings())
    if full := next((each for each in ("cpu", "memory") if not room[each]), ""):
        raise ValueError(f"its kubelet's reservations take all of its {full}; lower them")
    price = annotations.read(PRICE, _price, None)
    zones = annotations.read(f"{OURS}zones", _zone_names, dict[str, str]())
    return GroupDescription(machine, price, SPOT if is_spot else ON_DEMAND, place, zones, tuple(notes))


def _synced_labels(deployment: Object) -> dict[str, str]:
    """Those that Cluster API copies from a Machine to its Node."""
    given = labels_of(field(deployment, "spec", "template"))
    return {key: value for key, value in given.items() if _SYNCED_LABEL.match(key)}


def _resources(annotations: _Annotations, infrastructure: Object | None) -> dict[str, int]:
    found = {}
    for name, text in (field(infrastructure, "status", "capacity") or {}).items():
        if name in _AMOUNTS.values() or name.startswith("hugepages-") or "/" in name:
            with values.at(f"{field(infrastructure, 'kind')} status.capacity.{name}"):
                found[name] = values.amount(name, text, _MOST.get(name, 2**60))
    for key, name in _AMOUNTS.items():
        reader = partial(values.amount, name, most=_MOST.get(name, 2**60))
        found[name] = annotations.read(_THEIRS + key, reader, 0) or found.get(name, 0)
    if unknown := [_THEIRS + name for name in ("cpu", "memory") if not found[name]]:
        raise ValueError(f"its size is not known; give it the annotation {' and '.join(unknown)}")
    if found["memory"] < _LEAST_MEMORY:
        raise ValueError(f"its memory is {found['memory']:,} bytes; give {_THEIRS}memory a unit, as in 16Gi")
    return {name: amount for name, amount in found.items() if amount}


def _gpus(annotations: _Annotations, resources: dict[str, int], notes: list[str]) -> tuple[str, int]:
    """The resource that stands for them, which another maker's DRA driver has not, and how many there are."""
    count = annotations.read(f"{_THEIRS}gpu-count", partial(values.whole_number, most=_MOST_GPUS), 0)
    driver = annotations.given.get(f"{_THEIRS}dra-driver", "")
    reported = next((each for each in _GPU_MAKERS if each in resources), "")
    resource = annotations.read(f"{_THEIRS}gpu-type", _resource_name, reported)
    if driver == _NVIDIA_DRIVER:
        resource = next(iter(_GPU_MAKERS))
    count = count or min(resources.get(resource, 0), _MOST_GPUS)
    if count and not (resource or driver):
        notes.append(f"its GPUs are left out, because it lacks the annotation {_THEIRS}gpu-type")
        return "", 0
    return resource if count else "", count


def _resource_name(text: str) -> str:
    if not ("/" in text and is_label_key(text)):
        raise ValueError(f"{text!r} is not the name of a resource, such as nvidia.com/gpu")
    return text


def _labels(
    annotations: _Annotations, deployment: Object, infrastructure: Object | None, bootstrap: Object | None
) -> dict[str, str]:
    info = field(infrastructure, "status", "nodeInfo")
    labels = {
        _ARCH: str(field(info, "architecture") or "amd64"),
        _OS: str(field(info, "operatingSystem") or "linux"),
        **kubeadm.node_labels(bootstrap),
        **_synced_labels(deployment),
        **annotations.read(f"{_THEIRS}labels", values.labels, dict[str, str]()),
    }
    if (system := labels.pop(_OS)) != "linux":
        raise ValueError(f"its machines run {system}, and only Linux nodes are launched")
    return {key: value for key, value in labels.items() if key not in (HOSTNAME, GROUP_LABEL)}


def _taints(annotations: _Annotations, deployment: Object, bootstrap: Object | None) -> tuple[Taint, ...]:
    """The annotation takes the place of kubeadm's, which may include some that an agent removes."""
    lasting = (
        each for each in machine_spec(deployment).get("taints") or () if each.get("propagation") == "Always"
    )
    given = [Taint(each["key"], each.get("value", ""), each["effect"]) for each in lasting]
    given += annotations.read(
        f"{_THEIRS}taints", lambda text: list(values.taints(text)), kubeadm.node_taints(bootstrap)
    )
    return tuple({(t.key, t.effect): t for t in given if not _PASSING_TAINT.match(t.key)}.values())


def _kubelet_flags(annotations: _Annotations, bootstrap: Object | None, pods: int) -> kubelet.Flags:
    of_kubeadm, flags = kubeadm.kubelet_flags(bootstrap), {"max-pods": str(pods)} if pods else {}
    for flag, reader in kubelet.READERS.items():
        if text := annotations.given.get(OURS + flag):
            where = f"annotation {OURS}{flag}"
        elif text := of_kubeadm.get(flag):
            where = f"{kubeadm.TEMPLATE} kubeletExtraArgs {flag}"
        else:
            continue
        with values.at(where):
            reader(text)
        flags[flag] = text
    return tuple(sorted(flags.items()))


def _asks_for_spot(infrastructure: Object | None) -> bool:
    """As the providers for AWS, Azure and Google Cloud spell it."""
    spec = field(infrastructure, "spec", "template", "spec") or {}
    has_options = any(spec.get(each) is not None for each in ("spotMarketOptions", "spotVMOptions"))
    is_named = "Spot" in (spec.get("marketType"), spec.get("provisioningModel"))
    return has_options or is_named or spec.get("preemptible") is True


def _numa(whole: NumaZone, text: str) -> tuple[NumaZone, ...]:
    gpus = whole.gpus or 0
    if "=" not in text:
        count = values.whole_number(text, min(_MOST_ZONES, whole.vcpus), least=1)
        return tuple(
            map(NumaZone, *(even_shares(each, count) for each in (whole.vcpus, whole.memory_mib, gpus)))
        )
    zones = tuple(map(_numa_zone, values.items(text, ";")))
    if len(zones) > _MOST_ZONES:
        raise ValueError(f"it lists more than {_MOST_ZONES} zones")
    if (cpus := sum(each.vcpus for each in zones)) != whole.vcpus:
        raise ValueError(f"its zones have {cpus} CPUs, and the machine {whole.vcpus}")
    if (cards := sum(each.gpus or 0 for each in zones)) != gpus:
        raise ValueError(f"its zones have {cards} GPUs, and the machine {gpus}")
    if not math.isclose(memory := sum(each.memory_mib for each in zones), whole.memory_mib, rel_tol=0.1):
        listed, had = (format_amount("memory", each * MIB) for each in (memory, whole.memory_mib))
        raise ValueError(f"its zones have {listed} of memory, and the machine {had}")
    return zones


def _numa_zone(text: str) -> NumaZone:
    example = "cpu=16,memory=64Gi,gpus=1"
    given = values.pairs(text, example)
    if not {"cpu", "memory"} <= given.keys() <= {"cpu", "memory", "gpus"}:
        raise ValueError(f"{text!r} is not like {example}; put ; between zones")
    return NumaZone(
        values.whole_number(given["cpu"], _MOST["cpu"] // 1000, least=1),
        values.amount("memory", given["memory"], _MOST["memory"]) // MIB,
        values.whole_number(given.get("gpus", "0"), _MOST_GPUS),
    )


def _volume_limits(text: str) -> tuple[tuple[str, int], ...]:
    given = values.pairs(text, "ebs.csi.aws.com=25").items()
    return tuple((driver, values.whole_number(limit, 2**31 - 1)) for driver, limit in sorted(given))


def _zone_names(text: str) -> dict[str, str]:
    return {domain: label_value(zone) for domain, zone in values.pairs(text, "1=eastus-1").items()}


def _price(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]*)?|\.[0-9]+", text):
        raise ValueError(f"{text!r} is not a price; write dollars an hour, below 10000, like 0.42")
    return float(text)
