"""One router serves many users, and for each of them a tool that is not granted does not exist."""

import pytest

from mcp_router import InputError, catalog
from mcp_router.common.names import EXECUTE, EXECUTE_READ_ONLY, GET_SCHEMA, SEARCH, SEARCH_REGEX
from mcp_router.router import MultiSessionClient, ToolRouter

from live import routing, text, unruly, until, value

pytestmark = pytest.mark.anyio

NEEDS = {
    "read_letter": {"permissions": ["post:read"]},
    "send_letter": {"permissions": ["post:send"]},
    "shred_letter": {"permissions": ["post:read", "post:destroy"]},
    "book_*": {"permissions": ["rooms"]},
}
READER = {"granted_permissions": ["post:read"]}


def bare(tools):
    return {tool.name.removeprefix("office__") for tool in tools}


@pytest.mark.parametrize(
    ("granted", "expected"),
    [
        (None, {"brew", "book_room", "read_letter", "send_letter", "shred_letter"}),
        ([], {"brew"}),
        ("rooms", {"brew", "book_room"}),
        (["post:read"], {"brew", "read_letter"}),
        (["post:destroy"], {"brew"}),
        (["POST:*"], {"brew", "read_letter", "send_letter", "shred_letter"}),
    ],
)
async def test_a_tool_needs_every_one_of_its_permissions(office_client, granted, expected):
    router, user = ToolRouter(office_client, overrides=NEEDS), {"granted_permissions": granted}
    assert bare(await router.list_tools(**user)) == expected
    for name in ("brew", "book_room", "read_letter", "send_letter", "shred_letter"):
        is_granted = name in expected
        selected = bare(await router.select(name, **user))
        assert (name in selected, selected <= expected) == (is_granted, True)
        called = await router.call_tool(name, {"to": "Ada", "room": "R"}, **user)
        assert called.is_error is not is_granted
        assert (name in router.instructions(**user).lower()) is is_granted


@pytest.mark.parametrize("pinned", [[], ["shred_letter"]])
async def test_no_route_names_a_tool_that_is_not_granted(office_client, pinned):
    options = {"strategy": "search", "read_only_executor": True, "pinned": pinned}
    router = ToolRouter(office_client, overrides=NEEDS, **options)

    async def all_that_is_said(**user):
        said = [router.instructions(**user)]
        for name, arguments in [
            (SEARCH, {"query": "shred a letter"}),
            (SEARCH, {"query": "shred"}),
            (SEARCH, {"query": "*"}),
            (SEARCH, {"query": "", "server": "office"}),
            (SEARCH_REGEX, {"pattern": "."}),
            (GET_SCHEMA, {"tool_name": "shred_leter"}),
            (GET_SCHEMA, {"tool_names": ["brew", "office__shred_leter"]}),
            (EXECUTE, {"tool_name": "shred_leter"}),
            ("shred_leter", {}),
        ]:
            said.append(text(await router.call_tool(name, arguments, **user)))
        said.append(str(await router.select("shred a letter", **user)))
        said.append(str(await router.select("again", used=["office__shred_letter"], **user)))
        return said

    assert [each for each in await all_that_is_said() if "shred_letter" not in each] == []
    assert [each for each in await all_that_is_said(**READER) if "shred_letter" in each] == []
    assert "shred_letter" not in str(await router.list_tools(**READER))


async def test_it_is_refused_as_an_absent_tool_is_and_never_reaches_its_server():
    options = {"strategy": "search", "read_only_executor": True}
    overrides = {"rich": {"permissions": ["admin"]}}
    async with MultiSessionClient({"s": unruly()}) as client:
        guarded = ToolRouter(client, overrides=overrides, **options)
        without = ToolRouter(client, exclude_tools=["rich"], **options)
        for name in ("rich", "s/rich", "s__rich"):
            routes = [(tool, {"tool_name": name}) for tool in (GET_SCHEMA, EXECUTE)]
            for call in [*routes, (EXECUTE_READ_ONLY, {"tool_name": name}), (name, {})]:
                refused = await guarded.call_tool(*call, **READER)
                assert text(refused).startswith("There is no tool")
                assert refused == await without.call_tool(*call)
        assert value(await guarded.call_tool("log"))["called"] == ["log"]


async def test_a_server_with_no_granted_tool_is_never_named(office):
    servers = {"office": office, "vault": unruly("offering")}
    overrides = {"vault/*": {"permissions": ["admin"]}}
    async with routing(servers, strategy="search", overrides=overrides) as router:
        said = [router.instructions(**READER), str(await router.list_tools(**READER))]
        for arguments in ({"query": ""}, {"query": "zorp"}, {"query": "add", "server": "valt"}):
            said.append(text(await router.call_tool(SEARCH, arguments, **READER)))
        assert "vault" in router.instructions()
    assert [each for each in said if "vault" in each] == []


async def test_the_word_on_a_misspelt_restriction_names_no_tool_to_a_user(office_client):
    overrides = {"shred_leter": {"permissions": ["admin"]}}
    router = ToolRouter(office_client, strategy="search", overrides=overrides)
    said = [router.instructions(**READER)]
    for call in [(SEARCH, {"query": "a letter"}), ("absent", {})]:
        said.append(text(await router.call_tool(*call, **READER)))
    assert [each for each in said if "shred" in each] == []
    assert (await router.call_tool("shred_letter", **READER)).is_error
    with pytest.raises(InputError, match="Did you mean 'office/shred_letter'"):
        await router.list_tools(**READER)


async def test_permissions_that_are_no_names_are_refused(office_client):
    with pytest.raises(InputError, match="granted_permissions"):
        await ToolRouter(office_client).call_tool("brew", granted_permissions=True)


class TestOneIndex:
    @pytest.fixture
    def embedded(self):
        """Each text of a tool that `embed` was given."""
        return []

    @pytest.fixture
    def embed(self, embedded):
        def embed(texts):
            embedded.extend(each for each in texts if ":" in each)
            return [[1.0, len(each)] for each in texts]

        return embed

    async def test_twelve_users_in_rotation_share_it(self, embed, embedded, monkeypatch):
        indexed, index = [], catalog.CatalogIndex

        def counting(tools, **options):
            indexed.append(tools)
            return index(tools, **options)

        monkeypatch.setattr(catalog, "CatalogIndex", counting)
        desks = [f"desk_{letter}" for letter in "abcdefghijkl"]
        overrides = {desk: {"permissions": [desk]} for desk in desks}
        server = unruly(*(f"+{desk}" for desk in desks))
        options = {"strategy": "search", "overrides": overrides, "embed_fn": embed}
        async with routing({"s": server}, **options) as router:
            for desk in desks * 2:
                selected = await router.select(desk, granted_permissions=[desk])
                found = await router.call_tool(SEARCH, {"query": desk}, granted_permissions=[desk])
                for said in (str(selected), text(found)):
                    assert [each for each in desks if f"s__{each}" in said] == [desk]
            assert len(indexed) == 1
            assert len(embedded) == len(set(embedded)) == len(indexed[0])

    async def test_a_changed_server_embeds_only_its_changed_tools(self, embed, embedded):
        async with MultiSessionClient({"s": unruly()}) as client:
            router = ToolRouter(client, embed_fn=embed)
            await router.select("bake bread")
            embedded.clear()
            await router.call_tool("grow")
            await until(lambda: len(client.servers["s"].tools) == 9)
            assert "s__bake" in [tool.name for tool in await router.select("bake bread")]
        assert embedded == ["s bake: Bake bread."]
