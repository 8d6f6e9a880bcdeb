"""The calls in flight on one session: their clocks, and whose question a server is asking.

Before revision 2026-07-28, a server asks a question in a request of its own, which names no
call. Over Streamable HTTP it arrives on the call's own stream, and so in the call's context.
Elsewhere we know only that one of the calls in flight raised it. If those are all one client's,
any will do. If not, the question waits: the call that raised it cannot end before it has its
answer, so each call that does end is ruled out. What stays in doubt is refused, never guessed.

A server may also ask just after it has answered, so a call stays a suspect for a moment, and
another client's call waits that moment out. Neither holds for a tool that has answered several
times with no question.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import anyio
from mcp import MCPError, types

from mcp_router.router.client.caller import Answer, Caller, Question
from mcp_router.router.client.timings import Timings

_POLL_SECONDS = 0.02
_QUIET_ANSWERS = 5


class Call:
    """One request. Its clock starts again with progress, and stops while a person is asked."""

    def __init__(self, caller: Caller, timeout: float, subject: str = "") -> None:
        self.caller = caller
        self.subject = subject
        """The tool that it calls, if any."""
        self.clock = anyio.CancelScope()
        self.ended = asyncio.Event()
        self.is_abandoned = False
        self.questions: dict[anyio.CancelScope, Question] = {}
        self._timeout = timeout

    def restart_clock(self) -> None:
        """Give the server the whole timeout again."""
        is_paused = any(isinstance(q, types.ElicitRequest) for q in self.questions.values())
        self.clock.deadline = math.inf if is_paused else anyio.current_time() + self._timeout

    async def report_progress(
        self, progress: float, total: float | None, message: str | None
    ) -> None:
        """Pass the server's progress on to the caller."""
        self.restart_clock()
        if self.caller.on_progress:
            await self.caller.on_progress(progress, total, message)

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
"""The SDK's middleware and callbacks take no argument of ours, so this is how they learn it."""


class Calls:
    """The calls in flight on one session."""

    def __init__(self, timings: Timings) -> None:
        self.answered = 0
        """How many calls the server has answered."""
        self.last_used = anyio.current_time()
        self._timings = timings
        self._running: list[Call] = []
        self._suspect_until: dict[Call, float] = {}
        self._answers: Counter[str] = Counter()
        self._may_ask: set[str] = set()
        """The subjects that have been suspects for some question."""

    @property
    def are_running(self) -> bool:
        """Whether any is in flight."""
        return bool(self._running)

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
                    if type(error) is MCPError:  # its subclasses are the SDK's own
                        self._note_answer(call)
                    raise
            if call.clock.cancelled_caught:
                raise TimeoutError
            self._note_answer(call)
        finally:
            CALL.reset(token)
            self._running.remove(call)
            self.last_used = anyio.current_time()
            call.ended.set()

    async def wait_for_turn(self, call: Call) -> None:
        """Wait until a question of this call's could not be another client's late one."""
        if call.caller.capabilities.elicitation is None or self._is_quiet(call):
            return
        latest = 0.0
        for other, until in self._lingering().items():
            if other.caller.identity != call.caller.identity and self._may_ask_late(other):
                latest = max(latest, until)
        await anyio.sleep_until(latest)

    async def finish(self) -> None:
        """Wait for the calls that are in flight now."""
        for call in list(self._running):
            await call.ended.wait()

    async def asker(self, *, is_for_a_person: bool) -> Call | None:
        """The call that raised the question being handled, if that can be known."""
        if call := CALL.get():
            return None if call.ended.is_set() else call
        ended = [call for call in self._lingering() if call.is_abandoned]
        if is_for_a_person:
            ended += filter(self._may_ask_late, self._lingering())
        running = list(self._running)
        self._may_ask.update(call.subject for call in running + ended)
        with anyio.move_on_after(self._timings.doubt):
            while running and len({call.caller.identity for call in running + ended}) > 1:
                await anyio.sleep(_POLL_SECONDS)
                ended += [call for call in running if call.is_abandoned]
                running = [call for call in running if not call.ended.is_set()]
            return min(running, key=lambda call: len(call.questions), default=None)
        return None

    def _is_quiet(self, call: Call) -> bool:
        return call.subject not in self._may_ask and self._answers[call.subject] > _QUIET_ANSWERS

    def _may_ask_late(self, call: Call) -> bool:
        return not call.is_abandoned and not self._is_quiet(call)

    def _note_answer(self, call: Call) -> None:
        self.answered += 1
        self._answers[call.subject] += 1
        self._linger(call, self._timings.late_question)

    def _abandon(self, call: Call) -> None:
        call.is_abandoned = True
        self._linger(call, self._timings.linger)
        for waiting in call.questions:
            waiting.cancel()

    def _linger(self, call: Call, seconds: float) -> None:
        self._suspect_until = self._lingering()
        self._suspect_until[call] = anyio.current_time() + seconds

    def _lingering(self) -> dict[Call, float]:
        now = anyio.current_time()
        return {call: until for call, until in self._suspect_until.items() if until > now}
