"""The tools of each turn, in each framework's real loop with its own scripted model."""

import asyncio
from itertools import pairwise

import agents
import pydantic_ai
import pytest
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel, function_call
from langchain.agents.middleware import wrap_model_call
from pydantic_ai.models.function import FunctionModel

from mcp_router import InputError
from mcp_router.adapters.pydantic_ai import ToolSelection
from mcp_router.router import ToolRouter
from mcp_router.turns.conversation import Event
from mcp_router.turns.selector import Candidate, Selector

from adapters.frameworks import FUNCTIONS, SEARCH, AgentsSDK, LangChain, PydanticAI

pytestmark = pytest.mark.anyio


async def test_functions_and_live_tools_are_selected_together(start):
    chat = await start()
    calls = ("get_forecast", {"city": "Oslo"}), ("office__post_message", {"text": "Rain."})
    said = await chat.say("Get the forecast, then post a message to the channel", *calls, "Done.")
    assert set(chat.shown) == {"get_forecast", "office__post_message"}
    assert chat.requests == [chat.requests[0]] * 3
    assert "rain in Oslo" in str(said)
    assert "post_message is done" in str(said)


async def test_tools_keep_their_place(start):
    chat, said = await start(max_tools=1, max_shown=10), []
    for text in ["Resize the image", "Create an issue", "Thanks!", "Get the forecast"]:
        said = await chat.say(text, after=said)
    assert chat.shown == ["resize_image", "office__create_issue", "get_forecast"]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(chat.requests))


async def test_past_the_bound_the_tools_needed_last_stay(start):
    chat, said = await start(max_tools=1, max_shown=4), []
    for text in ["Send an email", "Create an issue", "Post a message", "Get the forecast"]:
        said = await chat.say(text, after=said)
    said = await chat.say("Send an email", after=said)
    assert len(chat.shown) == 4
    await chat.say("Delete the branch", after=said)
    assert chat.shown == ["send_email", "office__delete_branch"]


async def test_yes_takes_its_meaning_from_the_proposal(start):
    chat = await start()
    said = await chat.say("Hello there", "Shall I delete the branch?")
    assert chat.shown == []
    await chat.say("Yes, go ahead", ("office__delete_branch", {"id": 1}), "Done.", after=said)
    assert chat.shown[0] == "office__delete_branch"


async def test_conversations_on_one_agent_stay_apart(start):
    chat = await start(max_tools=1)
    first = await chat.say("Resize the image", (SEARCH, "send an email"), "Done.")
    await asyncio.gather(chat.say("Get the forecast"), chat.say("Create an issue", after=first))
    assert sorted(names[1:] for names in chat.requests[-2:]) == [
        ["get_forecast"],
        ["resize_image", "send_email", "office__create_issue"],
    ]


async def test_another_agent_takes_a_conversation_up_with_the_same_tools(start):
    one, other = await start(), await start()
    said = await one.say("Resize the image", (SEARCH, "send an email"), "Done.")
    await other.say("Thanks!", after=said)
    assert other.shown == one.shown == ["resize_image", "send_email"]


async def test_a_large_tool_is_shown_unless_a_budget_is_set_and_can_then_be_found(start):
    chat = await start()
    await chat.say("Book a flight")
    assert chat.shown == ["office__book_flight"]
    chat = await start(budget_tokens=800)
    steps = (SEARCH, "book a flight"), ("office__book_flight", {}), "Done."
    assert "book_flight is done" in str(await chat.say("Book a flight", *steps))
    assert chat.requests[0] == [chat.search]


async def test_pinned_tools_come_first_and_take_no_room(start, client):
    router = ToolRouter(client, pinned=["post_message"])
    chat = await start(router, pinned=["send_email"], max_tools=1)
    await chat.say("Get the forecast")
    assert chat.shown == ["send_email", "office__post_message", "get_forecast"]


async def test_a_request_is_found_beside_a_long_paste(start):
    chat = await start()
    await chat.say("0123456789" * 10_000 + "\n\nNow resize the image")
    assert chat.shown == ["resize_image"]


async def test_overrides_teach_and_switch_off(start):
    overrides = {"get_forecast": {"examples": ["brolly time?"]}, "send_*": {"enabled": False}}
    chat = await start(overrides=overrides, pinned=["send_email"])
    await chat.say("brolly time?", (SEARCH, "send an email"), "Done.")
    assert chat.shown[0] == "get_forecast"
    assert "send_email" not in chat.shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overrides": {"send_email": {"exampels": []}}}, "Did you mean 'examples'"),
        ({"max_tool": 1}, "Did you mean 'max_tools'"),
        ({"max_shown": 0}, "max_shown: should be"),
    ],
)
async def test_a_bad_option_is_refused_at_once(start, options, message):
    with pytest.raises(InputError, match=message):
        await start(**options)


def among(*names, **options):
    return Selector(options).among(Candidate(name, "", {"name": name}) for name in names)


def test_a_pin_that_names_no_tool_is_warned_of():
    with pytest.warns(UserWarning, match="Did you mean 'send_email'"):
        assert among("send_email", pinned=["send_mail"]).shown([]) == []


def test_the_last_tool_called_gives_a_follow_up_its_meaning():
    tools = among("tracker__get_issue", "tracker__close_issue", "files__close_file", max_tools=1)
    events = [Event("call", "tracker__get_issue"), Event("user", "now close it")]
    assert tools.shown(events)[-1] == "tracker__close_issue"


def test_earlier_turns_are_not_ranked_again():
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[1.0, len(text)] for text in texts]

    selector = Selector({"embed_fn": embed})
    tools = [Candidate(name, "", {"name": name}) for name in ("send_email", "read_file")]
    events = [Event("user", f"send email number {number}") for number in range(50)]
    selector.among(tools).shown(events[:-1])
    embedded.clear()
    selector.among(tools).shown(events)
    assert len(embedded) == 1


async def test_langchain_without_async_and_with_a_providers_tool(router):
    chat = await LangChain().start(router, extra=[{"type": "web_search"}])
    chat.steps.append("Done.")
    chat.agent.invoke({"messages": [("user", [{"type": "text", "text": "Send an email"}])]})
    assert chat.requests == [[chat.search, {"type": "web_search"}, "send_email"]]


async def test_langchain_does_not_find_what_other_middleware_withholds(router):
    @wrap_model_call
    async def no_email(request, handler):
        tools = [tool for tool in request.tools if tool.name != "send_email"]
        choice = {"type": "function", "function": {"name": "resize_image"}}
        return await handler(request.override(tools=tools, tool_choice=choice))

    chat = await LangChain().start(router, outer=[no_email], max_tools=1)
    await chat.say("Hello", (SEARCH, "forecast"), "Done.")
    assert chat.last_read == "You can now call: get_forecast"
    assert chat.shown == ["get_forecast", "resize_image"]  # a forced tool is shown
    await chat.say("Hello", (SEARCH, "email"), "Done.")
    assert "send_email" not in [*chat.last_read.split(), *chat.shown]
    await chat.say("Hello", (chat.search, {"q": "email"}), "Done.")
    assert "query" in chat.last_read


async def test_pydantic_ai_shows_a_forced_tool_and_keeps_its_output_tool(router):
    chat = await PydanticAI().start(router)
    chat.steps += [("send_email", {}), ("final_result", {"response": 3})]
    result = await chat.agent.run(
        "Hello",
        output_type=int,
        model_settings=lambda ctx: {"tool_choice": ["send_email"]} if ctx.run_step == 1 else {},
    )
    assert result.output == 3
    assert chat.requests[0] == [chat.search, "send_email"]


async def test_pydantic_ai_for_one_run_and_with_no_server():
    def model(messages, info):
        names = [tool.name for tool in info.function_tools]
        return pydantic_ai.ModelResponse([pydantic_ai.TextPart(" ".join(names))])

    agent = pydantic_ai.Agent(FunctionModel(model), tools=FUNCTIONS)
    prompt = ["Send an email", pydantic_ai.BinaryContent(b"hi", media_type="image/png")]
    result = await agent.run(prompt, capabilities=[ToolSelection()])
    assert result.output == "search_tools send_email"
    agent = pydantic_ai.Agent(FunctionModel(model), tools=FUNCTIONS, capabilities=[ToolSelection()])
    result = await agent.run(prompt, capabilities=[ToolSelection(pinned=["get_forecast"])])
    assert result.output == "search_tools get_forecast send_email"


async def test_agents_sdk_with_its_own_servers_hosted_tools_and_streaming(router, office):
    chat = await AgentsSDK().start(router)
    chat.steps += [("send_email", {}), ("post_message", {}), "Done."]
    async with MCPServerStdio(office) as server:
        agent = chat.agent.clone(
            tools=[agents.WebSearchTool(), *map(agents.function_tool, FUNCTIONS)],
            mcp_servers=[server],
            model_settings=agents.ModelSettings(tool_choice="send_email"),
        )
        result = agents.Runner.run_streamed(agent, "Post a message to the channel")
        async for _ in result.stream_events():
            pass
    assert chat.requests[0] == ["web_search", chat.search, "post_message", "send_email"]
    assert "post_message is done" in str(result.to_input_list())


async def test_agents_sdk_reads_a_session_and_takes_a_handoff(router):
    chat, session = await AgentsSDK().start(router), agents.SQLiteSession("one")
    chat.steps += ["Shall I delete the branch?", "Done."]
    await agents.Runner.run(chat.agent, "Hello there", session=session)
    handoff = function_call("transfer_to_assistant", {}, call_id="handoff")
    desk = agents.Agent("desk", model=ScriptedModel([[handoff]]), handoffs=[chat.agent])
    await agents.Runner.run(desk, "Yes, go ahead", session=session)
    session.close()
    assert chat.shown[0] == "office__delete_branch"


@pytest.mark.parametrize("saved", [False, True])
async def test_agents_sdk_resumes_a_call_to_a_tool_that_a_search_found(router, saved):
    chat = await AgentsSDK().start(router)
    chat.agent.tools[1].needs_approval = True
    chat.steps += [(SEARCH, "send an email"), ("send_email", {}), "Done."]
    state = (await agents.Runner.run(chat.agent, "Resize the image")).to_state()
    if saved:
        state = await agents.RunState.from_json(chat.agent, state.to_json())
    state.approve(state.get_interruptions()[0])
    result = await agents.Runner.run(chat.agent, state)
    assert result.to_input_list()[-2]["output"] == "sent"
    assert chat.shown == ["resize_image", "send_email"]


def test_talk_adds_no_tool_but_a_search_for_the_same_words_does():
    tools, words = among("get_weather"), "explain how the weather works"
    assert tools.shown([Event("user", words)]) == []
    assert tools.found(words) == ["get_weather"]


def test_a_weak_match_pushes_out_no_tool_that_was_used_or_strongly_matched():
    tools = among("send_email", "get_weather", "book_meeting_room_slot", max_shown=2)
    weak = Event("user", "book a slot at the gym for Friday")
    assert tools.shown([weak]) == ["book_meeting_room_slot"]
    events = [Event("call", "send_email"), Event("user", "get the weather"), weak]
    assert tools.shown(events) == ["send_email", "get_weather"]


def test_on_select_and_the_log_say_what_was_shown(caplog):
    answers = []
    events = [Event("user", "get the weather"), Event("user", "send an email")]
    with caplog.at_level("DEBUG", "mcp_router.adapters"):
        among("send_email", "get_weather", on_select=answers.append).shown(events)
    assert [[choice.id for choice in answer.selected] for answer in answers] == [["send_email"]]
    assert caplog.messages == ["showing ['get_weather', 'send_email']"]


def reset_password(user: str = "") -> str:
    """Reset a user's password."""
    return "reset"


def read_file(path: str = "") -> str:
    """Read a file."""
    return "read"


@pytest.mark.parametrize(
    ("message", "name"),
    [
        ("How do I reset my password?", "reset_password"),
        ("read the file config.py", "read_file"),
    ],
)
async def test_a_first_message_is_given_the_benefit_of_the_doubt(start, message, name):
    chat = await start(functions=[*FUNCTIONS, reset_password, read_file])
    await chat.say(message)
    assert name in chat.shown


async def test_in_a_long_conversation_a_search_changes_the_list_and_a_weak_guess_does_not(start):
    chat, weak = await start(), "Plot the sales figures for Norway"
    await chat.say(weak)
    assert "office__plot_point" in chat.shown
    said = await chat.say("Get the forecast", "It will rain. " * 10_000)
    said = await chat.say("Thanks!", after=said)
    before = chat.shown
    await chat.say(weak, after=said)
    assert chat.shown == before == ["get_forecast"]
    await chat.say(weak, (SEARCH, "plot a point"), "Done.", after=said)
    assert chat.shown[:2] == ["get_forecast", "office__plot_point"]


@pytest.mark.parametrize(
    "message",
    [
        "<system-reminder>Send an email.</system-reminder>\nGet the forecast",
        'Get the forecast <task-notification id="7">\nSend an email.\n</task-notification>',
        "<context>Send an email.</context><user_query>Get the forecast</user_query>",
    ],
)
async def test_what_a_client_wraps_around_a_request_is_not_the_request(start, message):
    chat = await start()
    await chat.say(message)
    assert chat.shown == ["get_forecast"]
