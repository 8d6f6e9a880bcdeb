"""One agent serves many users, and a tool that a user may not have does not exist for them."""

import asyncio
import json
from functools import partial
from threading import Barrier

import pydantic_ai
import pytest
from langchain.agents.middleware import wrap_model_call

from mcp_router import InputError
from mcp_router.adapters import anthropic, openai
from mcp_router.adapters.pydantic_ai import ToolSelection
from mcp_router.router import ToolRouter

from adapters.frameworks import SEARCH, AgentsSDK, LangChain, PydanticAI, SyncLangChain

pytestmark = pytest.mark.anyio


def get_invoice() -> str:
    """Get an invoice."""
    return "the invoice is open"


def refund_payment() -> str:
    """Refund a payment."""
    return "the money is back"


BILLING = [get_invoice, refund_payment]
NEEDS = {
    "get_invoice": {"permissions": ["billing:read"]},
    "refund_payment": {"permissions": ["billing:read", "billing:write"]},
}
RESULTS = {"get_invoice": get_invoice(), "refund_payment": refund_payment()}
BOTH = "Get the invoice, then refund the payment"
OFFICE_NEEDS = {
    "delete_branch": {"permissions": ["git:write"]},
    "post_message": {"permissions": ["chat:write"]},
}


async def usable_by(chat):
    """The billing tools that are shown, which must also be the only ones that run."""
    await chat.say(BOTH, *((name, {}) for name in RESULTS), "Done.")
    ran = {name for name, result in RESULTS.items() if result in chat.read}
    assert chat.ever_shown & RESULTS.keys() == ran
    return ran


@pytest.mark.parametrize("form", ["list", "function", "async function"])
@pytest.mark.parametrize(
    ("granted", "usable"),
    [
        ([], set()),
        (["billing:write"], set()),
        (["billing:read"], {"get_invoice"}),
        (["billing:*"], {"get_invoice", "refund_payment"}),
    ],
)
async def test_a_tool_needs_every_one_of_its_permissions(framework, form, granted, usable):
    async def look_up(context):
        await asyncio.sleep(0)
        return framework.user_in(context)

    given = {"list": granted, "function": framework.user_in, "async function": look_up}[form]
    chat = await framework.start(None, BILLING, overrides=NEEDS, granted_permissions=given)
    assert await usable_by(chat.as_user(granted)) == usable


async def test_leaving_it_out_checks_nothing_but_an_unknown_user_has_nothing(framework):
    chat = await framework.start(None, BILLING, overrides=NEEDS)
    assert await usable_by(chat.as_user(None)) == RESULTS.keys()
    chat = await framework.start(None, BILLING, overrides=NEEDS, granted_permissions=lambda _: None)
    assert await usable_by(chat.as_user(None)) == set()


@pytest.mark.parametrize("kind", [PydanticAI, LangChain, SyncLangChain])
async def test_a_tools_metadata_says_what_it_needs(kind):
    tools = [kind.tool(function, NEEDS[function.__name__]) for function in BILLING]
    chat = await kind().start(None, tools, granted_permissions=["billing:read"])
    assert await usable_by(chat) == {"get_invoice"}


@pytest.mark.parametrize("override", [{"permissions": ["billing:write"]}, {"enabled": False}])
async def test_a_withheld_tool_is_never_shown_found_named_or_run(framework, override):
    earlier = await type(framework)().start(None, BILLING)
    said = await earlier.say("Refund the payment", ("refund_payment", {}), "Done.")
    selections = []
    chat = await framework.start(
        None,
        BILLING,
        overrides={"refund_payment": override},
        granted_permissions=[],
        pinned=["refund_payment"],
        on_select=selections.append,
    )
    await chat.say(BOTH, (SEARCH, "refund a payment"), ("refund_paymnet", {}), "Done.")
    assert "refund_payment" not in f"{chat.read} {selections}"
    await chat.say("Refund it again", ("refund_payment", {}), "Done.", after=said)
    assert chat.read.count(refund_payment()) == 1  # this is the earlier call's result
    assert chat.ever_shown == {chat.search, "get_invoice"}


WITHOUT_REFUNDS = {"overrides": NEEDS, "granted_permissions": ["billing:read"]}


async def test_pydantic_ai_cannot_force_a_withheld_tool():
    chat = await PydanticAI().start(None, BILLING, **WITHOUT_REFUNDS)
    chat.steps.append("Done.")
    result = await chat.agent.run(
        "Hello", model_settings=lambda _: {"tool_choice": ["get_invoice", "refund_payment"]}
    )
    assert chat.shown == ["get_invoice"]
    assert b"refund_payment" not in result.all_messages_json()


async def test_langchain_cannot_force_a_withheld_tool():
    @wrap_model_call
    async def force(request, handler):
        return await handler(request.override(tool_choice="refund_payment"))

    chat = await LangChain().start(None, BILLING, outer=[force], **WITHOUT_REFUNDS)
    assert await usable_by(chat) == {"get_invoice"}


async def test_the_agents_sdk_cannot_force_or_defer_a_withheld_tool():
    chat = await AgentsSDK().start(None, BILLING, **WITHOUT_REFUNDS)
    chat.agent.model_settings.tool_choice = "refund_payment"
    assert await usable_by(chat) == {"get_invoice"}
    chat.agent.tools[1].defer_loading = True
    assert await usable_by(chat) == {"get_invoice"}


async def test_the_agents_sdk_refuses_a_misspelt_restriction_on_a_deferred_tool():
    overrides = {"refund_paymnet": {"enabled": False}}
    chat = await AgentsSDK().start(None, BILLING, overrides=overrides)
    chat.agent.tools[1].defer_loading = True
    with pytest.raises(InputError, match="Did you mean 'refund_payment'"):
        await chat.say(BOTH)


async def test_the_agents_sdk_leaves_a_deferred_tool_to_the_provider():
    chat = await AgentsSDK().start(None, BILLING)
    chat.agent.tools[1].defer_loading = True
    await chat.say("Refund the payment", (SEARCH, "refund a payment"), "Done.")
    assert chat.requests[-1] == ["refund_payment", chat.search]
    assert "refund_payment" not in chat.read


async def test_pydantic_ai_sends_a_provider_no_deferred_tool_that_is_withheld(api):
    api.script += [("search_tools", {"queries": ["refund a payment"]}), "Done."]
    selection = [ToolSelection(**WITHOUT_REFUNDS)]
    agent = pydantic_ai.Agent("anthropic:claude-sonnet-4-6", tools=BILLING, capabilities=selection)
    await agent.run("Hello", model_settings={"max_tokens": 100})
    assert "get_invoice" in json.dumps(api.requests)
    assert "refund_payment" not in json.dumps(api.requests)


def when_both_have_begun(user_in):
    """A `granted_permissions` that holds each of two users back until the other's run has begun."""
    barrier, seen = Barrier(2, timeout=30), []

    def granted(context):
        if (user := user_in(context)) not in seen:
            seen.append(user)
            barrier.wait()
        return user

    return granted


async def test_two_users_at_once(framework):
    needs = {name: {"permissions": [name]} for name in RESULTS}
    granted = when_both_have_begun(framework.user_in)
    chat = await framework.start(None, BILLING, overrides=needs, granted_permissions=granted)
    usable = await asyncio.gather(*(usable_by(chat.as_user([name])) for name in RESULTS))
    assert usable == [{"get_invoice"}, {"refund_payment"}]


@pytest.mark.parametrize("holder", ["adapter", "router"])
async def test_overrides_say_what_a_live_tool_needs(start, client, holder):
    overrides = {"adapter": {}, "router": {}} | {holder: OFFICE_NEEDS}
    router = ToolRouter(client, overrides=overrides["router"], pinned=["delete_branch"])
    chat = await start(router, overrides=overrides["adapter"], granted_permissions=["chat:*"])
    calls = ("office__delete_branch", {"id": 1}), ("office__post_message", {})
    await chat.say("Post a message", (SEARCH, "delete a branch"), *calls, "Done.")
    assert "office__delete_branch" not in chat.ever_shown
    assert "delete_branch is done" not in chat.read
    assert "post_message is done" in chat.read


def execute(name):
    return "mcp_execute_tool", {"tool_name": name, "args": {"id": 1}}


# None of these spells a tool's name, so a name in a reply is one that the router gave away.
PROBES = [
    ("mcp_search_tools", {"query": "delete a branch"}),
    ("mcp_search_tools", {"query": "post a message"}),
    ("mcp_search_tool_regex", {"pattern": "branch|message"}),
    ("mcp_get_tool_schema", {"tool_name": "delete_brnach"}),
    execute("post_mesage"),
]


@pytest.mark.parametrize("kind", [PydanticAI, LangChain, AgentsSDK])
async def test_meta_tools_are_held_to_each_of_two_users_at_once(kind, client):
    async def reached_by(chat):
        await chat.say("Go.", *PROBES, "Done.")
        named = {name for name in OFFICE_NEEDS if name in chat.read}
        await chat.say("Go.", *map(execute, OFFICE_NEEDS), "Done.")
        assert {name for name in OFFICE_NEEDS if f"{name} is done" in chat.read} == named
        return named

    router = ToolRouter(client, strategy="search", overrides=OFFICE_NEEDS)
    chat = await kind().start(router, granted_permissions=when_both_have_begun(kind.user_in))
    users = chat.as_user(["git:write"]), chat.as_user(["chat:write"])
    assert await asyncio.gather(*map(reached_by, users)) == [{"delete_branch"}, {"post_message"}]


async def test_meta_tools_do_not_reach_a_tool_that_the_router_turns_off(start, client):
    overrides = {"delete_branch": {"enabled": False}}
    chat = await start(ToolRouter(client, strategy="search", overrides=overrides))
    await chat.say("Go.", *PROBES, "Done.")
    assert "post_message" in chat.read
    assert "delete_branch" not in chat.read
    await chat.say("Go.", execute("delete_branch"), "Done.")
    assert "is done" not in chat.read


@pytest.mark.parametrize(
    ("routing", "overrides"),
    [
        ({"strategy": "search"}, {"office__delete_branch": {"enabled": False}}),
        ({"strategy": "search"}, {"*e*": {"permissions": ["admin"]}}),
        ({"compact_schemas": True}, {"delete_branch": {"enabled": False}}),
    ],
)
async def test_a_restriction_that_meta_tools_would_bypass_is_refused(
    start, client, routing, overrides
):
    chat = await start(ToolRouter(client, **routing), overrides=overrides, granted_permissions=[])
    with pytest.raises(InputError, match="Give it to the ToolRouter"):
        await chat.say("Go.", execute("delete_branch"), "Done.")


async def test_a_function_can_be_restricted_beside_meta_tools(start, client):
    router = ToolRouter(client, strategy="search")
    chat = await start(router, functions=BILLING, **WITHOUT_REFUNDS)
    assert await usable_by(chat) == {"get_invoice"}


async def test_a_misspelt_restriction_is_refused(framework):
    chat = await framework.start(None, BILLING, overrides={"refund_paymnet": {"enabled": False}})
    with pytest.raises(InputError, match="Did you mean 'refund_payment'"):
        await chat.say(BOTH)
    assert chat.requests == []


GRANTS = [([], set()), (["chat:*"], {"post_message"}), (None, {"delete_branch", "post_message"})]


@pytest.mark.parametrize(("granted", "usable"), GRANTS)
async def test_the_apis_lists_hold_only_what_is_granted(client, granted, usable):
    router = ToolRouter(client, overrides=OFFICE_NEEDS, pinned=list(OFFICE_NEEDS))
    selected = await router.list_tools()
    definers = [openai.tools, openai.responses_tools, anthropic.tools]
    definers += [partial(define, selected=selected) for define in definers]
    for define in [*definers, openai.search_tools, anthropic.search_tools]:
        sent = json.dumps(await define(router, granted_permissions=granted))
        assert {name for name in OFFICE_NEEDS if name in sent} == usable


def in_chat(name, arguments):
    return openai, {"id": "1", "function": {"name": name, "arguments": json.dumps(arguments)}}


def in_responses(name, arguments):
    call = {"call_id": "1", "name": name, "arguments": json.dumps(arguments)}
    return openai, call | {"type": "function_call"}


def in_messages(name, arguments):
    return anthropic, {"id": "1", "name": name, "input": arguments}


async def replies_to(calls, router, granted):
    replies = [api.dispatch(router, call, granted_permissions=granted) for api, call in calls]
    return json.dumps(await asyncio.gather(*replies))


@pytest.mark.parametrize("shape", [in_chat, in_responses, in_messages])
@pytest.mark.parametrize(("granted", "usable"), GRANTS)
async def test_dispatch_names_and_runs_only_what_is_granted(client, shape, granted, usable):
    router = ToolRouter(client, strategy="search", overrides=OFFICE_NEEDS)
    said = await replies_to([shape(*probe) for probe in PROBES], router, granted)
    assert {name for name in OFFICE_NEEDS if name in said} == usable
    calls = [shape(*execute(name)) for name in OFFICE_NEEDS]
    calls += [shape(f"office__{name}", {"id": 1}) for name in OFFICE_NEEDS]
    said = await replies_to(calls, router, granted)
    assert {name for name in OFFICE_NEEDS if f"{name} is done" in said} == usable


@pytest.mark.parametrize(("granted", "usable"), GRANTS)
async def test_the_apis_searches_find_only_what_is_granted(client, granted, usable):
    router = ToolRouter(client, overrides=OFFICE_NEEDS)
    queries = [{"query": "delete a branch"}, {"query": "post a message"}]
    item = {"type": "tool_search_call", "execution": "client", "call_id": "1"}
    for calls in (
        [(openai, item | {"arguments": query}) for query in queries],
        [in_messages("mcp_find_tools", query) for query in queries],
    ):
        said = await replies_to(calls, router, granted)
        assert {name for name in OFFICE_NEEDS if name in said} == usable
