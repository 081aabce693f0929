import pytest

from kubestow.kube.decode import controllers, objects
from kubestow.kube.decode.fields import DecodeError
from kubestow.kube.decode.nodes import decode_node
from scheduler.model.selectors import NOTHING, equal_to
from scheduler.model.taints import CORDON, Taint, tolerated
from tests.support.manifests import manifest, node, owned_by, raw, workload


def test_a_node():
    given = node("a", cpu="3920m", taints=[{"key": "gpu", "effect": "NoSchedule"}], providerID="aws:///z/i-1")
    given["metadata"]["uid"] = "u"
    given["status"]["images"] = [{"names": ["x:1", "x@sha"], "sizeBytes": 5}, {"names": None}]
    given["status"]["conditions"] = [
        {"type": "Ready", "status": "True", "lastTransitionTime": "1970-01-01T00:00:09Z"}
    ]
    found = decode_node(raw(given))
    assert found.allocatable == {"cpu": 3920, "memory": 16 * 2**30, "pods": 110}
    assert (found.taints, found.provider_id) == ((Taint("gpu"),), "aws:///z/i-1")
    assert (found.images, found.ready, found.ready_changed) == ({"x:1": 5, "x@sha": 5}, True, 9)


def test_a_node_without_conditions_is_ready_unless_it_is_tainted_otherwise():
    assert decode_node(raw(manifest("Node", "a", metadata={"uid": "u"}))).ready
    taint = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
    assert not decode_node(raw(manifest("Node", "a", spec={"taints": [taint]}))).ready


@pytest.mark.parametrize("status", [{}, {"disruptionsAllowed": 0, "expectedPods": 0}])
def test_a_generated_budgets_status_counts_only_once_it_is_stored(status):
    def allowed(**metadata):
        given = manifest("PodDisruptionBudget", "b", metadata=metadata, status=status)
        return objects.decode_disruption_budget(raw(given)).allowed

    assert (allowed(), allowed(resourceVersion="7")) == (None, 0)


def test_a_bad_quantity_names_its_field():
    with pytest.raises(DecodeError, match=r"status\.capacity\.memory: '4GB' is not a quantity"):
        decode_node(raw(node("a", memory="4GB")))


def test_a_daemon_set_gets_its_controllers_tolerations():
    no_network = Taint("node.kubernetes.io/network-unavailable")
    plain, on_host = (
        controllers.decode_daemon_set(raw(workload("DaemonSet", "agent", hostNetwork=each))).pod
        for each in (False, True)
    )
    assert plain.is_daemon and tolerated(CORDON, plain.shape.tolerations)
    assert tolerated(no_network, on_host.shape.tolerations) and not tolerated(
        no_network, plain.shape.tolerations
    )


def test_replica_controllers():
    found = controllers.decode_replica_set(
        raw(workload("ReplicaSet", "web", 3, metadata=owned_by("Deployment", "d")))
    )
    assert (found.key, found.replicas, found.owner.name) == ("default/web", 3, "d")
    old = manifest("ReplicationController", "rc", spec={"template": {"metadata": {"labels": {"app": "web"}}}})
    assert (
        controllers.decode_replication_controller(raw(old)).selector
        == found.selector
        == equal_to({"app": "web"})
    )


def test_a_service_without_a_selector_selects_nothing():
    assert objects.decode_service(raw(manifest("Service", "s", spec={}))).selector == NOTHING


def test_a_budget_whose_status_lags_allows_nothing():
    def allowed(**parts):
        given = manifest(
            "PodDisruptionBudget", "b", metadata={"generation": 2}, spec={"minAvailable": "50%"}, **parts
        )
        return objects.decode_disruption_budget(raw(given)).allowed

    assert allowed() is None
    assert allowed(status={"disruptionsAllowed": 3, "observedGeneration": 2}) == 3
    assert allowed(status={"disruptionsAllowed": 3, "observedGeneration": 1}) == 0
