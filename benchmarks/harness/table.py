"""Results as a Markdown table."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean


def markdown_table(head: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    """The first row's keys are the headings."""
    if rows:
        print("\n" + markdown_table(list(rows[0]), (map(str, row.values()) for row in rows)))


def dollars(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 500 else f"{amount:.2f}"


def above(amount: float, base: float | None) -> float | None:
    """As a share of the base."""
    return amount / base - 1 if base else None


def mean_and_worst(shares: Iterable[float | None]) -> str:
    """The highest is the worst. Missing values are counted, not hidden."""
    given = list(shares)
    known = [share for share in given if share is not None]
    if not known:
        return "none"
    text = f"{fmean(known):+.1%}" + (f" / {max(known):+.1%}" if len(given) > 1 else "")
    return text if len(known) == len(given) else f"{text} ({len(given) - len(known)} without)"
