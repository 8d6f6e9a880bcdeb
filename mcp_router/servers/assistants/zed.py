"""Zed."""

from collections.abc import Iterator
from pathlib import Path

from mcp_router.common.json_values import value_at
from mcp_router.servers import variables
from mcp_router.servers.assistants.base import EVERY_NAME, Assistant, by_system, roaming, xdg_config
from mcp_router.servers.rules import Rule, RuleFiles, mentions_in


class Zed(Assistant):
    name = "zed"
    key = ("context_servers",)
    project_files = (".zed/settings.json",)
    expansion = variables.NONE
    timeout_unit = 1
    passes_on = EVERY_NAME
    placeholder = ""

    def files(self) -> list[Path]:
        usual = xdg_config() / "zed"
        return [by_system(usual, usual, roaming() / "Zed") / "settings.json"]

    def rules(self, files: RuleFiles) -> Iterator[Rule]:
        folders = [self.files()[0].parent, *(project / ".zed" for project in files.projects)]
        for file, document in files.read(folders, "settings.json"):
            for key in ("agent", "assistant"):
                yield from mentions_in(value_at(document, [key]), file)
