"""The calls in flight on one session: their clocks, and whose question a server is asking.

Before revision 2026-07-28, a server asks a question in a request of its own, which names no
call. Over Streamable HTTP it arrives on the call's own stream, and so in the call's context.
Elsewhere we know only that one of the calls in flight raised it. If those are all one client's,
any will do. If not, the question waits: the call that raised it cannot end before it has its
answer, so each call that does end is ruled out. What stays in doubt is refused, never guessed.
"""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import anyio
from mcp import MCPError, types

from mcp_router.router.client.caller import Answer, Caller, Question

_DOUBT_SECONDS = 5.0
_POLL_SECONDS = 0.02
# A server may go on with a call that we gave up, and ask its question all the same.
_LINGER_SECONDS = 30.0


class Call:
    """One request. Its clock starts again with progress, and stops while a person is asked."""

    def __init__(self, caller: Caller, timeout: float) -> None:
        self.caller = caller
        self.clock = anyio.CancelScope()
        self.ended = asyncio.Event()
        self.is_abandoned = False
        self.questions: dict[anyio.CancelScope, Question] = {}
        self._timeout = timeout

    def restart_clock(self) -> None:
        """Give the server the whole timeout again."""
        is_paused = any(isinstance(q, types.ElicitRequest) for q in self.questions.values())
        self.clock.deadline = math.inf if is_paused else anyio.current_time() + self._timeout

    async def ask(self, question: Question) -> Answer:
        """The caller's answer. Raises `MCPError` if there is none."""
        with anyio.CancelScope() as waiting:
            self.questions[waiting] = question
            self.restart_clock()
            try:
                return await self.caller.ask(question)
            finally:
                del self.questions[waiting]
                self.restart_clock()
        raise MCPError(types.INVALID_REQUEST, "The call was cancelled")


CALL: ContextVar[Call | None] = ContextVar("call", default=None)


class Calls:
    """The calls in flight on one session."""

    def __init__(self) -> None:
        self.answered = 0
        """How many calls the server has answered."""
        self._running: list[Call] = []
        self._abandoned: dict[Call, float] = {}

    @contextmanager
    def running(self, call: Call) -> Iterator[None]:
        """Time the block as this call. Raises `TimeoutError` when its clock runs out."""
        self._running.append(call)
        token = CALL.set(call)
        call.restart_clock()
        try:
            with call.clock:
                try:
                    yield
                except asyncio.CancelledError:
                    self._abandon(call)
                    raise
                except MCPError as error:
                    self.answered += type(error) is MCPError  # its subclasses are the SDK's own
                    raise
            if call.clock.cancelled_caught:
                raise TimeoutError
            self.answered += 1
        finally:
            CALL.reset(token)
            self._running.remove(call)
            call.ended.set()

    async def finish(self) -> None:
        """Wait for the calls that are in flight now."""
        for call in list(self._running):
            await call.ended.wait()

    async def asker(self) -> Call | None:
        """The call that raised the question being handled, if that can be known."""
        if call := CALL.get():
            return None if call.is_abandoned else call
        suspects = [*self._running, *self._lingering()]
        with anyio.move_on_after(_DOUBT_SECONDS):
            while len({call.caller.identity for call in suspects}) > 1:
                await anyio.sleep(_POLL_SECONDS)
                suspects = [c for c in suspects if c.is_abandoned or not c.ended.is_set()]
            running = [call for call in suspects if not call.ended.is_set()]
            return min(running, key=lambda call: len(call.questions), default=None)
        return None

    def _abandon(self, call: Call) -> None:
        call.is_abandoned = True
        self._abandoned = self._lingering() | {call: anyio.current_time() + _LINGER_SECONDS}
        for waiting in call.questions:
            waiting.cancel()

    def _lingering(self) -> dict[Call, float]:
        now = anyio.current_time()
        return {call: until for call, until in self._abandoned.items() if until > now}
