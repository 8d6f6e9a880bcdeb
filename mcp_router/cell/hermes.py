"""The cell as a Hermes plugin. Hermes finds this module by entry point, and calls `register`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from hermes_cli.config import get_config_path, load_config
from hermes_cli.plugins import PluginContext, get_plugin_commands, get_plugin_manager
from tools.registry import registry

from mcp_router.cell import Cell, Registration, manifest
from mcp_router.common.errors import InputError
from mcp_router.common.text import fenced, inert, to_json
from mcp_router.core.history import text_in
from mcp_router.files.config import Section, section_of

Result = TypeVar("Result")

_HELP_SKILL = "help"
_TERMINAL = "cli"

_MOST_SESSIONS = 1_000

# One process serves several platforms at once, and a tool is told only its session.
_platform = ContextVar("platform", default=_TERMINAL)


def register(ctx: PluginContext) -> None:
    """Start the cell. If this raises, Hermes shows it as the plugin's error and carries on."""
    Cell(HermesHost(ctx)).start()


class HermesHost:
    """The `Host` that registers the cell through Hermes's plugin API."""

    def __init__(self, ctx: PluginContext) -> None:
        self._ctx = ctx
        self._hooked = False
        self._registration: Registration | None = None
        self._platforms: dict[str, str] = {}  # by session id, the most recent last

    def read_section(self, name: str) -> Section:
        return section_of(load_config(), get_config_path(), name)

    def own_tools(self) -> Sequence[dict[str, Any]]:
        """The tools that Hermes can run now, and that its config enables for this platform."""
        # Hermes has no public way to ask this. Its own front ends all call this function.
        from hermes_cli.tools_config import PLATFORMS, _get_platform_tools
        from toolsets import resolve_toolset

        config = load_config()
        platform = _platform.get()
        if platform not in PLATFORMS and not resolve_toolset(f"hermes-{platform}"):
            platform = _TERMINAL  # the TUI and the desktop app use the terminal's toolsets
        turned_on = _get_platform_tools(config, platform)
        turned_off = (config.get("agent") or {}).get("disabled_toolsets") or ()
        names = {name for toolset in turned_on for name in resolve_toolset(toolset)}
        names = names.difference([manifest.TOOL], *map(resolve_toolset, turned_off))
        return list(registry.get_definitions(names, quiet=True))

    def register(self, registration: Registration) -> None:
        def call_tool(arguments: object, session_id: str = "", **_: object) -> str:
            try:
                return to_json(self._in_session(session_id, registration.call_tool, arguments))
            except InputError as error:
                return to_json({"error": str(error)})

        def run_command(query: str) -> str:
            try:  # Hermes's chat platforms render Markdown
                return fenced(registration.run_command(query))
            except InputError as error:
                return fenced(inert(f"error: {error}"))

        schema = {
            "name": registration.tool_name,
            "description": registration.tool_description,
            "parameters": registration.input_schema,
        }
        self._registration = registration
        self._ctx.register_tool(registration.tool_name, manifest.NAME, schema, call_tool)
        self._ctx.register_command(
            registration.command_name, run_command, registration.command_description, "[query]"
        )
        self._ctx.register_skill(_HELP_SKILL, registration.help_page, manifest.DESCRIPTION)
        # Hermes cannot remove a hook, so the hooks stay after a stop, and add nothing to a turn.
        if not self._hooked:
            self._ctx.register_hook("pre_llm_call", self._begin_turn)
            self._ctx.register_hook("subagent_start", self._delegate)
            self._hooked = True

    def unregister(self) -> None:
        if self._registration is not None:
            self._registration = None
            registry.deregister(manifest.TOOL)
            get_plugin_commands().pop(manifest.COMMAND, None)
            get_plugin_manager().remove_plugin_skill(f"{manifest.NAME}:{_HELP_SKILL}")

    def _begin_turn(
        self,
        platform: str = "",
        session_id: str = "",
        user_message: object = "",
        conversation_history: Sequence[object] = (),
        **_: object,
    ) -> str | None:
        """The `pre_llm_call` hook. Hermes adds the returned text to the turn's context."""
        if platform != "subagent" or session_id not in self._platforms:
            self._note_platform(session_id, platform)
        if (registration := self._registration) is None:
            return None
        suggestions = ""
        with suppress(InputError):  # a failed suggestion must not fail the turn
            message = text_in(user_message)
            suggestions = self._in_session(
                session_id, registration.suggest, message, conversation_history
            )
        return f"{registration.hint}\n{suggestions}".strip()

    def _delegate(
        self, child_session_id: str = "", parent_session_id: str = "", **_: object
    ) -> None:
        """The `subagent_start` hook. A subagent takes the platform of its parent."""
        self._note_platform(child_session_id, self._platforms.get(parent_session_id, _TERMINAL))

    def _note_platform(self, session_id: str, platform: str) -> None:
        self._platforms.pop(session_id, None)
        self._platforms[session_id] = platform
        if len(self._platforms) > _MOST_SESSIONS:
            self._platforms.pop(next(iter(self._platforms)), None)

    def _in_session(self, session_id: str, work: Callable[..., Result], *given: object) -> Result:
        """Call `work` with `_platform` set to the session's platform.

        Hermes runs each hook in a copied context, so a value that a hook sets would not last.
        """
        context = copy_context()
        context.run(_platform.set, self._platforms.get(session_id, _TERMINAL))
        return context.run(work, *given)
