"""Launches or ends two nodes with a kill on the way, restarts the controller, and counts what is left."""

import json
import signal
import sys
from collections.abc import Mapping
from dataclasses import asdict
from typing import Protocol

from benchmarks.chaos.workload import pod_spec
from benchmarks.crashes.moments import NODES, Calls, Moment
from benchmarks.harness.command import ROOT
from benchmarks.harness.leases import release_leases
from kubestow.dev.sandbox.api import Api, Object, wait_until
from kubestow.dev.sandbox.cluster import Sandbox
from kubestow.dev.sandbox.controller import ControllerProcess

PATIENCE = 180


class Victim(ControllerProcess):
    """A controller that can be told when to die."""

    def __init__(self, sandbox: Sandbox, *flags: str, env: Mapping[str, str] | None = None) -> None:
        super().__init__(sandbox, *flags, env={**(env or {}), "PYTHONPATH": str(ROOT)})
        self._trigger = sandbox.directory / "moment.json"
        arguments = self._command[self._command.index("run") :]
        self._command = [sys.executable, "-m", "benchmarks.crashes.victim", str(self._trigger), *arguments]

    def arm(self, moment: Moment) -> None:
        partial = self._trigger.with_suffix(".draft")
        partial.write_text(json.dumps(asdict(moment)))
        partial.replace(self._trigger)

    def revive(self) -> None:
        """Waits for the kill, and starts again without waiting to be ready."""
        wait_until(lambda: self.process.poll() is not None, "the moment to come", timeout=PATIENCE)
        assert self.process.returncode == -signal.SIGKILL and not self._trigger.exists(), self.log[-2000:]
        release_leases(self._sandbox.api)
        self.start(wait=False)


class TrialCloud(Protocol):
    calls: Calls
    verdict: str
    """What `check` has shown, if it never failed."""

    def set_up(self) -> Object:
        """Makes the node class, and returns the `template.spec` of a pool of nodes for one `filling_pod`."""

    def one_to_one(self, count: int) -> list[str]:
        """Waits for this many machines, each with one claim and one node. Returns their IDs."""

    def launched(self) -> int:
        """How many machines there have been, ended ones included."""

    def check(self, count: int) -> None:
        """What else must hold with this many nodes."""


class Trials:
    """Needs an empty cluster. One bystander node must outlive every trial."""

    def __init__(self, sandbox: Sandbox, cloud: TrialCloud, victim: Victim) -> None:
        self._api, self._cloud, self._victim = sandbox.api, cloud, victim
        pool = {"template": {"spec": cloud.set_up()}, "disruption": {"consolidateAfter": "Never"}}
        self._api.apply(resource("NodePool", pool))
        self._api.create(filling_pod("bystander", "bystander"))
        wait_until_running(self._api, "bystander", 1)
        (self._bystander,) = cloud.one_to_one(1)
        self._is_up = False

    def run(self, moment: Moment) -> None:
        """Raises AssertionError or TimeoutError if anything is lost, leaked or doubled."""
        launches = moment.call in self._cloud.calls.launch
        if launches == self._is_up:
            self._turn(None)
        self._turn(moment)

    def _turn(self, moment: Moment | None) -> None:
        api, cloud, before = self._api, self._cloud, self._cloud.launched()
        if moment is not None:
            self._victim.arm(moment)
        if self._is_up:
            for pod in api.list("pods", labels="app=trial"):
                api.delete("nodes", pod["spec"]["nodeName"])
        else:
            api.create_all(filling_pod(f"trial-{n}", "trial") for n in range(NODES))
        if moment is not None:
            self._victim.revive()
        self._is_up = not self._is_up
        wanted = NODES if self._is_up else 0
        wait_until_running(self._api, "trial", wanted)
        assert self._bystander in cloud.one_to_one(1 + wanted)
        # Counting ended instances too shows a double launch that the collector has cleared away.
        assert cloud.launched() - before == wanted, "a node was launched twice"
        wait_until_running(self._api, "bystander", 1)
        cloud.check(1 + wanted)


def wait_until_running(api: Api, app: str, count: int) -> None:
    def all_run() -> bool:
        pods = api.list("pods", labels=f"app={app}")
        return len(pods) == count and all(
            pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"] for pod in pods
        )

    wait_until(all_run, f"{count} running pods of {app}", timeout=PATIENCE)


def resource(kind: str, spec: Object) -> Object:
    return {"apiVersion": "kubestow.io/v1alpha1", "kind": kind, "metadata": {"name": "default"}, "spec": spec}


def filling_pod(name: str, app: str) -> Object:
    metadata = {"name": name, "labels": {"app": app}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec("1500m", "64Mi")}
