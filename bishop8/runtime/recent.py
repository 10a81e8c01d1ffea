"""`Recent`: a cache that forgets its oldest entries."""

from collections.abc import Hashable
from typing import Any

from .locking import lock


class Recent(dict[Hashable, Any]):
    """The last things kept, by key, up to a total weight of `most`. Threads can share it. A pickled copy is empty."""

    def __init__(self, most: int) -> None:
        self._room = self._most = most
        self._weights: dict[Hashable, int] = {}

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return Recent, (self._most,)

    def clear(self) -> None:
        with lock:
            super().clear()
            self._room, self._weights = self._most, {}

    def keep(self, key: Hashable, value: Any, weight: int = 1) -> Any:
        with lock:
            self._room += self._weights.get(key, 0) - weight
            self[key], self._weights[key] = value, weight
            while self._room < 0:
                self.pop(oldest := next(iter(self._weights)), None)
                self._room += self._weights.pop(oldest)
        return value
