"""The prices that a history holds, if it is of a cluster in which Kubestow had stored its catalog."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

from autoscaler.node_prices import offering_key_of
from cloud.offerings import Catalog
from cloud.registry import PROVIDERS
from cloud.stored_catalog import StoredCatalog
from kubestow.kube.decode.nodes import decode_node
from kubestow.kube.state import CATALOG_STATE, state_in
from kubestow.offline.history.events import ChangeType, HistoryEvent
from kubestow.offline.manifests.documents import Document
from scheduler.parsing.source import InputError


def stored_prices(
    events: Iterator[HistoryEvent], warnings: list[str]
) -> tuple[Catalog | None, Iterator[HistoryEvent]]:
    """Also gives back all the events. Only the first lists are searched, up to the first pod."""
    read: list[HistoryEvent] = []
    found = None
    for event in events:
        read.append(event)
        document = event.document
        if event.time > read[0].time or document.kind == "Pod":
            break
        if (event.type, document.kind, document.name) == (ChangeType.ADDED, "ConfigMap", CATALOG_STATE):
            found = _catalog(document, warnings)
    return found, itertools.chain(read, events)


def first_objects(events: Iterator[HistoryEvent]) -> tuple[list[Document], Iterator[HistoryEvent]]:
    """Those that the history begins with, and all the events."""
    read: list[HistoryEvent] = []
    for event in events:
        read.append(event)
        if event.time > read[0].time:
            break
    return [each.document for each in read if each.time == read[0].time], itertools.chain(read, events)


def node_zones(documents: Iterable[Document]) -> Iterator[str]:
    for each in documents:
        if each.kind == "Node":
            with contextlib.suppress(InputError):  # Whoever plays the history says what is wrong.
                yield offering_key_of(each.decode(decode_node))[1]


def _catalog(document: Document, warnings: list[str]) -> Catalog | None:
    try:
        if (stored := state_in(document.body(), StoredCatalog)) is None:
            return None
        catalog = stored.catalog(each.instance_type for each in PROVIDERS.values())
    except ValueError as error:
        warnings.append(f"{document.where}: cannot be read, so the built-in prices are used: {error}")
        return None
    return replace(catalog, source=f"the controller's catalog in the history ({catalog.source})")
