from itertools import accumulate, combinations

from hypothesis import given
from hypothesis import strategies as st

from kubestow.kube.lanes import TokenBucket


@given(st.integers(1, 100), st.integers(1, 10), st.lists(st.floats(0, 0.5), max_size=30))
def test_no_window_holds_more_than_the_rate_and_the_burst(qps, burst, gaps):
    bucket = TokenBucket(qps, burst)
    arrivals = list(accumulate(gaps))
    starts = [now + bucket.reserve(now) for now in arrivals]
    assert starts[:burst] == arrivals[:burst]
    for first, last in combinations(range(len(starts)), 2):
        assert last - first + 1 <= burst + qps * (starts[last] - starts[first]) + 1e-6
