"""The differential test covers the rules' options. These pin the edges down without an API server."""

from dataclasses import replace

from scheduler.config.profile import stock_profile
from scheduler.model.constraints import HostPort
from scheduler.model.node import ZONE
from scheduler.model.selectors import NODE_NAME_FIELD, requirement
from scheduler.model.taints import CORDON, PREFER_NO_SCHEDULE, Taint, Toleration
from scheduler.rules.diagnosis import diagnose
from tests.support.builders import ask, cluster, fitting, node, pod, spread, term


def message(state, candidate):
    return diagnose(ask(state, candidate)).message()


def zones(*more):
    return cluster(node("a", zone="a"), node("b", zone="b"), *more)


def test_each_node_is_reported_under_its_first_rule_with_all_of_that_rules_reasons():
    state = cluster(
        node(unschedulable=True, cpu=1), node(taints=(Taint("x"),)), node(cpu=1, memory=1, pods=0)
    )
    assert message(state, pod(cpu=2, memory=2)) == (
        "0/3 nodes are available: 1 Insufficient cpu, 1 Insufficient memory, 1 Too many pods,"
        " 1 node(s) had untolerated taint(s), 1 node(s) were unschedulable."
    )


def test_an_empty_cluster_has_a_message_of_its_own():
    assert message(cluster(), pod()) == "no nodes available to schedule pods"


def test_an_unimplemented_requirement_is_named_even_with_every_filter_off():
    candidate = pod(unsupported=("spec.resourceClaims",))
    assert fitting(zones(), candidate, replace(stock_profile(), filters=frozenset())) == set()
    assert "spec.resourceClaims" in message(zones(), candidate)
    assert "spec.resourceClaims" in message(cluster(), candidate)


def test_a_pod_that_names_its_node_is_told_only_about_that_node():
    named = ((requirement(NODE_NAME_FIELD, "In", ["a"]),),)
    assert message(zones(), pod(cpu=9, node_affinity=named)) == (
        "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) didn't satisfy plugin(s) [NodeAffinity]."
    )


def test_a_cordon_can_be_tolerated_and_a_preference_needs_no_toleration():
    state = cluster(node("a", unschedulable=True), node("b", taints=(Taint("x", "", PREFER_NO_SCHEDULE),)))
    assert fitting(state, pod()) == {"b"}
    assert fitting(state, pod(tolerations=(Toleration(CORDON.key),))) == {"a", "b"}


def test_an_overcommitted_node_takes_a_pod_that_does_not_ask_for_the_resource():
    assert fitting(cluster(node("a"), pod(cpu=9, on="a")), pod(cpu=0, memory=1)) == {"a"}


def test_host_ports_clash_by_protocol_and_address():
    state = zones(pod(on="a", host_ports=(HostPort(53, "UDP", "10.0.0.1"),)))
    assert fitting(state, pod(host_ports=(HostPort(53, "UDP"),))) == {"b"}
    assert fitting(state, pod(host_ports=(HostPort(53), HostPort(53, "UDP", "10.0.0.2")))) == {"a", "b"}


def test_the_first_pod_that_seeks_its_own_kind_may_go_to_any_labelled_node():
    state, seeker = zones(node("bare")), pod(app="x", affinity=(term("x", ZONE),))
    assert fitting(state, seeker) == {"a", "b"}
    state.reserve(pod(app="x"), "b")
    assert fitting(state, seeker) == {"b"}


def test_a_placed_pods_anti_affinity_keeps_a_newcomer_away():
    assert fitting(zones(pod(on="a", anti_affinity=(term("x", ZONE),))), pod(app="x")) == {"b"}


def test_spread_counts_no_terminating_pod_and_no_other_namespace():
    state = zones(
        pod(app="x", on="a", deleted=1.0), pod(app="x", on="a", namespace="other"), pod(app="x", on="b")
    )
    assert fitting(state, pod(app="x", spread=(spread("x"),))) == {"a"}


def test_too_few_domains_count_as_an_empty_one():
    state = zones(pod(app="x", on="a"), pod(app="x", on="b"))
    assert fitting(state, pod(app="x", spread=(spread("x", min_domains=2),))) == {"a", "b"}
    assert fitting(state, pod(app="x", spread=(spread("x", min_domains=3),))) == set()


def test_a_tainted_zone_holds_spread_back_unless_taints_are_honoured():
    state = zones(node(zone="c", taints=(Taint("t"),)), pod(app="x", on="a"), pod(app="x", on="b"))
    assert fitting(state, pod(app="x", spread=(spread("x"),))) == set()
    assert fitting(state, pod(app="x", spread=(spread("x", honor_taints=True),))) == {"a", "b"}
