"""Hypothesis strategies over a small world, in which names collide and constraints bite."""

from hypothesis import strategies as st

from scheduler.model.constraints import HostPort
from scheduler.model.node import HOSTNAME, ZONE
from scheduler.model.pod import ClaimRef
from scheduler.model.taints import Taint
from tests.support.builders import node, pod, spread, term

NODE_NAMES = st.sampled_from(["n1", "n2", "n3", "n4"])
CLAIM_NAMES = st.sampled_from(["c1", "c2", "c3"])
_APPS, _KEYS = st.sampled_from(["x", "y"]), st.sampled_from([HOSTNAME, ZONE])


def _seldom(values):
    return st.tuples(st.integers(0, 3), values).map(lambda drawn: (drawn[1],) if drawn[0] == 3 else ())


def nodes(names=NODE_NAMES):
    zones, taints = st.sampled_from(["a", "b", None]), _seldom(st.just(Taint("busy")))
    return st.builds(node, names, cpu=st.integers(3, 6), zone=zones, taints=taints)


def pods(names, **more):
    fields = {
        "app": _APPS,
        "cpu": st.integers(0, 3),
        "priority": st.integers(0, 3),
        "affinity": _seldom(st.builds(term, _APPS, _KEYS)),
        "anti_affinity": _seldom(st.builds(term, _APPS, _KEYS)),
        "spread": _seldom(st.builds(spread, _APPS, _KEYS)),
        "host_ports": _seldom(st.just(HostPort(80))),
        "claims": _seldom(st.builds(ClaimRef, CLAIM_NAMES)),
    }
    return st.builds(pod, names, **(fields | more))
