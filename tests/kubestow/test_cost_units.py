"""Without prices, costs are in units. Nothing calls those dollars, or adds them to dollars."""

import base64
import gzip
import json
import re
from dataclasses import replace

import msgspec
import pytest

from autoscaler.api.read import read_pool
from autoscaler.cost.allocation import CostSplit, Payer
from autoscaler.cost_unit import CostUnit, cost_unit
from autoscaler.disruption.causes import Cause, Removal
from autoscaler.inventory import AvailableOfferings, ManagedNode
from autoscaler.repack.options import RepackOptions
from autoscaler.repack.outcome import Repack, Step, Wave
from cloud.stored_catalog import StoredCatalog
from kubestow.cli import prices
from kubestow.controller.cost.export import export
from kubestow.controller.disruption.execution.failures import StepCancelled
from kubestow.controller.nodeclaim.mirror import ClaimMirror
from kubestow.controller.termination.eviction_reason import EvictionReason, read_eviction_reason
from kubestow.install.smoke_test.objects import SmokeOptions, plan_smoke_test
from kubestow.observability import metrics
from kubestow.output.page.render import html
from kubestow.output.report import consolidation, cost, terminal
from scheduler.model.node import INSTANCE_TYPE
from tests.support import histories, live, pages
from tests.support.builders import cluster, node
from tests.support.controller import RecordedClaims, claim, context_of, in_flight_of
from tests.support.manifests import deployment, manifest, node_pool, owned_by, pod, run, written
from tests.support.manifests import node as node_manifest
from tests.support.pages import money_in

PRICED = histories.CATALOG
UNPRICED = replace(PRICED, in_dollars=False, source="the racks")
POOL = node_pool(disruption={"consolidateAfter": "0s"})


@pytest.fixture
def kubestow(capsys, monkeypatch):
    """The command line, with a catalog that has no prices."""
    monkeypatch.setattr(prices, "offline_catalog", lambda _: UNPRICED)
    return lambda *arguments: run(capsys, *arguments)


@pytest.fixture
def files(tmp_path):
    """Nodes to remove, a blocked one, one that is leaving, and pending pods with an autoscaler."""

    def big(name, **spec):
        labels = {
            INSTANCE_TYPE: "m5.4xlarge",
            histories.ZONE: "us-east-1a",
            "karpenter.sh/nodepool": "general",
        }
        return node_manifest(name, cpu="15890m", memory="56Gi", labels=labels, **spec)

    keep = {"karpenter.sh/do-not-disrupt": "true"}
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"}
    scaler = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 2}
    return written(
        tmp_path,
        POOL,
        *(
            big("a"),
            big("held"),
            big("going", taints=[{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]),
        ),
        pod("web", owned_by("ReplicaSet", "web"), cpu="1", nodeName="a"),
        pod("db", owned_by("ReplicaSet", "db", annotations=keep), cpu="100m", nodeName="held"),
        deployment("api", cpu="1", nodeSelector={INSTANCE_TYPE: "c5.large"}),
        manifest("HorizontalPodAutoscaler", "api", "autoscaling/v2", spec=scaler),
        pod("solo", cpu="1", nodeSelector={INSTANCE_TYPE: "c5.xlarge"}),
    )


def test_a_rate_of_nothing_has_no_sign():
    amounts = (0.0, -0.0, -0.25, 1234.5)
    assert list(map(CostUnit.DOLLARS.hourly, amounts)) == ["$0.0000", "$0.0000", "-$0.2500", "$1,234.50"]
    assert list(map(CostUnit.UNITS.hourly, amounts[1:3])) == ["0.0000 units", "-0.2500 units"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("plan --time-limit=0", "UNITS/HOUR"),
        ("plan --repack --time-limit=2", "units a month"),
        ("plan --repack --time-limit=2 -o json", '"costUnit": "units"'),
        ("plan --repack --time-limit=2 -o html", "units an hour"),
        ("explain solo --time-limit=1", "for 0.1700 units an hour"),
        ("explain node/a --time-limit=1", "costs 0.7680 units an hour"),
        ("catalog m5.large", "ON-DEMAND UNITS/H"),
        ("catalog m5.large -o json", '"costUnit": "units"'),
    ],
)
def test_no_command_calls_them_dollars(kubestow, files, command, expected):
    given = () if command.startswith("catalog") else ("-f", files)
    status, out, errors = kubestow(*command.split(), *given)
    assert status == 0, errors
    assert expected in re.sub(r"\s+", " ", out)
    assert money_in(out + errors) == []


def test_what_would_be_read_as_dollars_is_refused(kubestow, tmp_path):
    packed = base64.b64encode(gzip.compress(msgspec.json.encode(StoredCatalog.of(UNPRICED)))).decode()
    stored = manifest("ConfigMap", "kubestow-catalog", binaryData={"state.json.gz": packed})
    history = tmp_path / "history"
    history.write_text(json.dumps({"time": "2026-05-28T20:26:40Z", "type": "ADDED", "object": stored}))
    for command in (("catalog", "-o", "csv"), ("backtest", history)):
        status, out, errors = kubestow(*command)
        assert (status, out) == (2, "") and "only cost units" in errors


def printed(parts):
    with (screen := terminal.console()).capture() as captured:
        for part in parts:
            screen.print(part)
    return " ".join(captured.get().split())


def test_a_report_keeps_its_own_unit_and_the_page_shows_only_one():
    spec = pages.replacement() | pages.stays(("a", "PodBudget", 0.5)) | {"lowerBound": 0.9}
    old, new = pages.report("old", ago=600, **spec), pages.report("new", costUnit="units", **spec)
    assert "$1.4000 an hour before" in printed(consolidation.details(old))
    told = printed(consolidation.details(new))
    assert "1.4000 units an hour before" in told
    assert money_in(f"{told} {consolidation.summary_row(new)} {consolidation.as_json(new)}") == []

    state = cluster(AvailableOfferings(UNPRICED), node("a"), pages.machine("a"))
    page = pages.page_of(state, old, new, ledger=pages.ledger())
    text = html(page).decode()
    assert [each.name for each in page.changes] == ["new"] and "leaves out 1 report" in text
    assert "730 units" in text and money_in(text) == []
    state.put(AvailableOfferings(PRICED))
    assert [each.name for each in pages.page_of(state, old, new).changes] == ["old"]


def test_an_eviction_remembers_the_unit_of_its_saving():
    stored = EvictionReason(Cause.UNDERUTILIZED, saving=0.5, unit=CostUnit.UNITS).stamped(0)
    assert "save 0.5000 units an hour" in read_eviction_reason(stored).in_words("a")


def test_a_ledger_without_prices_says_so_and_exports_no_dollars():
    ledger = replace(pages.ledger(cost=0), hourly=CostSplit(unpriced_nodes=2), has_prices=False)
    told = printed(cost.tables(ledger))
    assert "now 2 nodes. The catalog has only cost units" in told and money_in(told) == []

    earlier = replace(pages.ledger(spent=CostSplit({Payer("shop", "Job", "a"): 10})), has_prices=False)
    assert "$10.00 while there were prices" in printed(cost.tables(earlier))
    export(earlier)
    assert [family for family in metrics.LEDGER if family.collect()[0].samples] == [metrics.UNPRICED]
    export(None)


def test_a_saving_is_not_carried_out_once_the_unit_has_changed():
    state = cluster(AvailableOfferings(UNPRICED))
    in_flight = in_flight_of(context_of(state), ClaimMirror(state, RecordedClaims()))
    steps = [
        Step((Removal(cause.value, "general", cause=cause, price=1),))
        for cause in (Cause.UNDERUTILIZED, Cause.DRIFTED)
    ]
    plan = Repack(0.0, 0.0, (Wave(tuple(steps)),), unit=CostUnit.UNITS)
    saving, drift = in_flight.add(plan, RepackOptions()).steps
    in_flight.check(saving)

    state.put(AvailableOfferings(PRICED))
    in_flight.check(drift)
    with pytest.raises(StepCancelled, match="gained or lost its prices"):
        in_flight.check(saving)


def test_a_smoke_test_is_limited_by_instance_types_and_not_by_a_cap():
    ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    source = live.pool(types=["m5.large", "m5.xlarge", "m5.4xlarge"]) | ready
    options = SmokeOptions("smoke-test-1", "default", "example.com/pause", "kubestow", 600)
    plan = plan_smoke_test(cluster(AvailableOfferings(UNPRICED)), [source], "", options)
    assert read_pool(plan.pool).max_per_hour is None
    assert plan.pool["spec"]["template"]["spec"]["requirements"][-1]["values"] == ["m5.large", "m5.xlarge"]


@pytest.mark.parametrize(
    "pricing",
    [{"maxPerHour": 100}, {"perNode": 5}, {"commitments": [{"name": "a", "perHour": 5, "change": "-20%"}]}],
    ids=lambda each: next(iter(each)),
)
def test_a_pool_with_dollars_launches_nothing_and_they_are_not_added(kubestow, tmp_path, pricing):
    labels = {INSTANCE_TYPE: "m5.large", histories.ZONE: "us-east-1a", "karpenter.sh/nodepool": "general"}
    given = written(tmp_path, node_pool(pricing=pricing), node_manifest("a", labels=labels), pod(cpu="6"))
    plan = json.loads(kubestow("plan", "-f", given, "--time-limit=0", "-o", "json")[1])
    assert (plan["launch"], plan["total"]["hourlyCost"]) == ([], 0.096)
    named = f"it sets pricing.{next(iter(pricing))}, which is real money"
    assert named in plan["unschedulable"][0]["reason"] and named in " ".join(plan["warnings"])


@pytest.mark.parametrize(
    ("stored", "catalog"), [("units", PRICED), ("dollars", UNPRICED)], ids=["gain", "loss"]
)
def test_a_claims_own_price_counts_only_in_its_own_unit(stored, catalog):
    offering = {
        "instanceType": "gone",
        "zone": "a",
        "capacityType": "spot",
        "hourlyCost": 3,
        "costUnit": stored,
    }
    state = cluster()
    ClaimMirror(state, RecordedClaims(claim("a", spec={"offerings": [offering]}))).start()
    assert (cost_unit(state), state.get(ManagedNode, "a").known_price) == (stored, 3)
    state.put(AvailableOfferings(catalog))
    assert cost_unit(state) != stored and state.get(ManagedNode, "a").known_price is None
