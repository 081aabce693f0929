"""Random clusters, pools and pods. `planned` itself checks each plan against the rules."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from autoscaler.pool import Pool
from autoscaler.templates.nodes import node_for
from scheduler.model.constraints import HostPort, WeightedTerm
from scheduler.model.node import HOSTNAME, ZONE
from scheduler.model.taints import Toleration
from tests.support.builders import node, pod, spread, term
from tests.support.planning import ZONES, daemon_set, planned, pool, where, world

APPS = ("a", "b", "c", "d")
apps, keys, zones = st.sampled_from(APPS), st.sampled_from((HOSTNAME, ZONE)), st.sampled_from(ZONES)
terms = st.builds(term, apps, keys)
TAINTED = {"taints": [{"key": "x", "effect": "NoSchedule"}]}


@st.composite
def workloads(draw, app):
    spreads = st.builds(spread, st.just(app) | apps, keys, max_skew=st.integers(1, 2), hard=st.booleans())
    options = {
        "spread": st.lists(spreads, min_size=1, max_size=2, unique_by=lambda s: s.topology_key).map(tuple),
        "anti_affinity": st.tuples(terms),
        "affinity": st.tuples(terms),
        "pod_preferences": st.tuples(st.builds(WeightedTerm, st.sampled_from((-50, 50)), terms)),
        "host_ports": st.just((HostPort(80),)),
        "node_selector": zones.map(lambda zone: {ZONE: zone}),
        "tolerations": st.just((Toleration("x"),)),
        "priority": st.integers(0, 2),
    }
    chosen = draw(st.lists(st.sampled_from(sorted(options)), max_size=3, unique=True))
    shape = {name: draw(options[name]) for name in chosen}
    size = {
        "cpu": draw(st.sampled_from(("100m", "1", "3", "20"))),
        "memory": draw(st.sampled_from(("1Gi", "9Gi"))),
    }
    count = draw(st.integers(0, 7))
    return [pod(f"{app}-{n}", app=app, labels={"index": str(n)}, **size, **shape) for n in range(count)]


POOLS = (
    pool("plain"),
    pool("limited", limits={"cpu": 16}, weight=5),
    pool("zonal", where(ZONE, "a"), weight=10, limits={"nodes": 2}),
    pool("tainted", nodes=TAINTED, capacity=("spot",)),
    pool("warm", where(ZONE, "b", "c"), minNodes=1, headroom=[{"resources": {"cpu": 1}}]),
)


@st.composite
def situations(draw):
    pools = draw(st.sampled_from([POOLS[:1], POOLS[:2], POOLS[1:3], POOLS[2:4], POOLS[3:], POOLS]))
    nodes = [node(f"old-{n}", zone=zone) for n, zone in enumerate(draw(st.lists(zones, max_size=3)))]
    running = [
        pod(
            f"on-{each.name}",
            app=draw(apps),
            cpu="1",
            on=each.name,
            anti_affinity=draw(st.tuples(terms) | st.just(())),
        )
        for each in nodes
    ]
    pods = [each for app in APPS for each in draw(workloads(app))]
    return world(*pools, daemon_set("agent", cpu="200m"), *nodes, *running), pods


@settings(max_examples=120)
@given(situations())
def test_every_plan_is_valid(situation):
    state, pods = situation
    plan = planned(state, pods)
    assert all(each.reason for each in plan.unplaced)
    for launch in plan.launches:
        owner = state.get(Pool, launch.pool)
        assert node_for(state, owner, launch.offering, launch.name) == (launch.node, launch.daemons)
        load = sum((Counter(each.shape.requests) for each in launch.pods), Counter())
        for offering in (launch.offering, *launch.fallbacks[:3]):
            room, daemons = node_for(state, owner, offering, launch.name)
            needed = sum((Counter(each.shape.requests) for each in daemons), load)
            assert all(amount <= room.allocatable[name] for name, amount in needed.items())
    assert sum(each.node.capacity["cpu"] for each in plan.launches if each.pool == "limited") <= 16_000
    assert sum(each.pool == "zonal" for each in plan.launches) <= 2


@settings(max_examples=15)
@given(situations())
def test_no_valid_plan_for_the_same_pods_is_below_the_bound(situation):
    state, pods = situation
    searched = planned(state, pods, greedy_only=False, time_limit=0.3)
    other = planned(state, pods, preference_price=0, seed=1)
    if {each.pod.key for each in other.placements} >= {each.pod.key for each in searched.placements}:
        assert (searched.lower_bound or 0) <= other.cost + 1e-9
