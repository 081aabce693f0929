"""Sends requests to one API server over pooled connections, with credentials and retries."""

import asyncio
import gzip
import os
import random
import socket
import ssl
import time
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from kubestow.kube.auth.credentials import Credential, Credentials
from kubestow.kube.auth.kubeconfig import Access
from kubestow.kube.clock import ServerClock
from kubestow.kube.errors import Fenced, Unreachable, error_from
from kubestow.kube.http.connection import Connection
from kubestow.kube.http.proxies import choose_proxy, is_loopback, open_tunnel, port_of

Fence = Callable[[], bool]

_CONNECT_TIMEOUT = 10
# Load balancers drop idle connections without a word, some after a minute.
_MAX_IDLE_SECONDS = 45
_MAX_RETRY_AFTER = 30
# The API server hands these to a pod, and the reply is dated by the clock of that pod's node.
_AGGREGATED = "/apis/metrics.k8s.io"


@dataclass(slots=True)
class Request:
    method: str
    path: str
    body: bytes = b""
    content_type: str = "application/json"
    timeout: float = 70  # The API server itself gives up after 60 s.
    retries: int = 8
    fence: Fence | None = None


class Transport:
    """`outcomes` counts replies by method and status, with 0 for no reply. Replies set `clock`."""

    def __init__(self, access: Access, user_agent: str) -> None:
        self._url = urlsplit(access.cluster.server)
        self._server_name = access.cluster.tls_server_name or self._url.hostname
        self._proxy = choose_proxy(self._url, access.cluster.proxy_url)
        self._credentials = Credentials(access)
        host = self._url.netloc.rpartition("@")[2]
        self._prefix = self._url.path.rstrip("/")
        self.server = f"{self._url.scheme}://{host}{self._prefix}"
        self._headers = f"Host: {host}\r\nUser-Agent: {user_agent}\r\nAccept: application/json, */*\r\n"
        self._compress = not is_loopback(self._url.hostname or "")
        self._idle: list[Connection] = []
        self._idle_tls: ssl.SSLContext | None = None
        self._closed = False
        self.outcomes: Counter[tuple[str, int]] = Counter()
        self.clock = ServerClock()

    async def fetch(self, request: Request) -> bytes:
        """The body of a successful reply."""
        return (await self._until_accepted(request, streaming=False))[1]

    async def stream(self, request: Request) -> Connection:
        """A connection whose successful reply has begun. The caller reads and closes it."""
        return (await self._until_accepted(request, streaming=True))[0]

    def close(self) -> None:
        self._closed = True
        self._drop_idle()

    def unreachable(self, error: OSError) -> Unreachable:
        if isinstance(error, ssl.SSLCertVerificationError):
            cause = f"its certificate is not trusted ({error.verify_message})"
        elif error.errno and not isinstance(error, ssl.SSLError | socket.gaierror):
            cause = os.strerror(error.errno).lower()
        else:
            is_late = isinstance(error, TimeoutError)
            unsaid = f"no connection in {_CONNECT_TIMEOUT} s" if is_late else "the connection was closed"
            cause = error.strerror or str(error) or unsaid
        way = f" through the proxy {self._proxy.hostname}" if self._proxy else ""
        return Unreachable(f"Cannot reach the API server at {self.server}{way}: {cause}")

    async def _until_accepted(self, request: Request, *, streaming: bool) -> tuple[Connection, bytes]:
        retries_left, may_refresh = request.retries, True
        while True:
            credential = await self._credentials.current()
            try:
                connection, status, retry_after, body = await self._attempt(request, credential, streaming)
            except OSError as error:
                self.outcomes[request.method, 0] += 1
                # The handshake failed, so nothing was sent.
                untrusted = isinstance(error, ssl.SSLCertVerificationError)
                if untrusted and await self._credentials.ca_has_changed(credential):
                    continue
                raise self.unreachable(error) from error
            self.outcomes[request.method, status] += 1
            if status < 300:
                return connection, body
            if status == 401 and may_refresh:
                may_refresh = False
                await self._credentials.replace(credential)
            elif status == 429 and retries_left:
                retries_left -= 1
                await asyncio.sleep(_pause(retry_after))
            else:
                raise error_from(status, body, self._credentials.advice)

    async def _attempt(
        self, request: Request, credential: Credential, streaming: bool
    ) -> tuple[Connection, int, bytes, bytes]:
        pooled = None if streaming else self._take_idle(credential)
        connection = pooled or await self._connect(credential)
        message = self._encode(request, credential, streaming)
        # Nothing is awaited between this check and the write.
        if request.fence is not None and not request.fence():
            self._release(connection, credential)
            raise Fenced(f"{request.method} {request.path} was not sent: the lease is no longer held")
        sent = time.monotonic()
        try:
            connection.send(message, streaming=streaming)
            if streaming:
                await connection.head(request.timeout)
                if connection.status < 300:
                    self._note_date(request, connection, sent)
                    return connection, connection.status, b"", b""
            body = await connection.body(request.timeout)
        except BaseException as error:
            connection.close()
            if isinstance(error, OSError):
                self._drop_idle()  # Whatever broke this one has probably broken them.
                if pooled and request.method == "GET" and not isinstance(error, TimeoutError):
                    return await self._attempt(request, credential, streaming)
            raise
        self._note_date(request, connection, sent)
        reply = connection, connection.status, connection.retry_after, _inflated(body, connection)
        self._release(connection, credential)
        return reply

    def _note_date(self, request: Request, connection: Connection, sent: float) -> None:
        # A refusal may be a proxy's own, and dated by its clock.
        if connection.status < 300 and not request.path.startswith(_AGGREGATED):
            self.clock.observe_date(connection.date, sent)

    def _encode(self, request: Request, credential: Credential, streaming: bool) -> bytes:
        head = f"{request.method} {self._prefix}{request.path} HTTP/1.1\r\n{self._headers}"
        if request.method != "GET":
            head += f"Content-Type: {request.content_type}\r\nContent-Length: {len(request.body)}\r\n"
        elif self._compress and not streaming:
            head += "Accept-Encoding: gzip\r\n"
        return b"".join((head.encode(), credential.headers, b"\r\n", request.body))

    def _take_idle(self, credential: Credential) -> Connection | None:
        if credential.tls is not self._idle_tls:  # The client certificate or the CA bundle has changed.
            self._drop_idle()
            self._idle_tls = credential.tls
        oldest_allowed = time.monotonic() - _MAX_IDLE_SECONDS
        while self._idle:
            connection = self._idle.pop()
            if connection.is_open and connection.idle_since > oldest_allowed:
                return connection
            connection.close()
        return None

    def _release(self, connection: Connection, credential: Credential) -> None:
        if connection.is_open and credential.tls is self._idle_tls and not self._closed:
            connection.idle_since = time.monotonic()
            self._idle.append(connection)
        else:
            connection.close()

    def _drop_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    async def _connect(self, credential: Credential) -> Connection:
        loop = asyncio.get_running_loop()
        tls = credential.tls if self._url.scheme == "https" else None
        name = self._server_name if tls else None
        connection = Connection()
        async with asyncio.timeout(_CONNECT_TIMEOUT):
            if self._proxy is None:
                host, port = self._url.hostname or "", port_of(self._url)
                await loop.create_connection(lambda: connection, host, port, ssl=tls, server_hostname=name)
                return connection
            tunnel = await open_tunnel(self._proxy, self._url)
            tunnel.set_protocol(connection)
            secured = await loop.start_tls(tunnel, connection, tls, server_hostname=name) if tls else None
            connection.connection_made(secured or tunnel)
            return connection


def _inflated(body: bytes, connection: Connection) -> bytes:
    try:
        return gzip.decompress(body) if connection.compressed else body
    except (EOFError, zlib.error) as error:
        raise ConnectionError("the reply was cut short") from error


def _pause(retry_after: bytes) -> float:
    seconds = min(int(retry_after), _MAX_RETRY_AFTER) if retry_after.isdigit() else 1
    # Spread out, so that the refused requests do not all come back together.
    return seconds + random.uniform(0, 0.25 * max(seconds, 1))
