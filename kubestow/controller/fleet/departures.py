"""Where the drain of a deleted claim waits for its pods to be given new places first."""

from autoscaler.api.nodeclaim import NodeClaim
from kubestow.controller.tasks import Bell


class Departures:
    def __init__(self) -> None:
        self.attended = False
        """Whether evacuations are being planned at all. Without the scheduler's lease they are not."""
        self.bell = Bell()
        self.waiting: set[str] = set()
        self._released: set[str] = set()

    def may_drain(self, claim: NodeClaim) -> bool:
        """If not, the claim is put up for evacuation."""
        if not self.attended or claim.name in self._released:
            return True
        if claim.name not in self.waiting:
            self.waiting.add(claim.name)
            self.bell.ring()
        return False

    def release(self, claim: str) -> None:
        if claim in self.waiting:
            self.waiting.remove(claim)
            self._released.add(claim)

    def forget(self, claim: str) -> None:
        self.waiting.discard(claim)
        self._released.discard(claim)
