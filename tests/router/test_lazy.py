import json
import stat
import sys

import psutil
import pytest

from mcp_router.files.storage import config_folder
from mcp_router.router import MultiSessionClient, ToolRouter
from mcp_router.router.client import pool_of

from live import names, text, unruly, until, value

pytestmark = pytest.mark.anyio

SECRET = "s3cret-value"


def saved_files():
    return sorted((config_folder() / "listings").iterdir())


async def states(client):
    async with client:
        return [server.state for server in client.servers.values()]


def lazy(**servers):
    return MultiSessionClient(servers, lazy=True)


async def test_a_server_starts_on_its_first_call_and_no_other_does():
    client = lazy(a=unruly("offering"), b=unruly())
    assert await states(client) == ["ready", "ready"]
    children = psutil.Process().children()
    async with lazy(a=unruly("offering"), b=unruly()) as client:
        router = ToolRouter(client, strategy="search")
        found = value(await router.call_tool("mcp_search_tools", {"query": "add two numbers"}))
        assert "unavailable" not in found
        assert found["tools"][0]["name"] == "a__add"
        assert pool_of(client).by_name["a"].instructions == "Add before you multiply."
        assert psutil.Process().children() == children
        assert value(await router.call_tool("b__add", {"a": 1, "b": 2})) == 3
        assert [server.state for server in client.servers.values()] == ["idle", "ready"]


async def test_the_listing_is_refreshed_and_a_tool_that_has_gone_is_not_called():
    async with lazy(s=unruly()) as client:
        await ToolRouter(client).call_tool("grow")
        await until(lambda: len(client.servers["s"].tools) == 9)
    async with lazy(s=unruly()) as client:
        router = ToolRouter(client)
        assert "s__bake" in await names(router)
        assert "has changed or gone" in text(await router.call_tool("bake"))
        assert "s__bake" not in await names(router)
    assert "bake" not in saved_files()[0].read_text()


async def test_an_exclusion_applies_to_a_saved_listing():
    await states(lazy(s=unruly()))
    async with lazy(s=unruly() | {"excludeTools": ["add"]}) as client:
        assert client.servers["s"].state == "idle"
        assert "s__add" not in await names(ToolRouter(client))


async def test_another_entry_list_or_project_is_not_served_the_listing(write, monkeypatch):
    def listed_in(name, entry):
        document = {"mcpServers": {"s": entry}, "tool-router": {"lazy": True}}
        return MultiSessionClient.from_config(write(name, document))

    async def state_in(project, name, entry):
        monkeypatch.chdir(write(f"{project}/data", "").parent)
        return (await states(listed_in(name, entry)))[0]

    assert await state_in("one", "a.json", unruly()) == "ready"
    assert await state_in("two", "a.json", unruly()) == "idle"
    assert await state_in("one", "b.json", unruly()) == "ready"
    assert await state_in("one", "a.json", unruly(WHO="another")) == "ready"
    assert await state_in("one", "a.json", unruly("data")) == "ready"
    assert await state_in("two", "a.json", unruly("data")) == "ready"
    assert await state_in("one", "a.json", unruly("data")) == "idle"


async def test_the_file_is_private_and_holds_no_secret_though_the_listing_does():
    entry = unruly("offering", SECRET=SECRET, WHO="a")
    await states(lazy(s=entry))
    [file] = saved_files()
    assert SECRET not in file.read_text()
    assert sys.platform == "win32" or stat.S_IMODE(file.stat().st_mode) == 0o600
    async with lazy(s=entry) as client:
        assert pool_of(client).by_name["s"].listing.resources[0].name == f"a {SECRET}"


@pytest.mark.parametrize(
    "content", ["", "[]", '{"format": 2, "listing": {}}', '{"format": 1, "listing": {"tools": 1}}']
)
async def test_a_file_that_cannot_be_used_is_replaced(content):
    await states(lazy(s=unruly()))
    [file] = saved_files()
    file.write_text(content)
    assert await states(lazy(s=unruly())) == ["ready"]
    assert len(json.loads(file.read_text())["listing"]["tools"]) == 8


async def test_a_folder_that_cannot_be_written_costs_a_warning(caplog):
    config_folder().write_text("")
    assert await states(lazy(s=unruly())) == ["ready"]
    assert "its listing is not saved" in caplog.text


async def test_a_client_that_is_not_lazy_stores_nothing():
    assert await states(MultiSessionClient({"s": unruly()})) == ["ready"]
    assert not config_folder().exists()
