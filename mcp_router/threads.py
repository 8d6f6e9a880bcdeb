"""Selecting in a worker thread, while the user's own async functions run on their event loop."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

Result = TypeVar("Result")

# A worker may block for long, on a catalog that another worker is indexing or on the user's async
# function. That function may itself need a thread of the loop's default executor, so sharing that
# executor could deadlock.
_workers = ThreadPoolExecutor(max_workers=256, thread_name_prefix="mcp-router")
_callers_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)


async def in_thread(work: Callable[..., Result], *arguments: Any) -> Result:
    """Run `work` in a worker thread. Calls to `awaited` inside `work` run on the current loop."""
    loop = asyncio.get_running_loop()
    context = copy_context()
    context.run(_callers_loop.set, loop)
    return await loop.run_in_executor(_workers, context.run, work, *arguments)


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
