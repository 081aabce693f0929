"""The one record that a provider fills in. The program learns all that it knows of a provider from it.

Every command loads the records, so they import what is heavy only inside their functions.
"""

from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cloud.findings import Finding
from cloud.kube_api import KindName, KubeApi, Object
from cloud.node_settings import NodeSettings
from cloud.offerings import Catalog, InstanceType
from cloud.provider import Provider
from cloud.reservations import CapacityReservation
from scheduler.model.selectors import Requirement

if TYPE_CHECKING:
    from pydantic import BaseModel


@dataclass(frozen=True, slots=True)
class ProviderFlag:
    """A flag of `run` and `doctor` that takes text. Providers that name the same one share it."""

    name: str
    help: str
    metavar: str = "NAME"
    required_because: str = ""
    """If set, it ends the message "--cloud X needs --NAME, "."""
    for_catalog: bool = False
    """Whether `catalog`, and the commands with --prices, take it too."""


@dataclass(frozen=True, slots=True)
class ProviderInputs:
    flags: Mapping[str, str]
    """Those of its flags that were given, by name."""
    price_list: Catalog | None
    """From --catalog."""
    connect: Callable[[Path | None], KubeApi]
    """Opens a client for that kubeconfig, or for the controller's own cluster. The program closes it."""
    has_cluster: bool = True
    """If not, the command was given no cluster, and `connect(None)` would open whichever is current."""


@dataclass(frozen=True, slots=True)
class RbacRule:
    """What RBAC must allow. `verbs` are separated by spaces. An empty namespace or name means all."""

    verbs: str
    kind: KindName
    subresource: str = ""
    namespace: str = ""
    name: str = ""


@dataclass(frozen=True, slots=True)
class ManagementAccess:
    """Of a provider whose machines are objects in a management cluster, which may be the controller's own."""

    kubeconfig_flag: str
    """The flag that names it, if it is another."""
    flags: tuple[ProviderFlag, ...]
    """Those of `rbac --management`."""
    rules: Callable[[Mapping[str, str]], Iterable[RbacRule]]
    """From those flags. Raises CloudError for a bad one."""
    narrowest_flags: Callable[[ProviderInputs], Awaitable[Mapping[str, str]]]
    """For `doctor`: those flags, set to allow no more than this cluster needs now."""


@dataclass(frozen=True, slots=True)
class ProviderManifest:
    where: str
    """Its file, kind and name, for errors."""
    body: Object
    stored: bool
    """Whether it was dumped from a cluster, where a fault in it stops nothing else."""


@dataclass(frozen=True, slots=True)
class TypesAsObjects:
    """Of a provider whose instance types are objects that its users write. No price list can stand in."""

    kind: str
    reads: Callable[[str, str], bool]
    """Whether an object of this API group and kind may bear on the catalog."""
    catalog: Callable[
        [Sequence[ProviderManifest], Sequence[Hashable], Mapping[str, str]], tuple[Catalog, list[str]] | None
    ]
    """From such objects, the `type_selection` of each node class in use, and the flags.

    It also gives what was assumed, or None if there is no type. Raises InputError.
    """


@dataclass(frozen=True, slots=True)
class KarpenterClass:
    """Karpenter's node class of the same kind, which `plan` reads and `import` converts."""

    group: str
    retired_kinds: tuple[str, ...]
    """Its predecessors, which are refused by name."""
    why_never_met: Callable[[Requirement], str]
    """Why no node would meet a requirement that works under Karpenter, or nothing."""
    missing_fields: Mapping[str, str]
    """Those of its spec that ours lacks, each with the money or capacity that is lost, if any is."""


@dataclass(frozen=True, slots=True)
class NodeClassType:
    """A custom resource in the group kubestow.io. Its CRD, RBAC, watch and finalizer follow from this."""

    kind: str
    description: str
    spec: "type[BaseModel]"
    status: "type[BaseModel]"
    """Without the conditions, which the controller adds."""
    conditions: tuple[str, ...]
    """Those that a `Fault` can name."""
    wide_columns: tuple[tuple[str, str], ...]
    """Each a heading and a JSON path, for `kubectl get -o wide`."""
    offline_settings: Callable[[str, Mapping[str, Any], Mapping[str, Any]], NodeSettings]
    """From a name, a spec and a status, without the cloud. May raise pydantic's ValidationError."""
    karpenter: KarpenterClass | None = None
    anonymous_spec: Callable[[Mapping[str, Any]], dict[str, Any]] = lambda spec: {}
    """For `record`: a spec with the same `offline_settings`, and no secret or name from the account."""
    anonymous_status: Callable[[Mapping[str, Any]], dict[str, Any]] = lambda status: {}
    """Likewise a status."""


@dataclass(frozen=True, slots=True)
class ProviderPlugin:
    name: str
    """The value of --cloud."""
    open: Callable[[ProviderInputs], Provider]
    """Its catalog's `InstanceType`s say what node each makes."""
    rbac_purpose: str
    """How `doctor` names its permissions: "has every permission for ..."."""
    grants: tuple[RbacRule, ...] = ()
    """Beyond those of its node class, and of launching and removing nodes."""
    flags: tuple[ProviderFlag, ...] = ()
    node_class: Callable[[], NodeClassType] | None = None
    """With one, every pool must name a node class."""
    label_prefixes: tuple[str, ...] = ()
    """How the keys of its offerings' labels start. A pool chooses among their values, and cannot set them."""
    chosen_labels: tuple[str, ...] = ()
    """The keys among those whose value is not the offering's, but is chosen for each launch."""
    reservation_labels: tuple[str, ...] = ()
    """The keys that a node has only while it is in a capacity reservation."""
    gpu_model_labels: tuple[str, ...] = ()
    """The keys by which a pod can say which GPUs will do."""
    check: Callable[[ProviderInputs], Awaitable[list[Finding]]] | None = None
    """For `doctor`. It changes nothing."""
    fetch_catalog: Callable[[ProviderInputs], Awaitable[Catalog]] | None = None
    """For `catalog --cloud` and `--prices`, which otherwise work offline."""
    fetch_reservations: Callable[[ProviderInputs], Awaitable[list[CapacityReservation]]] | None = None
    """For `catalog --capacity-type reserved`: all that are active, each counted by its unused instances."""
    instance_type: type[InstanceType] = InstanceType
    """The class of its catalog's types, to read a stored catalog with."""
    types_as_objects: TypesAsObjects | None = None
    management: ManagementAccess | None = None
    beside_rivals: tuple[Finding, ...] = ()
    """For `doctor`. Each counts only if the autoscaler that is its subject runs too."""
    why_no_shadow: str = ""
    """If set, it ends the message "--shadow cannot use --cloud X, because "."""


@dataclass(frozen=True, slots=True)
class Cloud:
    """An opened provider, as the controller is given it."""

    provider: Provider
    node_class: NodeClassType | None
