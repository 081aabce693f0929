"""A hashable, read-only mapping, for labels and resource amounts."""

from typing import Any, NoReturn, TypeVar

V = TypeVar("V")


class FrozenMap(dict[str, V]):
    """A dict that cannot change, so that it can be shared between pods and used as a key."""

    __slots__ = ("_hash",)
    _hash: int

    def __hash__(self) -> int:  # type: ignore[override]
        try:
            return self._hash
        except AttributeError:
            self._hash = hash(frozenset(self.items()))
            return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        # String hashes differ between processes, so the cached one must not travel.
        return (type(self), (dict(self),))

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a FrozenMap cannot be changed")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse


Labels = FrozenMap[str]
Resources = FrozenMap[int]
"""Amounts by resource name: milli-CPU for cpu, and whole units (bytes, devices) for the rest."""

NO_LABELS: Labels = FrozenMap()
NO_RESOURCES: Resources = FrozenMap()
