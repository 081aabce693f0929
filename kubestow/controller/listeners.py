"""Opens the controller's ports."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from kubestow.controller.context import Context


@dataclass(frozen=True, slots=True)
class Listeners:
    plain: str | None = None
    secure: str | None = None
    """As kube-scheduler's port: the probes are open, and all else needs a token."""
    certificate: Path | None = None
    key: Path | None = None


@contextlib.asynccontextmanager
async def serve(listeners: Listeners, context: Context) -> AsyncIterator[None]:
    from kubestow.observability.authorizer import Authorizer
    from kubestow.observability.server import StatusServer, serving_context

    async with StatusServer(context.health) as server:
        if listeners.plain:
            await server.listen(listeners.plain)
        if listeners.secure:
            tls = serving_context(listeners.certificate, listeners.key)
            await server.listen_securely(listeners.secure, Authorizer(context.client.fenced(None)), tls)
        yield
