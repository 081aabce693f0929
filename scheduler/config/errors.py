"""The error for a configuration that cannot be used, and wording that several checks share."""

from collections.abc import Iterable
from difflib import get_close_matches


class ConfigError(Exception):
    """One or more problems, each a line of the form `file:line: field: what to change`."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


def not_enabled(plugin: str) -> str:
    return f"{plugin} is not enabled, so its args have no effect; enable it under plugins"


def suggestion(name: str, known: Iterable[str]) -> str:
    """The nearest known name as a question, or all of them when none is near."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    if close := get_close_matches(name.lower(), by_lowercase, n=1, cutoff=0.7):
        return f"did you mean {by_lowercase[close[0]]}?"
    if not by_lowercase:
        return "remove it"
    return f"choose from {', '.join(sorted(by_lowercase.values()))}"
