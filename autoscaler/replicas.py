"""Which pods a workload has, and how many it wants."""

from autoscaler.share import Workload, workload_of
from scheduler.model.objects import REPLICA_CONTROLLERS
from scheduler.model.pod import Pod
from scheduler.state.cluster import Cluster
from scheduler.state.view import View


class _Members:
    """The keys of each workload's bound pods."""

    def __init__(self, view: View) -> None:
        self.keys: dict[Workload, set[str]] = {}

    def count(self, row: int, pod: Pod, sign: int) -> None:
        if (workload := workload_of(pod)) is None:
            return
        if sign > 0:
            self.keys.setdefault(workload, set()).add(pod.key)
        else:
            self.keys[workload].discard(pod.key)
            if not self.keys[workload]:
                del self.keys[workload]


def members(cluster: Cluster, pod: Pod) -> list[Pod]:
    """The bound pods of its workload that are not terminating."""
    workload = workload_of(pod)
    keys = () if workload is None else cluster.bound.ledger(_Members).keys.get(workload, ())
    found = (cluster.get(Pod, key) for key in keys)
    return [each for each in found if each is not None and not each.terminating]


def unbound_members(cluster: Cluster, pod: Pod) -> list[Pod]:
    """The pods of its workload that wait for a node. It may look at every pod, so ask it last."""

    def by_workload() -> dict[Workload | None, list[Pod]]:
        found: dict[Workload | None, list[Pod]] = {}
        for each in cluster.all(Pod).values():
            if not each.node_name and each.needs_node and each.owner is not None:
                found.setdefault(workload_of(each), []).append(each)
        return found

    workload = workload_of(pod)
    return [] if workload is None else cluster.derived(Pod, unbound_members, by_workload).get(workload, [])


def replicas_wanted(cluster: Cluster, pod: Pod) -> int | None:
    """None unless the pod's controller is one of those that are watched."""
    kind = None if pod.owner is None else REPLICA_CONTROLLERS.get(pod.owner.kind)
    controller = (
        None if kind is None or pod.owner is None else cluster.get(kind, f"{pod.namespace}/{pod.owner.name}")
    )
    return None if controller is None else controller.replicas


def replica_count(cluster: Cluster, pod: Pod) -> int:
    wanted = replicas_wanted(cluster, pod)
    return len(members(cluster, pod)) if wanted is None else wanted
