"""NodeAffinity: prefers the nodes that match the pod's preferred terms, and the profile's."""

import numpy as np

from scheduler.rules.ask import Ask
from scheduler.scores.points import Candidates, Points, share_of_highest
from scheduler.state.arrays import Ints


def score(ask: Ask, rows: Candidates) -> Points:
    nodes, added = ask.view.nodes, ask.profile.added_affinity
    preferences = ask.pod.shape.node_preferences + (added.preferred if added else ())
    if not preferences:
        return 0

    def build() -> Ints:
        weights = np.zeros(nodes.size, np.int64)
        for preference in preferences:
            weights += nodes.matching(preference.selector) * preference.weight
        return weights

    return share_of_highest(nodes.cached((__name__, preferences), build)[rows])
