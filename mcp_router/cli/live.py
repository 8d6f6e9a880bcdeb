"""What the commands that hold connections share: logging, signals and the `--http` flag."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from mcp_router.cli.parser import TOKEN_VARIABLE
from mcp_router.common.errors import located, needs_extra

with needs_extra("mcp"):
    from mcp_router.hosts.mcp.http import Endpoint, listen

Result = TypeVar("Result")


def endpoint_from(flag: str | None) -> Endpoint | None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    with located("--http"):
        return None if flag is None else listen(flag, token, TOKEN_VARIABLE)


def log_to_stderr(level: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("mcp-router: %(message)s"))
    # What the client libraries log can quote a URL or a header, and we report their faults anyway.
    handler.addFilter(lambda record: not record.name.startswith(("mcp.client", "client", "http")))
    logging.getLogger().addHandler(handler)
    logging.getLogger("mcp_router").setLevel(level)


def run_to_the_end(
    work: Coroutine[Any, Any, Result], clean_up: Callable[[], Awaitable[None]] | None = None
) -> Result:
    """Run `work`. On a signal, await `clean_up` and then die of that signal.

    Cancelling `work` would not do: the SDK may read stdin in a thread that nothing can interrupt.
    """
    dying: list[asyncio.Task[None]] = []

    async def die(number: signal.Signals) -> None:
        if clean_up:
            await clean_up()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    async def main() -> Result:
        if sys.platform != "win32":  # there a job object ends the children with us
            loop = asyncio.get_running_loop()
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                loop.add_signal_handler(
                    number, lambda n: dying.append(loop.create_task(die(n))), number
                )
        result = await work
        await asyncio.gather(*dying)
        return result

    return asyncio.run(main())
