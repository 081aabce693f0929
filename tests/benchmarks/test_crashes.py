"""The moments of `python -m benchmarks.crashes`."""

from benchmarks.crashes.moments import LAUNCH, TERMINATION, seeded_moments


def test_fifty_moments_are_different_and_take_in_both_sides_of_every_call():
    moments = seeded_moments(50, seed=0)

    assert len(set(moments)) == 50
    assert len({(each.call, each.after) for each in moments}) == 2 * len(LAUNCH + TERMINATION)
