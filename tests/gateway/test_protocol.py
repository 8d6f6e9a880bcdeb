"""What works against a server directly works through the gateway."""

import asyncio
from contextlib import asynccontextmanager

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.shared.subscriptions import ResourceUpdated

from live import (
    PATIENCE,
    PROPER,
    gateway,
    gateway_on_http,
    gateway_process,
    names,
    real_servers,
    shorten,
    text,
    unruly,
    unruly_on_http,
    until,
    until_logged,
    value,
)
from support import needs_node

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")]
both_eras = pytest.mark.parametrize("mode", ["auto", "legacy"])

NEWEST = {"command": PROPER[0], "args": PROPER[1:], "env": {"EXTRAS": "1"}}


@pytest.fixture
def listing(write):
    def listing(options=None, **servers):
        options = {"strategy": "all"} | (options or {})
        return write("mcp.json", {"mcpServers": servers, "tool-router": options})

    return listing


class User:
    """Answers each question with their name, and remembers what was asked."""

    def __init__(self, name="Ada", folder=None):
        self.name, self.folder, self.asked = name, folder, []
        self.callbacks = {"elicitation_callback": self.answer}
        if folder:
            self.callbacks["list_roots_callback"] = self.roots

    async def answer(self, context, params):
        self.asked.append(params.model_dump(exclude={"meta", "elicitation_id"}))
        content = {"name": self.name} if params.mode == "form" else None
        return types.ElicitResult(action="accept", content=content)

    async def roots(self, context):
        return types.ListRootsResult(roots=[types.Root(uri=self.folder.as_uri(), name="project")])


async def tour(client, user):
    """All that server-everything shows a client, with the gateway's prefix taken off."""

    def bare(items):
        named = {item.name.removeprefix("everything__"): item for item in items}
        return {name: item.model_dump(exclude={"name"}) for name, item in named.items()}

    async def call(name, /, **arguments):
        result = await client.call_tool(name, arguments)
        return result.content, result.structured_content, result.is_error

    async def complete(ref, name, typed, **known):
        return (await client.complete(ref, {"name": name, "value": typed}, known)).completion

    async def read(uri):
        """A dynamic resource ends with the time of day."""
        [contents] = (await client.read_resource(uri)).contents
        return contents.uri, contents.mime_type, getattr(contents, "text", "").split(" at ")[0]

    resources = (await client.list_resources()).resources
    templates = (await client.list_resource_templates()).resource_templates
    links = (await call("get-resource-links", count=2))[0][1:]
    [made], *_ = await call("gzip-file-as-resource", data="data:,hi", name="hi.gz")
    team = types.PromptReference(name="completable-prompt")
    template = types.ResourceTemplateReference(uri=templates[0].uri_template)
    with pytest.raises(MCPError) as refusal:
        await client.get_prompt("args-prompt", {})
    return {
        "tools": bare((await client.list_tools()).tools),
        "calls": [
            await call("get-sum", a=1, b=2),
            await call("get-tiny-image"),
            await call("get-structured-content", location="Chicago"),
            await call("trigger-elicitation-request"),
            await call("trigger-url-elicitation", url="https://example.com/", elicitationId="1"),
        ],
        "questions": user.asked,
        "roots": user.folder and await call("get-roots-list"),
        "prompts": bare((await client.list_prompts()).prompts),
        "prompt": (await client.get_prompt("args-prompt", {"city": "Oslo"})).messages,
        "refusal": refusal.value.error,
        "resources": (resources, templates),
        "reads": [await read(each.uri) for each in (resources[0], *links, made)],
        "completions": [
            await complete(team, "department", "E"),
            await complete(team, "name", "", department="Sales"),
            await complete(template, "resourceId", "1"),
        ],
    }


@needs_node
@both_eras
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_server_everything_is_the_same_through_the_gateway(
    listing, tmp_path, transport, mode
):
    entry = real_servers(tmp_path)["everything"]
    folder = tmp_path if transport == "stdio" else None  # shared servers get no client's roots

    @asynccontextmanager
    async def through(**options):
        config = listing(everything=entry)
        if transport == "stdio":
            async with gateway_process(config, mode=mode, **options) as client:
                yield client
        else:
            async with gateway_on_http(config) as url, Client(url, mode=mode, **options) as client:
                yield client

    user = User(folder=folder)
    async with Client(StdioServerParameters(**entry), mode="legacy", **user.callbacks) as client:
        wanted = await tour(client, user)
    user = User(folder=folder)
    async with through(**user.callbacks) as client:
        assert (client.protocol_version == "2026-07-28") == (mode == "auto")
        got = await tour(client, user)
    del wanted["tools"]["simulate-research-query"]  # it requires tasks
    if mode == "auto":  # the newest revision has no such field
        for tool in wanted["tools"].values():
            tool["execution"] = None
    assert len(wanted["questions"]) == 2
    assert got == wanted


class TestRoots:
    @needs_node
    @both_eras
    async def test_server_filesystem_works_from_the_clients_roots(self, listing, write, mode):
        first, second = write("one/note.txt", "first"), write("two/note.txt", "second")
        given = real_servers(second.parent)["filesystem"]
        config = listing(free=given | {"args": given["args"][:1]}, given=given)
        user = User(folder=first.parent)

        async def read(server, file):
            return await client.call_tool(f"{server}__read_text_file", {"path": str(file)})

        async with gateway(config, mode=mode, **user.callbacks) as client:
            assert text(await read("free", first)) == "first"
            assert (await read("free", second)).is_error
            assert (await read("given", first)).is_error  # the entry's own folder stands
            assert text(await read("given", second)) == "second"
            user.folder = second.parent
            assert text(await read("free", second)) == "second"
            assert (await read("free", first)).is_error

    async def test_servers_are_told_only_what_the_client_can_do(self, listing):
        async with gateway(listing(s=unruly())) as client:
            assert value(await client.call_tool("log"))["capabilities"] == {}


class TestQuestions:
    @both_eras
    async def test_a_newer_servers_questions_reach_a_client_of_either_era(
        self, listing, tmp_path, mode
    ):
        user = User(folder=tmp_path)
        async with gateway(listing(s=NEWEST), mode=mode, **user.callbacks) as client:
            answers = value(await client.call_tool("confirm"))
        assert answers == [{"name": "Ada"}, "project", "round one"]

    async def test_waiting_for_the_user_is_not_timed_and_the_tool_runs_once(self, listing):
        config = listing({"call_timeout": 0.5}, s=unruly("extras"))
        async with gateway(config, **User().callbacks) as client:
            session = client.session
            asked = await session.call_tool("ask", allow_input_required=True)
            await anyio.sleep(1)  # to outlast the timeout
            [key] = asked.input_requests
            resumed = {
                "input_responses": {key: types.ElicitResult(action="decline")},
                "request_state": asked.request_state,
            }
            with pytest.raises(MCPError, match="No such request"):
                await session.call_tool("log", **resumed)
            assert value(await session.call_tool("ask", **resumed)) == {"action": "decline"}
            with pytest.raises(MCPError, match="No such request"):
                await session.call_tool("ask", **resumed)

    async def test_a_call_that_is_left_waiting_expires(self, listing, monkeypatch):
        shorten(monkeypatch, parked=0.05)
        async with gateway(listing(s=unruly("extras")), **User().callbacks) as client:
            asked = await client.session.call_tool("ask", allow_input_required=True)
            await until_logged(client, "cancelled")
            with pytest.raises(MCPError, match="it may have expired"):
                await client.session.call_tool("ask", request_state=asked.request_state)


class TestAQuestionGoesOnlyToTheClientWhoseCallRaisedIt:
    @pytest.fixture(autouse=True)
    def _users(self):
        self.one, self.other = User("one"), User("other")

    @asynccontextmanager
    async def clients(self, config, mode):
        """Each user's client of one gateway, and a third that answers no question."""
        async with (
            gateway_on_http(config) as url,
            Client(url, mode=mode, **self.one.callbacks) as first,
            Client(url, mode=mode, **self.other.callbacks) as second,
            Client(url, mode=mode) as silent,
        ):
            await silent.call_tool("sabotage", {"crowd": 2})
            yield first, second, silent

    @staticmethod
    async def ask(client, message, gathered=False):
        answer = await client.call_tool("s__ask", {"message": message, "gathered": gathered})
        return value(answer).get("content")

    def asked(self):
        return [{each["message"] for each in user.asked} for user in (self.one, self.other)]

    @both_eras
    async def test_over_http_it_comes_on_its_own_calls_stream(self, listing, mode):
        with unruly_on_http("extras") as web:
            async with self.clients(listing(s=web), mode) as (first, second, silent):
                both = self.ask(first, "a", gathered=True), self.ask(second, "b", gathered=True)
                assert await asyncio.gather(*both) == [{"name": "one"}, {"name": "other"}]
                assert await self.ask(silent, "c") is None
        assert self.asked() == [{"a"}, {"b"}]

    @both_eras
    async def test_on_stdio_it_waits_until_the_other_call_is_ruled_out(self, listing, mode):
        async with self.clients(listing(s=unruly("extras")), mode) as (first, second, silent):
            held = asyncio.create_task(second.call_tool("gather"))
            await until_logged(silent, "called", "gather")
            answer = asyncio.create_task(self.ask(first, "d"))
            await until_logged(silent, "asked", "d")
            assert self.asked() == [set(), set()]
            await asyncio.gather(silent.call_tool("gather"), held)
            assert await answer == {"name": "one"}
        assert self.asked() == [{"d"}, set()]

    async def test_where_that_never_happens_it_is_refused(self, listing, monkeypatch):
        shorten(monkeypatch, doubt=0.2)
        async with self.clients(listing(s=unruly("extras")), "auto") as (first, second, _):
            both = self.ask(first, "e", gathered=True), self.ask(second, "f", gathered=True)
            assert (await asyncio.gather(*both)).count(None) >= 1
        of_one, of_other = self.asked()
        assert of_one <= {"e"}
        assert of_other <= {"f"}


@both_eras
async def test_meta_and_errors_pass(listing, mode):
    error = {"code": -32050, "message": "over quota", "data": {"wait": 3}}

    def executed(arguments):
        return client.call_tool("mcp_execute_tool", {"tool_name": "fail", "args": arguments})

    async with gateway(listing({"strategy": "search"}, s=unruly("extras")), mode=mode) as client:
        call = {"tool_name": "meta"}
        meta = value(await client.call_tool("mcp_execute_tool", call, meta={"trace": [1]}))
        assert meta.keys() == {"trace", "progressToken"}
        assert meta["trace"] == [1]
        assert '{"code":-32050,"data":{"wait":3}}' in text(await executed(error))
        with pytest.raises(MCPError) as raised:
            await client.call_tool("s__fail", error)
        assert raised.value.error.model_dump() == error


@both_eras
async def test_only_an_older_client_gets_the_error_that_asks_to_open_a_url(listing, mode):
    page = {"mode": "url", "message": "Agree", "url": "https://example.com/", "elicitationId": "1"}
    consent = {"code": -32042, "message": "consent", "data": {"elicitations": [page]}}
    config = listing({"strategy": "search"}, s=unruly("extras", "offering"))
    calls = {"s__fail": consent, "mcp_execute_tool": {"tool_name": "fail", "args": consent}}
    async with gateway(config, mode=mode) as client:
        for name, arguments in calls.items():
            if mode == "legacy":
                with pytest.raises(MCPError) as raised:
                    await client.call_tool(name, arguments)
                assert raised.value.error.model_dump() == consent
            else:
                result = await client.call_tool(name, arguments)
                assert (result.is_error, page["url"] in text(result)) == (True, True)
        await client.call_tool("sabotage", {"prompt": {"error": consent}})
        with pytest.raises(MCPError) as raised:
            await client.get_prompt("greet")
    code = -32042 if mode == "legacy" else types.INTERNAL_ERROR
    assert raised.value.error.model_dump() == consent | {"code": code}


class TestPromptsAndResources:
    @pytest.mark.parametrize("lazy", [False, True])
    async def test_two_servers_with_the_same_names_lose_none(self, listing, lazy):
        config = listing(
            {"lazy": lazy}, a=unruly("offering", WHO="a"), b=unruly("offering", WHO="b")
        )

        async def prompt(name):
            return (await client.get_prompt(name)).messages[0].content.text

        async def read(uri):
            [contents] = (await client.read_resource(uri)).contents
            assert contents.uri == uri
            return contents.text

        async def follow(server, uri):
            link = {"type": "resource_link", "uri": uri, "name": "link"}
            result = await client.call_tool(f"{server}__rich", {"content": [link]})
            return await read(result.content[0].uri)

        for _ in range(1 + lazy):
            async with gateway(config, validate_tool_results=False) as client:
                listed = [each.name for each in (await client.list_prompts()).prompts]
                assert listed == ["a__greet", "a__only_a", "b__greet", "b__only_b"]
                assert [await prompt(name) for name in ("a__greet", "only_b")] == ["a", "b"]
                with pytest.raises(MCPError, match="Use one of: a__greet, b__greet"):
                    await prompt("greet")
                greet, typed = types.PromptReference(name="a__greet"), {"name": "x", "value": ""}
                assert (await client.complete(greet, typed)).completion.values == []
                uris = [each.uri for each in (await client.list_resources()).resources]
                assert uris == ["note://1", "mcp-router:b/note://1"]
                assert [await read(uri) for uri in uris] == ["a", "b"]
                assert [await follow("b", uri) for uri in ("note://1", "unlisted:1")] == ["b", "b"]
                assert await follow("a", "unlisted:1") == "a"
                with pytest.raises(MCPError, match="No server has"):
                    await read("unknown:1")

    async def test_a_server_that_policy_shuts_out_offers_none(self, listing):
        config = listing({"active_groups": ["a"]}, a=unruly(), b=unruly("offering", WHO="b"))
        async with gateway(config) as client:
            assert (await client.list_prompts()).prompts == []
            assert (await client.list_resources()).resources == []
            for uri in ("note://1", "mcp-router:b/note://1"):
                with pytest.raises(MCPError, match="No server has"):
                    await client.read_resource(uri)

    @needs_node
    async def test_an_older_subscriber_hears_of_an_older_servers_updates(self, listing, tmp_path):
        told, uri = [], "demo://resource/dynamic/text/1"

        async def on_message(message):
            if isinstance(message, types.ResourceUpdatedNotification):
                told.append(message.params.uri)

        config = listing(s=real_servers(tmp_path)["everything"])
        async with gateway(config, mode="legacy", message_handler=on_message) as client:
            await client.subscribe_resource(uri)
            await client.call_tool("toggle-subscriber-updates")
            await until(lambda: told)
        assert told[0] == uri

    async def test_a_subscription_outlasts_a_change_to_the_servers_entry(self, listing):
        async def is_reloaded():
            return "more__add" in await names(client)

        async def keep_striking():
            while True:
                await client.call_tool("strike")

        async with (
            gateway(listing(s=NEWEST)) as client,
            client.listen(resource_subscriptions=["clock://now"]) as updates,
        ):
            listing(s=NEWEST | {"env": {"EXTRAS": "changed"}}, more=unruly())
            await until(is_reloaded)
            with anyio.fail_after(PATIENCE):
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(keep_striking)
                    assert await anext(updates) == ResourceUpdated("clock://now")
                    tasks.cancel_scope.cancel()

    async def test_a_newer_subscriber_hears_of_a_newer_servers_updates(self, listing):
        async with (
            gateway(listing(s=NEWEST)) as client,
            client.listen(resource_subscriptions=["clock://now"]) as updates,
        ):
            await client.call_tool("strike")
            with anyio.fail_after(PATIENCE):
                assert await anext(updates) == ResourceUpdated("clock://now")
