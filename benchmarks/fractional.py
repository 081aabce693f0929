"""The least that a workload could cost if nodes and pods could be cut into fractions.

It heeds resources and DaemonSets, and that a pod only uses types that hold it whole. It disregards spread
and anti-affinity, and shares no code with the solver's bounds.
"""

from collections import Counter

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.machines import Machines
from benchmarks.workloads import Workload


def fractional_cost(workload: Workload, machines: Machines) -> float:
    sizes: Counter[tuple[int, ...]] = Counter()
    for service in workload.services:
        sizes[service.cpu_milli, service.memory_mib, 1, service.gpus] += service.replicas
    requests = np.array(list(sizes))
    daemons = workload.daemon_sets
    overhead = (sum(d.cpu_milli for d in daemons), sum(d.memory_mib for d in daemons), len(daemons), 0)
    room = np.array([(m.cpu_milli, m.memory_mib, m.pods, m.gpus) for m in machines]) - overhead
    prices = np.array([machine.price for machine in machines])
    kept: list[int] = []
    for kind in np.argsort(prices, kind="stable"):
        if (room[kind] >= 0).all() and not (room[kept] >= room[kind]).all(axis=1).any():
            kept.append(kind)
    room, prices = room[kept], prices[kept]

    # The variables are each type's nodes, then the pods of each size on each type that holds one.
    size_of, type_of = (requests[:, None] <= room).all(axis=2).nonzero()
    pairs, types = np.arange(len(size_of)), len(kept)
    shares = requests[size_of] / np.maximum(room[type_of], 1)
    loads = [
        sparse.hstack([-sparse.eye(types), sparse.coo_array((share, (type_of, pairs)), (types, len(pairs)))])
        for share in shares.T
    ]
    placed = sparse.coo_array(
        (np.ones(len(pairs)), (size_of, types + pairs)), (len(sizes), types + len(pairs))
    )
    costs = np.concatenate([prices, np.zeros(len(pairs))])
    result = linprog(costs, sparse.vstack(loads), np.zeros(len(loads) * types), placed, list(sizes.values()))
    if not result.success:
        raise ValueError(f"{workload.name} has no fractional bound: {result.message}")
    return float(result.fun)
