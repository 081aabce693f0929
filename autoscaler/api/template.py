"""The part of a NodePool that describes its nodes."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from autoscaler.api.base import SpecModel
from autoscaler.api.fields import Duration, DurationOrNever, LabelKey, LabelValue, Quantity
from autoscaler.labels import RESERVED
from scheduler.gpu.request import is_counted
from scheduler.model.selectors import requirement
from scheduler.numa.options import CPU_OPTIONS, TOPOLOGY_OPTIONS, check_for_pool


def _not_reserved(key: str) -> str:
    if key in RESERVED:
        raise ValueError(f"Kubestow sets {key} itself; remove it")
    return key


def _not_built_in(resource: str) -> str:
    if "/" not in resource and not resource.startswith("hugepages-"):
        raise ValueError(
            f"{resource!r} is neither hugepages-SIZE nor a name with a domain, like example.com/fpga"
        )
    return resource


PoolLabelKey = Annotated[LabelKey, AfterValidator(_not_reserved)]


class NodeRequirement(SpecModel):
    key: PoolLabelKey
    """A node label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"]
    """How the label is tested."""
    values: list[LabelValue] = []
    """One integer for the comparisons, and none for Exists and DoesNotExist."""
    min_values: int | None = Field(default=None, ge=1, le=50)
    """Each launch must be able to choose among at least this many values of the label."""

    @model_validator(mode="after")
    def _values_suit_operator(self) -> Self:
        requirement(self.key, self.operator, self.values)
        if self.operator == "In" and len(set(self.values)) < (self.min_values or 1):
            raise ValueError(f"In needs at least {self.min_values or 1} value(s) here")
        if self.operator in ("Exists", "DoesNotExist") and self.values:
            raise ValueError(f"{self.operator} takes no values")
        return self


class NodeTaint(SpecModel):
    key: LabelKey
    """The taint's key."""
    value: LabelValue = ""
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    """What it does to pods that do not tolerate it."""


class NodeClassRef(SpecModel):
    group: str = "kubestow.io"
    """The node class's API group."""
    kind: str = "EC2NodeClass"
    """The node class's kind."""
    name: str = Field(min_length=1)
    """The node class's name."""


class KubeletPolicies(SpecModel):
    topology_manager_policy: Literal["none", "best-effort", "restricted", "single-numa-node"] | None = None
    """How strictly the kubelet aligns a pod with NUMA zones."""
    topology_manager_scope: Literal["container", "pod"] | None = None
    """Whether it aligns each container or the whole pod."""
    topology_manager_policy_options: dict[str, str] = {}
    """Such as prefer-closest-numa-nodes. Unknown options are refused."""
    cpu_manager_policy: Literal["none", "static"] | None = None
    """With static, Guaranteed pods that ask for whole CPUs get their own."""
    cpu_manager_policy_options: dict[str, str] = {}
    """Such as full-pcpus-only. They need the static policy. Unknown and alpha options are refused."""
    memory_manager_policy: Literal["None", "Static"] | None = None
    """With Static, Guaranteed pods' memory is tied to NUMA zones."""

    @field_validator("topology_manager_policy_options")
    @classmethod
    def _topology_options(cls, options: dict[str, str]) -> dict[str, str]:
        check_for_pool(TOPOLOGY_OPTIONS, options)
        return options

    @field_validator("cpu_manager_policy_options")
    @classmethod
    def _cpu_options(cls, options: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        check_for_pool(CPU_OPTIONS, options)
        if options and info.data.get("cpu_manager_policy") != "static":
            raise ValueError(
                "the kubelet exits on them without cpuManagerPolicy: static; set it, or remove them"
            )
        return options


class NumaOverride(SpecModel):
    instance_types: list[str] = Field(min_length=1)
    """The instance types that have this layout."""
    zones: int = Field(ge=1, le=64)
    """The number of NUMA zones. CPUs, memory and GPUs are divided evenly among them."""


class GpuMemorySharing(SpecModel):
    unit: Literal["GiB", "MiB"] = "GiB"
    """The device plugin's --memory-unit."""


class Mig(SpecModel):
    strategy: Literal["single", "mixed"] = "mixed"
    """With single, slices appear as nvidia.com/gpu; with mixed, as nvidia.com/mig-PROFILE."""
    profiles: dict[LabelValue, Annotated[int, Field(ge=1, le=7)]] = Field(min_length=1)
    """How many slices of each profile, such as 1g.10gb, one card is cut into."""

    @model_validator(mode="after")
    def _single_has_one_profile(self) -> Self:
        if self.strategy == "single" and len(self.profiles) > 1:
            raise ValueError("the single strategy takes one profile")
        return self


class TimeSlicing(SpecModel):
    replicas: int = Field(ge=2, le=1000)
    """How many times each card or slice is advertised."""
    rename_by_default: bool = False
    """Whether the resource's name gains .shared."""
    fail_requests_greater_than_one: bool = False
    """Whether the plugin fails a container that asks for more than one replica."""


class Dra(SpecModel):
    pass


class Gpu(SpecModel):
    dra: Dra | None = None
    """Set to `{}` if the nodes run NVIDIA's DRA driver in place of the device plugin."""
    memory_sharing: GpuMemorySharing | None = None
    """The nodes run the gpushare device plugin and advertise aliyun.com/gpu-mem."""
    mig: Mig | None = None
    """The nodes' cards are cut into MIG slices."""
    time_slicing: TimeSlicing | None = None
    """NVIDIA's device plugin time-slices the cards."""

    @model_validator(mode="after")
    def _one_plugin(self) -> Self:
        if self.memory_sharing and (self.mig or self.time_slicing):
            raise ValueError("memorySharing cannot be combined with mig or timeSlicing")
        if self.dra is None:
            return self
        if self.memory_sharing or self.time_slicing:
            other = "memorySharing" if self.memory_sharing else "timeSlicing"
            raise ValueError(f"dra cannot be combined with {other}, which needs a device plugin; remove one")
        if self.mig and self.mig.strategy == "single":
            raise ValueError("dra cannot be combined with mig.strategy: single; remove the strategy")
        return self


class TemplateMetadata(SpecModel):
    labels: dict[PoolLabelKey, LabelValue] = {}
    """Labels of every node."""
    annotations: dict[str, str] = {}
    """Annotations of every node."""


class TemplateSpec(SpecModel):
    node_class_ref: NodeClassRef | None = None
    """How to launch the nodes. Needed on AWS and with Cluster API."""
    requirements: list[NodeRequirement] = Field(default=[], max_length=100)
    """What a node's labels must satisfy. A label of your own gets the value that its pods ask for."""
    include: list[Literal["Burstable", "Metal", "FractionalGPU", "OldGeneration"]] = []
    """Kinds of instance type that are otherwise used only where a requirement names them."""
    taints: list[NodeTaint] = []
    """Taints that pods must tolerate."""
    startup_taints: list[NodeTaint] = []
    """Taints that an agent removes, as `readiness.k8s.io/*` are. Planning disregards them; binding waits."""
    expire_after: DurationOrNever = "720h"
    """The age at which a node is replaced, or Never."""
    termination_grace_period: Duration | None = None
    """The longest that a drain may take, whatever budgets and do-not-disrupt say. Unlimited if unset."""
    extra_resources: dict[Annotated[LabelKey, AfterValidator(_not_built_in)], Quantity] = {}
    """What each node advertises beyond its instance type's resources. Hugepages come out of its memory."""
    kubelet: KubeletPolicies = Field(default_factory=KubeletPolicies)
    """The kubelet's topology, CPU and memory manager policies."""
    numa: list[NumaOverride] = []
    """NUMA layouts that override the built-in table."""
    gpu: Gpu = Field(default_factory=Gpu)
    """How the nodes' device plugin or DRA driver presents their GPUs."""

    @model_validator(mode="after")
    def _cards_are_handed_out_once(self) -> Self:
        for name in self.extra_resources if self.gpu.dra is not None else ():
            if is_counted(name) and name.startswith("nvidia.com/"):
                raise ValueError(f"gpu.dra cannot be combined with {name} in extraResources; remove one")
        return self


class Template(SpecModel):
    metadata: TemplateMetadata = Field(default_factory=TemplateMetadata)
    """The nodes' labels and annotations."""
    spec: TemplateSpec = Field(default_factory=TemplateSpec)
    """What the nodes are."""
