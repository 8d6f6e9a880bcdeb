import asyncio
import json
import logging
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal

from mcp_router.cli import main
from mcp_router.files.reader import read_document
from mcp_router.gateway.setup.syntax import nested, syntax_of
from mcp_router.router import MultiSessionClient
from mcp_router.servers.assistants import ASSISTANTS, claude_code, codex

import live

_VARIABLES = """
XDG_CONFIG_HOME CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME HERMES_HOME CLINE_DIR CLINE_DATA_DIR
CLINE_MCP_SETTINGS_PATH OPENCODE_CONFIG OPENCODE_CONFIG_DIR APPDATA LOCALAPPDATA MCP_TOOL_TIMEOUT
"""
_LISTING = Path(__file__).with_name("listing.py")


class Gateway:
    """A client of a running gateway, for a test that is not async."""

    def __init__(self, portal, client):
        self._portal, self._client = portal, client
        self.instructions = client.instructions

    def call(self, tool, **arguments):
        return self._portal.call(self._client.call_tool, tool, arguments)

    def execute(self, tool, **args):
        return self.call("mcp_execute_tool", tool_name=tool, args=args)

    def search(self, query):
        return live.text(self.call("mcp_search_tools", query=query))

    def until(self, condition):
        """Wait for the gateway to take up a change in a file."""
        asyncio.run(live.until(condition))


class Machine:
    """A scratch home with a project in it, which is the current folder."""

    def __init__(self, home, monkeypatch, capsys):
        self.home, self.project = home, home / "app"
        self.config = home / ".config" / "mcp-router" / "config.json"
        self.system = home.parent / "system"
        """It stands for each assistant's folder of what an admin has set."""
        self._monkeypatch, self._capsys = monkeypatch, capsys

    def server(self, *tools, **hello):
        """The entry of a server that lists these tools, each a name or a definition."""
        tools = [{"name": tool} if isinstance(tool, str) else tool for tool in tools]
        tools = [{"inputSchema": {"type": "object"}} | tool for tool in tools]
        args = ["-S", str(_LISTING), json.dumps(tools), json.dumps(hello)]
        return {"command": sys.executable, "args": args}

    def write(self, name, content):
        file = self.home / name
        file.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return file

    def edit(self, file, change):
        document = read_document(file)
        change(document)
        self.write(file, document)

    def claude(self, user=None, **projects):
        """Write Claude Code's file, with the user's servers and those of projects at home."""
        for name in projects:
            (self.home / name).mkdir(exist_ok=True)
        listed = {str(self.home / name): {"mcpServers": one} for name, one in projects.items()}
        document = {"theme": "dark", "mcpServers": user or {}, "projects": listed}
        return self.write(".claude.json", document)

    def write_list(self, assistant, settings=None, **servers):
        """Write the user's own file of an assistant, with these servers after the settings."""
        file, key = ASSISTANTS[assistant].files()[0], ASSISTANTS[assistant].key
        if assistant == "opencode":
            for name, entry in servers.items():
                servers[name] = {"type": "local", "command": [entry["command"], *entry["args"]]}
        document = {**(settings or {}), **nested(key, servers)}
        return self.write(file, syntax_of(file.suffix).write(document))

    def listed(self, file, project=None):
        """The entries that a file has now."""
        document = read_document(file)
        holder = document["projects"][str(project)] if project else document
        return next(holder[key] for key in ("mcpServers", "mcp_servers", "mcp") if key in holder)

    def run(self, *args, status=0):
        """Run a command, and return all that it prints, with single spaces."""
        assert main(list(map(str, args))) == status, self._capsys.readouterr()
        return " ".join("".join(self._capsys.readouterr()).split())

    def move_all(self, *args, status=0):
        return self.run("setup", *args, "--apply", "--move", "*", status=status)

    def served(self, entry, folder=None):
        """The tools of each server behind the gateway that an entry starts in a folder."""

        async def listed():
            async with MultiSessionClient.from_config(self.config) as client:
                return {name: {t.name for t in s.tools} for name, s in client.servers.items()}

        with self.started_by(entry, folder):
            return asyncio.run(listed())

    @contextmanager
    def gateway(self, entry, folder=None):
        """The gateway that an entry starts in a folder, in this process."""
        with (
            self.started_by(entry, folder),
            start_blocking_portal() as portal,
            portal.wrap_async_context_manager(live.gateway(self.config)) as client,
        ):
            yield Gateway(portal, client)

    @contextmanager
    def started_by(self, entry, folder=None):
        """Be the process that a gateway's entry starts."""
        with self._monkeypatch.context() as patch:
            patch.chdir(folder or self.project)
            for name, value in entry["env"].items():
                if name.startswith("MCP_ROUTER_"):
                    patch.setenv(name, value)
            yield

    def files(self):
        """Every file but ours, and its bytes."""
        found = (Path(root, name) for root, _, names in os.walk(self.home) for name in names)
        return {f: f.read_bytes() for f in found if not f.is_relative_to(self.config.parent)}


@pytest.fixture
def machine(tmp_path, monkeypatch, capsys):
    if sys.platform != "linux":
        pytest.skip("the paths here are those of Linux")
    machine = Machine(tmp_path.resolve() / "home", monkeypatch, capsys)
    machine.project.mkdir(parents=True)
    monkeypatch.chdir(machine.project)
    monkeypatch.setenv("HOME", str(machine.home))
    for name in _VARIABLES.split():
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(claude_code, "managed_folder", lambda: machine.system)
    monkeypatch.setattr(codex, "system_folder", lambda: machine.system)
    monkeypatch.setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", str(machine.system / "settings.json"))
    monkeypatch.setenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", str(machine.system / "defaults.json"))
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
    # A command sets logging up for a process of its own.
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    level = logging.getLogger("mcp_router").level
    yield machine
    logging.getLogger("mcp_router").setLevel(level)
