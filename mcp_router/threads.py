"""Selecting in a worker thread, while the user's own async functions run on their event loop."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, TypeVar

Result = TypeVar("Result")

_callers_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)


async def in_thread(work: Callable[..., Result], *arguments: Any) -> Result:
    """Run `work` off the event loop. Inside it, `awaited` comes back to this loop."""
    token = _callers_loop.set(asyncio.get_running_loop())
    try:
        return await asyncio.to_thread(work, *arguments)
    finally:
        _callers_loop.reset(token)


def awaited(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result of a plain or an async function, for code that cannot `await`."""
    result = function(*arguments)
    if not inspect.isawaitable(result):
        return result
    if loop := _callers_loop.get():
        return asyncio.run_coroutine_threadsafe(_as_coroutine(result), loop).result()
    return asyncio.run(_as_coroutine(result))


async def _as_coroutine(result: Awaitable[Result]) -> Result:
    return await result
