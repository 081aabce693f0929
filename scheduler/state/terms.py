"""The affinity terms of the pods already on nodes, which also bear on a newcomer."""

from collections.abc import Iterable, Iterator, Mapping

from scheduler.model.constraints import AffinityTerm
from scheduler.model.pod import Pod
from scheduler.state.census import tally
from scheduler.state.selector_index import SelectorIndex
from scheduler.state.view import View


class TermTally:
    """For each term, the summed weight of the pods that carry it, by row."""

    def __init__(self) -> None:
        self._rows: dict[AffinityTerm, dict[int, int]] = {}
        self._index: SelectorIndex[AffinityTerm] = SelectorIndex()

    def add(self, term: AffinityTerm, row: int, weight: int) -> None:
        rows = self._rows.get(term)
        if rows is None:
            rows = self._rows[term] = {}
            self._index.add(term, term.selector)
        tally(rows, row, weight)
        if not rows:
            del self._rows[term]
            self._index.remove(term, term.selector)

    def about(
        self, pod: Pod, namespace_labels: Mapping[str, str]
    ) -> Iterator[tuple[AffinityTerm, Mapping[int, int]]]:
        """The terms that select the pod, each with its weight by row."""
        for term in self._index.matching(pod.labels):
            if term.covers(pod.namespace, namespace_labels):
                yield term, self._rows[term]

    def __iter__(self) -> Iterator[AffinityTerm]:
        return iter(self._rows)


class PlacedTerms:
    def __init__(self, view: View) -> None:
        self.affinity = TermTally()
        self.anti_affinity = TermTally()
        self.preferred = TermTally()

    def count(self, row: int, pod: Pod, sign: int) -> None:
        shape = pod.shape
        _add_all(self.affinity, shape.affinity, row, sign)
        _add_all(self.anti_affinity, shape.anti_affinity, row, sign)
        for weighted in shape.pod_preferences:
            self.preferred.add(weighted.term, row, sign * weighted.weight)


def _add_all(into: TermTally, terms: Iterable[AffinityTerm], row: int, sign: int) -> None:
    for term in terms:
        into.add(term, row, sign)
