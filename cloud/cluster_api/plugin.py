"""What the program knows of the provider for Cluster API."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cloud.cluster_api.instance_type import GROUP_LABEL, GroupType
from cloud.cluster_api.objects import GROUP
from cloud.cluster_api.rights import CLONED_KINDS, cluster_named_by, management_rules
from cloud.findings import Finding
from cloud.offerings import Catalog
from cloud.plugin import (
    ManagementAccess,
    NodeClassType,
    ProviderFlag,
    ProviderInputs,
    ProviderManifest,
    ProviderPlugin,
    TypesAsObjects,
)
from cloud.provider import AccessError, Provider

if TYPE_CHECKING:
    from cloud.cluster_api.management import Management


def _management(inputs: ProviderInputs) -> "Management":
    from cloud.cluster_api.management import Management

    if inputs.price_list is not None:
        raise AccessError(
            "--catalog has no use with Cluster API; give each MachineDeployment kubestow.io/price"
        )
    namespace, name = cluster_named_by(inputs.flags, needs_name=True)
    kubeconfig = inputs.flags.get("management-kubeconfig")
    return Management(inputs.connect(Path(kubeconfig) if kubeconfig else None), namespace, name)


def _open(inputs: ProviderInputs) -> Provider:
    from cloud.cluster_api.provider import ClusterApiProvider

    return ClusterApiProvider(_management(inputs), inputs.connect(None))


def _node_class() -> NodeClassType:
    from cloud.cluster_api.nodeclass import CLUSTER_API_NODE_CLASS

    return CLUSTER_API_NODE_CLASS


async def _fetch_catalog(inputs: ProviderInputs) -> Catalog:
    from cloud.cluster_api.provider import ClusterApiProvider

    has_nodes = inputs.has_cluster or "management-kubeconfig" not in inputs.flags
    return await ClusterApiProvider(
        _management(inputs), inputs.connect(None) if has_nodes else None
    ).catalog()


async def _check(inputs: ProviderInputs) -> list[Finding]:
    from cloud.cluster_api.checks import examine_management

    return await examine_management(_management(inputs), inputs.connect(None))


async def _narrowest_flags(inputs: ProviderInputs) -> Mapping[str, str]:
    from cloud.cluster_api.checks import cloned_kinds

    kinds = await cloned_kinds(management := _management(inputs), inputs.connect(None))
    flags = {"cluster-name": management.cluster_name, "cluster-namespace": management.namespace}
    return flags | ({CLONED_KINDS: ",".join(kinds)} if kinds else {})


def _reads(group: str, kind: str) -> bool:
    """A provider's templates may be of any group."""
    return group == GROUP or kind == "MachineDeployment" or kind.endswith("Template")


def _catalog_from(
    manifests: Sequence[ProviderManifest], selections: Sequence[Hashable], flags: Mapping[str, str]
) -> tuple[Catalog, list[str]] | None:
    from cloud.cluster_api.manifests import catalog_from

    return catalog_from(manifests, selections, flags)


_CLUSTER_FLAGS = (
    ProviderFlag(
        "cluster-name",
        "With Cluster API, the name of the Cluster object.",
        required_because="the name of its Cluster object",
        for_catalog=True,
    ),
    ProviderFlag("cluster-namespace", "With Cluster API, its namespace, if not default.", for_catalog=True),
)
_KINDS_FLAG = ProviderFlag(
    CLONED_KINDS,
    "With Cluster API, allow only the machines and bootstrap configurations of these CRDs.",
    metavar="CRD,...",
)
_BESIDE_CLUSTER_AUTOSCALER = Finding(
    "warning",
    "Cluster Autoscaler",
    "Cluster Autoscaler does not count Kubestow's Machines, so a MachineDeployment that both use "
    "can exceed its maximum",
    "Stop it, or give each its own groups, with --node-group-auto-discovery and machineDeploymentSelector.",
)

CLUSTER_API = ProviderPlugin(
    name="cluster-api",
    open=_open,
    rbac_purpose="Cluster API's node classes",
    flags=(
        *_CLUSTER_FLAGS,
        ProviderFlag(
            "management-kubeconfig",
            "With Cluster API, the cluster that runs it, if that is another.",
            metavar="FILE",
            for_catalog=True,
        ),
    ),
    node_class=_node_class,
    label_prefixes=(GROUP_LABEL,),
    instance_type=GroupType,
    check=_check,
    fetch_catalog=_fetch_catalog,
    types_as_objects=TypesAsObjects("MachineDeployment", _reads, _catalog_from),
    management=ManagementAccess(
        "management-kubeconfig", (*_CLUSTER_FLAGS, _KINDS_FLAG), management_rules, _narrowest_flags
    ),
    beside_rivals=(_BESIDE_CLUSTER_AUTOSCALER,),
    why_no_shadow=(
        "the nodes that MachineDeployments run themselves do not name their group, "
        "so today's bill is unknown. `kubestow plan --prices cluster-api` shows what would be launched"
    ),
)
