"""Deciding which tools a Chat Completions request shows to the model, and answering searches."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.common.recent import Recent
from mcp_router.common.text import to_json
from mcp_router.core.history import text_in
from mcp_router.core.profile import ToolProfile, tokens_in
from mcp_router.menu.meta_tools import ALWAYS_LOADED
from mcp_router.menu.overview import About, overview
from mcp_router.proxy.naming import servers_of
from mcp_router.proxy.replies import Json
from mcp_router.turns import search
from mcp_router.turns.conversation import Event, users_words
from mcp_router.turns.selector import Candidate, Selector, Toolset

logger = logging.getLogger(__name__)

_CHEAP_TOKENS = 2_000  # below this, routing saves nothing: a search tool and guesses cost as much
# Where more tools than this have no server, they are an agent's functions, and are routed too.
_MOST_OWN_TOOLS = 80
_MOST_OWN_WITHOUT_SERVERS = 40
_REMEMBERED_SEARCHES = 10_000
_CACHED_LAYOUTS = 8
# What an agent must always be able to do. Where names do not show which tools are the client's own,
# the best tool for each of these queries is always shown.
_OWN_JOBS = (
    "run a shell command",
    "read a file",
    "write a file",
    "edit a file",
    "ask the user a question",
    "give the final answer",
    "finish the task",
    "present the result when the task is complete",
)


class _Layout(NamedTuple):
    """How a list of tools is routed, which is the same in every conversation."""

    candidates: list[Candidate]
    """Empty if the tools are so cheap that they were not even indexed."""
    own: frozenset[str]
    search_tool: Json | None
    """None if the tools are so cheap that all are shown."""
    tokens: dict[str, int]


class Router:
    """Routes every request of one proxy. It is safe to share between threads."""

    def __init__(self, selector: Selector) -> None:
        self._selector = selector
        self._layouts = Recent[_Layout](_CACHED_LAYOUTS)
        # The client's messages hold no trace of a search, so what was found is remembered here, by
        # a digest of the conversation so far. A lost entry costs only another search.
        self._found = Recent[list[str]](_REMEMBERED_SEARCHES)

    @property
    def turns_tools_off(self) -> bool:
        """Whether the config has tools that the model must never be shown."""
        return any(each.enabled is False for each in self._selector.options.overrides.values())

    def route(self, body: Json, user: str) -> "Route | None":
        """The route of a request, or None if it is to pass untouched. `user` is a client's key."""
        functions = {name: tool for tool in body["tools"] if (name := _name_of(tool))}
        if not functions or search.NAME in functions:  # the client routes its tools itself
            return None
        descriptions = {name: _description_of(tool) for name, tool in functions.items()}
        layout = self._layouts.get(
            tuple(descriptions.items()), partial(self._layout, functions, descriptions)
        )
        if not layout.candidates:
            return None
        toolset = self._selector.among(layout.candidates)
        # With `n` above 1, each choice could search differently, so every tool is shown instead.
        if layout.search_tool is None or (body.get("n") or 1) > 1:
            are_all_allowed = len(toolset.allowed) == len(layout.candidates)
            every_tool = layout._replace(own=frozenset(functions), search_tool=None)
            return None if are_all_allowed else Route(body, every_tool, toolset, self._found, user)
        return Route(body, layout, toolset, self._found, user)

    def _layout(self, functions: Mapping[str, Json], descriptions: Mapping[str, str]) -> _Layout:
        servers = servers_of(descriptions)
        candidates = []
        for name, tool in functions.items():
            schema = tool["function"].get("parameters")
            definition: Json = {"name": name, "description": descriptions[name]}
            definition |= {"inputSchema": schema} if isinstance(schema, dict) else {}
            server = servers.get(name, "")
            candidates.append(Candidate(name, descriptions[name], definition, server=server))
        tokens = {name: tokens_in(to_json(tool)) for name, tool in functions.items()}
        if sum(tokens.values()) < _CHEAP_TOKENS and not self._selector.options.overrides:
            return _Layout([], frozenset(functions), None, tokens)
        toolset = self._selector.among(candidates)
        own = _own_tools(list(functions), servers, toolset)
        routed = [tool for name, tool in toolset.allowed.items() if name not in own]
        candidates = [_pinned(each) if each.name in own else each for each in candidates]
        is_cheap = sum(tokens[tool.id] for tool in routed) < _CHEAP_TOKENS
        return _Layout(candidates, own, None if is_cheap else _search_tool(routed), tokens)


class Route:
    """The routing of one client request, through all its rounds with the upstream."""

    def __init__(
        self, body: Json, layout: _Layout, toolset: Toolset, found: Recent[list[str]], user: str
    ) -> None:
        self.searches: list[list[str]] = []
        """What each of this request's searches found."""
        self._body = body
        self._layout = layout
        self._toolset = toolset
        self._found = found
        self._messages = list(body["messages"])
        self._digest = hashlib.sha256(user.encode(errors="replace"))
        self._events = list(self._read_conversation())
        self._shown = self._names_to_show()

    @property
    def has_search_tool(self) -> bool:
        """Whether the model can search, so that its reply must be read."""
        return self._layout.search_tool is not None

    def request(self, *, may_search: bool) -> Json:
        """The body to send upstream now."""
        layout = self._layout
        allowed = self._toolset.allowed
        tools = []
        by_name = {}
        for tool in self._body["tools"]:
            name = _name_of(tool)
            by_name[name] = tool
            if not name or (name in layout.own and name in allowed):
                tools.append(tool)
        if may_search and layout.search_tool:
            tools.append(layout.search_tool)
        tools += [by_name[name] for name in self._shown]
        body = self._body | {"tools": tools, "messages": self._messages}
        if not tools:  # the API refuses an empty list, and these two fields without a list
            for key in ("tools", "tool_choice", "parallel_tool_calls"):
                body.pop(key, None)
        return body

    def answer(self, message: Json) -> None:
        """Answer each search in the model's message, and show the tools found from now on."""
        calls = list(map(_with_readable_arguments, message["tool_calls"]))
        self._messages = [*self._messages, message | {"tool_calls": calls}]
        for call in message["tool_calls"]:
            if _name_of(call) == search.NAME:
                reply = self._search(call["function"].get("arguments"))
                self._messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": reply}
                )
        self._shown = self._names_to_show()

    def sizes(self) -> tuple[int, int, int]:
        """How many tools the client sent, how many the model is shown, and the tokens saved."""
        sent = self.request(may_search=True).get("tools", [])
        tokens = self._layout.tokens
        kept = sum(tokens.get(_name_of(tool)) or tokens_in(to_json(tool)) for tool in sent)
        return len(self._body["tools"]), len(sent), max(0, sum(tokens.values()) - kept)

    def _search(self, arguments: object) -> str:
        try:
            names = self._toolset.search(search.query_in(arguments))
        except InputError as error:
            names, reply = [], f"Error: {error}"
        except Exception as error:  # a fault of ours must not cost the user their reply
            # Only the type, since a message could quote the conversation.
            logger.warning("a search failed (%s)", type(error).__name__)
            names, reply = [], "Error: the search failed. Go on with the tools that you have."
        else:
            reply = search.reply(names)
        self.searches.append(names)
        remembered = self._found.get(self._digest.digest(), list)
        remembered += [name for name in names if name not in remembered]
        self._events += [Event("found", name) for name in names]
        return reply

    def _names_to_show(self) -> list[str]:
        if self._layout.search_tool is None:
            return []
        forced = list(_named_by(self._body.get("tool_choice")))
        names = self._toolset.shown([*self._events, *(Event("found", name) for name in forced)])
        # An API may refuse a request that lacks a tool which it forces, or which was called.
        names += [event.text for event in self._events if event.kind == "call"] + forced
        routed = self._toolset.allowed.keys() - self._layout.own
        return [name for name in dict.fromkeys(names) if name in routed]

    def _read_conversation(self) -> Iterator[Event]:
        """The messages as events, each followed by what a search had found at that point."""
        for message in self._messages:
            role, text = message.get("role"), text_in(message.get("content"))
            yield Event(role if role in ("user", "assistant") else "other", text)
            calls = message.get("tool_calls") or []
            for call in calls:
                yield Event("call", _name_of(call))
                yield Event("other", str(value_at(call, ["function", "arguments"])))
            # Clients shorten old results and move their reminders, so the digest leaves both out.
            lasting = {"user": users_words(text), "system": text}.get(role, "")
            self._digest.update(ascii((role, lasting, list(map(_name_of, calls)))).encode())
            for name in self._found.ready(self._digest.digest()) or ():
                yield Event("found", name)


def _own_tools(
    names: Sequence[str], servers: Mapping[str, str], toolset: Toolset
) -> frozenset[str]:
    """The tools that are always shown, because they are, or may be, the client's own."""
    serverless = [name for name in names if name not in servers]
    most = _MOST_OWN_TOOLS if servers else _MOST_OWN_WITHOUT_SERVERS
    if 0 < len(serverless) <= most:
        return frozenset(serverless)
    one_word = [name for name in serverless if name.isalpha() and name[1:].islower()]
    own = set(one_word if len(one_word) <= _MOST_OWN_WITHOUT_SERVERS else ())
    for job in _OWN_JOBS:
        own.update(each.id for each in toolset.choose(job, max_tools=1, min_relevance=0.5).selected)
    return frozenset(own)


def _pinned(candidate: Candidate) -> Candidate:
    """Mark a tool as always shown, or the selector would count a call to it as a new tool."""
    return replace(candidate, meta=ALWAYS_LOADED)


def _search_tool(routed: Sequence[ToolProfile]) -> Json:
    by_server = defaultdict(list)
    for tool in routed:
        by_server[tool.server or "functions"].append(tool)
    servers = {name: About(by_server[name]) for name in sorted(by_server)}
    description = overview(f"{search.DESCRIPTION} They are for:", servers)
    function = {"name": search.NAME, "description": description, "parameters": search.SCHEMA}
    return {"type": "function", "function": function}


def _with_readable_arguments(call: Json) -> Json:
    """The call, with `{}` in place of arguments that are not a JSON object.

    llama.cpp refuses a whole conversation if any call in it has such arguments.
    """
    function = call.get("function") or {}
    with suppress(ValueError, TypeError):
        if isinstance(json.loads(function.get("arguments", "")), dict):
            return call
    return call | {"function": function | {"arguments": "{}"}}


def _named_by(tool_choice: object) -> Iterator[str]:
    allowed = value_at(tool_choice, ["allowed_tools", "tools"])
    return filter(None, map(_name_of, allowed if isinstance(allowed, list) else [tool_choice]))


def _name_of(tool_or_call: object) -> str:
    name = value_at(tool_or_call, ["function", "name"])
    return name if isinstance(name, str) else ""


def _description_of(tool: Json) -> str:
    return str(tool["function"].get("description") or "")
