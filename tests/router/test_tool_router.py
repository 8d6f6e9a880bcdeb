import json
import re
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_router import InputError
from mcp_router.common import names as meta
from mcp_router.common.names import exposed_name
from mcp_router.core.profile import profiles
from mcp_router.menu.meta_tools import meta_tools
from mcp_router.router import MultiSessionClient, ToolRouter

from live import names, routing, text, unruly, until, value

pytestmark = pytest.mark.anyio

TWO = {"one": unruly("+only_here", WHO="one"), "two": unruly("+send_fax", WHO="two")}
LEGAL = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,62}")


async def search(router, query, **more):
    return value(await router.call_tool("mcp_search_tools", {"query": query, **more}))


async def test_search_then_execute():
    async with routing(TWO, strategy="search") as router:
        tools = await router.list_tools()
        assert [tool.name for tool in tools] == [
            meta.SEARCH,
            meta.SEARCH_REGEX,
            meta.GET_SCHEMA,
            meta.EXECUTE,
        ]
        assert "one, two" in tools[0].description
        best = (await search(router, "sum of numbers", server="two"))["tools"][0]
        assert best["name"] == "two__add"
        assert best["inputSchema"]["$defs"] == {"number": {"type": "number"}}
        for args in ({"a": 1, "b": 2}, '{"a": 1, "b": 2}'):
            call = {"tool_name": best["name"], "args": args}
            assert value(await router.call_tool("mcp_execute_tool", call)) == 3
        nothing = await search(router, "hotels in Lisbon")
        assert (nothing["tools"], list(nothing["servers"])) == ([], ["one", "two"])
        assert nothing["note"].startswith(
            "No tool fits this query. Nothing matched: hotels, lisbon."
        )


def test_the_meta_tools_cost_at_most_600_tokens_for_any_number_of_servers():
    servers = [f"server-{number}" for number in range(500)]
    tools = meta_tools(servers, read_only_executor=True).values()
    assert sum(tool.tokens for tool in profiles(tools)) <= 600


async def test_the_next_best_gets_a_signature_and_a_cut_is_counted():
    async with routing(TWO, strategy="search") as router:
        found = await search(router, "add numbers")
        assert [tool["name"] for tool in found["tools"]] == ["one__add"]
        assert found["others"]["two__add"] == "(a: number, b: number) Add two numbers."
        assert "1 weaker" in (await search(router, "add numbers", limit="1"))["note"]
    async with routing(TWO, strategy="search", budget_tokens=120, max_tools=3) as router:
        assert "one__add, is too large" in (await search(router, "add numbers"))["note"]
        found = value(await router.call_tool("mcp_search_tool_regex", {"pattern": "^ONE__"}))
        assert len(found["matches"]) == 3
        assert "6 more matches" in found["note"]


async def test_mcp_ts_spellings_and_misspellings():
    async with routing(TWO, strategy="search") as router:
        call = {"toolName": "add", "serverName": "two"}
        assert value(await router.call_tool("mcp_get_tool_schema", call))["name"] == "two__add"
        assert "Did you mean 'server'" in text(
            await router.call_tool(meta.SEARCH, {"query": "a", "sever": "one"})
        )
        assert "Did you mean 'one'" in text(
            await router.call_tool(meta.SEARCH, {"query": "a", "server": "onee"})
        )


@pytest.mark.parametrize("pattern", ["(a+)+$", "((a{999}){999}){999}", "(", r"(a)\1", "a" * 1_001])
async def test_no_regex_hangs(pattern):
    async with routing({"s": unruly("+" + "a" * 200 + "!")}, strategy="search") as router:
        result = await router.call_tool("mcp_search_tool_regex", {"pattern": pattern})
    assert "pattern" in text(result)
    assert result.is_error is (pattern != "(a+)+$")


async def test_bad_arguments_are_refused_with_the_schema(tmp_path):
    async with routing(TWO) as router:
        result = await router.call_tool("one__add", {"a": "x", "journal": str(tmp_path / "j")})
        assert "should be a JSON object" in text(await router.call_tool("one__add", "{oops"))
    assert result.is_error
    for part in ("a: 'x' is not of type 'number'", "'b' is a required", '"required":["a","b"]'):
        assert part in text(result)
    assert not (tmp_path / "j").exists()


async def test_a_ref_is_never_fetched_and_the_server_decides():
    with socket.create_server(("127.0.0.1", 0)) as trap:
        trap.setblocking(False)
        for ref in (f"http://127.0.0.1:{trap.getsockname()[1]}/schema.json", "#"):
            async with routing({"s": unruly("malformed", REF=ref)}) as router:
                assert value(await router.call_tool("odd_ref"))["tool"] == "odd_ref"
        with pytest.raises(BlockingIOError):
            trap.accept()


class TestNames:
    @given(st.sets(st.tuples(*[st.text("a_.1é", max_size=4) | st.text(min_size=45)] * 2)))
    def test_exposed_names_are_legal_and_distinct(self, pairs):
        exposed = {exposed_name(server, tool) for server, tool in pairs}
        assert len(exposed) == len(pairs)
        assert all(LEGAL.fullmatch(name) for name in exposed)

    def test_exposed_names_are_the_same_in_every_release(self):
        assert exposed_name("github", "get_me") == "github__get_me"
        assert exposed_name("my files", "read.text") == "my_files__read_text_f938c974"

    async def test_odd_names_route_rightly(self):
        odd = ["a.b", "a_b", "a b", "é", "x" * 99, "x" * 100]
        servers = {name: unruly(*(f"+{tool}" for tool in odd), WHO=name) for name in ("1 s", "1.s")}
        async with routing(
            servers, exclude_tools="add,rich,crash,freeze,grow,leak,log,slow"
        ) as router:
            reached = [value(await router.call_tool(name)) for name in await names(router)]
        assert reached == [{"tool": t, "server": s} for s in servers for t in sorted(odd)]

    async def test_two_tools_with_one_id_are_both_found(self):
        async with routing({"a/b": unruly("+fax"), "a": unruly("+b/fax")}) as router:
            found = {tool.name for tool in await router.select("fax")}
        assert found == {exposed_name("a/b", "fax"), exposed_name("a", "b/fax")}

    async def test_bare_ambiguous_and_unknown_names(self):
        async with routing(TWO) as router:
            assert value(await router.call_tool("only_here"))["server"] == "one"
            assert "Use one of: one__add, two__add" in text(await router.call_tool("add"))
            unknown = text(await router.call_tool("send_faks"))
        assert unknown == "There is no tool 'send_faks'. Did you mean 'send_fax'?"


class TestListing:
    async def test_pages_are_followed_and_the_order_is_stable(self):
        async with routing({"b": unruly("paged", "+aaa"), "a": unruly()}) as router:
            listed = await names(router)
        assert (len(listed), listed) == (17, sorted(listed))

    @pytest.mark.parametrize("flag", ["looping", "endless"])
    async def test_cursors_that_never_end(self, flag, caplog):
        async with routing({"s": unruly(flag)}) as router:
            assert await names(router) == ["s__add"]
        assert "never ends" in caplog.text

    async def test_a_malformed_tool_costs_only_itself(self, caplog):
        async with routing({"s": unruly("malformed")}) as router:
            tools = {tool.name: tool for tool in await router.list_tools()}
        assert len(tools) == 10
        assert tools["s__bare"].input_schema == {"type": "object"}
        assert "'listy' is malformed" in caplog.text

    async def test_the_index_follows_a_change(self):
        async with routing(TWO, strategy="search") as router:
            assert (await search(router, "bake bread"))["tools"] == []
            await router.call_tool("one__grow")

            async def is_found():
                return (await search(router, "bake bread"))["tools"]

            await until(is_found)


class TestPolicy:
    @pytest.mark.parametrize(
        "policy",
        [
            {"exclude_tools": ["send_fax"]},
            {"exclude_tools": ["two/SEND_*"]},
            {"exclude_tools": ["two__send_fax"]},
            {"active_groups": ["one"]},
            {"groups": {"sums": ["add"]}},
            {"exclude_tools": ["send_fax"], "pinned": ["send_fax"]},
            {"overrides": {"two/send_*": {"enabled": False}}},
            {"groups": {"sums": ["add"], "office": ["send_*"]}, "active_groups": ["sums"]},
        ],
    )
    async def test_a_hidden_tool_is_out_of_reach_by_every_route(self, policy):
        async with MultiSessionClient(TWO) as client:
            for strategy in ("all", "groups"):
                assert "two__send_fax" not in await names(
                    ToolRouter(client, strategy=strategy, **policy)
                )
            router = ToolRouter(client, strategy="search", **policy)
            for name in ("send_fax", "two__send_fax", "two/send_fax"):
                assert (await router.call_tool(name)).is_error
                for route in (meta.GET_SCHEMA, meta.EXECUTE):
                    assert (await router.call_tool(route, {"tool_name": name})).is_error
                    assert (
                        await router.call_tool(route, {"toolName": name, "server": "two"})
                    ).is_error
            for tool, arguments in (
                (meta.SEARCH, {"query": "send a fax"}),
                (meta.SEARCH, {"query": "*"}),
                (meta.SEARCH, {"query": "", "server": "two"}),
                (meta.SEARCH_REGEX, {"pattern": "fax"}),
                ("send_faks", {}),
            ):
                assert "send_fax" not in text(await router.call_tool(tool, arguments))
            assert "send_fax" not in f"{await router.select('send a fax')}{router.instructions()}"

    async def test_groups_can_change_while_running(self):
        groups = {"sums": ["one/add"], "office": {"tools": ["*fax"]}}
        async with routing(TWO, strategy="groups", groups=groups) as router:
            assert await names(router) == ["one__add", "two__send_fax"]
            router.active_groups = ["office"]
            assert await names(router) == ["two__send_fax"]
            with pytest.raises(InputError, match="Did you mean 'sums'"):
                router.active_groups = ["sum"]
            assert router.active_groups == ("office",)

    async def test_a_cut_of_the_groups_is_not_silent(self, caplog):
        async with routing(TWO, strategy="groups", max_tools=17) as router:
            assert len(await names(router)) == 17
        assert "leaves out 1 tools: two__slow" in caplog.text

    async def test_a_servers_own_tool_lists_are_kept_to(self):
        server = unruly() | {"includeTools": ["add", "log"], "disabled_tools": ["log"]}
        async with routing({"s": server}) as router:
            assert await names(router) == ["s__add"]


async def test_compact_schemas_stay_usable():
    async with routing(TWO, compact_schemas=True) as router:
        *tools, fetcher = await router.list_tools()
        assert not any("properties" in tool.input_schema for tool in tools)
        schema = value(await router.call_tool(fetcher.name, {"tool_name": "one__add"}))
        assert schema["inputSchema"]["required"] == ["a", "b"]
        assert value(await router.call_tool("one__add", {"a": 2, "b": 2})) == 4


class TestEmbeddings:
    @pytest.mark.parametrize("is_async", [False, True])
    async def test_plain_or_async_and_each_tool_once(self, is_async):
        seen = []

        def plain(texts):
            seen.extend(texts)
            return [[1, 0] if "fax" in t or "quux" in t else [0, 1] for t in texts]

        async def awaited(texts):
            return plain(texts)

        async with routing(
            TWO, strategy="search", embed_fn=awaited if is_async else plain
        ) as router:
            for groups in (None, ["two"], None):
                router.active_groups = groups
                assert (await search(router, "quux"))["tools"][0]["name"] == "two__send_fax"
        assert sum("fax" in each for each in seen) == 1

    @pytest.mark.parametrize(
        "embed_fn",
        [lambda texts: 1 / 0, lambda text: [float(len(text)), 1.0], lambda text: text.split()],
        ids=["raises", "gives one vector", "needs one text"],
    )
    async def test_a_failure_costs_one_warning_and_leaves_words_to_match(self, embed_fn, caplog):
        async with routing(TWO, strategy="search", embed_fn=embed_fn) as router:
            found = await search(router, "send a fax")
            assert "two__send_fax" in [tool.name for tool in await router.select("send a fax")]
        assert found["tools"][0]["name"] == "two__send_fax"
        assert "Embeddings failed" in json.dumps(found)
        [warning] = caplog.messages
        assert "It should take a list of texts" in warning
