"""A cache of the most recently used values, for many threads."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future
from threading import Lock
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """A thread-safe cache that keeps the `size` most recently used values.

    Threads that ask for the same missing key share one computation. Threads that ask for other keys
    do not wait for it.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._values: dict[Hashable, Future[Value]] = {}  # the most recently used is last
        self._lock = Lock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The value of a key, from `compute` if it is not cached. Exceptions are not cached."""
        with self._lock:
            known = self._values.pop(key, None)
            value = self._values[key] = known or Future()
            if len(self._values) > self._size:
                del self._values[next(iter(self._values))]
        if known is None:
            try:
                value.set_result(compute())
            except BaseException as error:
                with self._lock:
                    self._values.pop(key, None)
                value.set_exception(error)
        return value.result()

    def ready(self, key: Hashable) -> Value | None:
        """The value of a key, or None if it is missing or still being computed."""
        value = self._values.get(key)
        return self.get(key, value.result) if value and value.done() else None
