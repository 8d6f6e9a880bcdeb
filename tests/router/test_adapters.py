import json

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from mcp_router.router.adapters import anthropic, langchain, openai
from mcp_router.router.adapters.pydantic_ai import RouterToolset

from live import real_servers, routing, unruly
from support import needs_node

pytestmark = pytest.mark.anyio

SEARCH = {"query": "read the contents of a text file", "server": "filesystem"}


@pytest.fixture
async def router(write):
    folder = write("note.txt", "from a real server").parent
    async with routing(
        {"filesystem": real_servers(folder)["filesystem"]}, strategy="search"
    ) as router:
        yield router


async def test_openai():
    def call(name, arguments):
        return {"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments}}

    async with routing({"s": unruly()}) as router:
        first, *_ = await openai.tools(router)
        message = await openai.dispatch(router, call(first["function"]["name"], '{"a": 1, "b": 2}'))
        broken = await openai.dispatch(router, call("add", '{"a": '))
        rich = await openai.dispatch(router, call("rich", ""))
    assert first["function"]["parameters"]["required"] == ["a", "b"]
    assert message == {"role": "tool", "tool_call_id": "c1", "content": "3"}
    assert broken["content"].startswith("Error: s__add was not called")
    assert "hi\n[image/png content, not shown]" in rich["content"]


async def test_anthropic():
    async with routing({"s": unruly()}) as router:
        first, *_ = await anthropic.tools(router)
        failed = await anthropic.dispatch(router, {"id": "u1", "name": first["name"], "input": {}})
        rich = await anthropic.dispatch(router, {"id": "u2", "name": "rich", "input": {}})
    assert set(first) == {"name", "description", "input_schema"}
    assert (failed["type"], failed["tool_use_id"], failed["is_error"]) == (
        "tool_result",
        "u1",
        True,
    )
    source = {"type": "base64", "media_type": "image/png", "data": "aGk="}
    assert rich["content"][1] == {"type": "image", "source": source}


@needs_node
async def test_pydantic_ai_from_search_to_a_real_result(router, tmp_path):
    found = []

    def script(messages, info):
        last = messages[-1].parts[-1]
        if len(messages) == 1:
            assert len(info.function_tools) == 4
            part = ToolCallPart("mcp_search_tools", SEARCH)
        elif last.outcome == "failed":
            args = {"path": str(tmp_path / "note.txt")}
            part = ToolCallPart("mcp_execute_tool", {"tool_name": found[0], "args": args})
        elif last.tool_name == "mcp_search_tools":
            found.append(json.loads(last.content)["tools"][0]["name"])
            part = ToolCallPart("mcp_execute_tool", {"tool_name": found[0]})  # a slip, to retry
        else:
            part = TextPart(last.content)
        return ModelResponse(parts=[part])

    result = await Agent(FunctionModel(script), toolsets=[RouterToolset(router)]).run("Read it.")
    assert result.output == "from a real server"


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


@needs_node
async def test_langchain_from_search_to_a_real_result(router, tmp_path):
    def calling(name, **args):
        return AIMessage("", tool_calls=[{"id": f"{name}{len(args)}", "name": name, "args": args}])

    reader = "filesystem__read_text_file"
    script = [
        calling("mcp_search_tools", **SEARCH),
        calling("mcp_execute_tool", tool_name=reader),
        calling("mcp_execute_tool", tool_name=reader, args={"path": str(tmp_path / "note.txt")}),
        AIMessage("Done."),
    ]
    agent = create_agent(Scripted(messages=iter(script)), await langchain.tools(router))
    state = await agent.ainvoke({"messages": [("user", "Read it.")]})
    searched, slipped, read = (message for message in state["messages"] if message.type == "tool")
    assert reader in searched.text
    assert (slipped.status, read.status, read.text) == ("error", "success", "from a real server")


async def test_langchain_passes_on_an_argument_with_a_name_of_its_own():
    async with routing({"s": unruly()}) as router:
        [rich] = [tool for tool in await langchain.tools(router) if tool.name == "s__rich"]
        content = await rich.ainvoke(
            {"config": 1, "self": 2, "content": [], "structuredContent": {"a": 1}}
        )
    assert content == [{"type": "text", "text": '{"a":1}'}]
