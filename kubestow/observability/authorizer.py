"""Lets the API server decide who may read a path of the HTTPS listener, as kube-scheduler does."""

import hashlib
import logging
import time
from collections.abc import Callable
from http import HTTPStatus

from kubestow.kube.client import Client
from kubestow.kube.errors import KubeError
from kubestow.kube.reviews import may_get, token_owner

log = logging.getLogger(__name__)

_CACHE_SECONDS = 10
_CACHE_SIZE = 1024


class Authorizer:
    """Checks bearer tokens with TokenReview and SubjectAccessReview, and keeps each verdict briefly."""

    def __init__(
        self,
        client: Client,
        clock: Callable[[], float] = time.monotonic,
        *,
        rights_client: Client | None = None,
    ) -> None:
        # In the lane that matters least, so that a flood of strangers delays nothing important.
        self._client = client.in_lane("events")
        self._rights_client = (rights_client or client).in_lane("events")
        self._clock = clock
        self._verdicts: dict[tuple[bytes, str], tuple[HTTPStatus, float]] = {}

    async def verdict(self, authorization: str, path: str) -> HTTPStatus:
        """OK, or the status to refuse with, for the value of an Authorization header."""
        scheme, _, token = authorization.strip().partition(" ")
        if scheme.lower() != "bearer" or not token or not token.isascii():
            return HTTPStatus.UNAUTHORIZED
        key = hashlib.sha256(token.encode()).digest(), path
        if (known := self._verdicts.get(key)) and self._clock() < known[1]:
            return known[0]
        try:
            status = await self._review(token.strip(), path)
        except KubeError as error:
            log.warning("Cannot check a token: %s", error)
            return HTTPStatus.SERVICE_UNAVAILABLE
        if len(self._verdicts) >= _CACHE_SIZE:
            self._verdicts.clear()
        self._verdicts[key] = status, self._clock() + _CACHE_SECONDS
        return status

    async def _review(self, token: str, path: str) -> HTTPStatus:
        user = await token_owner(self._client, token)
        if user is None:
            return HTTPStatus.UNAUTHORIZED
        return HTTPStatus.OK if await may_get(self._rights_client, user, path) else HTTPStatus.FORBIDDEN
