"""Results kept in memory for as long as their owner lives."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, which runs only the first time that `key` is asked for."""
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]
