"""Windsurf."""

from collections.abc import Iterator
from pathlib import Path

from mcp_router.common.json_values import value_at
from mcp_router.servers import variables
from mcp_router.servers.assistants.base import EVERY_NAME, Assistant
from mcp_router.servers.rules import Effect, Rule, RuleFiles, hook_rules
from mcp_router.servers.variables import Expansion


class Windsurf(Assistant):
    name = "windsurf"
    file_patterns = ("windsurf/mcp_config.json",)
    expansion = Expansion(variables.ENV_PREFIXED, unset="empty")
    passes_on = EVERY_NAME
    placeholder = ""

    def files(self) -> list[Path]:
        return [Path.home() / ".codeium/windsurf/mcp_config.json"]

    def rules(self, files: RuleFiles) -> Iterator[Rule]:
        folders = [self.files()[0].parent, *(project / ".windsurf" for project in files.projects)]
        for file, document in files.read(folders, "hooks.json"):
            yield from hook_rules(
                value_at(document, ["hooks"]), file, {"pre_mcp_tool_use": Effect.HOOK}
            )
