import asyncio
import json
import logging
import os
import sys
from pathlib import Path

import pytest

from mcp_router.cli import main
from mcp_router.files.reader import read_document
from mcp_router.router import MultiSessionClient

_FOLDERS = ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "HERMES_HOME")


class Machine:
    """A scratch home with a project in it, which is the current folder."""

    def __init__(self, home, monkeypatch, capsys):
        self.home, self.project = home, home / "app"
        self.config = home / ".config" / "mcp-router" / "config.json"
        self._monkeypatch, self._capsys = monkeypatch, capsys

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

    def listed(self, file, project=None):
        """The entries that a file has now."""
        document = read_document(file)
        return (document["projects"][str(project)] if project else document)["mcpServers"]

    def run(self, *args, status=0):
        """Run a command, and return all that it prints, with single spaces."""
        assert main(list(map(str, args))) == status, self._capsys.readouterr()
        return " ".join("".join(self._capsys.readouterr()).split())

    def served(self, entry, folder=None):
        """The tools of each server behind the gateway that an entry starts in a folder."""

        async def listed():
            async with MultiSessionClient.from_config(self.config) as client:
                return {name: {t.name for t in s.tools} for name, s in client.servers.items()}

        with self._monkeypatch.context() as patch:
            patch.chdir(folder or self.project)
            for name, value in entry["env"].items():
                if name.startswith("MCP_ROUTER_"):
                    patch.setenv(name, value)
            return asyncio.run(listed())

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
    for name in _FOLDERS:
        monkeypatch.delenv(name, raising=False)
    # A command sets logging up for a process of its own.
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    level = logging.getLogger("mcp_router").level
    yield machine
    logging.getLogger("mcp_router").setLevel(level)
