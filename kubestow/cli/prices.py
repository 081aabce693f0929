"""--prices, and the one place that chooses a catalog for the commands that change nothing."""

from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cloud.ec2.offline import regions_of
from cloud.offerings import Catalog
from cloud.plugin import ProviderPlugin
from cloud.provider import CloudError
from cloud.registry import PROVIDERS
from kubestow.cli.errors import UserError, user_errors
from kubestow.cli.options import offline_catalog
from kubestow.cli.provider_flags import ProviderFlags
from kubestow.kube.errors import KubeError
from scheduler.parsing.source import InputError

if TYPE_CHECKING:
    from kubestow.offline.snapshot import Snapshot

_BUILT_IN, _CLUSTER = "built-in", "cluster"
if TYPE_CHECKING:
    PriceSource = str
else:
    _CLOUDS = [each.name for each in PROVIDERS.values() if each.fetch_catalog]
    PriceSource = StrEnum("PriceSource", {name: name for name in (_BUILT_IN, _CLUSTER, *_CLOUDS)})
PricesOption = Annotated[
    PriceSource | None,
    typer.Option(
        "--prices",
        help="Where prices come from. By default the input's own instance types, or those that the "
        "controller has stored in a cluster that is read, and else the built-in table.",
    ),
]


@dataclass(frozen=True, slots=True)
class PriceChoice:
    """The flags that bear on a catalog."""

    source: PriceSource | None = None
    file: Path | None = None
    flags: ProviderFlags = field(default_factory=lambda: ProviderFlags({}))
    kubeconfig: Path | None = None


def load_catalog(
    choice: PriceChoice, snapshot: "Snapshot", zones: Iterable[str] = (), recorded: Catalog | None = None
) -> Catalog:
    """A cloud is asked about the region with most nodes, or most of `zones`. `recorded` is a history's."""
    from kubestow.offline.manifests.own_types import provider_with_own_types

    source, plugin = choice.source, provider_with_own_types(snapshot)
    if source and choice.file:
        raise UserError(f"--prices {source} and --catalog both name prices; give only one")
    cloud = source or (plugin.name if plugin and snapshot.type_manifests else "")
    for name, takers in choice.flags.of_others(cloud):
        snapshot.warn(f"--{name} has no effect without --prices {takers}")
    if source or choice.file:
        catalog = _named(choice, snapshot, zones)
        if plugin and not _is_of(plugin, catalog):
            flag = f"--prices {source}" if source else "--catalog"
            raise UserError(f"{_about_types(plugin, f'{flag} has others')}. Leave it out")
        return catalog
    stored = recorded or _stored(snapshot, anywhere=False)
    if plugin:
        return _of_own_types(plugin, snapshot, choice.flags, stored)
    if snapshot.claims and not stored:
        snapshot.assume(
            "Prices are from the built-in table, because the controller's own could not be read from the "
            "ConfigMap kubestow-catalog. If it has --catalog, pass that too; on AWS, use --prices aws."
        )
    return stored or offline_catalog(None)


def _named(choice: PriceChoice, snapshot: "Snapshot", zones: Iterable[str]) -> Catalog:
    from autoscaler.node_prices import offering_key_of
    from scheduler.model.node import Node

    if choice.source in (None, _BUILT_IN):
        return offline_catalog(choice.file)
    if choice.source != _CLUSTER:
        nodes = snapshot.cluster.all(Node).values()
        seen = Counter([*zones, *(offering_key_of(node)[1] for node in nodes)])
        regions, values = regions_of(seen), choice.flags.values
        region = values.get("region") or (regions[max(regions, key=seen.__getitem__)] if regions else "")
        flags = ProviderFlags({**values, "region": region})
        flags.choose(str(choice.source), for_catalog=True, named_by="--prices")
        return fetch_catalog(str(choice.source), flags, None, choice.kubeconfig, has_cluster=snapshot.live)
    if stored := _stored(snapshot if snapshot.live else _current_cluster(), anywhere=True):
        return stored
    raise UserError(
        "--prices cluster found no stored prices. They need a cluster in which Kubestow launches "
        "nodes, and the right to list the ConfigMap kubestow-catalog"
    )


def _of_own_types(
    plugin: ProviderPlugin, snapshot: "Snapshot", flags: ProviderFlags, stored: Catalog | None
) -> Catalog:
    """The input's types, on top of those that the controller has stored."""
    from autoscaler.inventory import NodeClassSettings
    from kubestow.offline.manifests.own_types import classes_in_use

    assert plugin.types_as_objects is not None
    classes = filter(
        None, (snapshot.cluster.get(NodeClassSettings, name) for name in classes_in_use(snapshot))
    )
    selections = [each.settings.type_selection for each in classes]
    with user_errors(InputError):
        found = plugin.types_as_objects.catalog(
            snapshot.type_manifests, selections, flags.given(plugin.flags)
        )
    if found is None:
        if stored:
            return stored
        problem = _about_types(plugin, "none was read")
        remedy = f"Give them with -f, or use --prices {plugin.name}"
        if not snapshot.live:
            raise UserError(f"{problem}. {remedy}")
        snapshot.warn(f"No node can be priced or launched here: {problem}. Fix: {remedy}.")
        return Catalog({}, (), source="nowhere", has_real_zones=True)
    given, assumptions = found
    snapshot.assumptions += assumptions
    kept = [each for each in stored.offerings if each.key[0] not in given.types] if stored else []
    if not (stored and kept and _is_of(plugin, stored)):
        return given
    if stored.in_dollars != given.in_dollars:
        kind, priced = plugin.types_as_objects.kind, stored if stored.in_dollars else given
        raise UserError(
            f"of {stored.source} and {given.source}, only {priced.source} has a price for every {kind}. "
            f"Give prices in both or in neither, or give every {kind} with -f"
        )
    return replace(
        given,
        types={**stored.types, **given.types},
        offerings=(*kept, *given.offerings),
        source=f"{given.source}, on top of {stored.source}",
    )


def _is_of(plugin: ProviderPlugin, catalog: Catalog) -> bool:
    return all(isinstance(each, plugin.instance_type) for each in catalog.types.values())


def _about_types(plugin: ProviderPlugin, but: str) -> str:
    assert plugin.node_class is not None and plugin.types_as_objects is not None
    return (
        f"the instance types of a {plugin.node_class().kind} are {plugin.types_as_objects.kind}s, but {but}"
    )


def in_dollars(catalog: Catalog, command: str) -> Catalog:
    """For a command whose answer is a bill."""
    if not catalog.in_dollars:
        raise UserError(
            f"{command} works out a bill, but {catalog.source or 'the catalog'} has only cost units, "
            "which are not money. Give every instance type a price"
        )
    return catalog


def _current_cluster() -> "Snapshot":
    import asyncio

    from kubestow.kube.client import Client
    from kubestow.offline.live_cluster import read_stored_catalogs

    async def read() -> "Snapshot":
        async with Client.from_kubeconfig(None) as client:
            return await read_stored_catalogs(client)

    with user_errors(KubeError):
        return asyncio.run(read())


def _stored(snapshot: "Snapshot", *, anywhere: bool) -> Catalog | None:
    """Whoever has a namespace could put prices there, so another than the usual one must be asked for."""
    from kubestow.controller.settings import DEFAULT_NAMESPACE

    found = snapshot.stored_catalogs
    namespaces = [DEFAULT_NAMESPACE] if DEFAULT_NAMESPACE in found else sorted(found) if anywhere else []
    if len(namespaces) > 1:
        raise UserError(
            f"each of {', '.join(namespaces)} has a ConfigMap kubestow-catalog; delete all but one"
        )
    for namespace in namespaces:
        place = f"ConfigMap {namespace}/kubestow-catalog"
        try:
            catalog = found[namespace].catalog(each.instance_type for each in PROVIDERS.values())
        except ValueError as error:
            snapshot.warn(f"The stored prices are left out: {place} cannot be read: {error}")
        else:
            return replace(catalog, source=f"the controller's catalog in {place} ({catalog.source})")
    return None


def fetch_catalog(
    cloud: str,
    flags: ProviderFlags,
    price_list: Path | None = None,
    kubeconfig: Path | None = None,
    *,
    has_cluster: bool = False,
) -> Catalog:
    """From the cloud itself, or the offline one if the cloud has no other."""
    import asyncio

    if (read := catalog_reader(cloud, flags, price_list, kubeconfig, has_cluster=has_cluster)) is None:
        return offline_catalog(price_list)
    with user_errors(CloudError, KubeError):
        return asyncio.run(read())


def with_reservations(catalog: Catalog, cloud: str, flags: ProviderFlags) -> Catalog:
    """With all that the cloud has, whichever node class selects them."""
    import asyncio

    plugin = flags.choose(cloud, for_catalog=True)
    if plugin is None or (fetch := plugin.fetch_reservations) is None:
        raise UserError("--capacity-type reserved needs a --cloud that has capacity reservations")

    async def read() -> Catalog:
        with flags.inputs(plugin, None, None) as inputs:
            return catalog.with_reservations(await fetch(inputs))

    with user_errors(CloudError):
        return asyncio.run(read())


def catalog_reader(
    cloud: str,
    flags: ProviderFlags,
    price_list: Path | None,
    kubeconfig: Path | None = None,
    *,
    has_cluster: bool = False,
) -> Callable[[], Coroutine[None, None, Catalog]] | None:
    """None for a cloud without prices of its own. No provider is opened, so nothing can be launched."""
    plugin = flags.choose(cloud, for_catalog=True)
    if plugin is None or (fetch := plugin.fetch_catalog) is None:
        return None

    async def read() -> Catalog:
        with flags.inputs(plugin, kubeconfig, price_list, has_cluster=has_cluster) as inputs:
            return await fetch(inputs)

    return read
