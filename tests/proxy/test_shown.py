"""What the model is shown."""

import json

import httpx2
import openai
import pytest
from proxy import clients

from .clients import OPENCODE, SERVERS, TOOLS, functions, tools_of
from .running import User, made, request, running, said
from .scripted import DONE, SEARCH, call, chunk, says, search, streams

FORECAST = "Get the weather forecast for Oslo."
REFUND = "Refund the Stripe payment."
# Each hints at a tool. There are several, so that no test hangs on the relevance of one.
HINTS = [
    "Give the customer a discount coupon for the trouble with the late delivery.",
    "Cancel it, or refund them, or maybe give a coupon.",
    "Any storm on the way?",
    "The deployment needs more room.",
    "Is the pollen bad?",
    "Suspend him.",
    "stripe_refund_payment",
]
LONG = [said("user", "Hello."), *made(call("read"), "x = 1\n" * 40_000), said("assistant", "Done.")]
STYLES = {
    "opencode": (OPENCODE, "{server}_{tool}"),
    "opencode, with hyphens": (OPENCODE, "my-{server}_{tool}"),
    "Copilot CLI": (clients.COPILOT, "{server}-{tool}"),
    "Copilot CLI, with hyphens": (clients.COPILOT, "{server}-mcp-server-{tool}"),
    "Claude Code": (clients.CLAUDE_CODE, "mcp__{server}__{tool}"),
    "Hermes": (clients.HERMES, "mcp_{server}_{tool}"),
    "Goose": (clients.GOOSE, "{server}__{tool}"),
    "Goose, with a plain tool": (clients.GOOSE | {"load": "Load a skill."}, "{server}__{tool}"),
    "Cline": (clients.CLINE, "mcp--{server}--{tool}"),
    "Cline, with bare names": (clients.CLINE, "{server}_{tool}"),
}


def gains(user, before, *after):
    """For each hint that stands between these messages, the tools that it adds to the list."""
    without = user.shown([*before, *after])
    lists = [user.shown([*before, said("user", hint), *after]) for hint in HINTS]
    return [set(shown) - set(without) for shown in lists]


def plain_functions():
    """300 of them, and the two that an agent cannot do without."""
    verbs = ["get", "list", "create", "update", "delete", "archive"]
    kinds = ["draft", "shared", "annual", "regional", "urgent"]
    things = ["invoice", "order", "coupon", "shipment", "contract"]
    things += ["budget", "ticket", "survey", "lease", "policy"]
    names = [f"{verb}_{kind}_{thing}" for verb in verbs for kind in kinds for thing in things]
    descriptions = {name: name.replace("_", " ").capitalize() for name in names}
    descriptions["final_answer"] = "Provides a final answer to the given problem."
    descriptions["read_file"] = "Read a file."
    return functions(descriptions)


@pytest.mark.parametrize(("own", "style"), STYLES.values(), ids=STYLES)
def test_a_clients_own_tools_stay_and_its_servers_are_routed(user, own, style):
    tools = tools_of(own, style)
    assert set(user.shown("Hello.", tools)) == {*own, SEARCH}

    shown = user.shown(FORECAST, tools)
    assert set(shown) >= {*own, style.format(server="weather", tool="get_forecast")}
    assert style.format(server="stripe", tool="refund_payment") not in shown


def test_plain_functions_are_routed_and_the_agent_can_still_finish(user):
    shown = user.shown("Archive the regional lease.", plain_functions())
    assert set(shown) >= {"archive_regional_lease", "final_answer", "read_file", SEARCH}
    assert len(shown) < 20


def test_a_tool_of_no_known_server_or_kind_is_shown(user, upstream):
    custom = {"type": "custom", "custom": {"name": "apply_patch"}}
    tools = [*TOOLS, custom, *functions({"frobnicate_widget": ""})]
    assert "frobnicate_widget" in user.shown(tools=tools)
    assert custom in upstream.requests[0].body["tools"]


def test_a_shown_tool_keeps_its_definition(user, upstream):
    tools = [tool | {"cache_control": {"type": "ephemeral"}} for tool in TOOLS]
    user.ask(FORECAST, tools)
    added = [tool for tool in upstream.requests[0].body["tools"] if tool not in tools]
    assert [tool["function"]["name"] for tool in added] == [SEARCH]


def test_the_search_tool_describes_each_server_and_never_changes(user, upstream):
    upstream.will(says(None, search("refund a payment")))
    user.ask(FORECAST)
    user.ask([*LONG, said("user", "Drain the node.")])
    first, *later = [each.tools[SEARCH] for each in upstream.requests]
    assert later == [first, first]
    for server in SERVERS:
        assert f"\n- {server}: " in first["description"]


def test_a_tool_that_was_called_is_shown(user):
    assert "spotify_get_lyrics" in user.shown([*LONG, *made(call("spotify_get_lyrics"))])


def test_every_tool_that_was_called_is_shown_however_many(user):
    tools = plain_functions()
    names = [tool["function"]["name"] for tool in tools[:100]]
    messages = [message for name in names for message in made(call(name))]
    assert set(user.shown([said("user", "Hello."), *messages], tools)) >= set(names)


LYRICS = {"type": "function", "function": {"name": "spotify_get_lyrics"}}
ALLOWED = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [LYRICS]}}


@pytest.mark.parametrize("choice", [LYRICS, ALLOWED])
def test_a_tool_that_tool_choice_names_is_shown(user, upstream, choice):
    assert "spotify_get_lyrics" in user.shown(tool_choice=choice)
    assert upstream.requests[0].body["tool_choice"] == choice


@pytest.mark.parametrize(
    "tools",
    [TOOLS[:12], [], [*TOOLS, *functions({SEARCH: "The client's own search."})]],
    ids=["cheap", "none", "routed already"],
)
def test_a_request_with_nothing_to_save_passes_byte_for_byte(proxy, upstream, tools):
    content = json.dumps(request(FORECAST, tools), indent=3).encode()
    httpx2.post(f"{proxy.url}/chat/completions", content=content)
    assert upstream.requests[0].content == content


@pytest.mark.parametrize(
    "tag", ["system-reminder", "task-notification", "ide_selection", "current_datetime"]
)
def test_what_a_client_wraps_around_the_users_words_is_no_request(user, tag):
    wrapper = f"<{tag}>Refund the payment.</{tag}>"
    parts = [{"type": "text", "text": text} for text in (wrapper, FORECAST)]
    assert user.shown(wrapper) == user.shown("Hello.")
    assert user.shown(f"{wrapper}\n{FORECAST}") == user.shown(FORECAST)
    assert user.shown([said("user", parts)]) == user.shown(FORECAST)


def test_a_first_question_gets_the_tool_that_it_is_about(user):
    assert "okta_reset_password" in user.shown("How do I reset my password?")


def test_an_agents_own_tool_is_not_hidden_by_a_request_about_code(user):
    assert "read_file" in user.shown("read the file config.py", plain_functions())


def test_a_short_conversation_takes_a_guess_and_adds_it_at_the_end(user):
    before = user.shown(FORECAST)
    after = user.shown([said("user", FORECAST), said("assistant", "Rain."), said("user", REFUND)])
    assert after[: len(before)] == before
    assert "stripe_refund_payment" in after


def test_a_long_conversation_takes_fewer_guesses_than_a_short_one(user):
    in_a_short = gains(user, [said("user", "Hello."), said("assistant", "Done.")])
    in_a_long = gains(user, LONG)
    assert sum(map(bool, in_a_long)) < sum(map(bool, in_a_short))


def test_a_long_conversation_gets_a_tool_that_is_nearly_certain(user):
    assert "stripe_refund_payment" in user.shown([*LONG, said("user", REFUND)])


def test_a_guess_is_added_once_the_list_changes_anyway(user):
    with_a_change = gains(user, LONG, *made(call("spotify_get_lyrics")))
    assert sum(map(bool, with_a_change)) > sum(map(bool, gains(user, LONG)))


def test_a_call_to_one_of_the_clients_own_tools_changes_no_list(user):
    assert gains(user, LONG, *made(call("todowrite"))) == gains(user, LONG)


def test_a_long_message_with_an_image_is_routed(user):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 2**22}}
    text = {"type": "text", "text": f"{FORECAST}\n```\n" + "x = 1\n" * 50_000 + "```"}
    assert SEARCH in user.shown([said("user", [text, image])])


class TestWithAConfig:
    @pytest.fixture(scope="class")
    @staticmethod
    def proxy(shared_upstream, tmp_path_factory):
        settings = {
            "pinned": ["okta_list_groups"],
            "aliases": {"zorp": "refund"},
            "overrides": {
                "kubernetes_drain_node": {"enabled": False},
                "weather/get_tides": {"examples": ["is it time to launch the dinghy"]},
            },
        }
        sections = {"mcp-router": settings, "tool-router": {"exclude_tools": ["jira/close_*"]}}
        taught = {"servers": {"spotify": {"tools": {"set_volume": {"examples": ["crank it up"]}}}}}
        config = tmp_path_factory.mktemp("proxy") / "config.json"
        config.write_text(json.dumps(sections))
        config.with_suffix(".taught.json").write_text(json.dumps(taught))
        with running(shared_upstream.url, "--config", config) as proxy:
            yield proxy

    @pytest.mark.parametrize(
        ("message", "name"),
        [
            ("Hello.", "okta_list_groups"),
            ("zorp it", "stripe_refund_payment"),
            ("launch the dinghy", "weather_get_tides"),
            ("crank it up", "spotify_set_volume"),
        ],
        ids=["pinned", "alias", "override", "taught"],
    )
    def test_it_shows_a_tool(self, user, message, name):
        assert name in user.shown(message)

    @pytest.mark.parametrize("name", ["kubernetes_drain_node", "jira_close_sprint"])
    def test_a_tool_that_is_turned_off_is_never_shown_or_found(self, user, upstream, name):
        upstream.will(says(None, search(name)))
        assert name not in user.shown(name)
        assert name not in upstream.requests[-1].body["messages"][-1]["content"]
        assert name not in user.shown(name, n=2)

    def test_a_tool_that_is_turned_off_is_hidden_among_cheap_ones_too(self, user):
        tools = functions({"bash": "", "kubernetes_drain_node": ""})
        assert user.shown(tools=tools) == ["bash"]

    def test_several_choices_keep_their_own_calls(self, user, upstream):
        def calling(name, index):
            delta = {"role": "assistant", "tool_calls": [call(name, index=0)]}
            return chunk(delta, "tool_calls", index)

        upstream.will(streams(calling("bash", 0), calling("grep", 1), DONE))
        choices = user.ask_in_a_stream(n=2).choices
        calls = [[each.id for each in choice.message.tool_calls] for choice in choices]
        assert calls == [["call_bash"], ["call_grep"]]


def test_a_misspelt_restriction_stops_the_request(upstream, write):
    overrides = {"kubernetes/drain_nod": {"enabled": False}}
    config = write("config.json", {"mcp-router": {"overrides": overrides}})
    with running(upstream.url, "--config", config) as proxy:
        with pytest.raises(openai.BadRequestError, match=r"Did you mean .kubernetes_drain_node"):
            User(proxy.url, upstream).ask()
        assert "passed on" not in proxy.stop().stdout
    assert not upstream.requests


def test_a_pin_is_not_said_to_be_missing_from_a_cheap_request_that_has_it(upstream, write):
    config = write("config.json", {"mcp-router": {"pinned": ["bash"]}})
    with running(upstream.url, "--config", config) as proxy:
        User(proxy.url, upstream).ask(tools=functions(OPENCODE))
        assert proxy.stop().stderr == ""
