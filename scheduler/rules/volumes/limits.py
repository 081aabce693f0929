"""A node attaches only so many volumes of a driver."""

from collections.abc import Iterator

from scheduler.rules.ask import Ask, PodTest, Reason, Refusal
from scheduler.state.arrays import Rows
from scheduler.state.attachments import attachables

TOO_MANY_VOLUMES = Reason("node(s) exceed max volume count", preemption_helps=True)


def check(ask: Ask, rows: Rows) -> Iterator[Refusal]:
    if wanted := set(attachables(ask.cluster, ask.pod)):
        yield TOO_MANY_VOLUMES, ask.cluster.storage.attachments(ask.view).exceeded(wanted, rows)


def obstacles(ask: Ask) -> PodTest:
    return lambda pod: bool(pod.claims or pod.disks)
