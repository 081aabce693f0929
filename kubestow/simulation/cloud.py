"""The simulated cloud as a controller uses it."""

import asyncio
from contextlib import suppress

from cloud.offerings import Catalog
from cloud.simulated.api import NAMESPACE, ApiFailure
from cloud.simulated.provider import SimulatedProvider
from cloud.simulated.settings import SETTINGS_NAME, read_settings
from cloud.simulated.simulation import simulate
from kubestow.kube.client import Client
from kubestow.simulation.access import ClientApi

_POLL_SECONDS = 1


class SimulatedCloud:
    """Give it a client of its own, so that its requests do not queue with the controller's."""

    def __init__(self, client: Client, catalog: Catalog) -> None:
        self._api = ClientApi(client)
        self.provider = SimulatedProvider(self._api, catalog)

    async def run(self) -> None:
        """Run the machines and kubelets until cancelled, except while another process does."""
        while True:
            await self._until_kubelets_are("controller")
            async with asyncio.TaskGroup() as tasks:
                simulation = tasks.create_task(simulate(self._api))
                await self._until_kubelets_are("external")
                simulation.cancel()

    async def _until_kubelets_are(self, whose: str) -> None:
        while True:
            with suppress(ApiFailure):
                if (
                    read_settings(await self._api.get("configmaps", NAMESPACE, SETTINGS_NAME)).kubelets
                    == whose
                ):
                    return
            await asyncio.sleep(_POLL_SECONDS)
