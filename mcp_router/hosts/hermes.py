"""Hermes as a host. It finds this module by its entry point, and calls `register`."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from hermes_cli.config import get_config_path, load_config
from hermes_cli.plugins import PluginContext, get_plugin_commands, get_plugin_manager
from tools.registry import registry

from mcp_router.cell import Cell, Registration, manifest
from mcp_router.common.errors import InputError
from mcp_router.common.text import fenced, inert, to_json
from mcp_router.files.config import Section, section_of

_HELP_SKILL = "help"
_TERMINAL = "cli"

# One process serves several platforms at once, and a tool is not told which one called it.
_platform = ContextVar("platform", default=_TERMINAL)


def register(ctx: PluginContext) -> None:
    """Start the cell. Hermes shows a refusal as the plugin's error, and carries on."""
    Cell(HermesHost(ctx)).start()


class HermesHost:
    def __init__(self, ctx: PluginContext) -> None:
        self._ctx = ctx
        self._hint: str | None = None
        self._hooked = False
        self._parent_platforms: dict[str, str] = {}  # by a subagent's session, until it starts

    def read_section(self, name: str) -> Section:
        return section_of(load_config(), get_config_path(), name)

    def own_tools(self) -> Sequence[dict[str, Any]]:
        """The tools that Hermes can run now, and that its config gives to the asking platform."""
        # Hermes has no public way to ask this. Its own front ends all call this function.
        from hermes_cli.tools_config import PLATFORMS, _get_platform_tools
        from toolsets import resolve_toolset

        config, platform = load_config(), _platform.get()
        if platform not in PLATFORMS and not resolve_toolset(f"hermes-{platform}"):
            platform = _TERMINAL  # the TUI and the desktop app go by its toolsets
        turned_on = _get_platform_tools(config, platform)
        turned_off = (config.get("agent") or {}).get("disabled_toolsets") or ()
        names = {name for toolset in turned_on for name in resolve_toolset(toolset)}
        names = names.difference([manifest.TOOL], *map(resolve_toolset, turned_off))
        return list(registry.get_definitions(names, quiet=True))

    def register(self, registration: Registration) -> None:
        def call_tool(arguments: object, **_: object) -> str:
            try:
                return to_json(registration.call_tool(arguments))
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
        self._hint = registration.hint
        self._ctx.register_tool(registration.tool_name, manifest.NAME, schema, call_tool)
        self._ctx.register_command(
            registration.command_name, run_command, registration.command_description, "[query]"
        )
        self._ctx.register_skill(_HELP_SKILL, registration.help_page, manifest.DESCRIPTION)
        if not self._hooked:  # Hermes cannot remove a hook, so these outlive a stop, silent
            self._ctx.register_hook("pre_llm_call", self._begin_turn)
            self._ctx.register_hook("subagent_start", self._delegate)
            self._hooked = True

    def unregister(self) -> None:
        if self._hint is not None:
            self._hint = None
            registry.deregister(manifest.TOOL)
            get_plugin_commands().pop(manifest.COMMAND, None)
            get_plugin_manager().remove_plugin_skill(f"{manifest.NAME}:{_HELP_SKILL}")

    def _begin_turn(self, platform: str = "", session_id: str = "", **_: object) -> str | None:
        _platform.set(self._parent_platforms.pop(session_id, platform))
        return self._hint

    def _delegate(self, child_session_id: str = "", **_: object) -> None:
        self._parent_platforms[child_session_id] = _platform.get()
