"""Why a kubelet turned a pod down."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Rejection:
    """The `reason` and, without its prefix, the `message` of the failed pod's status."""

    reason: str
    message: str


class Refused(Exception):
    """Carries a rejection out of a resource manager."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.rejection = Rejection(reason, message)


def unexpected(cause: str) -> Refused:
    return Refused("UnexpectedAdmissionError", f"Allocate failed due to {cause}, which is unexpected")
