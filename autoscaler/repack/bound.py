"""The least that the pods on our nodes could cost, were all of them planned afresh."""

from dataclasses import replace

from autoscaler.fleet import Machine
from autoscaler.plan import Options
from autoscaler.pool import Pool
from autoscaler.provisioning.provision import provision
from autoscaler.repack.enact import close_node, evict
from autoscaler.repack.movable import needs_moving, replacement_of
from autoscaler.repack.options import ProfileFor, RepackOptions
from scheduler.state.cluster import Cluster


def lower_bound(
    cluster: Cluster, cost: float, profile_for: ProfileFor, options: RepackOptions, seconds: float
) -> float | None:
    """Foreign nodes keep their pods and lend their free room. `cost` is that of a layout known to work."""
    names = [name for name, machine in cluster.all(Machine).items() if not machine.leaving]
    pods = [
        replacement_of(pod) for name in names for pod in cluster.planned.pods_on(name) if needs_moving(pod)
    ]
    if not pods:
        return 0.0
    with cluster.trial():
        for pod in pods:
            evict(cluster, pod)
        for name in names:
            close_node(cluster, name)
        # Pools' weights are a choice of the user's that running nodes need not follow.
        for pool in [each for each in cluster.all(Pool).values() if each.weight]:
            cluster.put(replace(pool, weight=0))
        asked = Options(seconds, preference_price=0.0, seed=options.seed, clock=options.clock, spare=False)
        bound = provision(cluster, pods, profile_for, asked).lower_bound
    # A node that is no longer on sale can beat everything that is, and the bound then says nothing.
    return bound if bound is not None and bound <= cost + 1e-9 else None
