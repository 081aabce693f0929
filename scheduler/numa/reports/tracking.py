"""Follows reports and pods over time, and stores for each node the report that its account starts from."""

from collections import deque
from typing import Any

from scheduler.model.node import Node, catalog_type
from scheduler.model.pod import Pod
from scheduler.model.resources import CPU, MEMORY
from scheduler.numa.demand import demand_of
from scheduler.numa.reports.matching import (
    fingerprinted,
    first_match,
    has_started,
    in_admission_order,
    presumed,
)
from scheduler.numa.reports.report import Match, Report, ReportedZones
from scheduler.numa.reports.settings import CARD_VENDORS
from scheduler.state.cluster import Cluster
from scheduler.state.placement import Placement

_MOST_REMEMBERED = 12


class Tracker:
    """A listener of the cluster. It has no clock: call `age` at an interval longer than the reports'."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._gone: dict[str, deque[Pod]] = {}
        self._finished: dict[str, dict[str, Pod]] = {}
        self._node_of_finished: dict[str, str] = {}
        self._stirred: set[str] = set()
        for report in list(cluster.all(Report).values()):
            self._on_report(report.key, report)

    def __call__(self, kind: type, key: str, old: Any, new: Any) -> None:
        if kind is Placement:
            self._on_placement(old, new)
        elif kind is Report:
            self._on_report(key, new)
        elif kind is Node and new is not None and (report := self._cluster.get(Report, key)):
            self._measure(report)

    def on_finished(self, pod: Pod) -> None:
        """For a pod that has succeeded or failed, which the cluster may no longer hold."""
        if pod.node_name:
            self._node_of_finished[pod.key] = pod.node_name
            self._finished.setdefault(pod.node_name, {})[pod.key] = pod
            if pod.node_name in self._cluster.all(Report):
                self._reconcile(pod.node_name)

    def on_finished_deleted(self, key: str) -> None:
        if (node := self._node_of_finished.pop(key, None)) is None:
            return
        pod = self._finished[node].pop(key)
        if not self._finished[node]:
            del self._finished[node]
        if node in self._cluster.all(Report):
            self._note_gone(pod)
            self._reconcile(node)

    def age(self) -> None:
        """Where no pinned pod has come or gone since the last call, the latest report must show them all.

        This is for publishers whose fingerprint is missing, or counts pods that the API server does not.
        """
        for name, report in self._cluster.all(Report).items():
            if name in self._stirred:
                continue
            match = self._cluster.all(Match)[name]
            if match.exact and match.report == report:
                # The same names can stand for other pods by now, or for finished ones.
                believed = self._fingerprinted(report) or match
            else:
                believed = presumed(report, self._present(name), confirmed=True)
            if not match.confirmed or _basis(match) != _basis(believed):
                self._cluster.put(believed)
        self._stirred.clear()

    def _on_report(self, name: str, report: Report | None) -> None:
        if report is None:
            self._gone.pop(name, None)
            self._cluster.drop(Match, name)
            return
        self._measure(report)
        match = self._cluster.get(Match, name)
        if not self._reconcile(name) and (match is None or match.report.outline() != report.outline()):
            self._stirred.add(name)
            self._cluster.put(first_match(report, self._present(name)))

    def _on_placement(self, old: Placement | None, new: Placement | None) -> None:
        before, after = (
            each.pod if each and each.pod.node_name == each.node else None for each in (old, new)
        )
        if before and after and before.uid == after.uid and has_started(before) == has_started(after):
            return
        for pod in filter(None, (before, after)):
            if pod.node_name not in self._cluster.all(Report):
                continue
            if pod is before and (after is None or after.uid != pod.uid):
                self._note_gone(pod)
            if demand_of(pod):
                self._stirred.add(pod.node_name)
            # The two watches are independent, so a report may be seen before its pods.
            self._reconcile(pod.node_name)

    def _note_gone(self, pod: Pod) -> None:
        earlier = (
            each for each in self._gone.get(pod.node_name, ()) if (each.key, each.uid) != (pod.key, pod.uid)
        )
        self._gone[pod.node_name] = deque([*earlier, pod], maxlen=_MOST_REMEMBERED)

    def _reconcile(self, name: str) -> bool:
        """Whether the node's account now starts from its latest report."""
        report, match = self._cluster.all(Report)[name], self._cluster.get(Match, name)
        if match is not None and match.exact and match.report == report:
            return True
        if (found := self._fingerprinted(report)) is not None:
            self._cluster.put(found)
        return found is not None

    def _fingerprinted(self, report: Report) -> Match | None:
        present = self._present(report.key)
        # The watches are independent, so a pod may be seen to finish before it is seen to leave.
        names = {pod.key for pod in present}
        finished = [pod for pod in self._finished.get(report.key, {}).values() if pod.key not in names]
        return fingerprinted(report, present, tuple(self._gone.get(report.key, ())), finished)

    def _present(self, name: str) -> list[Pod]:
        return in_admission_order(self._cluster.bound.pods_on(name))

    def _measure(self, report: Report) -> None:
        found = measure(self._cluster.get(Node, report.key), report)
        known = found and self._cluster.get(ReportedZones, found.key)
        # Nodes of a type differ a little in memory, and report their cards late. Neither is news.
        if found and (not known or known.cpus != found.cpus or (found.cards and not known.cards)):
            self._cluster.put(found)


def _basis(match: Match) -> object:
    return match.report, {(pod.key, pod.uid, has_started(pod), pod.finished) for pod in match.pods}


def measure(node: Node | None, report: Report) -> ReportedZones | None:
    """What a node's report teaches about its instance type."""
    cpus = tuple(zone.capacity.get(CPU, 0) for zone in report.zones)
    if node is None or not catalog_type(node.labels) or not any(cpus):
        return None
    memory = tuple(zone.capacity.get(MEMORY, 0) >> 20 for zone in report.zones)
    cards = tuple(
        sum(count for name, count in zone.capacity.items() if name.startswith(CARD_VENDORS))
        for zone in report.zones
    )
    # Unhealthy cards are missing from the report, and the type has them all the same.
    listed = {name for zone in report.zones for name in zone.capacity if name.startswith(CARD_VENDORS)}
    complete = any(cards) and sum(cards) >= sum(node.capacity.get(name, 0) for name in listed)
    return ReportedZones(catalog_type(node.labels), cpus, memory, cards if complete else None)
