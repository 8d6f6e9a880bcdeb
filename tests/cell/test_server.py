import json
import subprocess

import pytest
from mcp import Client, MCPError, StdioServerParameters

from mcp_router.cell.server import HELP_URI, cell_server

from live import PATIENCE
from support import COMMAND, OFFICE, needs_node, run, with_npm_client

pytestmark = pytest.mark.anyio

CALL = {"query": "send an email", "tools": OFFICE}
SERVER = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "serve"])
CLIENT = {"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
HELLO = {"jsonrpc": "2.0", "id": 1, "method": "initialize"}
HELLO["params"] = CLIENT | {"protocolVersion": "2025-11-25"}


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_the_whole_cell_over_stdio(mode, revision):
    async with Client(SERVER, mode=mode) as client:
        assert client.protocol_version == revision
        assert "mcp_select" in client.instructions

        [tool] = (await client.list_tools()).tools
        assert (tool.name, tool.annotations.read_only_hint) == ("mcp_select", True)
        assert "decision" in tool.output_schema["properties"]

        bad = await client.call_tool("mcp_select", CALL | {"max_tool": 1})
        assert bad.is_error
        assert "Did you mean 'max_tools'?" in bad.content[0].text
        good = await client.call_tool("mcp_select", CALL)
        assert good.structured_content["selected"][0]["id"] == "mail/send_email"
        assert json.loads(good.content[0].text) == good.structured_content

        [prompt] = (await client.list_prompts()).prompts
        [message] = (await client.get_prompt(prompt.name, {"query": "run ``` a command"})).messages
        assert message.content.text.startswith("````text\n")
        assert "1. shell" in message.content.text

        [resource] = (await client.list_resources()).resources
        [page] = (await client.read_resource(resource.uri)).contents
        assert page.text.startswith("# mcp-router")


async def test_messages_far_larger_than_a_pipe_arrive_whole():
    tools = [{"id": f"天気-{number:0>200}"} for number in range(2_000)]
    async with Client(SERVER) as client:
        answer = await client.call_tool("mcp_select", {"query": "nothing", "tools": tools})
    assert [{"id": each["id"]} for each in answer.structured_content["rejected"]] == tools


def test_requests_may_come_from_a_file(write):
    with write("requests.jsonl", HELLO).open() as file:
        reply = subprocess.check_output([*COMMAND, "serve"], stdin=file, timeout=PATIENCE)
    assert "mcp_select" in json.loads(reply)["result"]["instructions"]


def test_a_client_that_leaves_before_its_answer_is_no_error():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "serve"], text=True, **pipes) as server:
        server.stdout.close()
        print(json.dumps(HELLO), file=server.stdin, flush=True)
        assert (server.wait(PATIENCE), server.stderr.read()) == (0, "")


async def test_a_disabled_cell_offers_nothing(write):
    async with Client(cell_server(write("c.json", {"mcp-router": {"enabled": False}}))) as client:
        assert client.instructions is None
        assert (await client.list_tools()).tools == (await client.list_prompts()).prompts == []
        assert (await client.list_resources()).resources == []
        with pytest.raises(MCPError, match="unknown"):
            await client.call_tool("mcp_select", CALL)


def test_a_refused_start_exits_2_with_the_cause_on_stderr(write):
    result = run("serve", "--config", write("c.json", {"mcp-router": {"min_relevance": "warm"}}))
    assert (result.returncode, result.stdout) == (2, "")
    assert "min_relevance" in result.stderr


@needs_node
def test_with_the_npm_client():
    tools, answer, prompt, page = with_npm_client(
        ["serve"],
        ["listTools"],
        ["callTool", {"name": "mcp_select", "arguments": CALL}],
        ["getPrompt", {"name": "mcp-router"}],
        ["readResource", {"uri": HELP_URI}],
    )
    assert [tool["name"] for tool in tools["tools"]] == ["mcp_select"]
    assert answer["structuredContent"]["selected"][0]["id"] == "mail/send_email"
    assert "Settings in force" in prompt["messages"][0]["content"]["text"]
    assert page["contents"][0]["text"].startswith("# mcp-router")
