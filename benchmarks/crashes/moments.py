"""When the controller can be killed: just before and just after each call that changes something."""

import random
from dataclasses import dataclass
from itertools import zip_longest

LAUNCH = (
    "create claim",
    "write Launching",
    "ec2:CreateFleet",
    "write Launched",
    "label node",
    "write Registered",
    "write Ready",
    "bind pod",
)
TERMINATION = (
    "delete claim",
    "write Draining",
    "taint node",
    "evict pod",
    "write Terminating",
    "ec2:TerminateInstances",
    "delete node",
    "release node",
    "release claim",
)
NODES = 2
"""How many nodes one trial launches or ends."""
_BATCHED = ("ec2:TerminateInstances",)


@dataclass(frozen=True, slots=True)
class Moment:
    call: str
    after: bool
    """The call has taken effect, but the controller has not seen the reply."""
    occurrence: int = 1

    def __str__(self) -> str:
        return f"{'after' if self.after else 'before'} {self.call} #{self.occurrence}"


def every_moment(calls: tuple[str, ...]) -> list[Moment]:
    return [
        Moment(call, after, occurrence)
        for call in calls
        for after in (False, True)
        for occurrence in range(1, 2 if call in _BATCHED else NODES + 1)
    ]


def seeded_moments(count: int, seed: int) -> list[Moment]:
    """All different. Launches and terminations take turns, and both sides of every call come first."""
    dice, orders = random.Random(seed), []
    for calls in (LAUNCH, TERMINATION):
        moments = every_moment(calls)
        dice.shuffle(moments)
        firsts = list({(each.call, each.after): each for each in moments}.values())
        orders.append(firsts + [each for each in moments if each not in firsts])
    return [each for pair in zip_longest(*orders) for each in pair if each is not None][:count]
