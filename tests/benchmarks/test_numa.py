from benchmarks.numa.play import play_until


def test_the_prediction_equals_the_simulated_kubelets_admission():
    tally = play_until(600)
    assert (tally.rejected, tally.wrongly_refused, tally.wrongly_accepted) == ([], [], [])
    assert tally.held_back > 20
    assert 100 < tally.misaligned < tally.compared - 100


def test_no_pod_is_rejected_when_reports_have_only_nfds_fields():
    assert play_until(300, sparse=True).rejected == []
