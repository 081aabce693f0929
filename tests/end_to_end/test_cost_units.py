"""A controller whose catalog has no prices."""

import json
import os

from kubestow.dev.sandbox.api import wait_until
from kubestow.dev.sandbox.cluster import Sandbox
from tests.support import live
from tests.support.manifests import run
from tests.support.pages import money_in

_WITHOUT_PRICES = """
from dataclasses import replace
from cloud.ec2 import builtin
listed = builtin.builtin_catalog
builtin.builtin_catalog = lambda: replace(listed(), in_dollars=False)
"""


def series(controller, name):
    return [line for line in controller.get("/metrics").splitlines() if line.startswith(name)]


def test_nothing_that_it_writes_or_serves_calls_units_dollars(tmp_path, capsys):
    (tmp_path / "sitecustomize.py").write_text(_WITHOUT_PRICES)
    path = os.pathsep.join(filter(None, (str(tmp_path), os.environ.get("PYTHONPATH"))))
    flags = (*live.SIMULATED, "--batch-idle=0.1", "--repack-interval=0.5")
    with Sandbox() as sandbox:
        api = sandbox.api
        api.apply([live.CRDS, live.pool(types=["m5.large"]), live.pod("web")])

        def told(*command):
            status, out, errors = run(capsys, *command, "--kubeconfig", sandbox.kubeconfig)
            assert status == 0, errors
            return out + errors

        def ledger():
            return json.loads(told("report", "-o", "json")).get("cost", {})

        with live.controller(sandbox, *flags, env={"PYTHONPATH": path}) as controller:
            wait_until(lambda: controller.metric("kubestow_hourly_cost_units") == 0.096, "the pool's cost")
            wait_until(lambda: ledger().get("unpricedNodes") == 1, "the ledger")
            wait_until(lambda: [r for r in api.list("consolidationreports") if r.get("status")], "a report")
            kinds = "nodepools.kubestow.io,nodeclaims.kubestow.io,consolidationreports"
            wait_until(lambda: sandbox.kubectl("get", kinds).count(" units ") == 3, "each to show its unit")
            table, page = sandbox.kubectl("get", kinds), controller.get("/")
            assert "0.096 units an hour" in page
            stored = sandbox.kubectl("get", f"{kinds},events", "-o", "json")
            assert money_in("\n".join((table, page, stored, controller.log, told("report")))) == []
            amounts = {line.split()[-1] for line in series(controller, "kubestow_") if "dollars" in line}
            assert {each for each in amounts if float(each) < 1e9} <= {"0.0"}  # NaN and times aside
            assert not series(controller, "kubestow_hourly_cost_dollars")
            assert (ledger()["dollars"], ledger()["hasPrices"]) == (0, False)
