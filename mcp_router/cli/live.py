"""What the commands that hold connections share: logging, signals and the `--http` flag."""

import asyncio
import logging
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from mcp_router.cli.parser import TOKEN_VARIABLE
from mcp_router.common.errors import located

if TYPE_CHECKING:
    from mcp_router.serving.endpoint import Endpoint

Result = TypeVar("Result")

_MOST_WAITING_LINES = 10_000
_FLUSH_SECONDS = 0.5
_STDOUT, _STDERR = 1, 2


def endpoint_from(flag: str | None) -> "Endpoint | None":
    """The socket that `--http` asks for, if it was given."""
    # This import needs an extra, which the calling command has already checked for.
    from mcp_router.serving.endpoint import listen

    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    with located("--http"):
        return None if flag is None else listen(flag, token, TOKEN_VARIABLE)


class _QueuedHandler(logging.Handler):
    """A log handler that never blocks, because some clients never read our output.

    A thread does the writing, and lines are dropped while its queue is full.
    """

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._lines: queue.Queue[str] = queue.Queue(_MOST_WAITING_LINES)
        threading.Thread(target=self._write, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(self.format(record) + "\n")

    def flush(self) -> None:
        deadline = time.monotonic() + _FLUSH_SECONDS
        while self._lines.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.005)

    def _write(self) -> None:
        while True:
            line = self._lines.get().encode(errors="backslashreplace")
            # A write that blocked inside `sys.stderr` would hold its lock, and stall our exit.
            with suppress(OSError):
                os.write(self._descriptor, line)
            self._lines.task_done()


def log_to_stderr(level: int) -> None:
    """Log our own messages from `level` up, and other libraries' warnings."""
    handler = _QueuedHandler(_STDERR)
    handler.setFormatter(logging.Formatter("mcp-router: %(message)s"))
    # The client libraries' logs can quote a secret URL or header, and we report the faults anyway.
    handler.addFilter(lambda record: not record.name.startswith(("mcp.client", "client", "http")))
    logging.getLogger().addHandler(handler)
    logging.getLogger("mcp_router").setLevel(level)


def log_to_stdout(logger: logging.Logger) -> None:
    """Print one logger's messages as the command's own output."""
    logger.addHandler(_QueuedHandler(_STDOUT))
    logger.propagate = False


def run_to_the_end(
    work: Coroutine[Any, Any, Result], clean_up: Callable[[], Awaitable[None]] | None = None
) -> Result:
    """Run `work`. On a termination signal, await `clean_up` and then exit by that signal.

    Cancelling `work` is not enough, because the SDK may be reading stdin in a thread that nothing
    can interrupt.
    """
    dying: list[asyncio.Task[None]] = []

    async def die(number: signal.Signals) -> None:
        if clean_up:
            await clean_up()
        logging.shutdown()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    async def main() -> Result:
        if sys.platform != "win32":  # on Windows, a job object ends the children when we exit
            loop = asyncio.get_running_loop()
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                loop.add_signal_handler(
                    number, lambda n: dying.append(loop.create_task(die(n))), number
                )
        result = await work
        await asyncio.gather(*dying)
        return result

    return asyncio.run(main())
