"""The labels that Kubestow gives to nodes."""

from functools import lru_cache

from cloud.offerings import Offering
from cloud.registry import CHOSEN_LABELS, GPU_MODEL_LABELS, LABEL_PREFIXES, RESERVATION_LABELS
from scheduler.model.node import CATALOG_TYPE, HOSTNAME, INSTANCE_LABEL, INSTANCE_TYPE, REGION, ZONE
from scheduler.model.selectors import NodeSelector, equal_to

OURS = "kubestow.io/"
NODE_POOL = "kubestow.io/nodepool"
KARPENTER_NODE_POOL = "karpenter.sh/nodepool"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
REGISTERED = "karpenter.sh/registered"
INITIALIZED = "karpenter.sh/initialized"
OF_LIFECYCLE = {REGISTERED: "true", INITIALIZED: "true"}
"""Set as a node reaches each stage. Workloads that were written for Karpenter select on them."""
ARCH = "kubernetes.io/arch"
OS = "kubernetes.io/os"
GPU_PRODUCT = "nvidia.com/gpu.product"
GPU_CARDS = "nvidia.com/gpu.count"
GPU_CARD_MEMORY = "nvidia.com/gpu.memory"
OF_GPU_MODEL = (GPU_PRODUCT, GPU_CARDS, GPU_CARD_MEMORY)
"""Predicted for the models that are known. A pool may set them for the others."""

ALIASES = {
    "beta.kubernetes.io/arch": ARCH,
    "beta.kubernetes.io/os": OS,
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
}
"""Other spellings that real nodes carry, and that older workloads and volumes select on."""

OF_PLACE = {ZONE: ZONE, REGION: REGION} | {
    alias: key for alias, key in ALIASES.items() if key in (ZONE, REGION)
}
"""Each with the label that it repeats. Volumes depend on these, so what a cloud controller has set stays."""

RESERVED = frozenset({HOSTNAME, NODE_POOL, KARPENTER_NODE_POOL, "kubestow.io/nodeclaim", INSTANCE_LABEL})
"""A pool can neither set nor require these."""

_OF_OFFERING = frozenset(
    {
        ARCH,
        OS,
        INSTANCE_TYPE,
        CATALOG_TYPE,
        ZONE,
        REGION,
        CAPACITY_TYPE,
        "node.kubernetes.io/windows-build",
        *ALIASES,
    }
)


def describes_offering(key: str) -> bool:
    """Whether the label follows from what is bought, so that a pool can only choose among its values."""
    return key in _OF_OFFERING or (key.startswith(LABEL_PREFIXES) and key not in CHOSEN_LABELS)


def describes_reservation(key: str) -> bool:
    """Whether a node has the label only while it is in a capacity reservation."""
    return key in RESERVATION_LABELS


def describes_card(key: str) -> bool:
    """Whether the label tells a node's model of GPU, or its memory."""
    return ALIASES.get(key, key) in (INSTANCE_TYPE, GPU_PRODUCT, GPU_CARD_MEMORY, *GPU_MODEL_LABELS)


def with_aliases(labels: dict[str, str], offering: Offering) -> dict[str, str]:
    aliases = {**ALIASES, **offering.instance_type.label_aliases}
    return labels | {alias: labels[key] for alias, key in aliases.items() if key in labels}


@lru_cache(maxsize=1024)
def in_pool(name: str) -> NodeSelector:
    """Selects a pool's nodes, also in a cluster that Karpenter still runs."""
    return equal_to({NODE_POOL: name}), equal_to({KARPENTER_NODE_POOL: name})
