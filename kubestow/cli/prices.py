"""--prices, and the one place that chooses a catalog for the commands that change nothing."""

from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cloud.ec2.offline import regions_of
from cloud.offerings import Catalog
from cloud.provider import CloudError
from cloud.registry import PROVIDERS
from kubestow.cli.errors import UserError, user_errors
from kubestow.cli.options import offline_catalog
from kubestow.cli.provider_flags import ProviderFlags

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
        help="Where prices come from. By default those that the controller has stored in the cluster, "
        "if a cluster is read and has them, and else the built-in table.",
    ),
]


def load_catalog(
    source: PriceSource | None,
    file: Path | None,
    snapshot: "Snapshot | None" = None,
    zones: Iterable[str] = (),
) -> Catalog:
    """For --prices and --catalog. A cloud is asked about the region with most nodes, or most of `zones`."""
    from autoscaler.node_prices import offering_key_of
    from scheduler.model.node import Node

    if source and file:
        raise UserError(f"--prices {source} and --catalog both name prices; give only one")
    if file or source == _BUILT_IN:
        return offline_catalog(file)
    if source and source != _CLUSTER:
        nodes = snapshot.cluster.all(Node).values() if snapshot else ()
        return _from_cloud(source, Counter([*zones, *(offering_key_of(node)[1] for node in nodes)]))
    if source and not (snapshot and snapshot.live):
        snapshot = _current_cluster()
    if snapshot and (stored := _stored(snapshot, anywhere=bool(source))):
        return stored
    if source:
        raise UserError(
            "--prices cluster found no stored prices. They need a cluster in which Kubestow launches "
            "nodes, and the right to list the ConfigMap kubestow-catalog"
        )
    if snapshot and snapshot.claims:
        snapshot.assume(
            "Prices are from the built-in table, because the controller's own could not be read from the "
            "ConfigMap kubestow-catalog. If it has --catalog, pass that too; on AWS, use --prices aws."
        )
    return offline_catalog(None)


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
    from kubestow.kube.errors import KubeError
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


def _from_cloud(cloud: str, zones: Counter[str]) -> Catalog:
    regions = regions_of(zones)
    region = regions[max(regions, key=zones.__getitem__)] if regions else ""
    return fetch_catalog(cloud, ProviderFlags({"region": region}))


def fetch_catalog(cloud: str, flags: ProviderFlags, price_list: Path | None = None) -> Catalog:
    """From the cloud itself, or the offline one if the cloud has no other."""
    import asyncio

    if (read := catalog_reader(cloud, flags, price_list)) is None:
        return offline_catalog(price_list)
    with user_errors(CloudError):
        return asyncio.run(read())


def with_reservations(catalog: Catalog, cloud: str, flags: ProviderFlags) -> Catalog:
    """With all that the cloud has, whichever node class selects them."""
    import asyncio

    plugin = flags.choose(cloud)
    if plugin is None or (fetch := plugin.fetch_reservations) is None:
        raise UserError("--capacity-type reserved needs a --cloud that has capacity reservations")

    async def read() -> Catalog:
        with flags.inputs(plugin, None, None) as inputs:
            return catalog.with_reservations(await fetch(inputs))

    with user_errors(CloudError):
        return asyncio.run(read())


def catalog_reader(
    cloud: str, flags: ProviderFlags, price_list: Path | None
) -> Callable[[], Coroutine[None, None, Catalog]] | None:
    """None for a cloud without prices of its own. No provider is opened, so nothing can be launched."""
    plugin = flags.choose(cloud)
    if plugin is None or (fetch := plugin.fetch_catalog) is None:
        return None

    async def read() -> Catalog:
        with flags.inputs(plugin, None, price_list) as inputs:
            return await fetch(inputs)

    return read
