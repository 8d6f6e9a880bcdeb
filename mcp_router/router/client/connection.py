"""One server as its users see it: what it offers, and requests that fail one at a time."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

import httpx2
from mcp import Client, MCPError, types
from mcp.client.oauth import OAuthError
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.subscriptions import (
    PromptsListChanged,
    ResourcesListChanged,
    ServerEvent,
    ToolsListChanged,
)

from mcp_router.common.errors import InputError, quoted
from mcp_router.common.text import shortened, to_json
from mcp_router.router.client.caller import CALLER, Caller, InputRequired
from mcp_router.router.client.calls import CALL, Call
from mcp_router.router.client.faults import cause_of, is_malformed
from mcp_router.router.client.listing import Kind, Listing, is_for_a_model
from mcp_router.router.client.saved import SavedListing
from mcp_router.router.client.session import Session
from mcp_router.router.client.supervisor import State, Supervisor
from mcp_router.router.client.web import HttpFault
from mcp_router.router.config.options import Timeouts
from mcp_router.router.config.spec import ServerSpec
from mcp_router.router.results import failure

Result = TypeVar("Result")

_LONGEST_ERROR = 4_000


class Unanswered(MCPError):
    """A request got no answer from its server. The message is ours, and says why."""

    def __init__(self, message: str) -> None:
        super().__init__(types.INTERNAL_ERROR, message)


class Connection:
    """One entry of the server list. Its `supervisor` keeps it connected."""

    def __init__(
        self,
        name: str,
        spec: ServerSpec,
        auth: httpx2.Auth | None,
        timeouts: Timeouts,
        on_change: Callable[[list[ServerEvent]], None],
    ) -> None:
        """`on_change` is called when the state may have changed, with the lists that did."""
        self.name = name
        start_timeout = spec.start_timeout or timeouts.start_timeout
        self.supervisor = Supervisor(name, spec, auth, start_timeout, self._changed)
        self.listing = Listing()
        """The last listing. It outlasts an outage, so that prompt caches do too."""
        self.tools: tuple[types.Tool, ...] = ()
        """Those of its tools that the entry offers and a model can call."""
        self._spec, self._on_change = spec, on_change
        self._saved: SavedListing | None = None
        self._call_timeout = spec.call_timeout or timeouts.call_timeout
        self._report = self.supervisor.report

    @property
    def state(self) -> State:
        """Whether it can be called now, or for "idle", once a call has started it."""
        return self.supervisor.state

    @property
    def error(self) -> str:
        """Why it is starting or unavailable."""
        return self.supervisor.error

    @property
    def instructions(self) -> str:
        """What the server says of its own use."""
        return self._report.masked(self.listing.instructions)

    def prepare(self, lazy_origin: Path | None) -> None:
        """Get the supervisor ready to run: if lazy, from the listing saved for this origin."""
        if lazy_origin and not self._spec.problem:
            self._saved = SavedListing(self.name, self._spec, lazy_origin)
        self.supervisor.prepare(self._saved.load() if self._saved else None)

    async def refresh(self, kind: Kind, seconds: float) -> None:
        """Fetch a list other than the tools again, for a client that is about to be shown it."""
        await self.supervisor.refresh(kind, seconds)
        self._take_listing()  # to announce it would have that client ask again, perhaps for ever

    async def call(
        self, tool: str, arguments: dict[str, Any], on_progress: ProgressFnT | None
    ) -> types.CallToolResult:
        """Call a tool. Whatever goes wrong comes back as an error result."""
        promised = self._hints_of(tool) if self.state != "ready" else None

        async def send(client: Client) -> types.CallToolResult:
            if promised and promised != self._hints_of(tool):  # it was allowed by the old ones
                raise Unanswered(
                    f"The tool {quoted(tool)} has changed or gone since server {self.name!r} "
                    "was last listed. Nothing was sent; look it up again."
                )
            call = CALL.get()
            assert call is not None

            async def progress(progress: float, total: float | None, message: str | None) -> None:
                call.restart_clock()
                if on_progress:
                    await on_progress(progress, total, message)

            return await client.call_tool(tool, arguments, progress_callback=progress)

        try:
            result = await self.request(send)
        except Unanswered as error:
            return failure(error.message)
        except MCPError as error:
            if caller := CALLER.get():
                caller.error = error.error
            details = to_json(error.error.model_dump(exclude={"message"}, exclude_none=True))
            said = " ".join(shortened(text, _LONGEST_ERROR) for text in (error.message, details))
            return failure(f"Server {self.name!r} failed the call: {said}")
        return self._masked(result) if result.is_error else result

    async def request(self, send: Callable[[Client], Awaitable[Result]]) -> Result:
        """Await `send` on behalf of `CALLER`. A request that may have run is never repeated.

        Raises:
            Unanswered: The server is unavailable or late, or its reply cannot be read.
            MCPError: The server's own error, without its secrets.
            InputRequired: The server needs more from a caller that can give it.
        """
        caller = CALLER.get() or Caller()
        caller.server = self.name
        session = await self.supervisor.reach()
        try:
            try:
                return await self._send(session, caller, send)
            except HttpFault as fault:
                if not fault.may_need_new_session:
                    raise
                if (newer := await self.supervisor.checked()) is session:
                    raise
            return await self._send(newer, caller, send)
        except (Unanswered, InputRequired):
            raise
        except Exception as error:
            raise self._as_reported(cause_of(error)) from None

    async def _send(
        self, session: Session | None, caller: Caller, send: Callable[[Client], Awaitable[Result]]
    ) -> Result:
        if session is None:
            why = self.error
            raise Unanswered(f"Server {self.name!r} is unavailable: {why}. Nothing was sent.")
        return await session.request(Call(caller, self._call_timeout), send)

    def _as_reported(self, error: BaseException) -> MCPError:
        """The error for the caller. One that casts doubt on the session has it checked."""
        if type(error) is MCPError and not is_malformed(error):
            return MCPError.from_error_data(self._report.masked_error(error.error))
        if isinstance(error, TimeoutError | ConnectionClosedError | OAuthError):
            self.supervisor.check()
        is_dropped = isinstance(error, HttpFault) and error.status is None
        if isinstance(error, TimeoutError):
            what = f"did not answer within {self._call_timeout:g} s during the call"
        elif isinstance(error, ConnectionClosedError) or is_dropped:
            what = self._report.with_last_words("became unavailable during the call")
        else:
            return Unanswered(
                f"Server {self.name!r} failed the call: {self._report.explain(error)}"
            )
        return Unanswered(
            f"Server {self.name!r} {what}. The call may or may not have taken effect, and was "
            "not repeated."
        )

    def _masked(self, result: types.CallToolResult) -> types.CallToolResult:
        for block in result.content:
            if isinstance(block, types.TextContent):
                block.text = self._report.masked(block.text)
        if result.structured_content is not None:
            result.structured_content = self._report.masked_value(result.structured_content)
        return result

    def _hints_of(self, name: str) -> list[types.ToolAnnotations | None]:
        return [tool.annotations for tool in self.tools if tool.name == name]

    def _changed(self) -> None:
        self._on_change(self._take_listing())

    def _take_listing(self) -> list[ServerEvent]:
        old, new = self.listing, self.supervisor.listing
        self.listing = new
        events: list[ServerEvent] = []
        if (old.tools, old.instructions) != (new.tools, new.instructions):
            offered = (tool for tool in new.tools if self._spec.offers(tool.name))
            self.tools = tuple(filter(is_for_a_model, offered))
            for pattern in self._spec.unmatched([tool.name for tool in new.tools]):
                self._report.warn_once(f"{quoted(pattern)} in its entry matches none of its tools")
            events.append(ToolsListChanged())
        if old.prompts != new.prompts:
            events.append(PromptsListChanged())
        if (old.resources, old.resource_templates) != (new.resources, new.resource_templates):
            events.append(ResourcesListChanged())
        if self._saved and self.state == "ready" and old != new:
            try:
                self._saved.save(new)
            except InputError as error:
                self._report.warn_once(f"its listing is not saved: {error}")
        return events
