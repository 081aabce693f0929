"""Places pods one at a time on the nodes that there are, by the rules and scores alone.

The solver's problem is stricter than the rules in places, above all for spread. This finds the
room that it therefore leaves unused.
"""

from collections.abc import Iterator
from dataclasses import replace

from autoscaler.plan import Assignment
from autoscaler.provisioning.batches import Batch
from autoscaler.share import within_share
from scheduler.rules.registry import feasible
from scheduler.scores.registry import total
from scheduler.state.arrays import Mask
from scheduler.state.cluster import Cluster


def settle(cluster: Cluster, batch: Batch, rows: Mask) -> Iterator[Assignment]:
    """Reserves places on these rows of the planned view, up to the first pod that finds none."""
    for done, pod in enumerate(batch.pods):
        ask = replace(batch.ask, pod=pod)
        fitting = (feasible(ask) & rows & within_share(cluster, pod, len(batch.pods) - done)).nonzero()[0]
        if not len(fitting):
            return
        node = ask.view.nodes.node(fitting[total(ask, fitting).argmax()]).name
        yield Assignment(cluster.reserve(pod, node), node)
