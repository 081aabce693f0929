"""What the controller and its planner process say to each other: pickles, each behind its length."""

import pickle
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from scheduler.state.cluster import Cluster

LENGTH = struct.Struct("!Q")


@dataclass(frozen=True, slots=True)
class Request:
    """Slots to write into the replica, and then perhaps a job to run on it. Each request gets one reply."""

    changes: list[tuple[type, str, Any]]
    job: Callable[[Cluster], Any] | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    result: Any = None
    error: str | None = None


def frame(message: Request | Reply) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(body)) + body
