"""Replays arrivals and departures on a virtual clock: dollars, evictions and waiting, beside the model.

Nodes take 60 s to boot and are billed for 30 s after their evictions. Both sides have a default pool.
The model runs twice: with kube-scheduler's stock scores, and with MostAllocated, which suits it better.
For openb, seed N is the stretch that begins N stretches after --first-day. For services it is another mix.
The repack's defaults were tuned on seed 0 and day 120, so any other --seeds are held out.
"""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

import numpy as np

from benchmarks.harness.command import Setup, new_parser, progress, run_all, setup_from, verdict
from benchmarks.harness.product import DEFAULTS, Stage
from benchmarks.harness.table import dollars, print_table
from benchmarks.replay.scenarios import Scenario, openb_days, service_days
from benchmarks.replay.with_kubestow import WithKubestow
from benchmarks.replay.with_model import WithModel
from benchmarks.replay.world import Score, World
from kubestow.controller.settings import Settings

_WORKLOADS = ("openb", "services")
_CONTESTANTS = ("model", "model, MostAllocated", "Kubestow")


@dataclass(frozen=True, slots=True)
class Case:
    scenario: Scenario
    contestant: str


def play(setup: Setup, settings: Settings, case: Case) -> Score:
    workload, began = case.scenario.workload, time.process_time()
    world = World(case.scenario, setup.machines(gpus=any(each.gpus for each in workload.services)))
    if case.contestant == "Kubestow":
        stage = Stage(workload, setup.price_list, world.machines)
        score = world.play(WithKubestow(world, stage, settings, setup.clock))
    else:
        score = world.play(WithModel(world, most_allocated=case.contestant != "model"))
    took = time.process_time() - began
    progress(
        f"{workload.name}, {case.contestant}: ${score.dollars:.2f}, {score.evictions} evictions, {took:.0f} s"
    )
    return score


def row(case: Case, score: Score) -> dict[str, object]:
    return {
        "Workload": case.scenario.workload.name,
        "Pods": len(score.waits),
        "Autoscaler": case.contestant,
        "Dollars": dollars(score.dollars),
        "Evictions": score.evictions,
        "Launches": score.launches,
        "Mean wait, s": f"{fmean(score.waits):.1f}",
        "99th percentile, s": f"{np.percentile(score.waits, 99):.0f}",
    }


def main(arguments: Sequence[str] | None = None) -> int:
    parser, usual = new_parser(__doc__, _WORKLOADS, seeds=1), DEFAULTS.repack
    for flag, default in (
        ("--days", 1.0),
        ("--first-day", 120.0),
        ("--repack-interval", DEFAULTS.repack_interval),
        ("--move-price", usual.move_price),
        ("--min-saving-share", usual.min_saving_share),
        ("--young-saving-share", usual.young_saving_share),
        ("--young-for", usual.young_for),
    ):
        parser.add_argument(flag, type=float, default=default, help=f"default: {default:g}")
    flags = parser.parse_args(arguments)
    setup = setup_from(parser, flags)
    options = replace(
        usual,
        move_price=flags.move_price,
        min_saving_share=flags.min_saving_share,
        young_saving_share=flags.young_saving_share,
        young_for=flags.young_for,
    )
    settings = replace(DEFAULTS, repack_interval=flags.repack_interval, repack=options)
    scenarios = [
        openb_days(setup.trace, flags.first_day + seed * flags.days, flags.days)
        if name == "openb"
        else service_days(seed, flags.days)
        for name in flags.workloads
        for seed in flags.seeds
    ]
    if not all(scenario.lives for scenario in scenarios):
        parser.error("--first-day, --days and --seeds choose a stretch without pods")
    cases = [Case(scenario, contestant) for scenario in scenarios for contestant in _CONTESTANTS]
    scores = list(run_all(partial(play, setup, settings), cases, setup.jobs))
    print(f"Days: {flags.days:g}.")
    print_table([row(case, score) for case, score in zip(cases, scores, strict=True)])
    return verdict([fault for score in scores for fault in score.faults])


if __name__ == "__main__":
    sys.exit(main())
