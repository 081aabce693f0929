"""A node must have room for the pod's requests, and for one more pod."""

from collections.abc import Iterator
from functools import lru_cache

from scheduler.config.profile import Profile
from scheduler.model.resources import PODS, is_extended
from scheduler.rules.ask import Ask, Reason, Refusal
from scheduler.state.arrays import Rows
from scheduler.state.usage import Usage

TOO_MANY_PODS = Reason("Too many pods", preemption_helps=True)


@lru_cache(maxsize=256)
def insufficient(resource: str, preemption_helps: bool = True) -> Reason:
    return Reason("Insufficient {}", resource, preemption_helps)


def is_ignored(resource: str, profile: Profile) -> bool:
    ignored = (
        resource in profile.ignored_resources or resource.partition("/")[0] in profile.ignored_resource_groups
    )
    return ignored and is_extended(resource)


def check(ask: Ask, rows: Rows) -> Iterator[Refusal]:
    nodes, usage = ask.view.nodes, ask.view.ledger(Usage)
    yield TOO_MANY_PODS, usage.requested(PODS)[rows] >= nodes.allocatable(PODS)[rows]
    for resource, amount in ask.pod.shape.requests.items():
        if not is_ignored(resource, ask.profile):
            free = nodes.allocatable(resource)[rows] - usage.requested(resource)[rows]
            yield insufficient(resource), free < amount
