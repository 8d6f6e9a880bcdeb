"""opencode."""

from collections.abc import Iterator
from pathlib import Path

from mcp_router.common.json_values import value_at
from mcp_router.servers import variables
from mcp_router.servers.assistants.base import (
    EVERY_NAME,
    MILLISECOND,
    Assistant,
    by_system,
    folder,
    program_data,
    xdg_config,
)
from mcp_router.servers.rules import Rule, RuleFiles, mentions_in, words_in
from mcp_router.servers.variables import Expansion

_RULE_KEYS = ("tools", "permission", "permissions", "agent", "agents", "mode")
_NAMES = ("opencode.json", "opencode.jsonc")


class Opencode(Assistant):
    name = "opencode"
    key = ("mcp",)
    file_patterns = _NAMES
    project_files = (*(f".opencode/{name}" for name in _NAMES), *_NAMES)
    expansion = Expansion(variables.OPENCODE)
    expansion_by_hand = variables.LENIENT._replace(
        anywhere=f"{variables.OPENCODE}|{variables.LENIENT.anywhere}", in_env="", in_headers=""
    )
    timeout_unit = MILLISECOND
    timeout_covers_start = True
    passes_on = EVERY_NAME
    tool_name = "{server}_{tool}"
    spellings = {"args": "command", "env": "environment"}
    entry = {"type": "local"}
    placeholder = ""

    def files(self) -> list[Path]:
        return [xdg_config() / "opencode" / name for name in _NAMES]

    def rules(self, files: RuleFiles) -> Iterator[Rule]:
        mac = "/Library/Application Support/opencode"
        folders = [
            xdg_config() / "opencode",
            *(place / ".opencode" for place in (Path.home(), *files.projects)),
        ]
        folders.append(folder("OPENCODE_CONFIG_DIR", folders[0]))
        system = by_system("/etc/opencode", mac, program_data() / "opencode")
        settings = dict(files.read([*folders, *files.projects, system], *_NAMES))
        for named in (files.list_file, folder("OPENCODE_CONFIG", files.list_file)):
            settings |= files.read([named.parent], named.name)
        for file, document in settings.items():
            for key in _RULE_KEYS:
                yield from mentions_in(value_at(document, [key]), file)
        for file in files.find(folders, "agent*/**/*.md"):
            yield from words_in(file.read_text(encoding="utf-8", errors="replace"), file)
