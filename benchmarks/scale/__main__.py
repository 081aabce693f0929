"""python -m benchmarks.scale [--live]. Exits with 1 if memory is over its limit, or a pod stayed unbound.

It needs Linux, for /proc.
"""

import argparse
import multiprocessing
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor

from benchmarks.harness.table import dollars, print_table
from benchmarks.scale import in_process

_MOST_MIB = 1536
Column = Mapping[str, tuple[float | None, str]]
"""By heading, a figure and how it is shown. Those that are not None are compared between the sizes."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale")
    parser.add_argument("--live", action="store_true", help="the whole controller, on a real API server")
    parser.add_argument("--nodes", type=int, help="default: 5000, or 2000 live")
    parser.add_argument("--pods", type=int, help="default: 30 a node, or 20 live")
    parser.add_argument("--single", action="store_true", help="leave out the run at a tenth of the size")
    parser.add_argument("--search", type=float, help="live: the repack's time limit, if not the default")
    options = parser.parse_args()
    nodes = options.nodes or (2000 if options.live else 5000)
    pods = options.pods or nodes * (20 if options.live else 30)
    sizes = [(nodes, pods)] if options.single else [(nodes // 10, pods // 10), (nodes, pods)]
    if sizes[0][0] < 45 or not 30 <= sizes[0][1] <= 40 * sizes[0][0]:
        parser.error("each size needs 45 nodes, 30 pods, and no more than 40 pods a node")
    runs = [_live(*size, options.search) if options.live else _in_process(*size) for size in sizes]
    _print([f"{nodes:,} nodes" for nodes, _ in sizes], [column for column, _ in runs])
    return not all(passed for _, passed in runs)


def _in_process(nodes: int, pods: int) -> tuple[Column, bool]:
    print(f"Loading {nodes:,} nodes and {pods:,} pods", file=sys.stderr, flush=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        got = fresh.submit(in_process.measure, nodes, pods).result()
    cycle = f"CPU of a cycle of {in_process.PODS_A_CYCLE} pods and {in_process.NODES_A_CYCLE} node updates"
    return {
        "Pods": _figure(got.pods, ""),
        "Memory of the controller": _figure(got.controller_mib, "MiB"),
        "Memory of one planner's replica": _figure(max(got.replicas_mib), "MiB"),
        "Memory with both planners": _figure(got.total_mib, "MiB"),
        "CPU to load": _figure(got.load_seconds, "s", 1),
        "CPU to fill a replica, in the controller": _figure(got.first_sync_seconds[0], "s", 1),
        "CPU to fill a replica, in the planner": _figure(got.first_sync_seconds[1], "s", 1),
        cycle: _figure(1000 * got.cycle_seconds, "ms"),
        "CPU of the slowest cycle": _figure(1000 * got.slowest_cycle_seconds, "ms"),
        "CPU to send a cycle to both replicas": _figure(1000 * got.catch_up_seconds, "ms", 1),
        "CPU of a look for overdue nodes and a pool status": _figure(1000 * got.sweep_seconds, "ms"),
    }, got.total_mib < _MOST_MIB


def _live(nodes: int, pods: int, search: float | None) -> tuple[Column, bool]:
    from benchmarks.scale import live

    got = live.measure(nodes, pods, search)
    spec, waits = got.report.spec, got.latencies or [float("nan")]
    total = got.controller_mib + sum(got.planners_mib)
    return {
        "Pods": _figure(got.pods, ""),
        "From start to ready": _figure(got.ready, "s", 1),
        "Memory of the controller": _figure(got.controller_mib, "MiB"),
        "Memory with both planners": _figure(total, "MiB"),
        "Idle CPU, of one core": _figure(100 * got.idle_cores, "%", 1),
        f"Pods bound during the repack, at {live.RATE} a second": (None, f"{len(got.latencies):,}"),
        "Pods left unbound": (None, str(got.unbound)),
        "Bind latency, median": _figure(1000 * waits[len(waits) // 2], "ms"),
        "Bind latency, 99th percentile": _figure(1000 * waits[len(waits) * 99 // 100], "ms"),
        "Until the repack's report": _figure(got.report_after, "s", 1),
        "Its dollars an hour": (None, f"{dollars(spec.cost_before)} to {dollars(spec.cost_after)}"),
        "Until provisioning's first answer": _figure(got.first_plan, "s", 1),
    }, total < _MOST_MIB and not got.unbound


def _figure(amount: float, unit: str, digits: int = 0) -> tuple[float, str]:
    return amount, f"{amount:,.{digits}f} {unit}".strip()


def _print(titles: Sequence[str], columns: Sequence[Column]) -> None:
    rows = []
    for heading in columns[0]:
        row = {"": heading} | {title: each[heading][1] for title, each in zip(titles, columns, strict=True)}
        if len(columns) > 1:
            small, large = columns[0][heading][0], columns[-1][heading][0]
            row["Growth"] = f"{large / small:.1f}x" if small and large else ""
        rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    sys.exit(main())
