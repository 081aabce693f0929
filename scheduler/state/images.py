"""Which nodes hold which images. Kubelets pull images all the time, so this is kept apart from the rest."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar, cast

T = TypeVar("T")
_MOST_CACHED = 256


class ImageIndex:
    def __init__(self) -> None:
        self.sizes: dict[str, dict[int, int]] = {}
        """By image name, its size in each row that holds it."""
        self._cache: dict[Hashable, Any] = {}

    def replace(self, row: int, old: Mapping[str, int], new: Mapping[str, int]) -> None:
        self._cache.clear()
        for name in old.keys() - new.keys():
            del self.sizes[name][row]
            if not self.sizes[name]:
                del self.sizes[name]
        for name, size in new.items():
            self.sizes.setdefault(name, {})[row] = size

    def cached(self, key: Hashable, build: Callable[[], T]) -> T:
        """Something that depends on the nodes and their images, kept until either changes."""
        if key not in self._cache:
            if len(self._cache) >= _MOST_CACHED:
                self._cache.clear()
            self._cache[key] = build()
        return cast(T, self._cache[key])
