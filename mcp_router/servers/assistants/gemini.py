"""Gemini CLI."""

from collections.abc import Iterator
from pathlib import Path

from mcp_router.common.json_values import value_at
from mcp_router.servers import variables
from mcp_router.servers.assistants.base import (
    MILLISECOND,
    Assistant,
    by_system,
    folder,
    program_data,
)
from mcp_router.servers.rules import Effect, Rule, RuleFiles, hook_rules, mentions_in, texts_at
from mcp_router.servers.variables import Expansion

_HOOK_EFFECTS = {"BeforeTool": Effect.HOOK, "AfterTool": Effect.WATCH}
_TOOL_LISTS = ("tools.exclude", "tools.core", "excludeTools", "coreTools")


class Gemini(Assistant):
    name = "gemini"
    file_patterns = project_files = (".gemini/settings.json",)
    expansion = Expansion(f"{variables.PLAIN}|{variables.BARE}", unset="kept")
    expansion_by_hand = variables.LENIENT._replace(anywhere=variables.LENIENT.in_env)
    timeout_unit = MILLISECOND
    timeout_covers_start = True
    passes_on = "(?i)(?!.*(?:token|secret|passw|key|auth|cred|private|cert))"

    def files(self) -> list[Path]:
        return [_home() / "settings.json"]

    def call_timeout(self) -> float:
        return 600

    def rules(self, files: RuleFiles) -> Iterator[Rule]:
        mac = "/Library/Application Support/GeminiCli"
        system = by_system("/etc/gemini-cli", mac, program_data() / "gemini-cli")
        admins = [
            folder("GEMINI_CLI_SYSTEM_SETTINGS_PATH", system / "settings.json"),
            folder("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", system / "system-defaults.json"),
        ]
        folders = [_home(), *(project / ".gemini" for project in files.projects)]
        settings = dict(files.read(folders, "settings.json"))
        for admin in admins:
            settings |= files.read([admin.parent], admin.name)
        for file, document in settings.items():
            for name in texts_at(value_at(document, ["mcp", "excluded"]), "mcp.excluded", file):
                yield Rule(Effect.BLOCK, file, "server", name)
            if allowed := texts_at(value_at(document, ["mcp", "allowed"]), "mcp.allowed", file):
                yield Rule(Effect.BLOCK, file, "other_servers", "\n".join(allowed))
            if value_at(document, ["admin", "mcp", "enabled"]) is False:
                yield Rule(Effect.BLOCK, file, "everything", "")
            if file in admins:  # such an entry replaces the user's of the same name
                yield from mentions_in(list(value_at(document, ["mcpServers"]) or ()), file)
            for key in _TOOL_LISTS:
                yield from mentions_in(value_at(document, key.split(".")), file)
            yield from hook_rules(value_at(document, ["hooks"]), file, _HOOK_EFFECTS)
        for file, document in files.read([_home()], "extensions/*/hooks/hooks.json"):
            yield from hook_rules(value_at(document, ["hooks"]), file, _HOOK_EFFECTS)
        for file, switches in files.read([_home()], "mcp-server-enablement.json"):
            for name in switches if isinstance(switches, dict) else ():
                if value_at(switches, [name, "enabled"]) is not True:
                    yield Rule(Effect.BLOCK, file, "server", name)
        for file, policy in files.read([*folders, system, admins[0].parent], "policies/*.toml"):
            yield from mentions_in(policy, file)


def _home() -> Path:
    return folder("GEMINI_CLI_HOME", Path.home()) / ".gemini"
