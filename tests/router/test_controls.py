"""What the user and the assistant decide, and what a server says of itself."""

import logging

import pytest

from mcp_router import InputError
from mcp_router.common import names as meta
from mcp_router.router import MultiSessionClient, ToolRouter
from mcp_router.router.client import pool_of
from mcp_router.router.dispatcher import Dispatcher
from mcp_router.servers.options import Routing

from live import gateway, names, text, unruly, value

pytestmark = pytest.mark.anyio


@pytest.fixture
def searching(office_client):
    return lambda **options: ToolRouter(office_client, strategy="search", **options)


@pytest.fixture
def configured(office, write):
    """A client of a gateway over the office, given the rest of its config and its flags."""

    def configured(config, *flags):
        return gateway(write("config.json", {"mcpServers": {"office": office}} | config), *flags)

    return configured


async def search(router, query):
    return value(await router.call_tool(meta.SEARCH, {"query": query}))


async def best(router, query):
    return [tool["name"] for tool in (await search(router, query))["tools"]]


class TestApproval:
    async def test_the_read_only_executor_runs_only_what_is_declared_so(self, searching):
        router = searching(read_only_executor=True)
        fifth = (await router.list_tools())[4]
        assert fifth.annotations.read_only_hint
        read = await router.call_tool(fifth.name, {"tool_name": "read_letter"})
        assert value(read)["tool"] == "read_letter"
        refused = await router.call_tool(fifth.name, {"tool_name": "shred_letter"})
        assert refused.is_error
        assert "not read-only: use mcp_execute_tool" in text(refused)
        others = (await search(router, "send a letter"))["others"]
        assert [name for name in others if "[read-only]" in others[name]] == ["office__read_letter"]
        assert (await searching().call_tool(fifth.name, {"tool_name": "read_letter"})).is_error

    async def test_a_pinned_tool_is_listed_and_called_only_as_itself(self, searching):
        router = searching(pinned=["read_*"], read_only_executor=True)
        pinned = (await router.list_tools())[-1]
        assert (pinned.name, pinned.annotations.read_only_hint) == ("office__read_letter", True)
        assert value(await router.call_tool(pinned.name))["tool"] == "read_letter"
        for executor in (meta.EXECUTE, meta.EXECUTE_READ_ONLY):
            for name in (pinned.name, "read_letter", "office/read_letter"):
                refused = await router.call_tool(executor, {"tool_name": name})
                assert (refused.is_error, "call it directly" in text(refused)) == (True, True)
        assert "pinned" in (await search(router, "read a letter"))["tools"][0]["note"]

    async def test_a_pin_survives_a_cut_but_not_an_exclusion(self, office_client):
        options = {"pinned": ["s*"], "exclude_tools": ["shred*"], "compact_schemas": True}
        router = ToolRouter(office_client, strategy="groups", max_tools=1, **options)
        pinned, fetcher = await router.list_tools()
        assert (pinned.name, fetcher.name) == ("office__send_letter", meta.GET_SCHEMA)
        assert pinned.input_schema["required"] == ["to"]


class TestArguments:
    async def test_the_check_can_be_turned_off(self, searching):
        assert "was not called" in text(await searching().call_tool("send_letter", {"to": 1}))
        sent = await searching(check_arguments=False).call_tool("send_letter", {"to": 1})
        assert value(sent)["args"] == {"to": 1}

    async def test_json_text_is_converted_for_the_server_unless_the_check_is_off(self):
        call = {"tool_name": "add", "args": {"a": "5", "b": "0.5"}}
        async with MultiSessionClient({"s": unruly()}) as client:
            router = ToolRouter(client, strategy="search")
            assert value(await router.call_tool(meta.EXECUTE, call)) == 5.5
            assert "was not called" in text(await router.call_tool("add", {"a": "NaN", "b": 1}))
            unchecked = ToolRouter(client, check_arguments=False)
            assert value(await unchecked.call_tool("add", call["args"])) == "50.5"

    @pytest.mark.parametrize(
        ("refusal", "has_schema"),
        [("Invalid input", True), ("no such room", True), ("the disk is full", False)],
    )
    async def test_the_servers_own_refusal_gets_the_schema(self, searching, refusal, has_schema):
        arguments = {"room": "R" * 99 + "!", "refuse": refusal}
        result = await searching().call_tool("book_room", arguments)
        assert (result.is_error, text(result)) == (True, refusal)
        assert ('"pattern":"^(R+)+$"' in result.content[-1].text) is has_schema


class TestInstructions:
    async def test_a_servers_own_come_cut_with_a_search_and_whole_with_a_schema(self, searching):
        router = searching()
        cut = (await search(router, "send a letter"))["instructions"]["office"]
        assert (cut[:18], cut[-3:]) == ("Sign every letter.", "...")
        described = value(await router.call_tool(meta.GET_SCHEMA, {"tool_name": "brew"}))
        assert described["instructions"]["office"].endswith("Never fold a photograph.")
        assert "instructions" not in await search(router, "hotels in Lisbon")

    async def test_without_a_search_they_are_in_the_routers(self, office_client):
        assert ToolRouter(office_client).instructions().endswith("Never fold a photograph.")

    async def test_the_routers_name_only_what_can_be_reached(self, searching):
        lines = searching(exclude_tools=["*letter"]).instructions().splitlines()
        assert meta.SEARCH in lines[0]
        assert lines[1:] == ["- office: Sign every letter... book_room, brew (2 tools)"]

    @pytest.mark.parametrize("count", [2, 30, 500])
    def test_they_are_ready_before_any_server_and_fit_claude_code(self, count):
        servers = {name: unruly() for name in ["git", *(f"x\n{n}" for n in range(count))]}
        said = ToolRouter(MultiSessionClient(servers), strategy="search").instructions()
        assert len(said) <= 2_048
        assert "x\\n1" in said
        assert ("- git: Git: version control" in said) is (count < 500)


@pytest.mark.parametrize("key", ["tool_names", "tool_name"])
async def test_several_schemas_at_once(searching, key):
    asked = {key: ["brew", "send_leter", "office__book_room"]}
    found = value(await searching().call_tool(meta.GET_SCHEMA, asked))
    assert [tool["name"] for tool in found["tools"]] == ["office__brew", "office__book_room"]
    assert "Did you mean 'send_letter'" in found["note"]
    assert list(found["instructions"]) == ["office"]
    assert "'tool_name' is a required" in text(await searching().call_tool(meta.GET_SCHEMA, {}))


async def test_browsing_a_server_in_pages(searching):
    router = searching(max_tools=3)
    assert list((await search(router, "*"))["servers"]) == ["office"]
    second = value(await router.call_tool(meta.SEARCH, {"server": "office", "page": "2"}))
    assert list(second["others"]) == ["office__send_letter", "office__shred_letter"]


class TestSelect:
    async def test_the_tools_of_a_turn_can_be_called(self, searching):
        router = searching(pinned=["brew"], exclude_tools=["shred*"])
        tools = await router.select("send a letter, then shred it", max_tools=2)
        assert [tool.name for tool in tools] == ["office__brew", "office__send_letter"]
        assert value(await router.call_tool(tools[1].name, {"to": "x"}))["tool"] == "send_letter"

    async def test_it_follows_the_conversation(self, searching):
        router = searching()
        history = [{"role": "assistant", "content": "Shall I book a meeting room?"}]
        assert (await router.select("yes please", history=history))[0].name == "office__book_room"
        used = ["office__shred_letter", "not_ours"]
        again = await router.select("same for the other one", used=used)
        assert again[0].name == "office__shred_letter"
        assert await router.select("thanks", history=history, used=used) == []


class TestConfig:
    @pytest.fixture
    def listed(self, configured):
        async def listed(config, *flags):
            async with configured(config, *flags) as client:
                return await names(client)

        return listed

    async def test_exclusions_and_pins_add_up(self, listed):
        config = {"tool-router": {"excludeTools": ["*letter"], "pinned": "brew"}}
        left = await listed(config, "--exclude-tools", "brew", "--strategy", "all")
        assert left == ["office__book_room"]
        with_pins = await listed(config, "--pinned", "book_room")
        assert with_pins[4:] == ["office__book_room", "office__brew"]

    async def test_gemini_clis_exclusions_add_up_too(self, listed):
        config = {"excludeTools": ["b*"], "tool-router": {"exclude_tools": "s*", "strategy": "all"}}
        assert await listed(config) == ["office__read_letter"]

    async def test_a_flag_never_opens_a_group_in_silence(self, listed, caplog):
        groups = {"post": ["*letter"], "kitchen": ["brew"]}
        config = {"tool-router": {"strategy": "all", "groups": groups, "active_groups": "kitchen"}}
        assert await listed(config) == ["office__brew"]
        assert not caplog.messages
        assert len(await listed(config, "--active-groups", "post")) == 3
        assert caplog.messages == ["--active-groups opens 'post', which the file keeps shut"]

    @pytest.mark.parametrize("groups", [{}, {"post": ["*letter"], "rest": ["b*"]}])
    async def test_an_empty_list_of_groups_opens_none(self, listed, office_client, groups):
        options = {"strategy": "all", "groups": groups}
        assert len(await listed({"tool-router": options})) == 5
        assert await listed({"tool-router": options | {"active_groups": []}}) == []
        assert await listed({"tool-router": options}, "--active-groups", "") == []
        router = ToolRouter(office_client, active_groups=[], **options)
        assert await names(router) == await router.select("brew coffee") == []
        assert text(await router.call_tool("brew")) == "There is no tool 'brew'."
        router.active_groups = None
        assert len(await names(router)) == 5

    @pytest.mark.parametrize(
        "config",
        [
            {"exclude_tools": ["brew"]},
            {"exclude-tools": ["brew"]},
            {"mcp-router": {"exclude_tools": ["brew"]}},
        ],
    )
    async def test_a_misplaced_exclusion_is_refused(self, listed, config):
        with pytest.raises(InputError, match=r"'exclude.?[tT]ools'"):
            await listed(config)

    async def test_a_pattern_that_matches_nothing_is_warned_of_once(self, configured, caplog):
        routing = {"exclude_tools": "shred*,shreds", "pinned": "bre", "groups": {"g": "*,?"}}
        overrides = {"office/shred_letter": {"tags": "x"}, "garage/*": {"enabled": False}}
        config = {"tool-router": routing, "mcp-router": {"overrides": overrides}}
        async with configured(config) as client:
            await client.list_tools()
            assert "Tell the user" not in str(await search(client, "letter"))
        assert caplog.messages == [
            "exclude_tools: 'shreds' matches no tool",
            "pinned: 'bre' matches no tool",
            "groups: 'g': '?' matches no tool",
            "overrides: 'garage/*' matches no tool",
        ]

    @pytest.mark.parametrize(
        ("settings", "query", "before", "after"),
        [
            ({"aliases": {"zorp": "coffee"}}, "zorp", [], ["office__brew"]),
            ({"overrides": "mine.json"}, "zorp", [], ["office__brew"]),
            ({"extra_stopwords": "coffee"}, "coffee", ["office__brew"], []),
            ({"min_relevance": 1}, "a pot of tea", ["office__brew"], []),
        ],
    )
    async def test_the_cells_settings_govern_the_search(
        self, configured, write, settings, query, before, after
    ):
        write("mine.json", {"office/brew": {"examples": ["I need a zorp"]}})
        for config, expected in [({}, before), ({"mcp-router": settings}, after)]:
            async with configured(config) as client:
                assert await best(client, query) == expected

    async def test_the_phrasebook_can_be_turned_off(self):
        async with MultiSessionClient({"time": unruly("+get_current_time", "+convert_time")}) as c:
            query = "are my overseas colleagues awake yet"
            assert await best(ToolRouter(c, strategy="search"), query) == ["time__get_current_time"]
            assert await best(ToolRouter(c, strategy="search", phrasebook=False), query) == []


class TestAMisspeltRestriction:
    GUESS = "matches no tool. Did you mean 'office/shred_letter'?"

    @pytest.mark.parametrize(
        "options",
        [
            {"exclude_tools": ["shred_leter"]},
            {"exclude_tools": ["office/shrd_*"]},
            {"overrides": {"office__shred_lettre": {"enabled": False}}},
        ],
    )
    async def test_a_router_raises_and_does_not_run_the_tool(self, office_client, options):
        router = ToolRouter(office_client, **options)
        with pytest.raises(InputError, match=self.GUESS):
            await router.list_tools()
        with pytest.raises(InputError, match=self.GUESS):
            await router.select("brew coffee")
        assert "There is no tool" in text(await router.call_tool("shred_letter"))

    @pytest.mark.parametrize(
        "config",
        [
            {"tool-router": {"exclude_tools": ["shred_leter"]}},
            {"mcp-router": {"overrides": {"shred_leter": {"enabled": False}}}},
        ],
    )
    async def test_a_gateway_withholds_the_tool_and_says_so(self, configured, config):
        async with configured(config) as client:
            found = await search(client, "shred a letter")
            refused = await client.call_tool(meta.EXECUTE, {"tool_name": "shred_letter"})
            assert value(await client.call_tool("brew"))["tool"] == "brew"
        assert "office__shred_letter" not in str(found)
        assert text(refused).startswith("There is no tool")
        for said in (found["note"], text(refused)):
            assert f"{self.GUESS} That tool is withheld." in said

    async def test_one_for_a_plainly_absent_tool_only_warns(self, office_client, caplog):
        options = {"exclude_tools": ["send_fax"], "overrides": {"drop_table": {"enabled": False}}}
        assert len(await names(ToolRouter(office_client, **options))) == 5
        assert caplog.messages == [
            "exclude_tools: 'send_fax' matches no tool",
            "overrides: 'drop_table' matches no tool",
        ]


async def test_a_server_is_in_use_while_policy_leaves_it_a_tool(office):
    async with MultiSessionClient({"office": office, "down": unruly("doomed")}) as client:
        for policy, expected in [
            ({"exclude_tools": ["*letter"]}, {"office", "down"}),
            ({"exclude_tools": ["*letter", "b*"]}, {"down"}),
            ({"exclude_tools": ["down/*"]}, {"office"}),
            ({"active_groups": ["office"]}, {"office"}),
            ({"active_groups": []}, set()),
            ({"groups": {"kitchen": ["brew"]}}, {"office"}),
        ]:
            directory = Dispatcher(pool_of(client), Routing(**policy)).directory
            assert directory.open_servers().keys() == expected


async def test_one_debug_line_a_call_and_no_arguments(searching, caplog):
    caplog.set_level(logging.DEBUG, "mcp_router")
    router = searching()
    await search(router, "a private letter")
    await router.call_tool(meta.EXECUTE, {"tool_name": "send_letter", "args": {"to": "private"}})
    await router.call_tool("send_letter", {"to": ["private"]})
    assert [message.split()[:2] for message in caplog.messages] == [
        ["'mcp_search_tools'", "answered"],
        ["'office__send_letter'", "answered"],
        ["'send_letter'", "failed"],
    ]
    assert "private" not in caplog.text
