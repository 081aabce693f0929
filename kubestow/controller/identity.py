"""The cluster's identity, and the proof that an instance belongs to it.

It is the UID of kube-system, which cannot be deleted and which no copy keeps.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from cloud.provider import Instance
from kubestow.kube.client import Client, Object
from kubestow.kube.decode.nodes import provider_id_of
from kubestow.kube.errors import NotFound
from kubestow.kube.events import Reference
from kubestow.kube.resources import NAMESPACES, NODES
from kubestow.kube.timestamps import unix_time

NAMESPACE = "kube-system"
_CLOCK_SKEW_SECONDS = 60.0


@dataclass(frozen=True, slots=True)
class ClusterIdentity:
    uid: str
    annotations: Mapping[str, str]

    @property
    def reference(self) -> Reference:
        """For events about the whole cluster."""
        return Reference(NAMESPACES, NAMESPACE, self.uid)


async def read_identity(client: Client) -> ClusterIdentity:
    """Never kept, because a cluster can be rebuilt behind its address while the controller runs."""
    # A list, since every scheduler may list namespaces.
    found = await client.list(NAMESPACES, fields=f"metadata.name={NAMESPACE}")
    if not found:
        raise NotFound(404, f"The namespace {NAMESPACE}, whose UID identifies the cluster, does not exist")
    metadata = found[0]["metadata"]
    return ClusterIdentity(metadata["uid"], metadata.get("annotations", {}))


async def is_ours(
    client: Client, cluster_uid: str, instance: Instance, claim_uids: Collection[str | None], node_name: str
) -> bool:
    """Names prove nothing, since a backup carries them to another cluster. UIDs and kubelets do."""
    if instance.cluster_uid == cluster_uid:
        return True
    if not instance.cluster_uid and instance.claim_uid in claim_uids:
        return True
    node = await client.find(NODES, node_name) if node_name else None
    if node is None or provider_id_of(node) != instance.provider_id:
        return False
    conditions = node.get("status", {}).get("conditions", ())
    ready: Object = next((each for each in conditions if each["type"] == "Ready"), {})
    # In a copy of another cluster's Node, the last heartbeat is older than the object.
    heartbeat = unix_time(ready.get("lastHeartbeatTime"))
    created = unix_time(node["metadata"]["creationTimestamp"]) or 0.0
    if instance.cluster_uid:  # it is taken from another cluster only once its kubelet has come over
        return ready.get("status") == "True" and heartbeat is not None and heartbeat >= created
    return heartbeat is None or heartbeat >= created - _CLOCK_SKEW_SECONDS
