"""Cursor."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from mcp_router.common.json_values import value_at
from mcp_router.servers import variables
from mcp_router.servers.assistants.base import EVERY_NAME, Assistant, by_system, program_data
from mcp_router.servers.rules import Effect, Rule, RuleFiles, hook_rules, mentions_in
from mcp_router.servers.variables import Expansion

_HOOK_EFFECTS = {
    **dict.fromkeys(("preToolUse", "beforeMCPExecution"), Effect.HOOK),
    **dict.fromkeys(("postToolUse", "postToolUseFailure", "afterMCPExecution"), Effect.WATCH),
}


class Cursor(Assistant):
    name = "cursor"
    file_patterns = project_files = (".cursor/mcp.json",)
    expansion = Expansion(variables.BRACED, unset="kept", knows_editor=True)
    passes_on = EVERY_NAME
    shows_apps = hides_switches = True
    placeholder = ""
    project_placeholder = "${workspaceFolder}"

    def files(self) -> list[Path]:
        return [Path.home() / ".cursor/mcp.json"]

    def names_in_rules(self, server: str, tool: str) -> Sequence[str]:
        return *super().names_in_rules(server, tool), f"MCP:{tool}", f"Mcp({server}:{tool})"

    def rules(self, files: RuleFiles) -> Iterator[Rule]:
        mac = "/Library/Application Support/Cursor"
        folders = [by_system("/etc/cursor", mac, program_data() / "Cursor")]
        folders += [place / ".cursor" for place in (Path.home(), *files.projects)]
        for file, document in files.read(folders, "cli-config.json", "cli.json"):
            yield from mentions_in(value_at(document, ["permissions", "deny"]), file)
        for file, document in files.read(folders, "hooks.json"):
            yield from hook_rules(value_at(document, ["hooks"]), file, _HOOK_EFFECTS)
