"""The two unlisted tools that an assistant's hooks call. Whatever goes wrong, they answer `{}`."""

import asyncio
import logging
import os
import re
import time
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.names import GET_SCHEMA, SEARCH, SEARCH_REGEX
from mcp_router.common.text import digest, ends_of
from mcp_router.core.profile import ToolProfile
from mcp_router.files.transcript import Transcript, read_transcript
from mcp_router.menu.meta_tools import EXECUTORS, meta_tools, read_meta_arguments
from mcp_router.menu.suggestions import suggestion_line, suggestion_text
from mcp_router.router import ToolRouter
from mcp_router.router.directory import Entry
from mcp_router.servers.assistants.base import output_of

logger = logging.getLogger(__name__)

_MOST_SESSIONS = 100
_PROMPTS_REMEMBERED = 20  # after so many, a signature may have been rewound or be too far back
_MODES_THAT_HEED_ALLOW_RULES = ("default", "acceptEdits", "dontAsk", "auto")
# With one of these, the assistant has rules that are in no file of ours, or skips some that are.
_OWN_RULES = re.compile(
    r"--(?:disallowed-?tools|(?:managed-)?settings|setting-sources|restricted|agents|plugin)\b",
    re.I,
)


@dataclass
class _Conversation:
    prompts: int = 0
    transcript_size: int = 0
    shown: dict[str, int] = field(default_factory=dict)
    """Each line that its model has, and the prompt that it came with."""


class Hooks:
    """One gateway's answers, each of which is a hook's JSON output."""

    def __init__(self, router: ToolRouter) -> None:
        self._router = router
        self._conversations: OrderedDict[str, _Conversation] = OrderedDict()
        self._indexing: asyncio.Task[object] | None = None

    async def suggest(self, given: Mapping[str, Any], *, is_local: bool) -> dict[str, Any]:
        """The tools for a prompt. Only a client on this machine may name a transcript."""
        try:
            text = await self._suggestions(given, is_local)
        except Exception as error:  # a prompt must never be held up or blocked
            logger.warning("no suggestion was made: %s", type(error).__name__)
            return {}
        return _output("UserPromptSubmit", additionalContext=text) if text else {}

    def approve(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Allow a call that the user's own rules would have allowed, and say nothing of others."""
        with suppress(InputError):
            if reason := self._reason_to_allow(given):
                return _output(
                    "PreToolUse", permissionDecision="allow", permissionDecisionReason=reason
                )
        return {}

    async def _suggestions(self, given: Mapping[str, Any], is_local: bool) -> str:
        router, began = self._router, time.perf_counter()
        prompt = ends_of(given["prompt"])
        router.directory.read_rules()
        if router.client.is_starting() or not await self._is_indexed():
            return ""
        conversation = self._conversation(given.get("session_id"))
        transcript = Transcript()
        if is_local and given.get("transcript_path"):
            transcript = read_transcript(
                Path(given["transcript_path"]), conversation.transcript_size
            )
            conversation.transcript_size = transcript.size
            if transcript.may_have_forgotten:
                conversation.shown.clear()
        tools = await router.searcher.suggest(
            prompt,
            history=given.get("history") or transcript.messages,
            used=given.get("used") or transcript.used,
        )
        conversation.prompts += 1
        lines, ids = {}, []
        for tool in tools:
            name, mark = self._how_to_call(tool)
            if not name:
                continue
            ids.append(tool.id)
            line = suggestion_line(name, tool, mark)
            last = conversation.shown.get(line)
            if last is None or conversation.prompts - last > _PROMPTS_REMEMBERED:
                conversation.shown[line] = conversation.prompts
                lines[line] = mark
        router.recorder.suggested(prompt, ids, began)
        has_executor = router.directory.routing.strategy == "search"
        return suggestion_text(lines, has_executor=has_executor) if lines else ""

    async def _is_indexed(self) -> bool:
        """Wait a moment for the index. If that is not enough, it is ready for the next prompt."""
        if self._indexing is None or self._indexing.done():
            self._indexing = asyncio.create_task(self._router.searcher.catalog_for_suggestions())
        await asyncio.wait([self._indexing], timeout=self._router.client.timings.suggestion)
        return self._indexing.done()

    def _conversation(self, session_id: object) -> _Conversation:
        if not session_id or not isinstance(session_id, str):
            return _Conversation()
        key = digest(session_id)
        conversation = self._conversations.setdefault(key, _Conversation())
        self._conversations.move_to_end(key)
        if len(self._conversations) > _MOST_SESSIONS:
            self._conversations.popitem(last=False)
        return conversation

    def _how_to_call(self, tool: ToolProfile) -> tuple[str, str]:
        """The name that a model can call a tool by, or "" if it cannot, and a word on how."""
        directory = self._router.directory
        reachable = directory.reachable()
        if entry := reachable.by_id.get(tool.id):
            name = "" if directory.governing(entry) else entry.name
            return name, reachable.marks.get(tool.id, "")
        if staying := directory.staying.get(tool.server):
            return staying.assistant.own_name(tool.server, tool.name), "your own: call it directly"
        return "", ""

    def _reason_to_allow(self, given: Mapping[str, Any]) -> str:
        name = str(given.get("tool_name")).removeprefix("mcp__").partition("__")[2]
        if name in (SEARCH, SEARCH_REGEX, GET_SCHEMA):
            return "It only reads the list of tools."
        entry = self._entry_called(name, given.get("tool_input"))
        mode = given.get("permission_mode")
        if mode not in _MODES_THAT_HEED_ALLOW_RULES and not (mode == "plan" and entry.is_read_only):
            return ""
        if self._router.directory.is_approved(entry) and not _assistant_has_own_rules():
            return f"Your rules allow {entry.name}."
        return ""

    def _entry_called(self, name: str, arguments: object) -> Entry:
        """The tool that a call would reach, found just as the call itself will find it."""
        directory = self._router.directory
        directory.read_rules()
        if name not in EXECUTORS:
            return directory.find(name)
        given = read_meta_arguments(meta_tools([], read_only_executor=True)[name], arguments)
        return directory.find(given["tool_name"], given.get("server") or None)


def _output(event: str, **members: str) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": event, **members}}


@cache
def _assistant_has_own_rules() -> bool:
    """Whether the program that started us was given rules as flags. If we cannot see, it was."""
    with suppress(OSError):
        words = Path(f"/proc/{os.getppid()}/cmdline").read_text(errors="replace")
        return bool(_OWN_RULES.search(words))
    done = output_of(["ps", "-ww", "-o", "args=", "-p", str(os.getppid())], os.curdir)
    return not done or bool(done.returncode) or bool(_OWN_RULES.search(done.stdout))
