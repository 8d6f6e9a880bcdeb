"""Keeping one server connected and listed.

`run` holds a session for as long as it lasts, and then opens another. A fault in a request does
not end it: whoever made the request asks for a `check`, and the server is listed again. The
session is given up only when it closes, or when that listing fails and none of the calls then in
flight is answered either. So a server that is merely busy is never stopped in mid-call.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NoReturn

import anyio
import httpx2
from mcp import types

from mcp_router.router.client.caller import Caller
from mcp_router.router.client.faults import Reporter, cause_of, shows_life
from mcp_router.router.client.listing import Kind, Listing, kinds_of, list_all
from mcp_router.router.client.oauth import Login, LoginNeededError
from mcp_router.router.client.session import Opening, Session
from mcp_router.router.client.transports import open_transport
from mcp_router.router.client.web import HttpFault
from mcp_router.router.config.spec import ServerSpec

State = Literal["idle", "starting", "ready", "unavailable"]

_CLOSED = "the client is not open"
_FIRST_RETRY, _SLOWEST_RETRY = 0.5, 30.0
_RECONNECT_PATIENCE = 10.0
_LOGIN_POLL = 0.5
_RELIST_PAUSE = 0.1  # a server may announce a change with every listing
_RELIST_RETRY = 5.0
_EXTRAS_SECONDS = 2.0  # how long prompts and resources may hold up a server's tools
_CHANGED: dict[type, tuple[Kind, ...]] = {
    types.ToolListChangedNotification: ("tools",),
    types.PromptListChangedNotification: ("prompts",),
    types.ResourceListChangedNotification: ("resources", "resource_templates"),
}


class Supervisor:
    """`run` needs a task of its own: the SDK's contexts must close in the task that opened them."""

    def __init__(
        self,
        name: str,
        spec: ServerSpec,
        auth: httpx2.Auth | None,
        start_timeout: float,
        on_change: Callable[[], None],
    ) -> None:
        """`on_change` is called when the state or the listing may have changed."""
        self.state: State = "unavailable"
        self.error = _CLOSED
        self.listing = Listing()
        self.session: Session | None = None
        """The session, while the state is "ready"."""
        self.on_notification: Callable[[object], Awaitable[None]] | None = None
        """Hears what the server announces, but for changes to its lists."""
        self._login = Login(name, spec) if spec.url and not (auth or spec.problem) else None
        self.report = Reporter(name, spec, self._login)
        self._auth = self._login.auth() if self._login else auth
        self._spec, self._start_timeout, self._on_change = spec, start_timeout, on_change
        self._opening: Opening = "probe"
        self._watched: Counter[str] = Counter()
        self._stale: set[Kind] = set()
        self._has_stale = asyncio.Event()
        self._wanted = asyncio.Event()
        """Ends the wait before the next start."""
        self._outcome = asyncio.Event()
        """Set, and replaced, when a start or a listing has succeeded or failed."""

    def prepare(self, saved: Listing | None) -> None:
        """Get ready to `run`. With a saved listing, the server is not started until needed."""
        self._has_stale, self._wanted, self._outcome = (asyncio.Event() for _ in range(3))
        if self._spec.problem:
            self._went_down(self._spec.problem)
        elif saved is None:
            self.state, self.error = "starting", "it is still starting"
        else:
            self.state, self.error, self.listing = "idle", "", saved
            self._on_change()

    async def run(self, audience: Caller) -> None:
        """Connect, and reconnect with backoff, until cancelled."""
        delay = _FIRST_RETRY
        try:
            if self._spec.problem:
                await anyio.sleep_forever()
            if self.state == "idle":
                await self._wanted.wait()
            while True:
                began, login = anyio.current_time(), self._login_stamp()
                needs_login = isinstance(await self._connect(audience), LoginNeededError)
                if anyio.current_time() - began > self._start_timeout + delay:  # it was steady
                    delay = _FIRST_RETRY
                with anyio.move_on_after(delay):
                    await (self._new_login(login) if needs_login else self._wanted.wait())
                delay = min(2 * delay, _SLOWEST_RETRY)
        finally:
            self.session, self.state, self.error = None, "unavailable", _CLOSED
            self._outcome.set()

    async def reach(self) -> Session | None:
        """The session. If there is none, try to open one at once, and wait a while for it."""
        if self.session is None and self.error != _CLOSED and not self._spec.problem:
            self._wanted.set()
            with anyio.move_on_after(None if self.state == "idle" else _RECONNECT_PATIENCE):
                await self._outcome.wait()
        return self.session

    def check(self) -> None:
        """Find out whether the session still stands, and replace it if not."""
        self._expire(kinds_of(self.listing.capabilities)[:1])

    async def checked(self) -> Session | None:
        """The session after a `check`, which may be a new one."""
        self.check()
        self._wanted.set()
        with anyio.move_on_after(_RECONNECT_PATIENCE):
            await self._outcome.wait()
        return self.session

    async def refresh(self, kind: Kind, seconds: float) -> None:
        """Fetch one list again if the server is running. A failure keeps the last one."""
        if (session := self.session) and kind in kinds_of(self.listing.capabilities):
            lists = await self._fetch_extras(session, [kind], seconds)
            self.listing = self.listing.model_copy(update=lists)

    async def watch(self, uri: str, change: Literal[1, -1]) -> None:
        """Count one subscriber more or fewer for a resource's updates."""
        self._watched += Counter({uri: change})
        session = await self.reach() if change > 0 else self.session
        if session:
            with anyio.move_on_after(_EXTRAS_SECONDS):
                await session.watch(self._watched)

    async def _connect(self, audience: Caller) -> BaseException:
        """Hold one session for as long as it lasts, and return what ended it."""
        first: BaseException | None = None
        while True:
            session = self._new_session(audience)
            try:
                await self._hold(session)
            except Exception as raised:  # whatever one server does must not reach the others
                error = cause_of(raised)
            if session.was_listed:
                self._went_down(self.report.explain(error))
                return error
            self._opening = session.next_opening(error)
            if self._opening == "probe" or isinstance(error, TimeoutError):
                break
            first = error
        if isinstance(first, HttpFault) and not isinstance(error, LoginNeededError):
            error = first  # it was no SSE server either
        self._went_down(self.report.explain(error))
        self._tell_outcome()
        return error

    def _new_session(self, audience: Caller) -> Session:
        def on_close() -> None:
            session.closed.set()
            if self.session is session:
                self._went_down("the connection closed")

        spec = self._spec
        if self._opening == "sse":
            spec = spec.model_copy(update={"type": "sse"})
        transport = open_transport(spec, self._auth, self.report.log, on_close)
        session = Session(
            transport, spec, self._opening, audience, self._hear, self.report.warn_once
        )
        return session

    async def _hold(self, session: Session) -> None:
        """It ends only by raising."""
        self.report.last_words = ""
        with _within(self._start_timeout) as starting:
            async with session.client, anyio.create_task_group() as tasks:
                self._stale.clear()
                kinds = kinds_of(session.client.server_capabilities)
                lists = await self._fetch(session, kinds[:1])
                starting.deadline = math.inf
                lists |= await self._fetch_extras(session, kinds[1:], _EXTRAS_SECONDS)
                self._became_ready(session, lists)
                tasks.start_soon(session.watch, self._watched)
                # Nothing replays what changed before a subscription began.
                tasks.start_soon(session.listen, lambda: self._expire(kinds))
                tasks.start_soon(self._keep_listed, session)
                try:
                    await session.closed.wait()
                    raise ConnectionError("the connection closed")
                finally:
                    if self.session is session:  # stopping it can take seconds
                        self.session, self.state, self.error = None, "unavailable", "it is stopping"

    async def _keep_listed(self, session: Session) -> NoReturn:
        retry = None
        while True:
            with anyio.move_on_after(retry):
                await self._has_stale.wait()
            await anyio.sleep(_RELIST_PAUSE)
            self._has_stale.clear()
            retry = None if await self._relist(session) else _RELIST_RETRY
            self._tell_outcome()

    async def _relist(self, session: Session) -> bool:
        """List what is stale, and say whether that worked. Raises if the session is dead."""
        kinds = kinds_of(session.client.server_capabilities)
        stale, self._stale = self._stale, set()
        answered = session.calls.answered
        try:
            with _within(self._start_timeout):
                lists = await self._fetch(session, stale.intersection(kinds[:1]))
        except Exception as error:
            if not shows_life(error):
                await session.calls.finish()
                if session.calls.answered == answered:
                    raise
            self.report.warn_once(f"its last listing is kept: {self.report.explain(error)}")
            self._stale |= stale
            return False
        lists |= await self._fetch_extras(session, stale.intersection(kinds[1:]), _EXTRAS_SECONDS)
        self.listing = self.listing.model_copy(update=lists)
        self._on_change()
        return True

    async def _fetch(self, session: Session, kinds: Iterable[Kind]) -> dict[str, Any]:
        return {kind: await list_all(session.client, kind, self.report.warn_once) for kind in kinds}

    async def _fetch_extras(
        self, session: Session, kinds: Iterable[Kind], seconds: float
    ) -> dict[str, Any]:
        """Those of the lists that come in time. A fault here says nothing of the session."""
        lists: dict[str, Any] = {}

        async def fetch(kind: Kind) -> None:
            try:
                with _within(seconds):
                    lists.update(await self._fetch(session, [kind]))
            except Exception as error:
                self.report.warn_once(f"cannot list its {kind}: {self.report.explain(error)}")

        await asyncio.gather(*map(fetch, kinds))
        return lists

    def _became_ready(self, session: Session, lists: dict[str, Any]) -> None:
        client = session.client
        capabilities = client.server_capabilities
        # A list that did not come in time stays as it was.
        kept: dict[str, Any] = {
            kind: getattr(self.listing, kind) for kind in kinds_of(capabilities)
        }
        about = {"instructions": client.instructions or "", "capabilities": capabilities}
        self.listing = Listing().model_copy(update=kept | lists | about)
        session.was_listed = True
        self.session, self.state, self.error = session, "ready", ""
        self.report.last_words = ""
        self._on_change()
        self._tell_outcome()

    def _went_down(self, why: str) -> None:
        why = self.report.with_last_words(why)
        if why != self.error:
            self.report.warn(f"unavailable: {why}")
        self.session, self.state, self.error = None, "unavailable", why
        self._on_change()

    def _tell_outcome(self) -> None:
        self._wanted.clear()
        self._outcome.set()
        self._outcome = asyncio.Event()

    def _expire(self, kinds: Iterable[Kind]) -> None:
        self._stale.update(kinds)
        self._has_stale.set()

    async def _hear(self, message: object) -> None:
        if kinds := _CHANGED.get(type(message)):
            self._expire(kinds)
        elif self.on_notification:
            await self.on_notification(message)

    def _login_stamp(self) -> object:
        return self._login and self._login.stamp()

    async def _new_login(self, stamp: object) -> None:
        while self._login_stamp() == stamp and not self._wanted.is_set():
            await anyio.sleep(_LOGIN_POLL)


@contextmanager
def _within(seconds: float) -> Iterator[anyio.CancelScope]:
    with anyio.move_on_after(seconds) as scope:
        yield scope
    if scope.cancelled_caught:
        raise TimeoutError(f"no answer within {seconds:g} s")
