"""One session with one server, in whichever protocol revision the server speaks."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, TypeVar

import anyio
from mcp import Client, MCPError, types
from mcp.client import MCPMessage, SendNext
from mcp.client.oauth import OAuthError
from mcp.client.session import MessageHandlerFnT
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError
from mcp_types.methods import INPUT_REQUIRED_METHODS, is_input_required
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcp_router.router.client.caller import Caller, InputRequired
from mcp_router.router.client.calls import CALL, Call, Calls
from mcp_router.router.client.faults import Cause, Fault, as_fault
from mcp_router.router.client.listing import LISTS, Warn, repair_list
from mcp_router.router.client.replies import repair_result, with_defaults
from mcp_router.router.client.roots import Roots, is_given_a_folder
from mcp_router.router.client.timings import Timings
from mcp_router.router.client.web import HttpFault
from mcp_router.servers.spec import ServerSpec

Result = TypeVar("Result")

Negotiation = Literal["probe", "handshake", "patient probe", "sse"]
"""How a session begins. "probe" is tried first, and `Session.next_negotiation` picks a fallback.

- "probe" sends `server/discover`, and goes on to the older handshake if no answer comes soon.
- "handshake" sends only the older `initialize`.
- "patient probe" sends `server/discover`, and waits for as long as the start timeout allows.
- "sse" uses the older HTTP transport.
"""


class Session:
    """Wraps the SDK's client, to send requests for many callers and to repair flawed replies."""

    def __init__(
        self,
        transport: Any,
        spec: ServerSpec,
        negotiation: Negotiation,
        default_caller: Caller,
        on_message: MessageHandlerFnT,
        warn: Warn,
        timings: Timings,
    ) -> None:
        """`default_caller` gives the handshake's capabilities, and answers outside any call."""
        self.client = Client(
            transport,
            mode="legacy" if negotiation == "handshake" or spec.type == "sse" else "auto",
            middleware=[self._repair],
            message_handler=on_message,
            elicitation_callback=self._elicit,
            list_roots_callback=self._list_roots,
            validate_tool_results=False,  # results pass unchanged
        )
        self.calls = Calls(timings)
        self._timings = timings
        self.was_listed = False
        self.closed = asyncio.Event()
        self._spec, self._negotiation = spec, negotiation
        self._default_caller = default_caller
        self._warn = warn
        self._takes_roots = not is_given_a_folder(spec)
        self._roots = Roots()
        self._is_probe_unanswered = False
        self._watched: frozenset[str] = frozenset()
        self._listening = anyio.CancelScope()

    @property
    def is_modern(self) -> bool:
        """Whether the session uses revision 2026-07-28 or later."""
        return self.client.protocol_version in MODERN_PROTOCOL_VERSIONS

    def next_negotiation(self, fault: Fault) -> Negotiation:
        """The negotiation to try after `fault`. "probe" means that no fallback is left."""
        if self._negotiation != "probe":
            return "probe"
        if fault.status in (400, 404, 405):
            return "sse" if self._spec.type_guessed else "probe"
        if self._is_probe_unanswered:
            # A server that refused the handshake is new but slow. Otherwise the probe may have
            # crashed an old server.
            return "patient probe" if fault.cause is Cause.SERVER_ERROR else "handshake"
        return "probe"

    async def request(self, call: Call, send: Callable[[Client], Awaitable[Result]]) -> Result:
        """Await `send` as this call. Every failure is raised as a `Fault`."""
        try:
            # Over stdio and SSE, an older server does not say which call a question belongs to.
            if not self.is_modern and self._spec.type != "http":
                await self.calls.wait_for_turn(call)
            with self.calls.running(call):
                await self._roots.update(call, self.client.session)
                return await send(self.client)
        except InputRequired:
            raise
        except Exception as error:
            raise as_fault(error) from None

    async def watch(self, uris: Collection[str]) -> None:
        """Subscribe to updates of exactly these resources."""
        before = self._watched
        self._watched = frozenset(uris)
        resources = self.client.server_capabilities.resources
        if before == self._watched or not (resources and resources.subscribe):
            return
        if self.is_modern:
            self._listening.cancel()  # `listen` subscribes again, with the new URIs
            return
        for uri in before ^ self._watched:
            request: types.ClientRequest = (
                types.UnsubscribeRequest(params=types.UnsubscribeRequestParams(uri=uri))
                if uri in before
                else types.SubscribeRequest(params=types.SubscribeRequestParams(uri=uri))
            )
            with suppress(MCPError, OAuthError, HttpFault, ValueError):
                await self.client.session.send_request(request, types.EmptyResult)

    async def listen(self, on_subscribed: Callable[[], None]) -> None:
        """Stay subscribed to changes. From revision 2026-07-28 on, only subscribers are told."""
        capabilities = self.client.server_capabilities
        lists = (capabilities.tools, capabilities.prompts, capabilities.resources)
        tools, prompts, resources = (bool(kind and kind.list_changed) for kind in lists)
        while self.is_modern:
            with anyio.CancelScope() as self._listening:
                if not (tools or prompts or resources or self._watched):
                    await anyio.sleep_forever()
                with suppress(MCPError, OAuthError, HttpFault, SubscriptionLost):
                    async with self.client.listen(
                        tools_list_changed=tools,
                        prompts_list_changed=prompts,
                        resources_list_changed=resources,
                        resource_subscriptions=sorted(self._watched),
                    ) as changes:
                        on_subscribed()
                        async for _ in changes:  # the message handler gets each one too
                            pass
                await anyio.sleep(self._timings.resubscribe)

    async def _speak_for_caller(self, message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
        """Send a message with the current caller's capabilities, `_meta` and answers."""
        call = CALL.get()
        caller = call.caller if call else self._default_caller
        if message.method == "initialize":
            declared = {"capabilities": self._capabilities(caller)}
            return await send(replace(message, params={**message.params, **declared}))
        if caller.meta:
            message = message.with_meta({**caller.meta, **message.meta})
        if types.CLIENT_CAPABILITIES_META_KEY not in message.meta:
            return await send(message)
        message = message.with_meta(
            {types.CLIENT_CAPABILITIES_META_KEY: self._capabilities(caller)}
        )
        if caller.resumption is None or message.method not in INPUT_REQUIRED_METHODS:
            return with_defaults(message.method, await send(message))
        message = replace(message, params={**message.params, **caller.resumption})
        result = with_defaults(message.method, await send(message))
        if is_input_required(result):
            raise InputRequired(types.InputRequiredResult.model_validate(result))
        return result

    def _capabilities(self, caller: Caller) -> dict[str, Any]:
        declared = caller.capabilities.model_dump(include={"elicitation"}, exclude_none=True)
        if caller.capabilities.roots is not None and self._takes_roots:
            declared["roots"] = {"listChanged": True}
        return declared

    async def _repair(self, message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
        """Middleware that repairs results, which the SDK would reject for one malformed item."""
        if message.method == "server/discover":
            return await self._probe(message, send)
        result = await self._speak_for_caller(message, send)
        if message.method == "tools/call" and not is_input_required(result):
            return repair_result(result)
        if (member := LISTS.get(message.method)) and isinstance(result.get(member), list):
            revision = message.context.protocol_version
            return result | {
                member: repair_list(message.method, result[member], revision, self._warn)
            }
        return result

    async def _probe(self, message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
        """Send `server/discover`. Any `MCPError` makes the SDK go on to the older handshake."""
        is_brief = self._negotiation == "probe" and not self._is_probe_unanswered
        seconds = self._timings.http_probe if self._spec.url else self._timings.stdio_probe
        try:
            with anyio.fail_after(seconds if is_brief else None):
                self._is_probe_unanswered = True
                result = await self._speak_for_caller(message, send)
        except (TimeoutError, ConnectionClosedError):
            raise MCPError(types.REQUEST_TIMEOUT, "no answer to server/discover") from None
        except (OAuthError, HttpFault, MCPError) as error:
            self._is_probe_unanswered = False
            if isinstance(error, HttpFault) and error.status:
                raise MCPError(types.INVALID_REQUEST, str(error)) from None
            raise
        self._is_probe_unanswered = False
        return result

    async def _elicit(self, context: object, params: types.ElicitRequestParams) -> Any:
        question = types.ElicitRequest(params=params)
        asked = await self.calls.asker(is_for_a_person=True) or self._default_caller
        return await _or_error(asked.ask(question))

    async def _list_roots(self, context: object) -> Any:
        asked = await self.calls.asker(is_for_a_person=False) or self._default_caller
        if self._takes_roots and self.is_modern:
            return await _or_error(asked.ask(types.ListRootsRequest()))
        if "roots" in self._capabilities(self._default_caller):
            return await self._roots.answer(asked)
        return types.ErrorData(code=types.METHOD_NOT_FOUND, message="Roots are not offered")


async def _or_error(answer: Awaitable[Result]) -> Result | types.ErrorData:
    """Return an `MCPError` as data, as the SDK expects of its callbacks."""
    try:
        return await answer
    except MCPError as error:
        return error.error
