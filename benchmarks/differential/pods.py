"""Random pods that use every option of the filters and scores, apart from volumes."""

from benchmarks.differential import nodes
from benchmarks.differential.dice import Dice, Object, expression, manifest
from scheduler.model.node import HOSTNAME, ZONE

NAMESPACES = {"red": {"team": "x"}, "green": {"team": "x", "tier": "prod"}, "blue": {"team": "y"}}
APPS = tuple(f"app{number}" for number in range(8))
RUNTIME_CLASS = "boxed"
_TOPOLOGIES = (HOSTNAME, HOSTNAME, ZONE, "rack")
_POLICIES = ("Honor", "Ignore")


def pod(dice: Dice, name: str, node_names: list[str]) -> Object:
    app = dice.choice(APPS)
    labels = dice.maybe(0.95, app=app) | dice.maybe(0.7, rev=dice.choice("12"))
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": True}
    affinity = {
        **dice.maybe(0.25, nodeAffinity=nodes.node_affinity(dice, node_names)),
        **dice.maybe(0.2, podAffinity=_pod_affinity(dice, app, _TOPOLOGIES, 0.6)),
        **dice.maybe(0.2, podAntiAffinity=_pod_affinity(dice, app, (HOSTNAME,) * 8 + _TOPOLOGIES, 0.45)),
    }
    spec = {
        **_containers(dice),
        **dice.maybe(0.1, nodeSelector=nodes.node_selector(dice)),
        **dice.maybe(0.35, tolerations=[nodes.toleration(dice) for _ in range(dice.randint(1, 2))]),
        **dice.maybe(
            0.3, topologySpreadConstraints=[_spread(dice, app, k) for k in dice.some(_TOPOLOGIES[1:])]
        ),
        **dice.maybe(0.06, runtimeClassName=RUNTIME_CLASS),
        **dice.maybe(0.05, hostNetwork=True),
        "affinity": affinity,
    }
    meta = {"labels": labels, **dice.maybe(0.4, ownerReferences=[owner])}
    return manifest("Pod", name, dice.choice(list(NAMESPACES)), meta, spec=spec)


def resize_status(dice: Dice, spec: Object) -> Object:
    """The status of a running pod whose resources are being changed in place."""

    def statuses(containers: list[Object]) -> list[Object]:
        return [
            {"name": each["name"], "image": each["image"], "imageID": "", "ready": True, "restartCount": 0}
            | dice.maybe(0.8, resources={"requests": _amounts(dice, 3)})
            | dice.maybe(0.7, allocatedResources=_amounts(dice, 3))
            for each in containers
        ]

    pending = {
        "type": "PodResizePending",
        "status": "True",
        "reason": dice.choice(("Infeasible", "Deferred")),
    }
    return {
        "phase": "Running",
        "containerStatuses": statuses(spec["containers"]),
        "initContainerStatuses": statuses(spec["initContainers"]),
        **dice.maybe(0.6, conditions=[pending]),
    }


def _containers(dice: Dice) -> Object:
    ports = dice.sample((80, 443, 53, 9000, 9001, 9002), 5)
    regular = [_container(dice, f"c{n}", ports.pop()) for n in range(dice.choice((1, 1, 2)))]
    init = [
        _container(dice, f"i{n}", ports.pop()) | dice.maybe(0.5, restartPolicy="Always")
        for n in range(dice.choice((0, 0, 0, 0, 1, 3)))
    ]
    if not dice.chance(0.08):
        return {"containers": regular, "initContainers": init}
    for container in regular + init:
        container["resources"] = dice.maybe(0.5, requests={"cpu": "20m", "memory": "16Mi"})
    whole = dice.choice(({"cpu": "700m"}, {"memory": "1Gi"}, {"cpu": "2500m", "memory": "512Mi"}))
    return {
        "containers": regular,
        "initContainers": init,
        "resources": {dice.choice(("requests", "limits")): whole},
    }


def _container(dice: Dice, name: str, port: int) -> Object:
    requests = _amounts(dice, 12 if dice.chance(0.08) else 1)
    requests |= dice.maybe(0.08, **{"ephemeral-storage": dice.choice(("1Gi", "9Gi"))})
    limits = dice.maybe(0.04, **{nodes.GPU: dice.choice("012")}) | dice.maybe(0.03, **{nodes.WIDGET: "1"})
    if "cpu" in requests:
        limits |= dice.maybe(0.02, **{nodes.HUGE_PAGES: "32Mi"})
    listener = {
        "containerPort": port,
        **dice.maybe(0.7, hostPort=port),
        **dice.maybe(0.3, protocol="UDP"),
        **dice.maybe(0.5, hostIP=dice.choice(("0.0.0.0", "127.0.0.1", "127.0.0.2"))),
    }
    return {
        "name": name,
        "image": dice.choice((*nodes.IMAGES, "db", "other")),
        "resources": {"requests": requests, "limits": limits},
        **dice.maybe(0.12, ports=[listener]),
    }


def _amounts(dice: Dice, scale: int) -> Object:
    cpu, memory = dice.choice((0, 50, 100, 250, 500)) * scale, dice.choice((0, 64, 200, 700)) * scale
    return dice.maybe(0.8, cpu=f"{cpu}m") | dice.maybe(0.8, memory=f"{memory}Mi")


def _selecting(dice: Dice, app: str) -> Object:
    """A labelSelector, which may be missing or empty, and perhaps matchLabelKeys."""
    if dice.chance(0.04):
        return dice.maybe(0.5, labelSelector={})
    expressions = (
        expression("app", "In", *dice.some(APPS)),
        expression("app", "NotIn", *dice.sample(APPS, 6)),
        expression("app", "DoesNotExist"),
    )
    by_label = {"matchLabels": {"app": app if dice.chance(0.7) else dice.choice(APPS)}}
    selector = by_label if dice.chance(0.75) else {"matchExpressions": [dice.choice(expressions)]}
    return {"labelSelector": selector, **dice.maybe(0.25, matchLabelKeys=["rev"])}


def _pod_affinity(dice: Dice, app: str, topologies: tuple[str, ...], required: float) -> Object:
    def term() -> Object:
        selecting = _selecting(dice, app)
        if "matchLabelKeys" in selecting and dice.chance(0.4):
            selecting["mismatchLabelKeys"] = selecting.pop("matchLabelKeys")
        scope = dice.choice(
            ({}, {"matchLabels": {"team": "x"}}, {"matchExpressions": [expression("tier", "Exists")]})
        )
        return {
            "topologyKey": dice.choice(topologies),
            **selecting,
            **dice.maybe(0.2, namespaces=dice.some(list(NAMESPACES))),
            **dice.maybe(0.2, namespaceSelector=scope),
        }

    count = dice.choice((1, 1, 1, 2))
    preferred = [{"weight": dice.randint(1, 100), "podAffinityTerm": term()} for _ in range(count)]
    return {
        **dice.maybe(required, requiredDuringSchedulingIgnoredDuringExecution=[term() for _ in range(count)]),
        **dice.maybe(0.5, preferredDuringSchedulingIgnoredDuringExecution=preferred),
    }


def _spread(dice: Dice, app: str, key: str) -> Object:
    hard = dice.chance(0.65)
    return {
        "topologyKey": key,
        "maxSkew": dice.choice((1, 1, 2, 3)),
        "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
        **_selecting(dice, app),
        **dice.maybe(0.3 if hard else 0, minDomains=dice.randint(1, 6)),
        **dice.maybe(0.4, nodeAffinityPolicy=dice.choice(_POLICIES)),
        **dice.maybe(0.4, nodeTaintsPolicy=dice.choice(_POLICIES)),
    }
