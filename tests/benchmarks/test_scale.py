import asyncio

from benchmarks.scale import in_process
from benchmarks.scale.world import World


def test_a_steady_state_binds_every_pod_and_leaves_the_cluster_as_it_was(caplog):
    result = asyncio.run(in_process.measure_world(World(nodes=60, bound_pods=600), cycles=2))

    assert (result.nodes, result.pods) == (60, 600)
    assert [each.message for each in caplog.records if each.levelname in ("WARNING", "ERROR")] == []
