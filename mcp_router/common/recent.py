"""A cache of the most recently used values, for many threads."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future
from threading import Lock
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Keeps at most `size` values.

    Threads that want the same new value wait for one computation of it, and hold up nobody else.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._values: dict[Hashable, Future[Value]] = {}  # the most recently used is last
        self._lock = Lock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The value of a key. `compute` is called only if there is none. An error is not kept."""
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
        """The value of a key, if it can be had without waiting."""
        value = self._values.get(key)
        return self.get(key, value.result) if value and value.done() else None
