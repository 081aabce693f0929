"""One round of measurements, as it is stored on the cluster."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Load:
    """The use of one resource on one node, in percent."""

    average: float
    deviation: float = 0.0


@dataclass(frozen=True, slots=True, eq=False)
class LoadSnapshot:
    key: str
    """The MetricsSource that it came from, as text."""
    measured: float
    """The end of the measuring window, in Unix seconds."""
    cpu: Mapping[str, Load]
    memory: Mapping[str, Load]
    """Both by node name."""
