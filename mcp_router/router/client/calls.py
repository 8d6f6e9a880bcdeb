"""Timing out the calls in flight on one session, and routing a server's questions to them.

A question is a request from the server: an elicitation, or a request for roots. The gateway's HTTP
clients share each server, so a misrouted question would be shown to the wrong person.

Before revision 2026-07-28, a question does not say which call it belongs to. Over Streamable HTTP
that does no harm, because the question arrives on the call's own stream. Over stdio and SSE,
`Calls.asker` has to choose among the candidates, which are:

- the calls in flight;
- calls that were cancelled or timed out in the last 30 s (`Timings.linger`), because the server
  may still be working on them;
- for an elicitation, calls that were answered in the last second (`Timings.late_question`),
  because some servers ask just after they answer.

If all candidates come from one client, the question goes to one of that client's calls in flight.
Otherwise the question waits for up to 5 s (`Timings.doubt`). The call that raised the question
cannot finish without the answer, so each call that does finish is ruled out. If several clients
remain, the question is refused.

For 1 s after a call is answered, the calls of other clients that accept elicitations are held back,
so that their own questions are not refused as ambiguous. A "quiet" tool, whose calls have been
answered several times with no question, is assumed never to ask. Calls to a quiet tool are not held
back, and stop being candidates as soon as they are answered.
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
_QUIET_ANSWERS = 5  # a tool is quiet after more answers than this with no question


class Call:
    """One request to a server, with its timeout and its open questions.

    The timeout restarts whenever the server reports progress. It is paused during an elicitation,
    because the time that a person takes to answer is not the server's fault.
    """

    def __init__(self, caller: Caller, timeout: float, subject: str = "") -> None:
        self.caller = caller
        self.subject = subject
        """The name of the tool that is called. It is empty for any other request."""
        self.clock = anyio.CancelScope()
        """The cancel scope that enforces the timeout."""
        self.ended = asyncio.Event()
        self.is_abandoned = False
        """Whether the call was cancelled or timed out before the server answered."""
        self.questions: dict[anyio.CancelScope, Question] = {}
        """The questions that await the caller's answer, by the scope that cancels the wait."""
        self._timeout = timeout

    def restart_clock(self) -> None:
        """Give the server the whole timeout again, or pause the timeout during an elicitation."""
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
        """Put a question to the caller. Raises `MCPError` if the caller gives no answer."""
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
"""The current call. The SDK's middleware and callbacks cannot be passed it as an argument."""


class Calls:
    """The calls in flight on one session."""

    def __init__(self, timings: Timings) -> None:
        self.answered = 0
        """How many calls the server has answered."""
        self.last_used = anyio.current_time()
        self._timings = timings
        self._running: list[Call] = []
        self._candidate_until: dict[Call, float] = {}
        """For each call that ended recently, the time until which it may still raise a question."""
        self._answers_by_subject: Counter[str] = Counter()
        self._may_ask: set[str] = set()
        """The tools whose calls have been candidates for a question. They never count as quiet."""

    @property
    def are_running(self) -> bool:
        """Whether any call is in flight."""
        return bool(self._running)

    @contextmanager
    def running(self, call: Call) -> Iterator[None]:
        """Run the block as this call. Raises `TimeoutError` if the call times out."""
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
                    # A plain MCPError is the server's answer. The SDK itself raises the subclasses.
                    if type(error) is MCPError:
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
        """Delay a call while another client's answered call may still raise a question."""
        if call.caller.capabilities.elicitation is None or self._is_quiet(call):
            return
        latest = 0.0
        for other, until in self._ended_candidates().items():
            if other.caller.identity != call.caller.identity and self._may_ask_late(other):
                latest = max(latest, until)
        await anyio.sleep_until(latest)

    async def finish(self) -> None:
        """Wait for the calls that are in flight now."""
        for call in list(self._running):
            await call.ended.wait()

    async def asker(self, *, is_for_a_person: bool) -> Call | None:
        """Find the call that raised the question which is being handled.

        Args:
            is_for_a_person: Whether the question is an elicitation, and not a request for roots.

        Returns:
            The call, or None if no call is in flight or the question cannot be traced to one
            client. Of one client's calls, the call with the fewest open questions is chosen.
        """
        if call := CALL.get():
            return None if call.ended.is_set() else call
        ended = [call for call in self._ended_candidates() if call.is_abandoned]
        if is_for_a_person:
            ended += filter(self._may_ask_late, self._ended_candidates())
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
        if call.subject in self._may_ask:
            return False
        return self._answers_by_subject[call.subject] > _QUIET_ANSWERS

    def _may_ask_late(self, call: Call) -> bool:
        return not call.is_abandoned and not self._is_quiet(call)

    def _note_answer(self, call: Call) -> None:
        self.answered += 1
        self._answers_by_subject[call.subject] += 1
        self._keep_as_candidate(call, self._timings.late_question)

    def _abandon(self, call: Call) -> None:
        call.is_abandoned = True
        self._keep_as_candidate(call, self._timings.linger)
        for waiting in call.questions:
            waiting.cancel()

    def _keep_as_candidate(self, call: Call, seconds: float) -> None:
        self._candidate_until = self._ended_candidates()  # drops the expired entries
        self._candidate_until[call] = anyio.current_time() + seconds

    def _ended_candidates(self) -> dict[Call, float]:
        now = anyio.current_time()
        return {call: until for call, until in self._candidate_until.items() if until > now}
