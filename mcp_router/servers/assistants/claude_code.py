"""Claude Code."""

import os
import plistlib
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.common.names import APPROVE
from mcp_router.files.reader import parse_json
from mcp_router.servers import variables
from mcp_router.servers.assistants.base import (
    A_DAY,
    EVERY_NAME,
    MILLISECOND,
    Assistant,
    by_system,
    folder,
    has_word,
    mcp_hook,
    output_of,
    suggestion_hook,
)
from mcp_router.servers.rules import Effect, Rule, RuleFiles, hook_rules, plain, texts_at, words_in
from mcp_router.servers.variables import Expansion

_HOOK_EFFECTS = {
    **dict.fromkeys(("PreToolUse", "PermissionRequest"), Effect.HOOK),
    **dict.fromkeys(("PostToolUse", "PostToolUseFailure", "PermissionDenied"), Effect.WATCH),
}
_PROJECT_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
_PROMPT_FILES = ("agents/**/*.md", "skills/*/SKILL.md", "commands/**/*.md")
_FRONT_MATTER = re.compile(r"\A\s*---\s*\n(.*?)\n---", re.DOTALL)
_MATCHER = re.compile(r"""matcher["']?\s*:[ \t]*(?:"([^"]*)"|'([^']*)'|(.*))""")
_NOT_RUNNING = re.compile(r"Status: \S+ ((?:Disabled|Rejected|Failed).*)")
# An allow rule names its server in full. Claude Code ignores any other.
_VALID_ALLOW = re.compile(r"mcp__[\w-]+?(?:__[\w*-]+)?")


class ClaudeCode(Assistant):
    name = "claude-code"
    file_patterns = (".claude.json", ".mcp.json")
    project_files = (".mcp.json",)
    expansion = Expansion(variables.PLAIN, unset="kept")
    timeout_unit = MILLISECOND
    passes_on = EVERY_NAME
    tool_name = "mcp__{server}__{tool}"
    defers_schemas = "but_names"
    entry = {"type": "stdio", "alwaysLoad": True}  # or it defers the meta-tools too
    placeholder = ""

    def files(self) -> list[Path]:
        return [folder("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"]

    def call_timeout(self) -> float:
        milliseconds = os.environ.get("MCP_TOOL_TIMEOUT", "")
        return int(milliseconds) * MILLISECOND if milliseconds.isdecimal() else A_DAY

    def oauth_defaults(self) -> dict[str, Any]:
        return {"callback_port": os.environ.get("MCP_OAUTH_CALLBACK_PORT") or None}

    def names_in_rules(self, server: str, tool: str) -> Sequence[str]:
        return self.own_name(server, tool), f"mcp__{server}__{tool}"

    def mentions(self, text: str, server: str, tool: str) -> bool:
        return text == server or has_word(text, f"mcp__{server}", f"mcp__{plain(server)}")

    def rules(self, files: RuleFiles) -> Iterator[Rule]:
        [state_file] = self.files()
        state = dict(files.read([state_file.parent], state_file.name)).get(state_file)
        managed = dict(_managed_settings(files))
        own = dict(files.read([_home()], "settings.json"))
        of_projects = dict(files.read(files.projects, *_PROJECT_SETTINGS))
        settings = of_projects | own | managed
        for file, document in settings.items():
            yield from _restrictions(document, file)
        for file in files.find([managed_folder()], "managed-mcp.json"):
            yield Rule(Effect.GATE, file, "everything", "mcpServers")

        if files.list_file.name == ".mcp.json":
            recorded = [value_at(state, ["projects", str(project)]) for project in files.projects]
            for file, document in [*settings.items(), *((state_file, one) for one in recorded)]:
                key = "disabledMcpjsonServers"
                for name in texts_at(value_at(document, [key]), key, file):
                    yield Rule(Effect.BLOCK, file, "server", name)

        plugins = _enabled_plugins(files, list(settings.values()))
        yield from _plugin_hooks(files, plugins)
        of_prompts = [_home(), *plugins, *(project / ".claude" for project in files.projects)]
        for file in files.find([*of_prompts, managed_folder() / ".claude"], *_PROMPT_FILES):
            yield from _front_matter_rules(file)

        allowing = managed
        if not any(value_at(one, ["allowManagedPermissionRulesOnly"]) for one in managed.values()):
            allowing = managed | own | _of_trusted_project(of_projects, state)
        for file, document in allowing.items():
            for rule in filter(_VALID_ALLOW.fullmatch, _permissions(document, "allow", file)):
                yield Rule(Effect.ALLOW, file, "permission", rule)

    def hook_file(self, project: str | None) -> Path | None:
        if project:  # elsewhere there is no such gateway, and each prompt would show an error
            return Path(project, _PROJECT_SETTINGS[1])
        return _home() / "settings.json"

    def hooks(self, gateway: str) -> dict[str, dict[str, Any]]:
        approval = {
            "matcher": f"^mcp__{plain(gateway)}__.*",
            "hooks": [mcp_hook(gateway, APPROVE, ["tool_name", "tool_input", "permission_mode"])],
        }
        return {"UserPromptSubmit": suggestion_hook(gateway), "PreToolUse": approval}

    def skills_folder(self) -> Path | None:
        return _home() / "skills"

    def flags_for_no_tools(self, folder: str) -> list[str]:
        return [
            *("--print", "--no-session-persistence", "--disable-slash-commands"),
            *("--tools", "", "--strict-mcp-config", "--settings", '{"disableAllHooks": true}'),
        ]

    def why_shut_out(self, gateway: str, folder: str) -> str:
        done = output_of(["claude", "mcp", "get", gateway], folder)
        if done and done.returncode and "No MCP server" in done.stdout + done.stderr:
            return f"`claude mcp get {gateway}` does not find the gateway"
        if done and (status := _NOT_RUNNING.search(done.stdout)):
            return f"`claude mcp get {gateway}` says: {status[1]}"
        return ""


def managed_folder() -> Path:
    """Where an admin's settings are."""
    mac = "/Library/Application Support/ClaudeCode"
    return by_system("/etc/claude-code", mac, "C:/Program Files/ClaudeCode")


def _home() -> Path:
    return folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def _managed_settings(files: RuleFiles) -> Iterator[tuple[Path, Any]]:
    yield from files.read([managed_folder()], "managed-settings.json", "managed-settings.d/*.json")
    yield from files.read([_home()], "remote-settings.json")
    if sys.platform == "darwin":
        preferences = Path("/Library/Managed Preferences")
        for file in files.find([preferences], "**/com.anthropic.claudecode.plist"):
            try:
                yield file, plistlib.loads(file.read_bytes())
            except Exception:  # its three parsers each fail in their own way
                raise InputError(f"{file}: is not a valid property list") from None
    if sys.platform == "win32":
        import winreg

        key = r"SOFTWARE\Policies\ClaudeCode"
        for hive in ("HKEY_LOCAL_MACHINE", "HKEY_CURRENT_USER"):
            with suppress(FileNotFoundError), winreg.OpenKey(getattr(winreg, hive), key) as policy:
                yield Path(hive, key), parse_json(winreg.QueryValueEx(policy, "Settings")[0])


def _permissions(document: Any, kind: str, file: Path) -> list[str]:
    if not isinstance(document, dict) or not isinstance(document.get("permissions"), dict | None):
        raise InputError(f"{file}: should be an object, and so should its permissions")
    return texts_at(value_at(document, ["permissions", kind]), f"permissions.{kind}", file)


def _restrictions(document: Any, file: Path) -> Iterator[Rule]:
    for kind, effect in (("deny", Effect.DENY), ("ask", Effect.ASK)):
        for rule in _permissions(document, kind, file):
            name, bracket, _ = rule.strip().partition("(")
            # One with brackets is about a call's arguments, which only the assistant judges.
            yield Rule(Effect.HOOK if bracket else effect, file, "permission", name)
    yield from hook_rules(document.get("hooks"), file, _HOOK_EFFECTS)
    if document.get("allowedMcpServers") is not None:
        yield Rule(Effect.GATE, file, "everything", "allowedMcpServers")
    denied = document.get("deniedMcpServers") or []
    for entry in denied if isinstance(denied, list) else [denied]:
        if isinstance(name := value_at(entry, ["serverName"]), str):
            yield Rule(Effect.BLOCK, file, "server", name)
        else:
            yield Rule(Effect.GATE, file, "everything", "deniedMcpServers")


def _enabled_plugins(files: RuleFiles, settings: list[Any]) -> list[Path]:
    """The folders of the installed plugins, less those that the settings only ever turn off."""
    folders = []
    for _, installed in files.read([_home()], "plugins/installed_plugins.json"):
        plugins = value_at(installed, ["plugins"])
        for name, installs in plugins.items() if isinstance(plugins, dict) else ():
            switches = [value_at(one, ["enabledPlugins", name]) for one in settings]
            if False in switches and not any(switches):
                continue
            for install in installs if isinstance(installs, list) else [installs]:
                if isinstance(path := value_at(install, ["installPath"]), str):
                    folders.append(Path(path))
    return folders


def _plugin_hooks(files: RuleFiles, plugins: list[Path]) -> Iterator[Rule]:
    for plugin in plugins:
        named = ["hooks/hooks.json"]
        for file, manifest in files.read([plugin], ".claude-plugin/plugin.json"):
            hooks = value_at(manifest, ["hooks"])
            for each in hooks if isinstance(hooks, list) else [hooks]:
                if isinstance(each, str):
                    named.append(each)
                else:
                    yield from hook_rules(value_at(each, ["hooks"]) or each, file, _HOOK_EFFECTS)
        for file, document in files.read([plugin], *named):
            yield from hook_rules(value_at(document, ["hooks"]) or document, file, _HOOK_EFFECTS)


def _front_matter_rules(file: Path) -> Iterator[Rule]:
    """Front matter is often not valid YAML, and Claude Code reads it all the same."""
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    found = _FRONT_MATTER.match(text)
    if not found and "agents" not in file.parts:
        return
    settings = re.sub(
        r"(?m)^(?:name|description|allowed-tools):.*(?:\n[ -].*)*", "", found[1] if found else text
    )
    yield from (rule for rule in words_in(settings, file) if "mcp__" in rule.text)
    for listed in re.findall(r"(?m)^mcpServers:.*(?:\n[ -].*)*", settings):
        yield from words_in(listed, file)
    matchers = ["".join(forms).strip() for forms in _MATCHER.findall(settings)]
    may_stop = "PreToolUse" in settings or "PermissionRequest" in settings
    if may_stop and len(matchers) < len(re.findall(r"\shooks\s*:", settings.partition("hooks")[2])):
        matchers.append("*")  # some hooks have no matcher
    for matcher in matchers:
        effect = Effect.HOOK if may_stop else Effect.WATCH
        yield Rule(effect, file, "matcher", matcher.replace("\\\\", "\\") or "*")


def _of_trusted_project(settings: dict[Path, Any], state: Any) -> dict[Path, Any]:
    """The settings of the folder that we run in, if the user has said that they trust it."""
    here = Path.cwd()
    if value_at(state, ["projects", str(here), "hasTrustDialogAccepted"]) is not True:
        return {}
    return {file: document for file, document in settings.items() if file.parents[1] == here}
