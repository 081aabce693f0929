"""Node load from a load-watcher service."""

import math

import msgspec

from kubestow.node_load.web import get_json
from scheduler.config.settings import MetricsSource
from scheduler.scores.load.snapshot import Load, LoadSnapshot


class _Metric(msgspec.Struct):
    type: str = ""
    operator: str = ""
    value: float = 0.0


class _Node(msgspec.Struct):
    metrics: list[_Metric] | None = None


class _Data(msgspec.Struct):
    nodes: dict[str, _Node] | None = msgspec.field(name="NodeMetricsMap")


class _Window(msgspec.Struct):
    end: float


class _Answer(msgspec.Struct):
    window: _Window
    data: _Data


async def read(source: MetricsSource) -> LoadSnapshot:
    answer = await get_json(source, "/watcher", {}, _Answer)
    nodes = answer.data.nodes or {}
    return LoadSnapshot(str(source), answer.window.end, _loads(nodes, "cpu"), _loads(nodes, "memory"))


def _loads(nodes: dict[str, _Node], resource: str) -> dict[str, Load]:
    loads = {}
    for name, node in nodes.items():
        values = {
            metric.operator.upper(): max(metric.value, 0.0)
            for metric in node.metrics or ()
            if metric.type.lower() == resource and math.isfinite(metric.value)
        }
        if (average := values.get("AVG", values.get("LATEST"))) is not None:
            loads[name] = Load(average, values.get("STD", 0.0))
    return loads
