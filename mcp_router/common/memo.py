"""A bounded cache for the hot paths."""

from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")

_LONGEST_KEY = 64


class Memo(dict[str, Value]):
    """A dict that computes missing values, and is emptied when their total size hits `capacity`.

    A hit is a plain dict lookup. Unlike `lru_cache`, a `Memo` stores no long keys and measures each
    value with `size`, so its memory use is bounded. A race between threads only computes a value
    twice.
    """

    def __init__(
        self,
        compute: Callable[[str], Value],
        capacity: int,
        size: Callable[[Value], int] = lambda _: 1,
    ) -> None:
        self._compute = compute
        self._capacity = capacity
        self._size = size
        self._load = 0

    def __missing__(self, key: str) -> Value:
        value = self._compute(key)
        if len(key) <= _LONGEST_KEY:
            if self._load >= self._capacity:
                self.clear()
                self._load = 0
            self._load += self._size(value)
            self[key] = value
        return value
