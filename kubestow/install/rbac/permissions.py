"""What each feature needs from the API server. Roles are generated from this list, and `doctor` checks it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from cloud.plugin import ProviderPlugin, RbacRule
from cloud.registry import PROVIDERS
from kubestow.controller.leases import AUTOSCALER_LEASE, scheduler_lease
from kubestow.controller.settings import Settings
from kubestow.kube import resources as kinds
from kubestow.kube.decode.kinds import KINDS, ROOM_KINDS
from kubestow.kube.resources import Resource
from kubestow.kube.reviews import Permission
from kubestow.kube.state import CATALOG_STATE, INTERRUPTIONS_STATE, LEDGER_STATE, SHADOW_STATE, STATE_VERBS
from kubestow.providers.resources import autoscaler_resources, node_class_resource, resource_named
from scheduler.config.settings import MetricsProvider


@dataclass(frozen=True, slots=True)
class Feature:
    key: str
    """Its name in the chart's rules."""
    purpose: str
    needs: Callable[[Settings], Iterable[Permission]]
    without: str = ""
    """What happens without its permissions, if the controller can do without them."""


def features_of(
    settings: Settings, provider: ProviderPlugin | None, *, reviews_tokens: bool
) -> list[Feature]:
    """Those that a controller with these flags uses."""
    sources = (profile.metrics_source for profile in settings.configuration.profiles)
    used = [_SCHEDULING, _GANGS]
    if any(each and each.provider is MetricsProvider.METRICS_SERVER for each in sources):
        used.append(_NODE_LOAD)
    if reviews_tokens:
        used.append(_TOKEN_REVIEW)
    if provider is not None:
        used += (_AUTOSCALING, _STATE, _ROOM, _MIGRATION, _feature_of(provider))
    return used


def record_features() -> list[Feature]:
    return [_RECORDING, _RECORDING_OPTIONAL]


def shadow_features(*, reviews_tokens: bool) -> list[Feature]:
    return [*record_features(), _SHADOW_STATE, *[_TOKEN_REVIEW] * reviews_tokens]


def all_features() -> list[Feature]:
    return [
        _SCHEDULING,
        _GANGS,
        _NODE_LOAD,
        _TOKEN_REVIEW,
        _AUTOSCALING,
        _STATE,
        _ROOM,
        _MIGRATION,
        FROM_KARPENTER,
        *map(_feature_of, PROVIDERS.values()),
        *shadow_features(reviews_tokens=False),
    ]


def permissions_for(features: Iterable[Feature], settings: Settings) -> list[Permission]:
    return list(dict.fromkeys(each for feature in features for each in feature.needs(settings)))


def permissions_of(rules: Iterable[RbacRule]) -> list[Permission]:
    return [
        Permission(verb, resource_named(each.kind), each.subresource, each.namespace, each.name)
        for each in rules
        for verb in each.verbs.split()
    ]


def _may(
    verbs: str, resource: Resource, subresource: str = "", *, namespace: str = "", name: str = ""
) -> Iterator[Permission]:
    return (Permission(verb, resource, subresource, namespace, name) for verb in verbs.split())


def _lease(namespace: str, name: str) -> Iterator[Permission]:
    yield from _may("create", kinds.LEASES, namespace=namespace)  # RBAC cannot limit a create to one name.
    yield from _may("get update", kinds.LEASES, namespace=namespace, name=name)


def _stored(namespace: str, *names: str) -> Iterator[Permission]:
    for name in names:
        yield from _may(STATE_VERBS, kinds.CONFIG_MAPS, namespace=namespace, name=name)


def _scheduling(settings: Settings) -> Iterator[Permission]:
    for kind in KINDS:
        if not kind.only_for_disruption:
            yield from _may("list watch", kind.resource, namespace=kind.namespace or "")
    yield from _may("get delete", kinds.PODS)
    yield from _may("create", kinds.PODS, "binding")
    yield from _may("patch", kinds.PODS, "status")
    yield from _may("patch", kinds.PERSISTENT_VOLUMES)
    yield from _may("patch", kinds.PERSISTENT_VOLUME_CLAIMS)
    yield from _may("get create patch delete", kinds.RESOURCE_CLAIMS)
    yield from _may("patch", kinds.RESOURCE_CLAIMS, "status")
    yield from _may("patch", kinds.RESOURCE_CLAIMS, "binding")  # From 1.36, to write an allocation.
    yield from _may("create patch", kinds.EVENTS)
    if settings.configuration.leader_election.enabled:
        yield from _lease(*scheduler_lease(settings))


def _gangs(settings: Settings) -> Iterator[Permission]:
    for resource in (kinds.POD_GROUPS, kinds.VOLCANO_POD_GROUPS, kinds.NATIVE_POD_GROUPS):
        yield from _may("get", resource)
        yield from _may("patch", resource, "status")
    yield from _may("patch", kinds.VOLCANO_POD_GROUPS)  # Volcano's CRD has no status subresource.
    for resource in (kinds.SPARK_APPLICATIONS, kinds.LEADER_WORKER_SETS):
        yield from _may("get", resource)


def _recording(settings: Settings) -> Iterator[Permission]:
    for kind in KINDS:
        if not kind.optional:
            yield from _may("list watch", kind.resource, namespace=kind.namespace or "")


def _recording_optional(settings: Settings) -> Iterator[Permission]:
    for kind in KINDS:
        if kind.optional:
            yield from _may("list watch", kind.resource, namespace=kind.namespace or "")
    for resource in autoscaler_resources():
        yield from _may("list watch", resource)


def _token_review(settings: Settings) -> Iterator[Permission]:
    yield from _may("create", kinds.TOKEN_REVIEWS)
    yield from _may("create", kinds.SUBJECT_ACCESS_REVIEWS)


def _own_kind(verbs: str, resource: Resource) -> Iterator[Permission]:
    yield from _may(verbs, resource)
    yield from _may("patch", resource, "status")
    yield from _may("get", kinds.CUSTOM_RESOURCE_DEFINITIONS, name=str(resource))


def _autoscaling(settings: Settings) -> Iterator[Permission]:
    yield from _may("get patch delete", kinds.NODES)
    yield from _may("create", kinds.PODS, "eviction")
    yield from _may("patch", kinds.PODS)  # A surge takes a label off the old pod.
    for kind in KINDS:
        if kind.only_for_disruption and kind not in ROOM_KINDS:
            yield from _may("list watch", kind.resource)
    yield from _own_kind("list watch patch", kinds.NODE_POOLS)
    for own in (kinds.NODE_CLAIMS, kinds.CONSOLIDATION_REPORTS):
        yield from _own_kind("get list watch create patch delete", own)
    yield from _lease(settings.namespace, AUTOSCALER_LEASE)


def _room(settings: Settings) -> Iterator[Permission]:
    for kind in ROOM_KINDS:
        yield from _may("list watch", kind.resource)
    yield from _may("patch", kinds.PROVISIONING_REQUESTS, "status")
    yield from _may("patch", kinds.CAPACITY_BUFFERS, "status")


def _migration(settings: Settings) -> Iterator[Permission]:
    yield from _own_kind("list watch", kinds.MIGRATIONS)
    yield from _may("get list", kinds.KARPENTER_NODE_POOLS)  # To notice one that was left paused.


def _from_karpenter(settings: Settings) -> Iterator[Permission]:
    yield from _may("patch", kinds.KARPENTER_NODE_POOLS)  # A migration pauses the pool.
    yield from _may("list create", kinds.KARPENTER_NODE_CLAIMS)  # Reversing one launches first, too.


def _feature_of(provider: ProviderPlugin) -> Feature:
    def needs(settings: Settings) -> Iterator[Permission]:
        if provider.node_class:
            yield from _own_kind("list watch patch", node_class_resource(provider.node_class()))
        yield from permissions_of(provider.grants)

    return Feature(provider.name.upper(), provider.rbac_purpose, needs)


_SCHEDULING = Feature("SCHEDULING", "scheduling", _scheduling)
_GANGS = Feature(
    "GANGS",
    "the status of PodGroups, and the size of their later members",
    _gangs,
    without="no status is written, and sizes are guessed",
)
_NODE_LOAD = Feature("NODE_LOAD", "load-aware scoring", lambda _: _may("list", kinds.NODE_METRICS))
_TOKEN_REVIEW = Feature("TOKEN_REVIEW", "checking the tokens of readers", _token_review)
_AUTOSCALING = Feature("AUTOSCALING", "launching and removing nodes", _autoscaling)
_STATE = Feature(
    "STATE",
    "storing the cost ledger, the last prices and spot interruptions",
    lambda settings: _stored(settings.namespace, LEDGER_STATE, CATALOG_STATE, INTERRUPTIONS_STATE),
    without="they are lost at each restart",
)
_ROOM = Feature("ROOM", "ProvisioningRequests and CapacityBuffers", _room, without="they get no answer")
_MIGRATION = Feature("MIGRATION", "migrations", _migration, without="`kubestow migrate` does nothing")
FROM_KARPENTER = Feature("FROM_KARPENTER", "migrating Karpenter's pools", _from_karpenter)
"""Granted only on request, because it allows launching instances with Karpenter's credentials."""
_RECORDING = Feature("RECORDING", "following pods and nodes", _recording)
_RECORDING_OPTIONAL = Feature(
    "RECORDING_OPTIONAL", "following pools and add-ons", _recording_optional, without="those are left out"
)
_SHADOW_STATE = Feature(
    "SHADOW_STATE",
    "storing the totals",
    lambda settings: _stored(settings.namespace, SHADOW_STATE),
    without="they start from zero at each restart",
)
