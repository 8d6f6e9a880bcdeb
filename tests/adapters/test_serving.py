"""An agent that serves for long: what it computes again, what it survives, and what it reports."""

import asyncio
import sys
import warnings

import agents
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from mcp_router.adapters import anthropic, langchain, openai
from mcp_router.router import MultiSessionClient, ToolRouter
from mcp_router.turns import tracing

from adapters.frameworks import SEARCH, AgentsSDK, LangChain, PydanticAI
from support import ROOT

pytestmark = pytest.mark.anyio


class Embed:
    """An `embed_fn` that keeps the texts of the tools that it was given."""

    def __init__(self):
        self.tools = []

    def __call__(self, texts):
        self.tools += [text.partition(":")[0] for text in texts if ": " in text]
        return [[1.0, len(text)] for text in texts]


async def test_twelve_sets_of_permissions_index_and_embed_once(framework):
    embed = Embed()
    chat = await framework.start(
        None,
        overrides={"send_email": {"permissions": ["role:0"]}},
        granted_permissions=framework.user_in,
        embed_fn=embed,
        pinned=["absent"],  # each indexing warns of it
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for role in [*range(12)] * 2:
            user = chat.as_user([f"role:{role}"])
            await user.say("Send an email", (SEARCH, "resize an image"), "Done.")
            assert ("send_email" in user.ever_shown) == (role == 0)
    assert sum("'absent'" in str(warning.message) for warning in caught) == 1
    assert sorted(embed.tools) == ["get forecast", "resize image", "send email"]


def fail(_):
    raise ConnectionError


async def fail_later(_):
    raise ConnectionError


@pytest.mark.parametrize("function", [fail, fail_later])
@pytest.mark.parametrize("option", ["embed_fn", "on_select"])
async def test_a_function_that_raises_does_not_end_the_run(framework, option, function, caplog):
    chat = await framework.start(None, **{option: function})
    await chat.say("Get the forecast", (SEARCH, "send an email"), ("send_email", {}), "Done.")
    assert chat.shown == ["get_forecast", "send_email"]
    assert f"{option} failed (ConnectionError)" in caplog.text


async def test_async_functions_are_awaited(framework):
    selections = []

    async def on_select(selection):
        await asyncio.sleep(0)
        selections.append(selection)

    async def embed(texts):
        await asyncio.sleep(0)
        return [[1, 0] if "brolly" in text or "forecast" in text else [0, 1] for text in texts]

    chat = await framework.start(None, embed_fn=embed, on_select=on_select)
    await chat.say("Fetch my brolly")
    assert [selection.selected[0].id for selection in selections] == ["get_forecast"]


@pytest.mark.parametrize("embed", [lambda text: [1.0, len(text)], lambda text: [len(text.split())]])
async def test_an_embed_fn_that_takes_one_text_is_warned_of_once(framework, embed, caplog):
    chat = await framework.start(None, embed_fn=embed)
    await chat.say("Get the forecast", (SEARCH, "send an email"), "Done.")
    assert chat.shown == ["get_forecast", "send_email"]
    assert caplog.text.count("It should take a list of texts") == 1


@pytest.fixture
def spans(monkeypatch):
    """A provider of our own, since a global one could not be taken back from the other tests."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(tracing, "_tracer", provider.get_tracer("mcp_router"))
    return exporter.get_finished_spans


def summary(spans):
    return [(span.name, *span.attributes["mcp_router.tools"]) for span in spans]


async def test_each_selection_and_search_has_a_span_without_the_users_words(framework, spans):
    chat = await framework.start(None)
    steps = (SEARCH, "send an email to Zelda"), ("send_email", {"to": "Zelda"}), "Done."
    await chat.say("Get the forecast for Zanzibar", *steps)
    assert sorted(summary(spans())) == [
        ("mcp_router.search", "send_email"),
        ("mcp_router.select", "get_forecast"),
        ("mcp_router.select", "get_forecast", "send_email"),
        ("mcp_router.select", "get_forecast", "send_email"),
    ]
    recorded = "".join(span.to_json() for span in spans()).lower()
    assert "zelda" not in recorded
    assert "zanzibar" not in recorded


async def test_the_apis_searches_have_spans_too(router, spans):
    query = {"query": "book a flight to Zanzibar"}
    item = {"type": "tool_search_call", "execution": "client", "call_id": "1"}
    await openai.dispatch(router, item | {"arguments": query})
    await anthropic.dispatch(router, {"id": "1", "name": "mcp_find_tools", "input": query})
    assert summary(spans()) == [("mcp_router.search", "office__book_flight")] * 2
    assert "zanzibar" not in "".join(span.to_json() for span in spans()).lower()


@pytest.fixture
async def growing():
    """A router whose server adds `bake` when `grow` is called."""
    server = {"command": sys.executable, "args": [str(ROOT / "tests" / "router" / "unruly.py")]}
    async with MultiSessionClient({"home": server}) as client:
        yield ToolRouter(client)


async def grow(router):
    await router.call_tool("grow")
    async with asyncio.timeout(30):
        while "home__bake" not in [tool.name for tool in await router.list_tools()]:
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("kind", [PydanticAI, LangChain])
async def test_a_list_that_a_server_changes_embeds_only_the_new_tool(kind, growing):
    embed = Embed()
    chat = await kind().start(growing, embed_fn=embed)
    await chat.say("Send an email")
    embed.tools.clear()
    await grow(growing)
    await chat.say("Send an email")
    assert embed.tools == ["home bake"]


async def test_the_agents_sdk_embeds_only_a_new_tool():
    embed = Embed()
    chat = await AgentsSDK().start(None, embed_fn=embed)
    await chat.say("Send an email")
    embed.tools.clear()
    chat.agent.tools.append(agents.function_tool(lambda: "baked", name_override="bake"))
    await chat.say("Send an email")
    assert embed.tools == ["bake"]


async def test_langchain_gets_and_calls_a_tool_that_is_added_later(growing):
    chat = await LangChain().start(growing)
    await grow(growing)
    await chat.say("Bake some bread", ("home__bake", {}), "Done.")
    assert "home__bake" in chat.shown
    assert '"tool": "bake"' in chat.read


async def test_langchain_adds_nothing_to_tools_that_were_picked_by_hand(growing):
    chat = await LangChain().start(None, extra=(await langchain.tools(growing))[:1])
    await grow(growing)
    await chat.say("Bake some bread", ("home__bake", {}), "Done.")
    assert "home__bake" not in chat.ever_shown
    assert "there is no tool" in chat.read


async def test_langchain_names_nothing_for_a_tool_that_has_gone(client):
    router = ToolRouter(client, groups={"rest": ["spare[1-7]"], "first": ["spare0"]})
    chat = await LangChain().start(router, overrides={"spare[1-7]": {"enabled": False}})
    router.active_groups = ["rest"]
    await chat.say("Go.", ("office__spare0", {}), "Done.")
    assert chat.read.count("spare") == 1


async def test_langchain_keeps_the_permissions_of_a_tool_whose_definition_has_changed(router):
    [tool] = [tool for tool in await langchain.tools(router) if "post_message" in tool.name]
    tool.metadata = {"permissions": ["chat:write"]}
    tool.definition = tool.definition.model_copy(update={"description": "As it once was."})
    chat = await LangChain().start(None, extra=[tool], granted_permissions=LangChain.user_in)
    for granted in ([], ["chat:write"]):
        user = chat.as_user(granted)
        await user.say("Post a message", (tool.name, {}), "Done.")
        assert (tool.name in user.ever_shown) == bool(granted)
        assert ("post_message is done" in user.read) == bool(granted)
