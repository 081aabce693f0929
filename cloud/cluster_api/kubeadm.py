"""What Kubestow knows of one bootstrap provider, kubeadm's: where its kubelet's flags and taints are."""

from collections.abc import Sequence

from cloud.cluster_api import values
from cloud.cluster_api.objects import field
from cloud.kube_api import Object
from scheduler.model.label_syntax import is_label_key, is_label_value
from scheduler.model.taints import Taint

TEMPLATE = "KubeadmConfigTemplate"
_ARGUMENTS, _TAINTS_FLAG = "kubeletExtraArgs", "register-with-taints"


def kubelet_flags(template: Object | None) -> dict[str, str]:
    """Empty for another provider's template."""
    given = field(_registration(template), _ARGUMENTS)
    # A map in v1beta1, and a list in v1beta2.
    flags = given.items() if isinstance(given, dict) else ((e["name"], e.get("value")) for e in given or ())
    return {name: str(value).strip() for name, value in flags if value is not None}


def node_labels(template: Object | None) -> dict[str, str]:
    """Without those whose value cloud-init fills in."""
    given = (each.partition("=") for each in values.items(kubelet_flags(template).get("node-labels", "")))
    return {key: value for key, _, value in given if is_label_key(key) and is_label_value(value)}


def node_taints(template: Object | None) -> list[Taint]:
    """Empty for another provider's template. Raises ValueError."""
    if flag := kubelet_flags(template).get(_TAINTS_FLAG):
        with values.at(f"{TEMPLATE} {_ARGUMENTS} {_TAINTS_FLAG}"):
            return list(values.taints(flag))
    given = field(_registration(template), "taints") or ()
    return [Taint(each["key"], each.get("value", ""), each["effect"]) for each in given]


def _registration(template: Object | None) -> object:
    is_kubeadms = field(template, "kind") == TEMPLATE
    return is_kubeadms and field(
        template, "spec", "template", "spec", "joinConfiguration", "nodeRegistration"
    )


def add_taints(config: Object, taints: Sequence[Taint]) -> None:
    """To a KubeadmConfig, so that its node has them from the start."""
    registration = config.setdefault("spec", {})
    for step in ("joinConfiguration", "nodeRegistration"):
        registration = registration.setdefault(step, {})
    ours = {(each.key, each.effect) for each in taints}
    kept = [each for each in registration.get("taints") or () if (each["key"], each["effect"]) not in ours]
    added = ({"key": t.key, "effect": t.effect} | ({"value": t.value} if t.value else {}) for t in taints)
    registration["taints"] = [*kept, *added]

    def with_ours(flag: str) -> str:
        own = (each for each in values.items(flag) if _identity(each) not in ours)
        return ",".join((*own, *(f"{each.key}={each.value}:{each.effect}" for each in taints)))

    # kubeadm lets this flag take the place of the list.
    flags = registration.get(_ARGUMENTS) or ()
    if isinstance(flags, dict):
        flags.update({_TAINTS_FLAG: with_ours(flags[_TAINTS_FLAG])} if _TAINTS_FLAG in flags else {})
        return
    for each in flags:
        if each["name"] == _TAINTS_FLAG:
            each["value"] = with_ours(each.get("value", ""))


def _identity(taint: str) -> tuple[str, str]:
    named, _, effect = taint.partition(":")
    return named.partition("=")[0], effect
