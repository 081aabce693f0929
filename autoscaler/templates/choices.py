"""Labels whose value a pool leaves open, such as `team In [a, b]`, and the values worth trying."""

from collections.abc import Iterable, Mapping
from itertools import islice, product

from autoscaler.labels import describes_offering
from autoscaler.pool import Pool
from scheduler.model.frozen import FrozenMap, Labels
from scheduler.model.selectors import Requirement
from scheduler.model.shape import Shape

# Each combination repeats all of the pool's offerings. Pods that miss out are served by a later plan.
MOST_COMBINATIONS = 24


def open_keys(pool: Pool) -> list[str]:
    keys = dict.fromkeys(each.key for each in pool.requirements)
    return [key for key in keys if not describes_offering(key) and key not in pool.labels]


def choose(pool: Pool, given: Mapping[str, str]) -> Labels:
    """The open labels of one node: as given where the pool allows that, and otherwise the defaults."""
    values = {key: _allowed(pool, key, [given.get(key), *_defaults(pool, key)]) for key in open_keys(pool)}
    return FrozenMap({key: found[0] for key, found in values.items() if found and found[0] is not None})


def combinations(pool: Pool, shapes: Iterable[Shape]) -> tuple[Labels, ...]:
    """The sets of open labels that these pods can tell apart, the default first."""
    keys = open_keys(pool)
    found = {choose(pool, {}): None}
    for shape in shapes if keys else ():
        spread_over = {each.topology_key for each in shape.spread + shape.anti_affinity}
        preferred = (each.selector for each in shape.node_preferences)
        for term in (*(shape.node_affinity or ((),)), *preferred):
            asked = shape.node_selector + term
            options = [_options(pool, key, asked, every=key in spread_over) for key in keys]
            for values in islice(product(*options), MOST_COMBINATIONS):
                found[FrozenMap({k: v for k, v in zip(keys, values, strict=True) if v is not None})] = None
    default, *others = islice(found, MOST_COMBINATIONS)
    return (default, *sorted(others, key=lambda labels: sorted(labels.items())))


def could_choose(pool: Pool, wanted: Requirement) -> bool:
    """Whether the pool leaves the label open, and allows a value that meets the requirement."""
    return wanted.key in open_keys(pool) and bool(_options(pool, wanted.key, (wanted,), every=False))


def _options(pool: Pool, key: str, asked: tuple[Requirement, ...], *, every: bool) -> list[str | None]:
    mine = [each for each in asked if each.key == key]
    candidates = _allowed(pool, key, [*_defaults(pool, key), *_examples(mine)])
    suitable = [value for value in candidates if all(each.allows(value) for each in mine)]
    return suitable if every else suitable[:1]


def _defaults(pool: Pool, key: str) -> list[str | None]:
    """No label, a value that the pool lists, or for a bare Exists the pool's name."""
    mine = [each for each in pool.requirements if each.key == key]
    examples = _examples(mine)
    return [None, *examples] if examples else [None, pool.name]


def _examples(requirements: list[Requirement]) -> list[str]:
    listed = [value for each in requirements if not each.complement for value in sorted(each.values)]
    bounds = [bound for each in requirements for bound in (each.minimum, each.maximum) if bound is not None]
    return listed + list(map(str, bounds))


def _allowed(pool: Pool, key: str, values: list[str | None]) -> list[str | None]:
    mine = [each for each in pool.requirements if each.key == key]
    return [value for value in dict.fromkeys(values) if all(each.allows(value) for each in mine)]
