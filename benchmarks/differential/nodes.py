"""Random nodes, and the ways in which pods select and tolerate them."""

from benchmarks.differential.dice import Dice, Object, expression, manifest
from scheduler.model.migration import BETA_ZONE
from scheduler.model.node import HOSTNAME, ZONE

ZONES = ("a", "b", "c", "d")
EBS_ZONE = "topology.ebs.csi.aws.com/zone"
GPU, WIDGET, HUGE_PAGES = "nvidia.com/gpu", "example.com/widget", "hugepages-2Mi"
IMAGES = {"app:1": 300 * 2**20, "db:latest": 900 * 2**20, "tool:2": 60 * 2**20}
_LABELS = {ZONE: ZONES, "disk": ("ssd", "hdd"), "rack": ("1", "2", "3", "10", "x")}
_EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
_TAINTS = ("dedicated", "spot")


def node(dice: Dice, name: str) -> Object:
    labels = {key: dice.choice(values) for key, values in _LABELS.items() if dice.chance(0.9)}
    labels |= dice.maybe(0.97, **{HOSTNAME: name})
    if ZONE in labels:
        labels |= dice.maybe(0.8, **{EBS_ZONE: labels[ZONE]}) | dice.maybe(0.2, **{BETA_ZONE: labels[ZONE]})
    room = {
        "cpu": dice.choice(("2", "3920m", "8", "16")),
        "memory": dice.choice(("4Gi", "7500Mi", "16G", "64Gi")),
        "pods": dice.choice(("4", "12", "110", "110")),
        **dice.maybe(0.8, **{"ephemeral-storage": "20Gi"}),
        **dice.maybe(0.3, **{GPU: dice.choice("148")}),
        **dice.maybe(0.3, **{WIDGET: "3", HUGE_PAGES: "64Mi"}),
    }
    taints = [
        {"key": key, "value": dice.choice(("", "yes")), "effect": dice.choice(_EFFECTS)}
        for key in _TAINTS
        if dice.chance(0.15)
    ]
    images = [{"names": [image], "sizeBytes": size} for image, size in IMAGES.items() if dice.chance(0.3)]
    return manifest(
        "Node",
        name,
        meta={"labels": labels},
        spec={"taints": taints, "unschedulable": dice.chance(0.08)},
        status={"capacity": room, "allocatable": room, "images": images},
    )


def toleration(dice: Dice) -> Object:
    effect = dice.maybe(0.4, effect=dice.choice(_EFFECTS))
    if dice.chance(0.2):
        return {"operator": "Exists", **effect}
    key = dice.choice((*_TAINTS, "node.kubernetes.io/unschedulable"))
    return {"key": key, **dice.choice(({"operator": "Exists"}, {"value": "yes"}, {})), **effect}


def node_selector(dice: Dice) -> Object:
    return {key: dice.choice(_LABELS[key]) for key in dice.some(list(_LABELS))}


def node_affinity(dice: Dice, names: list[str]) -> Object:
    required = {"nodeSelectorTerms": [_term(dice, names) for _ in range(dice.randint(1, 2))]}
    preferred = [
        {"weight": dice.randint(1, 100), "preference": _term(dice, names)} for _ in range(dice.randint(1, 3))
    ]
    return {
        **dice.maybe(0.65, requiredDuringSchedulingIgnoredDuringExecution=required),
        **dice.maybe(0.5, preferredDuringSchedulingIgnoredDuringExecution=preferred),
    }


def _term(dice: Dice, names: list[str]) -> Object:
    fields = [
        expression("metadata.name", dice.choice(("In", "In", "NotIn")), dice.choice([*names, "gone"]))
        for _ in range(dice.choice((1, 1, 2)))
    ]
    expressions = [_requirement(dice) for _ in range(dice.randint(1, 2))]
    return dice.maybe(0.85, matchExpressions=expressions) | dice.maybe(0.2, matchFields=fields)


def _requirement(dice: Dice) -> Object:
    key = dice.choice(list(_LABELS))
    match operator := dice.choice(("In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")):
        case "Gt" | "Lt":
            return expression("rack", operator, dice.choice("123"))
        case "In" | "NotIn":
            return expression(key, operator, *dice.some(_LABELS[key]))
    return expression(key, operator)
