"""A MachineDeployment as an instance type, and the node class's choice among them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from cloud.cluster_api.kubelet import Flags, first_difference, settings_of
from cloud.cluster_api.objects import MAX_SIZE
from cloud.node_settings import KubeletSettings, NodeSettings
from cloud.offerings import InstanceType
from scheduler.model.selectors import Selector, matches
from scheduler.model.taints import Taint

GROUP_LABEL = "kubestow.io/machine-deployment"
"""On Machines and their Nodes."""
_HUGEPAGES = "hugepages-"


@dataclass(frozen=True, slots=True)
class GroupSelection:
    selector: Selector | None = None
    """None selects the groups that have a maximum size, as Cluster Autoscaler does."""

    def selects(self, labels: Mapping[str, str], *, has_maximum: bool) -> bool:
        return has_maximum if self.selector is None else matches(self.selector, labels)


@dataclass(frozen=True, slots=True)
class GroupType(InstanceType):
    has_own_kubelet: ClassVar[bool] = True
    count_setting: ClassVar[str] = f"the annotation {MAX_SIZE}"

    resources: tuple[tuple[str, int], ...] = ()
    """Its CPU, which may be a fraction, and what it has beside memory and pods."""
    own_taints: tuple[Taint, ...] = ()
    kubelet_flags: Flags = ()
    volume_limits: tuple[tuple[str, int], ...] = ()
    has_dra_gpus: bool = False
    deployment_labels: tuple[tuple[str, str], ...] = ()
    has_maximum: bool = False
    problem: str = ""
    """Why nothing is launched from it for now. It stays in the catalog, to price its nodes."""

    def _provider_labels(self) -> dict[str, str]:
        return {GROUP_LABEL: self.name}

    def taints(self) -> tuple[Taint, ...]:
        return self.own_taints

    def kubelet(self, settings: NodeSettings) -> KubeletSettings:
        return settings_of(self.kubelet_flags)

    def devices(self) -> dict[str, int]:
        return {name: amount for name, amount in self.resources if "/" in name}

    def attach_limits(self, settings: NodeSettings) -> dict[str, int]:
        return dict(self.volume_limits)

    def capacity(self, settings: NodeSettings) -> dict[str, int]:
        given = {name: amount for name, amount in self.resources if "/" not in name}
        return InstanceType.capacity(self, settings) | given

    def overhead(self, settings: NodeSettings, capacity: Mapping[str, int] | None = None) -> dict[str, int]:
        overhead = InstanceType.overhead(self, settings, capacity)
        overhead["memory"] += sum(amount for name, amount in self.resources if name.startswith(_HUGEPAGES))
        return overhead

    def why_unsuited(self, settings: NodeSettings) -> str:
        if self.problem:
            return self.problem
        if lacking := first_difference(settings.kubelet, self.kubelet(settings)):
            return (
                f"the pool asks for --{lacking}, and the group's kubelet is not known to run with it. "
                f"If it does, say so in the annotation kubestow.io/{lacking.partition('=')[0]}"
            )
        if self.has_dra_gpus and not settings.has_dra_driver:
            return "a DRA driver hands out its GPUs; set spec.template.spec.gpu.dra: {} in the pool"
        return ""

    def is_in(self, selection: Hashable) -> bool:
        if not isinstance(selection, GroupSelection):
            return True
        return selection.selects(dict(self.deployment_labels), has_maximum=self.has_maximum)
