"""Results as a Markdown table."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    """The first row's keys are the headings."""
    if rows:
        lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(map(str, row.values())) for row in rows)]
        print("", *(f"| {' | '.join(cells)} |" for cells in lines), sep="\n")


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
