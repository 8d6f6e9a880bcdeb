"""The plugin's files repeat the manifest, since each assistant reads its own."""

import json

import pytest
from mcp import Client, StdioServerParameters

from mcp_router.cell import manifest

from support import COMMAND, ROOT

PLUGIN = ROOT / "plugin"


def load(name):
    return json.loads((PLUGIN / name).read_bytes())


@pytest.mark.parametrize("name", ["plugin.json", ".claude-plugin/plugin.json"])
def test_manifests_agree_with_the_cell(name):
    assert (load(name)["name"], load(name)["description"]) == (manifest.NAME, manifest.DESCRIPTION)


def test_the_skill_is_named_as_the_command():
    skill = (PLUGIN / "skills" / manifest.COMMAND / "SKILL.md").read_text(encoding="utf-8")
    assert skill.startswith(f"---\nname: {manifest.COMMAND}\n")
    assert "$ARGUMENTS" in skill


@pytest.mark.anyio
async def test_its_server_offers_the_tool():
    [server] = load("mcp.json")["mcpServers"].values()
    assert server["command"] == "mcp-router"
    parameters = StdioServerParameters(command=COMMAND[0], args=COMMAND[1:] + server["args"])
    async with Client(parameters) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == [manifest.TOOL]
