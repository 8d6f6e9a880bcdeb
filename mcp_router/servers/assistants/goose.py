"""Goose."""

from collections.abc import Iterator
from pathlib import Path

from mcp_router.common.json_values import value_at
from mcp_router.servers import variables
from mcp_router.servers.assistants.base import EVERY_NAME, Assistant, by_system, roaming, xdg_config
from mcp_router.servers.rules import Rule, RuleFiles, mentions_in


class Goose(Assistant):
    name = "goose"
    key = ("extensions",)
    expansion = variables.NONE._replace(
        in_headers=f"{variables.PLAIN}|{variables.BARE}", reads_own_env=True
    )
    timeout_unit = 1
    passes_on = EVERY_NAME
    tool_name = "{server}__{tool}"
    shows_apps = True
    spellings = {"command": "cmd", "env": "envs"}
    entry = {"type": "stdio", "name": "router", "enabled": True, "description": "MCP Router"}
    placeholder = ""

    def files(self) -> list[Path]:
        usual = xdg_config() / "goose"
        return [by_system(usual, usual, roaming() / "Block/goose/config") / "config.yaml"]

    def call_timeout(self) -> float:
        return 300

    def rules(self, files: RuleFiles) -> Iterator[Rule]:
        for file, document in files.read([self.files()[0].parent], "permission.yaml"):
            for key in ("ask_before", "never_allow"):
                yield from mentions_in(value_at(document, ["user", key]), file)
