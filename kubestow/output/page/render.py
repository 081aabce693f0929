"""Turns the status page's model into a document."""

from collections.abc import Sequence

from kubestow.output.page.chart import ChartSeries, chart
from kubestow.output.page.frame import HtmlDocument, as_file, print_document
from kubestow.output.page.layout import PageLayout, lay_out
from kubestow.output.page.model import Page
from kubestow.output.page.search import SearchEntry, search_entry
from kubestow.output.page.work import Work, finished

_MOST_PENDING_ROWS = 300
_LONGEST_LABEL = 160


def status_document(page: Page, layout: PageLayout, stale: Sequence[str] = ()) -> Work[HtmlDocument]:
    line = page.timeline
    series = (
        ChartSeries("Cost", "cost", [(each.time, each.cost) for each in line.points]),
        ChartSeries("Lower bound", "floor", [(each.time, each.bound) for each in line.points]),
    )
    drawn = chart(series, line.end, repacks=line.repacks, stages=line.stages, unit=page.unit)
    values = {"page": page, "layout": layout, "chart": drawn, "most_pending": _MOST_PENDING_ROWS}
    return HtmlDocument("page.html", values, page.made_at, stale, (yield from _searchable(page)))


def html(page: Page) -> bytes:
    return as_file(_whole(page))


def print_html(page: Page) -> None:
    print_document(_whole(page))


def _whole(page: Page) -> HtmlDocument:
    return finished(status_document(page, finished(lay_out(page))))


def _searchable(page: Page) -> Work[list[SearchEntry]]:
    """Every node and pod, also those that the page has no room to list."""
    nodes, pods = [], []
    for number, group in enumerate(page.waiting):
        anchor = f"pending-{group.reason}-{group.name}" if number < _MOST_PENDING_ROWS else "pending"
        label = f"Pending pod. {group.fix or group.message}"[:_LONGEST_LABEL]
        pods.append(search_entry(anchor, label, group.pods))
        yield
    for tile in page.tiles:
        anchor, facts = f"node-{tile.name}", ("Node", tile.instance_type, tile.pool, tile.state)
        nodes.append(search_entry(anchor, " · ".join(filter(None, facts)), [tile.name]))
        if keys := [each.key for each in tile.pods if not each.reserved]:
            pods.append(search_entry(anchor, f"Pod on {tile.name}", keys))
        yield
    return [*nodes, *pods]
