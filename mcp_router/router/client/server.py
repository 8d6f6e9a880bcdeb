"""One server: keeping it connected, keeping its listing fresh, and sending it requests.

Theory of operation. `run` holds a session until the session ends, and then opens another, with
exponential backoff. `run` has its own task, because the SDK's contexts must close in the task that
opened them. Requests come from other tasks. A request that finds no session sets `_wanted`, which
cuts the backoff short, and then waits on `_attempt` until the start succeeds or fails.

A failed request does not end the session. Instead the server is listed again, as a health check.
The session is replaced only when it closes, or when that listing fails and none of the calls then
in flight is answered either. So a server that is merely busy is never stopped during a call.

The last listing is kept during an outage. The tools shown to a model then stay the same, and the
model's prompt cache stays valid.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from enum import Enum
from typing import Any, Literal, NoReturn, Protocol, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.shared.subscriptions import ServerEvent

from mcp_router.common.errors import InputError, quoted
from mcp_router.common.text import shortened, to_json
from mcp_router.router.client.caller import Caller, Outcome
from mcp_router.router.client.calls import Call
from mcp_router.router.client.faults import Cause, Fault, Unanswered, as_fault, within
from mcp_router.router.client.lister import Lister, Lists
from mcp_router.router.client.listing import (
    CHANGED_BY,
    Kind,
    Listing,
    changes,
    is_for_a_model,
    kinds_of,
)
from mcp_router.router.client.oauth import Login
from mcp_router.router.client.reporter import Reporter
from mcp_router.router.client.saved import SavedListing
from mcp_router.router.client.session import Negotiation, Session
from mcp_router.router.client.timings import Timings
from mcp_router.router.client.transports import open_transport
from mcp_router.router.results import failure
from mcp_router.servers.options import Timeouts
from mcp_router.servers.spec import ServerSpec

Result = TypeVar("Result")

STOPPING = "it is stopping"
"""A server's `error` while its session is being closed."""
_LONGEST_ERROR = 4_000


class State(Enum):
    """A server's state. `_NEXT` lists the allowed transitions, and `Server._move_to` makes them."""

    CLOSED = "closed"
    """The pool is not open."""
    IDLE = "idle"
    """The server's listing is known, but the server is not running. The next call starts it."""
    STARTING = "starting"
    READY = "ready"
    UNAVAILABLE = "unavailable"


_NEXT = {
    State.CLOSED: {State.CLOSED, State.IDLE, State.STARTING, State.UNAVAILABLE},
    State.IDLE: {State.CLOSED, State.READY, State.UNAVAILABLE},
    State.STARTING: {State.CLOSED, State.READY, State.UNAVAILABLE},
    State.READY: {State.CLOSED, State.IDLE, State.UNAVAILABLE},
    State.UNAVAILABLE: {State.CLOSED, State.READY, State.UNAVAILABLE},
}
_ERRORS = {State.CLOSED: "the client is not open", State.STARTING: "it is still starting"}


class Owner(Protocol):
    """What a server needs of its pool."""

    timeouts: Timeouts
    timings: Timings

    def is_starting(self, patience: float) -> bool: ...
    def server_changed(self, server: "Server", events: list[ServerEvent]) -> None: ...
    async def server_announced(self, server: "Server", message: object) -> None: ...


class Server:
    """The connection to one server of the server list, across restarts."""

    def __init__(self, name: str, spec: ServerSpec, auth: httpx2.Auth | None, owner: Owner) -> None:
        self.name, self.spec = name, spec
        self.state = State.CLOSED
        self.error = _ERRORS[State.CLOSED]
        """Why the server cannot be called. It is empty while the server is ready or idle."""
        self.listing = Listing()
        self.login = Login(name, spec) if spec.url and not (auth or spec.problem) else None
        self._auth = self.login.auth() if self.login else auth
        self._owner = owner
        self._report = Reporter(name, spec, self.login)
        self._saved: SavedListing | None = None
        self._session: Session | None = None
        self._login_in_use: object = None
        """The login's stamp at the start of the latest attempt to connect."""
        self._negotiation: Negotiation = "probe"
        self.watched: Counter[str] = Counter()
        """How many clients watch each resource."""
        self._lister = Lister(self._report, owner.timings)
        self._wanted = asyncio.Event()
        """Set to make `run` start the server without further delay."""
        self._attempt = asyncio.Event()
        """Set, and then replaced, each time a start or a listing succeeds or fails."""

    # What the server offers.

    @property
    def tools(self) -> tuple[types.Tool, ...]:
        """The server's tools that its entry allows and that a model can call."""
        return tuple(
            t for t in self.listing.tools if self.spec.offers(t.name) and is_for_a_model(t)
        )

    @property
    def instructions(self) -> str:
        """The server's instructions, with secrets masked."""
        return self._report.masked(self.listing.instructions)

    async def refresh(self, kind: Kind) -> None:
        """Fetch a list of prompts, resources or templates again, because a client asks for it."""
        if (session := self._session) and kind in kinds_of(self.listing.capabilities):
            lists = await self._lister.extras(session, [kind], self._owner.timings.refresh)
            # The change is not announced, or the client would ask again, perhaps for ever.
            self._adopt_listing(self.listing.model_copy(update=lists))

    async def watch(self, uri: str, change: Literal[1, -1]) -> None:
        """Add (1) or remove (-1) a subscriber to a resource's updates."""
        self.watched += Counter({uri: change})
        if change > 0:
            await self.wake()
        if self._session:
            with anyio.move_on_after(self._owner.timings.extras):
                await self._session.watch(self.watched)

    # Requests.

    async def call_tool(
        self, tool: types.Tool, arguments: dict[str, Any], caller: Caller
    ) -> Outcome:
        """Call a tool. A failure is returned as an error result.

        `tool` is the definition under which the call was allowed, and may come from a saved
        listing. If the tool has since gone, or its annotations have changed, nothing is sent and
        the model is told to look the tool up again: a read-only tool may have become one that
        writes.
        """

        async def send(client: Client, call: Call) -> types.CallToolResult:
            hints = [each.annotations for each in self.listing.tools if each.name == tool.name]
            if hints != [tool.annotations]:
                change = f"the tool {quoted(tool.name)} has changed or gone"
                raise Fault(Cause.OTHER, f"{change}. Nothing was sent; look it up again.")
            return await client.call_tool(
                tool.name, arguments, progress_callback=call.report_progress
            )

        try:
            result = await self._request(send, caller, tool.name)
        except Unanswered as error:
            return Outcome(failure(error.message), self.name)
        except MCPError as error:
            details = to_json(error.error.model_dump(exclude={"message"}, exclude_none=True))
            said = " ".join(shortened(text, _LONGEST_ERROR) for text in (error.message, details))
            result = failure(f"Server {self.name!r} failed the call: {said}")
            return Outcome(result, self.name, error.error)
        if result.is_error:
            result = self._report.masked_result(result)
        return Outcome(result, self.name)

    async def request(self, send: Callable[[Client], Awaitable[Result]], caller: Caller) -> Result:
        """Await `send` on a caller's behalf.

        A request that may have reached the server is never repeated, as it could take effect twice.

        Raises:
            Unanswered: The server is unavailable or late, or its reply cannot be read.
            MCPError: The server's own error, without its secrets.
            InputRequired: The server needs more from a caller that can give it.
        """
        return await self._request(lambda client, _: send(client), caller, "")

    async def wake(self) -> None:
        """If there is no session, try to open one at once, and wait for that attempt to end."""
        # A server may tie a session to the login that began it.
        if (session := self._session) and self._login_has_changed():
            await session.calls.finish()
            self._become_idle(session)
        if self._session is None and self.state is not State.CLOSED and not self.spec.problem:
            # An attempt that is under way may have begun with the old login. Check before waiting,
            # because the attempt after it overwrites `_login_in_use`.
            may_use_old_login = self.state is not State.IDLE and self._login_has_changed()
            await self._next_attempt()
            if may_use_old_login and self.state is State.UNAVAILABLE:
                await self._next_attempt()

    async def finish_calls(self) -> None:
        """Wait for the calls that are in flight."""
        if self._session:
            await self._session.calls.finish()

    async def _request(
        self, send: Callable[[Client, Call], Awaitable[Result]], caller: Caller, subject: str
    ) -> Result:
        timeout = self.spec.call_timeout or self._owner.timeouts.call_timeout

        async def send_on(session: Session | None) -> Result:
            if session is None:
                raise Unanswered(
                    f"Server {self.name!r} is unavailable: {self.error}. Nothing was sent."
                )
            call = Call(caller, timeout, subject)
            return await session.request(call, lambda client: send(client, call))

        await self.wake()
        session = self._session
        try:
            try:
                return await send_on(session)
            except Fault as fault:
                if not fault.may_need_new_session:
                    raise
                # The request did not run, so it is safe to send it once more on a new session.
                self._check_session()
                await self._next_attempt()
                if self._session is session:
                    raise
            return await send_on(self._session)
        except Fault as fault:
            raise self._as_reported(fault, timeout) from None

    def _as_reported(self, fault: Fault, timeout: float) -> MCPError:
        """Turn a fault into the caller's error, and check the session if it may be broken."""
        if fault.cause is Cause.SERVER_ERROR and fault.error:
            return MCPError.from_error_data(self._report.masked_error(fault.error))
        if fault.cause not in (Cause.MALFORMED, Cause.OTHER):
            self._check_session()
        if fault.cause is Cause.TIMEOUT:
            what = f"did not answer within {timeout:g} s during the call"
        elif fault.cause is Cause.CLOSED:
            what = self._report.with_last_words("became unavailable during the call")
        else:
            return Unanswered(
                f"Server {self.name!r} failed the call: {self._report.explain(fault)}"
            )
        return Unanswered(
            f"Server {self.name!r} {what}. The call may or may not have taken effect, and was "
            "not repeated."
        )

    async def _next_attempt(self) -> None:
        """Wait for a start or a listing to succeed or fail.

        The wait is limited to `Timings.reconnect`, unless the server is idle or starting for the
        first time. The start timeout limits those waits.
        """
        self._wanted.set()
        is_first = self.state in (State.IDLE, State.STARTING)
        with anyio.move_on_after(None if is_first else self._owner.timings.reconnect):
            await self._attempt.wait()

    # Staying connected.

    def open(self, saved: SavedListing | None, *, is_lazy: bool) -> None:
        """Prepare for `run`. A lazy server with a saved listing starts only when it is needed.

        Even a lazy server starts at once if its saved listing is missing, has no tools or is older
        than `Timings.listing_age`, because a search cannot find a tool that the listing lacks.
        """
        # An event belongs to one loop, and a client may be opened again on another.
        self._wanted, self._attempt = asyncio.Event(), asyncio.Event()
        self._lister = Lister(self._report, self._owner.timings)
        self._saved = saved
        listing = saved.load() if saved and is_lazy else None
        if self.spec.problem:
            self._went_down(self.spec.problem)
        elif saved and listing and (listing.tools or listing.prompts or listing.resources):
            self._move_to(State.IDLE, events=self._adopt_listing(listing))
            if not listing.tools or saved.age() > self._owner.timings.listing_age:
                self._wanted.set()
        else:
            self._move_to(State.STARTING)

    async def run(self, default_caller: Caller) -> None:
        """Connect, and reconnect with backoff, until cancelled."""
        timings = self._owner.timings
        delay = timings.first_retry
        try:
            if self.spec.problem:
                await anyio.sleep_forever()
            while True:
                if self.state is State.IDLE:
                    await self._wanted.wait()
                began = anyio.current_time()
                self._login_in_use = self._login_stamp()
                fault = await self._connect(default_caller)
                if self.state is State.IDLE:
                    continue
                # A session that lasted this long had started properly, so the backoff starts over.
                if anyio.current_time() - began > self._start_timeout + delay:
                    delay = timings.first_retry
                with anyio.move_on_after(delay):
                    if fault.cause is Cause.LOGIN_NEEDED:
                        await self._wait_for_login()
                    else:
                        await self._wanted.wait()
                delay = min(2 * delay, timings.slowest_retry)
        finally:
            self._move_to(State.CLOSED)
            self._attempt.set()

    def _move_to(
        self,
        state: State,
        error: str = "",
        session: Session | None = None,
        events: Iterable[ServerEvent] = (),
    ) -> None:
        assert state in _NEXT[self.state], f"{self.state} cannot become {state}"
        self.state = state
        self.error = _ERRORS.get(state, error)
        self._session = session
        self._owner.server_changed(self, list(events))

    def _went_down(self, why: str) -> None:
        why = self._report.with_last_words(why)
        if why != self.error:
            self._report.warn(f"unavailable: {why}")
        self._move_to(State.UNAVAILABLE, why)

    async def _connect(self, default_caller: Caller) -> Fault:
        """Hold one session for as long as it lasts, and return what ended it."""
        first_fault: Fault | None = None
        while True:
            session = self._new_session(default_caller)
            try:
                await self._hold_session(session)
            except Exception as error:  # whatever one server does must not reach the others
                fault = as_fault(error)
            if session.was_listed:
                if self.state is not State.IDLE:
                    self._went_down(self._report.explain(fault))
                return fault
            self._negotiation = session.next_negotiation(fault)
            if self._negotiation == "probe" or fault.cause is Cause.TIMEOUT:
                break
            first_fault = fault
        if first_fault and first_fault.status and fault.cause is not Cause.LOGIN_NEEDED:
            fault = first_fault  # the fallback to SSE failed too, so report the original status
        self._went_down(self._report.explain(fault))
        self._end_attempt()
        return fault

    def _new_session(self, default_caller: Caller) -> Session:
        def on_close() -> None:
            session.closed.set()
            if self._session is session:
                self._went_down("the connection closed")

        spec = self.spec
        if self._negotiation == "sse":
            spec = spec.model_copy(update={"type": "sse"})
        transport = open_transport(spec, self._auth, self._report, on_close)
        session = Session(
            transport,
            spec,
            self._negotiation,
            default_caller,
            self._on_message,
            self._report.warn_once,
            self._owner.timings,
        )
        return session

    async def _hold_session(self, session: Session) -> None:
        """Open the session, list the server, and keep both up. This ends only by raising."""
        self._report.last_words = ""
        with within(self._start_timeout) as starting:
            async with session.client, anyio.create_task_group() as tasks:
                kinds = kinds_of(session.client.server_capabilities)
                lists = await self._lister.first_list(session)
                starting.deadline = math.inf
                lists |= await self._lister.extras(session, kinds[1:], self._owner.timings.extras)
                self._became_ready(session, lists)
                tasks.start_soon(session.watch, self.watched)
                # A subscription does not replay earlier changes, so list again once it begins.
                tasks.start_soon(session.listen, lambda: self._lister.expire(kinds))
                tasks.start_soon(self._keep_listed, session)
                tasks.start_soon(self._stop_when_unused, session)
                try:
                    await session.closed.wait()
                    raise ConnectionError("the connection closed")
                finally:
                    if self._session is session:  # closing can take seconds, so refuse calls first
                        self._move_to(State.UNAVAILABLE, STOPPING)

    def _became_ready(self, session: Session, lists: Lists) -> None:
        capabilities = session.client.server_capabilities
        about = {"instructions": session.client.instructions or "", "capabilities": capabilities}
        for kind in kinds_of(capabilities):  # a list that did not come in time stays as it was
            lists.setdefault(kind, getattr(self.listing, kind))
        session.was_listed = True
        self._report.last_words = ""
        events = self._adopt_listing(Listing().model_copy(update=lists | about))
        self._move_to(State.READY, session=session, events=events)
        self._save()
        self._end_attempt()

    async def _stop_when_unused(self, session: Session) -> None:
        while self._session is session:
            await anyio.sleep(self._owner.timings.poll)
            timeout = self._owner.timeouts.idle_timeout
            if not timeout or session.calls.are_running or self.watched:
                continue
            # A command may be waiting to see all the servers running at once.
            if self._owner.is_starting(math.inf):
                continue
            if anyio.current_time() - session.calls.last_used >= timeout:
                self._become_idle(session)

    def _become_idle(self, session: Session) -> None:
        if self._session is session:
            self._wanted.clear()
            self._move_to(State.IDLE)
            session.closed.set()

    async def _wait_for_login(self) -> None:
        while not self._login_has_changed() and not self._wanted.is_set():
            await anyio.sleep(self._owner.timings.poll)

    def _login_has_changed(self) -> bool:
        return self._login_stamp() != self._login_in_use

    def _login_stamp(self) -> object:
        return self.login and self.login.stamp()

    def _end_attempt(self) -> None:
        self._wanted.clear()
        self._attempt.set()
        self._attempt = asyncio.Event()

    @property
    def _start_timeout(self) -> float:
        return self.spec.start_timeout or self._owner.timeouts.start_timeout

    # Staying listed.

    async def _on_message(self, message: object) -> None:
        if kinds := CHANGED_BY.get(type(message)):
            self._lister.expire(kinds)
        else:
            await self._owner.server_announced(self, message)

    def _check_session(self) -> None:
        """Have the server listed again. `Lister.stale_lists` ends the session if it is dead."""
        self._lister.expire(kinds_of(self.listing.capabilities)[:1])

    async def _keep_listed(self, session: Session) -> NoReturn:
        while True:
            await self._lister.until_stale()
            lists = await self._lister.stale_lists(session, self._start_timeout)
            if lists is not None:
                events = self._adopt_listing(self.listing.model_copy(update=lists))
                self._owner.server_changed(self, events)
            if self._session is session:
                self._end_attempt()

    def _adopt_listing(self, listing: Listing) -> list[ServerEvent]:
        """Make a listing the current one, and return what has changed."""
        events = changes(self.listing, listing)
        self.listing = listing
        for pattern in self.spec.unmatched([tool.name for tool in listing.tools]):
            self._report.warn_once(f"{quoted(pattern)} in its entry matches none of its tools")
        if events and self.state is State.READY:
            self._save()
        return events

    def _save(self) -> None:
        try:
            if self._saved:
                self._saved.save(self.listing)
        except InputError as error:
            self._report.warn_once(f"its listing is not saved: {error}")
