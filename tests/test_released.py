"""A program that follows the manual of the last release still works."""

import pytest

from mcp_router import Catalog, InputError, explain
from mcp_router.adapters import langchain, openai_agents, pydantic_ai
from mcp_router.files.config import section_of
from mcp_router.files.reader import read_document
from mcp_router.files.settings import read_settings
from mcp_router.quality.cases import read_cases
from mcp_router.router import MultiSessionClient, ToolRouter
from mcp_router.servers.options import read_options

from support import ROOT
from surface import surface

# What `**options` takes is in no signature. Each keyword has its default, and then another value.
ROUTER_KEYWORDS = {
    "strategy": ("all", "groups"),
    "max_tools": (40, 3),
    "budget_tokens": (1200, 500),
    "groups": (None, {"reading": ["get_*"]}),
    "active_groups": ((), ["notes"]),
    "compact_schemas": (False, True),
    "exclude_tools": ((), ["*delete*"]),
    "pinned": ((), ["get_note"]),
    "read_only_executor": (False, True),
    "check_arguments": (True, False),
    "aliases": (None, {"deal": ["opportunity"]}),
    "min_relevance": (0.15, 0.5),
    "extra_stopwords": ((), ["please"]),
    "overrides": (None, {"get_note": {"examples": ["what did I write"]}}),
    "phrasebook": (True, False),
    "usage_log": (None, "usage.jsonl"),
    "embed_fn": (None, lambda texts: [[1.0] for _ in texts]),
}
ADAPTER_KEYWORDS = {
    "max_tools": 3,
    "budget_tokens": 500,
    "max_shown": 6,
    "pinned": ["get_note"],
    "min_relevance": 0.5,
    "aliases": {"deal": ["opportunity"]},
    "overrides": {"get_note": {"examples": ["what did I write"]}},
    "embed_fn": lambda texts: [[1.0] for _ in texts],
    "on_select": print,
}
ADAPTERS = {
    "pydantic_ai": pydantic_ai.ToolSelection,
    "langchain": langchain.ToolSelection,
    "openai_agents": lambda **options: openai_agents.SelectingAgent(name="A", selection=options),
}
SERVERS = {"notes": {"command": "never-started"}}


def test_every_name_argument_default_flag_and_member_is_still_there():
    released = (ROOT / "tests" / "released.txt").read_text(encoding="utf-8").splitlines()
    assert set(released) - surface() == set()


@pytest.mark.parametrize("keyword", ROUTER_KEYWORDS)
def test_the_router_takes_each_keyword_and_no_other(keyword, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for value in ROUTER_KEYWORDS[keyword]:
        ToolRouter(MultiSessionClient(SERVERS), **{keyword: value})
    with pytest.raises(InputError, match=f"no_{keyword}"):
        ToolRouter(MultiSessionClient(SERVERS), **{f"no_{keyword}": value})


def test_the_client_takes_each_keyword(write):
    keywords = {"auth": {}, "start_timeout": 5, "call_timeout": 6, "lazy": True}
    file = write("servers.json", {"mcpServers": SERVERS})
    assert list(MultiSessionClient(SERVERS, **keywords).servers) == ["notes"]
    assert list(MultiSessionClient.from_config(file, **keywords).servers) == ["notes"]


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_an_adapter_takes_each_keyword_and_no_other(adapter):
    ADAPTERS[adapter](**ADAPTER_KEYWORDS)
    with pytest.raises(InputError, match="colour"):
        ADAPTERS[adapter](**ADAPTER_KEYWORDS, colour="red")


@pytest.mark.anyio
async def test_the_meta_tools_keep_their_names_and_members():
    tools = await ToolRouter(MultiSessionClient({}), strategy="search").list_tools()
    members = {tool.name: set(tool.input_schema["properties"]) for tool in tools}
    assert members["mcp_search_tools"] >= {"query", "server", "page"}
    assert members["mcp_search_tool_regex"] >= {"pattern", "page"}
    assert members["mcp_get_tool_schema"] >= {"tool_name", "tool_names"}
    assert members["mcp_execute_tool"] >= {"tool_name", "args"}


def test_an_explanation_has_a_rank():
    assert explain("read a file", [{"name": "read_file"}, {"name": "shell"}], "read_file").rank == 1


def test_the_gateways_options_keep_their_defaults(write):
    defaults = {"strategy": "search", "max_tools": 40, "budget_tokens": 1200, "groups": {}}
    defaults |= {"compact_schemas": False, "exclude_tools": [], "pinned": [], "descriptions": {}}
    defaults |= {"read_only_executor": False, "check_arguments": True, "lazy": False}
    defaults |= {"start_timeout": 30, "call_timeout": 120, "idle_timeout": None}
    file = write("c.json", {"tool-router": {"activity_log": False}})
    assert (
        read_options(read_document(file), file).model_dump(mode="json").items() >= defaults.items()
    )


def test_a_config_of_version_1_opens_whole(write):
    cell = {"enabled": True, "max_tools": 2, "budget_tokens": 9, "min_relevance": 0.5}
    cell |= {"omit_rejected": True, "extra_stopwords": ["a"], "aliases": {"a": ["b"]}}
    router = {"strategy": "groups", "max_tools": 3, "budget_tokens": 4, "groups": {"g": ["a"]}}
    router |= {"active_groups": ["g"], "compact_schemas": True, "exclude_tools": ["b"]}
    router |= {"start_timeout": 5, "call_timeout": 6}
    file = write("c.json", {"mcp-router": cell | {"catalog": ["s"]}, "tool-router": router})
    settings = read_settings(section_of(read_document(file), file, "mcp-router"))
    assert settings.model_dump(mode="json").items() >= cell.items()
    assert settings.catalog == (str(file.parent / "s"),)
    assert read_options(read_document(file), file).model_dump(mode="json").items() >= router.items()


def test_a_snapshot_and_labelled_queries_of_version_1_open_whole(write):
    tool = {"name": "a", "server": "My Wiki", "inputSchema": {"type": "object"}, "title": "A"}
    catalog = Catalog.load(write("my_wiki-1234abcd.json", {"tools": [tool]}))
    assert catalog["My Wiki/a"].input_schema == tool["inputSchema"]
    ids = ["My Wiki/a"]
    line = {"query": "q", "relevant": ids, "also": {ids[0]: ids}, "candidates": ids}
    ignored = {"kind": 7, "history": "unknown", "used": {"times": 1}}
    [case] = read_cases(write("q.jsonl", line | ignored), catalog)
    assert case.model_dump(mode="json").items() >= line.items()
    with pytest.warns(UserWarning, match="ignored in the queries: used"):
        assert case.conversation() == {}
