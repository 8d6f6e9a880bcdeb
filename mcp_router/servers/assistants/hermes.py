"""Hermes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from mcp_router.common.json_values import value_at
from mcp_router.servers import variables
from mcp_router.servers.assistants.base import Assistant, by_system, folder, local
from mcp_router.servers.rules import Effect, Rule, RuleFiles, hook_rules, mentions_in, plain
from mcp_router.servers.variables import Expansion

_RULE_KEYS = ("toolsets", "platform_toolsets", "agent.disabled_toolsets")
_HOOK_EFFECTS = {"pre_tool_call": Effect.HOOK, "post_tool_call": Effect.WATCH}


class Hermes(Assistant):
    name = "hermes"
    key = ("mcp_servers",)
    expansion = Expansion(variables.BRACED, unset="kept")
    timeout_unit = 1
    passes_on = "(?:LANG|LC_ALL|TMPDIR)$|XDG_"

    def files(self) -> list[Path]:
        usual = Path.home() / ".hermes"
        return [folder("HERMES_HOME", by_system(usual, usual, local() / "hermes")) / "config.yaml"]

    def call_timeout(self) -> float:
        return 300

    def names_in_rules(self, server: str, tool: str) -> Sequence[str]:
        names = *super().names_in_rules(server, tool), f"mcp__{plain(server)}__{plain(tool)}"
        return *names, *(name.replace("-", "_") for name in names)

    def rules(self, files: RuleFiles) -> Iterator[Rule]:
        for file, document in files.read([files.list_file.parent], files.list_file.name):
            for key in _RULE_KEYS:
                yield from mentions_in(value_at(document, key.split(".")), file)
            yield from hook_rules(value_at(document, ["hooks"]), file, _HOOK_EFFECTS)
