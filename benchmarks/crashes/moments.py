"""When the controller can be killed: just before and just after each call that changes something."""

import random
from dataclasses import dataclass
from itertools import zip_longest


@dataclass(frozen=True, slots=True)
class Calls:
    launch: tuple[str, ...]
    termination: tuple[str, ...]


def _around(launch: tuple[str, ...], termination: tuple[str, ...]) -> Calls:
    """The controller's own calls, with a provider's among them."""
    joining = ("write Launched", "label node", "write Registered", "write Ready", "bind pod")
    draining = ("delete claim", "write Draining", "taint node", "evict pod", "write Terminating")
    return Calls(
        ("create claim", "write Launching", *launch, *joining),
        (*draining, *termination, "delete node", "release node", "release claim"),
    )


AWS = _around(("ec2:CreateFleet",), ("ec2:TerminateInstances",))
CLUSTER_API = _around(
    ("POST configmaps", "POST kubeadmconfigs", "POST simulatedmachines", "POST machines"),
    ("PATCH configmaps", "PATCH machines", "DELETE machines"),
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


def seeded_moments(calls: Calls, count: int, seed: int) -> list[Moment]:
    """All different. Launches and terminations take turns, and both sides of every call come first."""
    dice, orders = random.Random(seed), []
    for part in (calls.launch, calls.termination):
        moments = every_moment(part)
        dice.shuffle(moments)
        firsts = list({(each.call, each.after): each for each in moments}.values())
        orders.append(firsts + [each for each in moments if each not in firsts])
    return [each for pair in zip_longest(*orders) for each in pair if each is not None][:count]
