"""Takes out of a snapshot the nodes that are on their way out, so that a plan starts from what remains.

A node and its replacement both exist for a while. To count both would raise the cost before the plan, and
credit the plan with a saving that is being made without it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from autoscaler.api.report import Outcome, ReportedStep, StepState
from autoscaler.cost_unit import cost_unit
from autoscaler.disruption.pods import comes_back, needs_moving, replacement_of
from autoscaler.inventory import ManagedNode
from autoscaler.repack.simulate import close_node, evict, land
from kubestow.offline.snapshot import Snapshot
from kubestow.wording import listed
from scheduler.model.pod import Pod
from scheduler.state.cluster import Cluster


def let_leaving_nodes_go(snapshot: Snapshot) -> None:
    """Their pods go where a running repack has planned, or else become pending."""
    cluster = snapshot.cluster
    machines, rows = cluster.all(ManagedNode), cluster.planned.nodes.row_of
    node_of = {name: name for name in rows} | {m.claim: m.key for m in machines.values() if m.key in rows}
    leaving = {name for name, each in machines.items() if each.leaving}
    targets: dict[str, str] = {}
    for step in _steps_under_way(snapshot):
        added = [node_of[each.claim] for each in step.add if each.claim in node_of]
        if len(added) == len(step.add) and all(move.target in node_of for move in step.moves if move.target):
            leaving |= {each.name for each in step.remove} & machines.keys()
            targets |= {move.uid: node_of[move.target] for move in step.moves if move.target}
        else:  # It has launched only some of its nodes, or none.
            leaving.update(added)
    if not leaving:
        return
    cost = cost_unit(cluster).hourly(sum(machines[name].price for name in leaving))
    snapshot.assume(
        f"Node {listed(leaving)} is leaving already, by a repack or a deletion. The plan starts from the "
        f"cluster as it will be then, so no cost includes the {cost} an hour that is paid meanwhile."
    )
    staying = {uid: node for uid, node in targets.items() if node not in leaving}
    for name in sorted(leaving):
        _empty(cluster, name, staying)
        close_node(cluster, name)
        snapshot.unpriced.pop(name, None)


def _steps_under_way(snapshot: Snapshot) -> Iterator[ReportedStep]:
    for report in snapshot.reports:
        states = dict(enumerate(each.state for each in report.status.steps))
        for number, step in enumerate(report.spec.steps if report.status.outcome is Outcome.RUNNING else ()):
            if states.get(number) not in (StepState.DONE, StepState.ROLLED_BACK):
                yield step


def _empty(cluster: Cluster, name: str, targets: Mapping[str, str]) -> None:
    for pod in list(cluster.bound.pods_on(name)):
        # A pod that surges has its replacement already.
        returns = needs_moving(pod) and comes_back(cluster, pod) and not pod.is_detached
        evict(cluster, pod)
        cluster.drop(Pod, pod.key)
        if returns and pod.uid in targets:
            land(cluster, replacement_of(pod), targets[pod.uid])
        elif returns:
            cluster.put(replace(replacement_of(pod), phase="Pending", ready=False))
