import pickle

from scheduler.model.resources import Container, Role, placed_scoring_requests
from scheduler.model.shape import Shape, digest
from tests.support.builders import amounts, pod, spread


def test_an_init_container_runs_beside_only_the_sidecars_before_it():
    roles = [(1, Role.SIDECAR), (4, Role.INIT), (2, Role.SIDECAR), (1, Role.REGULAR)]
    shape = Shape(tuple(Container(amounts(cpu), role=role) for cpu, role in roles), overhead=amounts("250m"))
    assert shape.requests == {"cpu": 5250}


def test_pod_level_requests_replace_only_the_resources_they_name():
    assert Shape((Container(amounts(1, 100)),), amounts(cpu=3)).requests == {"cpu": 3000, "memory": 100}


def test_a_placed_pod_with_pod_level_requests_is_padded_only_in_what_it_never_asks_for():
    containers = (Container(amounts(memory=100)), Container())
    assert placed_scoring_requests(containers, amounts(cpu=3), amounts()) == {"cpu": 3000, "memory": 100}


def test_equal_shapes_are_one_object_even_after_a_trip_between_processes():
    one, other = (pod(cpu=1, spread=(spread("web"),)).shape for _ in range(2))
    assert one is other is pickle.loads(pickle.dumps(one))
    assert digest(one) != digest(pod(cpu=1).shape)
