"""What each adapter puts on the wire, through the vendors' own clients."""

import json
from base64 import b64encode
from functools import partial

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from anthropic import AsyncAnthropic
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from mcp import types
from openai import AsyncOpenAI, BadRequestError
from pydantic_ai.models.function import FunctionModel

from mcp_router import InputError
from mcp_router.adapters import anthropic, langchain, openai, openai_agents
from mcp_router.adapters.pydantic_ai import RouterToolset, ToolSelection
from mcp_router.router import ToolRouter

from vendors import TOOL_SEARCH

pytestmark = pytest.mark.anyio

CLAUDE, GPT = "claude-sonnet-4-6", "gpt-5.4"
ASK = {"role": "user", "content": "Go."}


def media(kind, mime_type):
    data = b64encode(f"the bytes of one {mime_type} file".encode()).decode()
    return {"type": kind, "mimeType": mime_type, "data": data}


PNG = media("image", "image/png")
SVG = media("image", "image/svg+xml")
WAV = media("audio", "audio/wav")
RESULTS = [
    {"content": [], "isError": True},
    {"content": [{"type": "text", "text": " "}], "isError": True},
    {"content": [media("image", "image/gif")], "isError": True},
    {"content": []},
    {"content": [{"type": "text", "text": " "}]},
    {"content": [{"type": "text", "text": "\n"}, {"type": "text", "text": "after a blank"}]},
    {"content": [SVG]},
    {"content": [WAV], "structuredContent": {"copy": WAV, "seconds": 90210}},
    {"content": [PNG]},
]


async def chat_loop(router):
    messages, tools = [ASK], await openai.tools(router)
    async with AsyncOpenAI() as client:
        while True:
            reply = await client.chat.completions.create(model=GPT, messages=messages, tools=tools)
            message = reply.choices[0].message
            if not message.tool_calls:
                return
            messages += [message, await openai.dispatch(router, message.tool_calls[0])]


async def responses_loop(router, define=openai.responses_tools):
    items, tools = [ASK], await define(router)
    async with AsyncOpenAI() as client:
        while True:
            [item] = (await client.responses.create(model=GPT, input=items, tools=tools)).output
            if item.type == "message":
                return
            items += [item, await openai.dispatch(router, item)]


async def messages_loop(router, define=anthropic.tools):
    messages, tools = [ASK], await define(router)
    async with AsyncAnthropic() as client:
        create = partial(client.messages.create, model=CLAUDE, max_tokens=100, tools=tools)
        while (reply := await create(messages=messages)).stop_reason == "tool_use":
            result = await anthropic.dispatch(router, reply.content[0], tools)
            messages.append({"role": "assistant", "content": reply.content})
            messages.append({"role": "user", "content": [result]})


async def in_pydantic_ai(model, router, prompt="Go.", **options):
    agent = pydantic_ai.Agent(model, toolsets=[RouterToolset(router)], **options)
    await agent.run(prompt, model_settings={"max_tokens": 100})


async def in_langchain(model, router):
    await create_agent(model(), await langchain.tools(router)).ainvoke({"messages": [ASK]})


async def in_agents_sdk(kind, router):
    async with AsyncOpenAI() as client:
        tools = await openai_agents.tools(router)
        agent = agents.Agent("a", model=kind(GPT, client), tools=tools)
        await agents.Runner.run(agent, "Go.", max_turns=20)


@pytest.mark.parametrize(
    ("run", "takes_images"),
    [
        pytest.param(chat_loop, False, id="chat"),
        pytest.param(responses_loop, True, id="responses"),
        pytest.param(messages_loop, True, id="messages"),
        *(
            pytest.param(partial(in_pydantic_ai, model), True, id=f"pydantic-ai {model}")
            for model in (f"openai-chat:{GPT}", f"openai-responses:{GPT}", f"anthropic:{CLAUDE}")
        ),
        *(
            pytest.param(partial(in_langchain, model), images, id=f"langchain {name}")
            for name, model, images in [
                ("chat", partial(ChatOpenAI, model=GPT, use_responses_api=False), False),
                ("responses", partial(ChatOpenAI, model=GPT, use_responses_api=True), True),
                ("messages", partial(ChatAnthropic, model=CLAUDE, max_tokens=100), True),
            ]
        ),
        *(
            pytest.param(partial(in_agents_sdk, kind), images, id=f"agents {name}")
            for name, kind, images in [
                ("chat", agents.OpenAIChatCompletionsModel, False),
                ("responses", agents.OpenAIResponsesModel, True),
            ]
        ),
    ],
)
async def test_awkward_schemas_and_results_are_accepted(run, takes_images, router, api):
    api.script += [("office__echo", {"result": result}) for result in RESULTS]
    api.script += [("office__delete_branch", {"id": 7}), "Done."]
    await run(router)
    assert not api.script
    last = api.requests[-1]
    said = json.dumps(last.get("messages") or last["input"])
    # Each is there once, in the call that asked for it. A second time is in a result.
    assert [said.count(block["data"]) for block in (PNG, SVG, WAV)] == [1 + takes_images, 1, 2]
    assert (said.count("90210"), said.count("after a blank")) == (2, 2)
    assert said.count("did not say why") == 2
    assert "delete_branch is done" in said


async def test_the_scripted_api_refuses_the_schemas_as_the_server_wrote_them(router, api):
    async def as_written(router):
        return [
            {"type": "function", "name": tool.name, "parameters": tool.input_schema}
            for tool in await router.list_tools()
            if tool.name == "office__delete_branch"
        ]

    api.script.append("Done.")
    with pytest.raises(BadRequestError, match="not a plain object"):
        await responses_loop(router, as_written)


async def test_chat_completions_takes_128_tools(router):
    many = [types.Tool(name=f"t{n}", input_schema={"type": "object"}) for n in range(129)]
    assert len(await openai.tools(router, many[:128])) == 128
    assert len(await openai.responses_tools(router, many)) == 129
    with pytest.raises(InputError, match="at most 128 tools, and there are 129"):
        await openai.tools(router, many)


async def test_openais_tool_search(client, api):
    router = ToolRouter(client, pinned=["post_message"])
    api.script += [(TOOL_SEARCH, {"query": query}) for query in ("book a flight", "xyzzy", 7)]
    api.script += [("office__book_flight", {}), ("office__post_message", {}), "Done."]
    await responses_loop(router, openai.search_tools)
    first, *_, last = api.requests
    assert [tool.get("name") for tool in first["tools"]] == [None, "office__post_message"]
    found, nothing, malformed, booked, _ = last["input"][2::2]
    assert (found["call_id"], found["tools"][0]["name"]) == ("call_1", "office__book_flight")
    assert found["tools"][0]["strict"] is False
    assert nothing["tools"] == malformed["tools"] == []
    assert booked["output"] == "book_flight is done"


async def test_anthropics_tool_search(client, api):
    router = ToolRouter(client, pinned=["post_message"])
    queries = [{"query": "book a flight"}, {"query": "xyzzy"}, {}]
    api.script += [("mcp_find_tools", query) for query in queries]
    api.script += [("office__book_flight", {}), ("office__post_message", {}), "Done."]
    await messages_loop(router, anthropic.search_tools)
    first, *_, last = api.requests
    loaded = [tool["name"] for tool in first["tools"] if not tool.get("defer_loading")]
    assert loaded == ["mcp_find_tools", "office__post_message"]
    found, nothing, malformed, booked, _ = (m["content"][0] for m in last["messages"][2::2])
    assert found["content"][0] == {"type": "tool_reference", "tool_name": "office__book_flight"}
    assert nothing["content"][0]["text"].startswith("No further tool fits")
    assert (nothing["is_error"], malformed["is_error"]) == (False, True)
    assert booked["content"] == [{"type": "text", "text": "book_flight is done"}]


async def test_a_search_refers_only_to_tools_that_the_request_defines(router):
    sent = [tool for tool in await anthropic.search_tools(router) if "flight" not in tool["name"]]
    use = {"id": "u", "name": "mcp_find_tools", "input": {"query": "book a flight"}}
    assert "book_flight" in str(await anthropic.dispatch(router, use))
    assert "book_flight" not in str(await anthropic.dispatch(router, use, sent))


async def test_many_pinned_tools_leave_a_search_its_room(client):
    use = {"id": "u", "name": "mcp_find_tools", "input": {"query": "book a flight"}}
    assert "book_flight" in str(
        await anthropic.dispatch(ToolRouter(client, pinned=["spare*"]), use)
    )


async def test_anthropics_search_needs_tools_to_defer(client):
    with pytest.raises(InputError, match='strategy="all"'):
        await anthropic.search_tools(ToolRouter(client, strategy="search"))


async def test_pydantic_ai_searches_in_anthropics_own_way(router, api):
    api.script += [("search_tools", {"queries": ["book a flight"]})]
    api.script += [("office__book_flight", {}), ("office__create_issue", {}), "Done."]
    selection = [ToolSelection()]
    await in_pydantic_ai(f"anthropic:{CLAUDE}", router, "Create an issue", capabilities=selection)
    assert "tool_reference" in json.dumps(api.requests[1])
    prefixes = {
        json.dumps([tool for tool in request["tools"] if not tool.get("defer_loading")])
        for request in api.requests
    }
    assert len(prefixes) == 1


async def test_a_property_name_that_anthropic_refuses(router, api):
    properties = {"$filter": {"type": "string"}, "top": {"type": "integer"}}
    odd = types.Tool(name="query", input_schema={"type": "object", "properties": properties})
    api.script.append("Done.")
    await messages_loop(router, partial(anthropic.tools, selected=[odd]))
    schema = api.requests[0]["tools"][0]["input_schema"]
    assert schema["patternProperties"] == {r"^\$filter$": {"type": "string"}}
    assert "$filter" in schema["description"]
    assert list(odd.input_schema["properties"]) == ["$filter", "top"]


async def test_an_image_too_large_for_anthropic_is_named(router):
    result = {"content": [PNG | {"data": "A" * (5 * 2**20 + 4)}]}
    use = {"id": "u", "name": "echo", "input": {"result": result}}
    [block] = (await anthropic.dispatch(router, use))["content"]
    assert block == {"type": "text", "text": "[image/png content, not shown]"}


@pytest.mark.parametrize(
    ("adapter", "item"),
    [
        (openai, {"type": "reasoning"}),
        (openai, {"type": "tool_search_call", "execution": "server"}),
        (anthropic, {"type": "text", "text": "Hello."}),
    ],
)
async def test_what_is_no_call_is_refused(adapter, item, router):
    with pytest.raises(InputError, match=item["type"]):
        await adapter.dispatch(router, item)


FOR_THE_USER = {"audience": ["user"]}
ANNOTATED = {"result": {"content": [{"type": "text", "text": "hi", "annotations": FOR_THE_USER}]}}


async def test_annotations_in_pydantic_ai(router):
    seen = {}

    def model(messages, info):
        seen.update({tool.name: tool for tool in info.function_tools})
        call = pydantic_ai.ToolCallPart("office__echo", ANNOTATED)
        return pydantic_ai.ModelResponse([pydantic_ai.TextPart("Done.") if messages[1:] else call])

    run = await pydantic_ai.Agent(FunctionModel(model), toolsets=[RouterToolset(router)]).run("Go.")
    assert seen["office__delete_branch"].annotations.destructive
    assert seen["office__delete_branch"].metadata["annotations"] == {"destructiveHint": True}
    [returned] = run.all_messages()[2].parts
    assert (returned.content, returned.metadata) == ("hi", {"annotations": [FOR_THE_USER]})


async def test_annotations_in_langchain(router):
    tools = {tool.name: tool for tool in await langchain.tools(router)}
    hints = tools["office__delete_branch"].metadata["mcp"]["tool"]["annotations"]
    assert hints == {"destructive_hint": True}
    message = await tools["office__echo"].ainvoke(
        {"type": "tool_call", "id": "1", "args": ANNOTATED}
    )
    assert message.artifact.content[0].annotations.audience == ["user"]


async def test_annotations_in_the_agents_sdk(router):
    tools = {tool.name: tool for tool in await openai_agents.tools(router)}
    assert tools["office__delete_branch"].definition.annotations.destructive_hint
    steps = [[function_call("office__echo", ANNOTATED, call_id="1")], [assistant_message("Done.")]]
    agent = agents.Agent("a", model=ScriptedModel(steps), tools=[*tools.values()])
    _, returned, _ = (await agents.Runner.run(agent, "Go.")).new_items
    assert (returned.output, returned.custom_data) == ("hi", {"annotations": [FOR_THE_USER]})


async def test_langchain_outside_an_agent_is_told_about_images(router):
    for images, kind in [(True, "image"), (False, "text")]:
        tools = {tool.name: tool for tool in await langchain.tools(router, images=images)}
        [block] = await tools["office__echo"].ainvoke({"result": {"content": [PNG]}})
        assert block["type"] == kind
