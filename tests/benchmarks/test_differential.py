import pytest

from benchmarks.differential.compare import Tally, comparison


@pytest.fixture(scope="module")
def shared_run():
    with comparison() as started:
        yield started


@pytest.fixture
def run(shared_run):
    shared_run.tally = Tally()
    return shared_run


def test_verdicts_messages_and_scores_agree_with_kube_scheduler(run):
    for seed in (0, 1):
        run.placements(seed, waiting=200)
    assert not run.tally.differences, "\n".join(run.tally.differences)
    compared = run.tally.compared
    assert compared["verdicts"] > 380 and compared["choices"] > 100 and compared["messages"] > 50
    assert len(run.tally.refusals) >= 25


def test_victims_agree_with_kube_scheduler(run):
    run.preemptions(seed=0, islands=30)
    assert not run.tally.differences, "\n".join(run.tally.differences)
    assert run.tally.compared["preemptions"] >= 8
