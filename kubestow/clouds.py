"""The clouds that `--cloud` can name. Each is imported only when it is chosen."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cloud.offerings import Catalog
from cloud.provider import Provider
from kubestow.kube.client import Client

if TYPE_CHECKING:
    from cloud.aws.options import AwsOptions


async def _idle() -> None:
    await asyncio.Event().wait()


@dataclass(frozen=True, slots=True)
class Cloud:
    provider: Provider
    needs_node_class: bool = False
    run: Callable[[], Awaitable[None]] = _idle
    """What the cloud itself has to keep running, in one instance of the controller."""


def simulated(client: Client, catalog: Catalog) -> Cloud:
    from kubestow.simulation.cloud import SimulatedCloud

    cloud = SimulatedCloud(client, catalog)
    return Cloud(cloud.provider, run=cloud.run)


def aws(options: "AwsOptions") -> Cloud:
    from cloud.aws.provider import AwsProvider

    return Cloud(AwsProvider(options), needs_node_class=True)
