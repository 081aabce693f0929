"""What the program knows of the provider for Cluster API."""

from pathlib import Path
from typing import TYPE_CHECKING

from cloud.cluster_api.instance_type import GROUP_LABEL, GroupType
from cloud.offerings import Catalog
from cloud.plugin import NodeClassType, ProviderFlag, ProviderInputs, ProviderPlugin
from cloud.provider import AccessError, Provider

if TYPE_CHECKING:
    from cloud.cluster_api.management import Management


def _management(inputs: ProviderInputs) -> "Management":
    from cloud.cluster_api.management import Management
    from cloud.cluster_api.values import is_label_value

    if inputs.price_list is not None:
        raise AccessError(
            "--catalog has no use with Cluster API; give each MachineDeployment kubestow.io/price"
        )
    name, namespace = inputs.flags.get("cluster-name", ""), inputs.flags.get("cluster-namespace", "default")
    for flag, value in (("cluster-name", name), ("cluster-namespace", namespace)):
        if not (value and is_label_value(value)):
            raise AccessError(f"--{flag} must be that of a Cluster object, not {value!r}")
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

    return await ClusterApiProvider(_management(inputs), None).catalog()


CLUSTER_API = ProviderPlugin(
    name="cluster-api",
    open=_open,
    rbac_purpose="Cluster API's node classes",
    flags=(
        ProviderFlag(
            "cluster-name",
            "With Cluster API, the name of the Cluster object.",
            required_because="the name of its Cluster object",
            for_catalog=True,
        ),
        ProviderFlag(
            "cluster-namespace", "With Cluster API, its namespace, if not default.", for_catalog=True
        ),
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
    fetch_catalog=_fetch_catalog,
)
