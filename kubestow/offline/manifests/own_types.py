"""Finds the provider whose instance types are objects, if the input's pools use one, and those objects."""

from collections.abc import Iterable
from contextlib import suppress

from autoscaler.inventory import NodeClassSettings
from autoscaler.pool import Pool
from cloud.plugin import ProviderManifest, ProviderPlugin
from cloud.registry import PROVIDERS
from kubestow.offline.manifests.documents import Document
from kubestow.offline.manifests.pools import POOL_KINDS, add_pool_object
from kubestow.offline.snapshot import Snapshot
from scheduler.parsing.source import InputError

_BY_CLASS_KIND = {
    each.node_class().kind: each for each in PROVIDERS.values() if each.types_as_objects and each.node_class
}


def classes_in_use(snapshot: Snapshot) -> dict[str, str]:
    """Each name with its kind, where that is known. If no pool names any, all count."""
    kinds, named = (
        snapshot.node_class_kinds,
        {each.node_class for each in snapshot.cluster.all(Pool).values()},
    )
    return {name: kinds[name] for name in sorted(named - {""} or kinds) if name in kinds}


def provider_with_own_types(snapshot: Snapshot) -> ProviderPlugin | None:
    kinds = set(classes_in_use(snapshot).values())
    return _BY_CLASS_KIND.get(kinds.pop()) if len(kinds) == 1 else None


def may_describe_types(document: Document) -> bool:
    hooks = filter(None, (each.types_as_objects for each in _BY_CLASS_KIND.values()))
    return any(each.reads(document.group, document.kind) for each in hooks)


def add_type_manifests(snapshot: Snapshot, documents: Iterable[Document]) -> None:
    """Once the pools are in. Objects that no pool has a use for are not even read."""
    plugin, kinds = provider_with_own_types(snapshot), set(classes_in_use(snapshot).values())
    if len(kinds) > 1 and kinds & _BY_CLASS_KIND.keys():
        snapshot.warn(
            f"The pools use both {' and '.join(sorted(kinds))}, but a controller has one provider. "
            "Fix: Plan each provider's pools apart."
        )
    if plugin is None or plugin.types_as_objects is None or plugin.node_class is None:
        return
    for each in documents:
        if plugin.types_as_objects.reads(each.group, each.kind):
            body = each.body() | {"apiVersion": each.api_version, "kind": each.kind}
            snapshot.type_manifests.append(ProviderManifest(each.where, body, each.stored))
    node_class = plugin.node_class()
    for name in sorted(classes_in_use(snapshot).keys() - snapshot.cluster.all(NodeClassSettings).keys()):
        snapshot.cluster.put(NodeClassSettings(name, node_class.offline_settings(name, {}, {})))
        snapshot.assume(f"{node_class.kind} {name} is not in the input, so its spec is taken to be empty.")
    for pool in snapshot.cluster.all(Pool).values():
        if not pool.node_class:
            snapshot.warn(
                f"NodePool {pool.name} is planned with every {plugin.types_as_objects.kind}, "
                "but the controller launches nothing for it. Fix: Set spec.template.spec.nodeClassRef."
            )


def pools_and_types(recorded: Iterable[Document], given: Iterable[Document]) -> Snapshot:
    """Enough to choose a backtest's catalog by. The backtest itself says what is wrong with a pool."""
    snapshot, given = Snapshot(), list(given)
    for each in (*recorded, *given):
        if (each.group, each.kind) in POOL_KINDS:
            with suppress(InputError):
                add_pool_object(snapshot, each)
    snapshot.warnings.clear()
    add_type_manifests(snapshot, given)
    return snapshot
