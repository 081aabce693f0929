"""The providers that --cloud can name. Nothing else imports one."""

from cloud.aws.plugin import AWS
from cloud.cluster_api.plugin import CLUSTER_API
from cloud.plugin import NodeClassType, ProviderPlugin
from cloud.simulated.plugin import SIMULATED

PROVIDERS: dict[str, ProviderPlugin] = {each.name: each for each in (AWS, CLUSTER_API, SIMULATED)}

LABEL_PREFIXES = tuple({prefix for each in PROVIDERS.values() for prefix in each.label_prefixes})
CHOSEN_LABELS = frozenset(key for each in PROVIDERS.values() for key in each.chosen_labels)
RESERVATION_LABELS = frozenset(key for each in PROVIDERS.values() for key in each.reservation_labels)
GPU_MODEL_LABELS = frozenset(key for each in PROVIDERS.values() for key in each.gpu_model_labels)


def node_class_types() -> list[NodeClassType]:
    return [each.node_class() for each in PROVIDERS.values() if each.node_class]
