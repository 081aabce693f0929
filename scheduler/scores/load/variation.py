"""LoadVariationRiskBalancing: prefers nodes whose load is low and steady."""

import math

import numpy as np

from scheduler.model.resources import CPU, MEMORY
from scheduler.rules.ask import Ask
from scheduler.scores.allocation import supply
from scheduler.scores.load.measured import measured, snapshot_for, unmeasured
from scheduler.scores.load.snapshot import LoadSnapshot
from scheduler.scores.memo import Memo
from scheduler.scores.points import BEST, Candidates, Points, rounded
from scheduler.state.arrays import Floats, Ints, Rows
from scheduler.state.usage import Usage


def score(ask: Ask, rows: Candidates) -> Points:
    snapshot = snapshot_for(ask)

    def compute(changed: Rows) -> Ints:
        risk = np.maximum(_risk(ask, snapshot, CPU, changed), _risk(ask, snapshot, MEMORY, changed))
        return rounded(BEST * (1 - risk))

    key = (ask.profile.name, ask.profile.scores.load_variation, ask.pod.shape.requests)
    return ask.view.ledger(Memo).column(key, compute, snapshot)[rows]


def _risk(ask: Ask, snapshot: LoadSnapshot | None, resource: str, rows: Rows) -> Floats:
    view, settings = ask.view, ask.profile.scores.load_variation
    load, allocatable = measured(view, snapshot, resource), supply(view.nodes, resource).divisor[rows]
    # Without the newest pods, a whole burst would go to the node that was idlest when last measured.
    recent = unmeasured(view, snapshot, resource, lambda pod: pod.shape.scoring_requests.get(resource, 0))
    requested = view.ledger(Usage).requested_for_scoring(resource)[rows]
    used = np.where(load.known[rows], load.average[rows] * allocatable / 100 + recent[rows], requested)
    mean = ((used + ask.pod.shape.requests.get(resource, 0)) / allocatable).clip(0, 1)
    exponent = 1 / settings.sensitivity if settings.sensitivity else math.inf
    deviation = settings.margin * (load.deviation[rows] / 100).clip(0, 1) ** exponent
    risk: Floats = (mean + deviation.clip(0, 1)) / 2
    return risk
