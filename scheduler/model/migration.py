"""The in-tree volume plugins that CSI drivers have taken over, and the zone labels of volumes."""

from dataclasses import dataclass, replace

from scheduler.model.node import REGION, ZONE
from scheduler.model.selectors import NodeSelector, Requirement
from scheduler.model.volumes import Volume

BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"
EBS_DRIVER = "ebs.csi.aws.com"


@dataclass(frozen=True, slots=True)
class InTreePlugin:
    name: str
    field: str
    """Its field in a pod's volume or a PersistentVolume."""
    driver: str
    zone_label: str = ""
    """The driver's own zone label, if migration rewrites a volume's affinity to it."""


_PLUGINS = (
    InTreePlugin(
        "kubernetes.io/aws-ebs", "awsElasticBlockStore", EBS_DRIVER, "topology.ebs.csi.aws.com/zone"
    ),
    InTreePlugin(
        "kubernetes.io/gce-pd", "gcePersistentDisk", "pd.csi.storage.gke.io", "topology.gke.io/zone"
    ),
    InTreePlugin("kubernetes.io/azure-disk", "azureDisk", "disk.csi.azure.com"),
    InTreePlugin(
        "kubernetes.io/cinder", "cinder", "cinder.csi.openstack.org", "topology.cinder.csi.openstack.org/zone"
    ),
    InTreePlugin("kubernetes.io/portworx-volume", "portworxVolume", "pxd.portworx.com"),
)
IN_TREE = {plugin.name: plugin for plugin in _PLUGINS}
IN_TREE_BY_FIELD = {plugin.field: plugin for plugin in _PLUGINS}


def csi_driver(driver_or_plugin: str) -> str:
    plugin = IN_TREE.get(driver_or_plugin)
    return driver_or_plugin if plugin is None else plugin.driver


def disk_handle(identity: str) -> str:
    """A disk's name as its driver knows it. An EBS volume may be written aws://ZONE/vol-ID."""
    return identity.rpartition("/")[2] if identity.startswith("aws://") else identity


def listed_zones(label: str) -> frozenset[str] | None:
    """The zones of a label like a__b, or None if it is malformed."""
    zones = frozenset(zone.strip() for zone in label.split("__"))
    return None if "" in zones else zones


def migrated_affinity(volume: Volume) -> NodeSelector | None:
    """An in-tree volume's node affinity on the nodes where its plugin is migrated."""
    csi_zone = IN_TREE[volume.driver].zone_label
    if not csi_zone:
        return volume.node_affinity
    terms = volume.node_affinity or ((),)
    named = {each.key for term in terms for each in term}
    zone = next((key for key in (ZONE, BETA_ZONE) if key in named), None)
    if zone is None:
        zone = ZONE if ZONE in volume.labels else BETA_ZONE
        if zones := listed_zones(volume.labels.get(zone, "")):
            terms = tuple((*term, Requirement(csi_zone, zones)) for term in terms)
    renamed = {zone: csi_zone} | ({BETA_REGION: REGION} if zone == BETA_ZONE else {})
    return tuple(tuple(replace(each, key=renamed.get(each.key, each.key)) for each in term) for term in terms)
