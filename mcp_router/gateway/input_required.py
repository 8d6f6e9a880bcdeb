"""Passing a server's questions (elicitations and roots requests) to the client that made the call.

A client older than revision 2026-07-28 is sent each question as a request. A modern client cannot
be sent requests. It gets an "input required" result instead, and then repeats its request with the
answers. Each repetition is a round.

A modern server works the same way, so its result passes through and the gateway keeps no state. An
older server keeps its call open while it waits for the answer. The gateway parks that call under a
random `requestState`, and the repeated request resumes the call, so the tool does not run twice.
"""

import asyncio
import itertools
import secrets
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from mcp import MCPError, types
from mcp.client.streamable_http import MCP_SESSION_ID
from mcp.server import ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcp_router.router.client.caller import Answer, Caller, InputRequired, Question
from mcp_router.router.client.timings import Timings

Context = ServerRequestContext[Any]
Result = TypeVar("Result", bound=types.Result)

_STATE_PREFIX = "mcp-router:"
# These `_meta` keys describe one connection. The SDK writes its own when it forwards a request.
_PER_HOP_META = {
    "progress_token",
    types.PROTOCOL_VERSION_META_KEY,
    types.CLIENT_INFO_META_KEY,
    types.CLIENT_CAPABILITIES_META_KEY,
    types.LOG_LEVEL_META_KEY,
}


def is_modern(context: Context) -> bool:
    """Whether the client speaks revision 2026-07-28 or later."""
    return context.protocol_version in MODERN_PROTOCOL_VERSIONS


def identity_of(context: Context) -> object:
    """A value that is equal for two requests only if they surely come from the same client.

    Stdio has one client. Over HTTP, only a session ID ties two requests together.
    """
    if context.request is None:
        return "stdio"
    session = context.request.headers.get(MCP_SESSION_ID)
    return session if session and context.session.can_send_request else object()


async def ask_older(context: Context, question: Question) -> Answer:
    """Send a question to an older client. Over HTTP it goes on the stream of the client's call."""
    asked = question.params
    if isinstance(asked, types.ElicitRequestURLParams):
        asked.elicitation_id = asked.elicitation_id or secrets.token_hex(8)  # newer servers omit it
    stream = None if context.request is None else context.request_id
    try:
        return await context.session.send_request(
            question, _answer_type(question), metadata=ServerMessageMetadata(stream)
        )
    except ValueError:
        raise MCPError(types.INTERNAL_ERROR, "The client's answer is malformed") from None


def _answer_type(question: Question) -> type[Answer]:
    return (
        types.ElicitResult if isinstance(question, types.ElicitRequest) else types.ListRootsResult
    )


class ClientRequest:
    """One request of a client, through all its rounds."""

    def __init__(self, context: Context) -> None:
        given = context.params or {}
        resumption = {key: given[key] for key in ("inputResponses", "requestState") if key in given}
        meta = context.meta or {}
        self.context = context
        """The context of the latest round."""
        self.caller = Caller(
            capabilities=context.session.client_capabilities or types.ClientCapabilities(),
            channel=self._ask,
            identity=identity_of(context),
            meta={key: value for key, value in meta.items() if key not in _PER_HOP_META},
            resumption=resumption if is_modern(context) else None,
            on_progress=self._report_progress,
        )
        self.questions: dict[str, tuple[Question, asyncio.Future[Answer]]] = {}
        """The unanswered questions by key, each with the future that receives its answer."""
        self.needs_client = asyncio.Event()
        """Set when there is something to send to the client: a question, or the result."""
        self._keys = map(str, itertools.count(1))

    async def _report_progress(
        self, progress: float, total: float | None, message: str | None
    ) -> None:
        """Send progress to the client, if the latest round asked for progress."""
        await self.context.session.report_progress(progress, total, message)

    def resume(self, context: Context, answers: types.InputResponses) -> None:
        """Begin another round with the client's answers. An unanswered question is asked again."""
        self.context = context
        for key, (question, answer) in list(self.questions.items()):
            given = answers.get(key)
            if isinstance(given, _answer_type(question)) and not answer.done():
                answer.set_result(given)
                del self.questions[key]

    async def _ask(self, question: Question) -> Answer:
        if not is_modern(self.context):
            return await ask_older(self.context, question)
        key = next(self._keys)
        answer = asyncio.Future[Answer]()
        self.questions[key] = question, answer
        self.needs_client.set()
        try:
            return await answer
        finally:
            self.questions.pop(key, None)


class ParkedCalls:
    """Runs clients' requests, and holds each call that is waiting for its client's answer."""

    def __init__(self, timings: Timings) -> None:
        self._timings = timings
        self._parked: dict[str, tuple[ClientRequest, asyncio.Task[Any], asyncio.TimerHandle]] = {}

    async def serve(
        self,
        context: Context,
        params: types.InputResponseRequestParams,
        work: Callable[[Caller], Awaitable[Result]],
    ) -> Result | types.InputRequiredResult:
        """Run `work`, or resume its parked call. Return the result, or the open questions."""
        state = params.request_state or ""
        if state.startswith(_STATE_PREFIX):
            request, task = self._unpark(state, context)
            request.resume(context, params.input_responses or {})
            return await self._round(request, task)
        request = ClientRequest(context)
        capabilities = request.caller.capabilities
        if is_modern(context) and (capabilities.elicitation or capabilities.roots):
            return await self._round(request, asyncio.create_task(on_behalf(request.caller, work)))
        return await on_behalf(request.caller, work)

    async def _round(
        self, request: ClientRequest, task: asyncio.Task[Result | types.InputRequiredResult]
    ) -> Result | types.InputRequiredResult:
        """Wait until the task finishes or asks a question. If it asks, park the call."""
        task.add_done_callback(lambda _: request.needs_client.set())
        try:
            while not (request.questions or task.done()):
                request.needs_client.clear()
                await request.needs_client.wait()
        except asyncio.CancelledError:
            task.cancel()
            raise
        if not request.questions:
            return task.result()
        state = _STATE_PREFIX + secrets.token_urlsafe()
        expiry = asyncio.get_running_loop().call_later(self._timings.parked, self._expire, state)
        self._parked[state] = request, task, expiry
        questions: types.InputRequests = {key: q for key, (q, _) in request.questions.items()}
        return types.InputRequiredResult(input_requests=questions, request_state=state)

    def _unpark(self, state: str, context: Context) -> tuple[ClientRequest, asyncio.Task[Any]]:
        parked = self._parked.get(state)
        if parked is None or _subject(parked[0].context) != _subject(context):
            message = "No such request is waiting for an answer here; it may have expired."
            raise MCPError(types.INVALID_PARAMS, message)
        request, task, expiry = self._parked.pop(state)
        expiry.cancel()
        return request, task

    def _expire(self, state: str) -> None:
        _, task, _ = self._parked.pop(state)
        task.cancel()


async def on_behalf(
    caller: Caller, work: Callable[[Caller], Awaitable[Result]]
) -> Result | types.InputRequiredResult:
    """Run `work` for a caller, and return its result or the server's input-required result."""
    result: Result | types.InputRequiredResult
    try:
        result = await work(caller)
    except InputRequired as required:
        result = required.result
    if result.meta:  # the reply must name the gateway as its server, and not the server behind it
        result.meta.pop(types.SERVER_INFO_META_KEY, None)
    return result


def _subject(context: Context) -> list[object]:
    """The parts of a request that must be the same when the client repeats it with answers."""
    given = context.params or {}
    return [context.method, *map(given.get, ("name", "uri", "arguments"))]
