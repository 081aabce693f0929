import json
from datetime import UTC, datetime

import pytest

from cloud.aws.interruptions import read_notice
from cloud.provider import InterruptionKind as Kind

ID = "i-0123456789abcdef0"
STATE = "EC2 Instance State-change Notification"


def event(detail_type, source="aws.ec2", **detail):
    fields = {"source": source, "detail-type": detail_type, "time": "2026-01-01T10:00:00Z"}
    return json.dumps({**fields, "detail": {"instance-id": ID, **detail}})


def health(**changes):
    detail = {
        "service": "EC2",
        "eventTypeCategory": "scheduledChange",
        "startTime": "Fri, 09 Jan 2026 15:00:00 GMT",
        "affectedEntities": [{"entityValue": ID}, {"entityValue": "vol-1"}],
    }
    return event("AWS Health Event", "aws.health", **{**detail, **changes})


@pytest.mark.parametrize(
    ("body", "kind", "deadline"),
    [
        (
            event("EC2 Spot Instance Interruption Warning"),
            Kind.SPOT_WARNING,
            datetime(2026, 1, 1, 10, 2, tzinfo=UTC),
        ),
        (event("EC2 Instance Rebalance Recommendation"), Kind.REBALANCE, None),
        (event(STATE, state="stopping"), Kind.STOPPING, None),
        (event(STATE, state="shutting-down"), Kind.TERMINATING, None),
        (health(), Kind.MAINTENANCE, datetime(2026, 1, 9, 15, tzinfo=UTC)),
        (health(startTime=None), Kind.MAINTENANCE, None),
    ],
)
def test_each_kind_of_notice_is_read(body, kind, deadline):
    notice = read_notice(body, "receipt")
    assert (notice.kind, notice.instance_ids, notice.deadline) == (kind, (ID,), deadline)


def test_anything_else_calls_for_nothing():
    bodies = [
        *("", "null", "[]", "{}", '{"detail": 1}', "[" * 100_000),
        *(event(STATE, state="running"), event(STATE, state=[]), event(STATE, "other", state="stopped")),
        *(health(service="RDS"), health(statusCode="closed"), health(affectedEntities=7)),
    ]
    assert [read_notice(body, "receipt") for body in bodies] == [None] * len(bodies)


async def test_rubbish_is_dropped_and_a_notice_stays_until_acknowledged(aws, new_aws_provider):
    def queued():
        counts = aws.sqs.get_queue_attributes(QueueUrl=aws.queue_url, AttributeNames=["All"])["Attributes"]
        return int(counts["ApproximateNumberOfMessages"]) + int(
            counts["ApproximateNumberOfMessagesNotVisible"]
        )

    provider = new_aws_provider()
    aws.sqs.send_message(QueueUrl=aws.queue_url, MessageBody="not json")
    aws.warn_of_spot_interruption(ID)

    [notice] = await provider.interruptions()

    assert queued() == 1
    await provider.acknowledge(notice)
    await provider.acknowledge(notice)
    assert queued() == 0
