"""Run the solver alone on the workloads, and print each plan's cost beside its bounds.

python -m benchmarks.workloads_solver DATA_DIRECTORY services-20 openb --time-limit 10
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

from autoscaler.solver.bounds import fractional_bound
from autoscaler.solver.solve import solve
from benchmarks.machines import Selection, read_machines
from benchmarks.workloads import Workload, all_different, openb, service_mix
from benchmarks.workloads_numeric import to_problem

SUITES = ("services-20", "services-150", "services-500", "openb", "large")


def workloads(suite: str, data: Path, seeds: int) -> Iterator[Workload]:
    if suite == "openb":
        trace = data / "openb" / "openb_pod_list_default.csv"
        yield from (openb(trace, first=1000), openb(trace), openb(trace, shares=True))
    elif suite == "large":
        yield service_mix(500, 0, spread=True, anti_affinity=True, daemon_sets=True, pods=50_000)
        yield all_different(5000, 0)
    else:
        shapes = int(suite.removeprefix("services-"))
        for seed in range(seeds):
            for ruled in (False, True):
                yield service_mix(shapes, seed, spread=ruled, anti_affinity=ruled, daemon_sets=ruled)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds ec2-us-east-1.csv and openb/")
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--time-limit", type=float, default=10)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    machines = read_machines(options.data / "ec2-us-east-1.csv", Selection.MAINSTREAM)
    print(f"{'workload':52}{'pods':>7}{'nodes':>7}{'$/h':>11}{'proven':>9}{'fractional':>12}{'seconds':>9}")
    for suite in options.suites:
        for workload in workloads(suite, options.data, options.seeds):
            problem, began = to_problem(workload, machines), time.monotonic()
            solution = solve(problem, options.time_limit)
            seconds = time.monotonic() - began
            proven, fractional = (
                _gap(solution.cost, b) for b in (solution.lower_bound, fractional_bound(problem))
            )
            size = f"{workload.pods:7}{len(solution.nodes):7}"
            print(
                f"{workload.name:52}{size}{solution.cost:11.3f}{proven:>9}{fractional:>12}{seconds:9.1f}",
                flush=True,
            )


def _gap(cost: float, bound: float | None) -> str:
    return f"+{cost / bound - 1:.2%}" if bound else "none"


if __name__ == "__main__":
    main()
