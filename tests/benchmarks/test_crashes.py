"""The moments of `python -m benchmarks.crashes`."""

import pytest

from benchmarks.crashes.moments import AWS, CLUSTER_API, seeded_moments


@pytest.mark.parametrize("calls", [AWS, CLUSTER_API])
def test_fifty_moments_are_different_and_take_in_both_sides_of_every_call(calls):
    moments = seeded_moments(calls, 50, seed=0)

    assert len(set(moments)) == 50
    assert len({(each.call, each.after) for each in moments}) == 2 * len(calls.launch + calls.termination)
