"""A claim whose instance does not finish ending."""

from datetime import UTC, datetime
from unittest.mock import AsyncMock, Mock

import pytest

from cloud.provider import InstanceState
from kubestow.controller.termination.terminator import Terminator
from tests.support.builders import cluster
from tests.support.controller import RecordedClaims, claim, context_of

DELETED = datetime(2026, 6, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("minutes", "said"),
    [(19, []), (21, ["Its instance m has not ended after 20 minutes: waiting for a hook"])],
)
async def test_it_says_what_the_cloud_waits_for(minutes, said):
    context, claims = context_of(cluster(), now=lambda: DELETED.timestamp() + minutes * 60), RecordedClaims()
    ending = Mock(
        id="m", state=InstanceState.TERMINATING, ended_at=DELETED, state_reason="waiting for a hook"
    )
    provider = Mock(get=AsyncMock(return_value=ending))

    await Terminator(context, claims, None, provider, None, None).terminate(claim(phase="Terminating"))

    assert [each["conditions"][0].message for each in claims.statuses] == said
