"""The proxy answers the model's searches, and the client sees one reply."""

import json
import threading
from contextlib import closing
from http.client import HTTPConnection

import httpx2
import openai
import pytest

from .running import User, made, request, running, said
from .scripted import (
    DONE,
    PATIENCE,
    SEARCH,
    USAGE,
    breaks_off,
    call,
    chunk,
    responds,
    says,
    search,
    streams,
)

FOUND = "weather_get_forecast"
SIGNED = {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}
START = chunk({"role": "assistant"})


def calls_in(completion):
    calls = completion.choices[0].message.tool_calls or ()
    return [(each.function.name, each.function.arguments) for each in calls]


def pieces(*calls):
    return chunk({"tool_calls": calls})


def test_the_model_searches_and_the_client_sees_only_the_real_call(ask, upstream):
    real = call(FOUND, '{"alpha": "Oslo"}')
    upstream.will(says("Let me look. ", search()), says("Here it is.", real))
    reply = ask()

    assert calls_in(reply) == [(FOUND, '{"alpha": "Oslo"}')]
    assert reply.choices[0].message.content == "Let me look. Here it is."
    assert reply.choices[0].finish_reason == "tool_calls"
    first, second = upstream.requests
    assert FOUND not in first.tools
    assert FOUND in second.tools
    assert list(second.tools)[: len(first.tools)] == list(first.tools)
    _, own, result = second.body["messages"]
    assert own == said("assistant", "Let me look. ") | {"tool_calls": [search()]}
    assert result["tool_call_id"] == search()["id"]
    assert FOUND in result["content"]


def test_the_usage_is_that_of_all_the_rounds(ask, upstream):
    upstream.will(says(None, search()), says(None, search("refund a payment")))
    usage = ask().usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (300, 30, 330)
    assert usage.prompt_tokens_details.cached_tokens == 120


def test_a_stream_has_one_id_role_finish_reason_usage_and_end(proxy, upstream):
    upstream.will(says("Wait. ", search()))
    text = httpx2.post(f"{proxy.url}/chat/completions", json=request(stream=True)).text
    *events, end = [event.removeprefix("data: ") for event in text.strip().split("\n\n")]
    chunks = list(map(json.loads, events))
    choices = [choice for each in chunks for choice in each["choices"]]

    assert end == "[DONE]"
    assert SEARCH not in text
    assert len({each["id"] for each in chunks}) == 1
    assert sum("usage" in each for each in chunks) == 1
    assert sum("role" in choice["delta"] for choice in choices) == 1
    assert [each["finish_reason"] for each in choices if each["finish_reason"]] == ["stop"]


@pytest.mark.parametrize("searches", [0, 1])
@pytest.mark.parametrize(
    "delta",
    [
        {"content": "So far"},
        {"reasoning_content": "So far"},
        {"tool_calls": [call("bash", '{"alpha": "So far', index=0)]},
    ],
    ids=["text", "reasoning", "arguments"],
)
def test_a_piece_reaches_the_client_before_the_next_is_written(user, upstream, delta, searches):
    has_arrived, waits = threading.Event(), []

    def wait(handler):
        waits.append(has_arrived.wait(PATIENCE))

    upstream.will(*[says(None, search())] * searches)
    upstream.will(streams(START, chunk(delta), wait, chunk({}, "stop"), DONE))
    for each in user.ask(stream=True):
        if "So far" in each.to_json():
            has_arrived.set()
    assert waits == [True]


@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_search_beside_real_calls_is_answered_for_the_next_request(ask, user, upstream, place):
    real = [call("bash", '{"alpha": "ls"}'), call("grep", '{"alpha": "TODO"}')]
    upstream.will(says(None, *real[:place], search(), *real[place:]))
    reply = ask()

    assert calls_in(reply) == [("bash", '{"alpha": "ls"}'), ("grep", '{"alpha": "TODO"}')]
    assert reply.choices[0].finish_reason == "tool_calls"
    assert reply.usage.total_tokens == USAGE["total_tokens"]
    assert len(upstream.requests) == 1
    assert FOUND in user.shown([said("user", "Hello."), *made(real[0])])


def test_two_searches_at_once_each_get_an_answer(ask, upstream):
    upstream.will(says(None, search(id="one"), search("refund a payment", id="two")))
    ask()
    second = upstream.requests[1]
    assert [each["tool_call_id"] for each in second.body["messages"][-2:]] == ["one", "two"]
    assert second.tools.keys() >= {FOUND, "stripe_refund_payment"}


@pytest.mark.parametrize("arguments", ["", "{}", '{"query": "wea', "[]", '{"query": {}}'])
def test_bad_arguments_are_told_to_the_model(ask, upstream, arguments):
    upstream.will(says(None, call(SEARCH, arguments)))
    assert ask().choices[0].message.content == "Done."
    _, own, result = upstream.requests[1].body["messages"]
    assert result["content"].startswith("Error: ")
    # llama.cpp refuses a conversation in which a call's arguments are not JSON.
    assert isinstance(json.loads(own["tool_calls"][0]["function"]["arguments"]), dict)


@pytest.mark.parametrize("query", ["xyzzy", "", " ", "\ud83d", "xyzzy " * 3_000], ids=range(5))
def test_a_search_that_finds_nothing_changes_no_list(user, upstream, query):
    upstream.will(says(None, search(query)))
    assert user.ask().choices[0].message.content == "Done."
    first, second = upstream.requests
    assert second.tools == first.tools


def test_a_model_that_only_ever_searches_is_stopped(ask, upstream):
    upstream.will(*[says(None, search())] * 10)
    reply = ask()
    assert [SEARCH in each.tools for each in upstream.requests] == [True, True, True, False]
    assert calls_in(reply) == []
    assert reply.choices[0].finish_reason == "stop"
    assert reply.usage.total_tokens == 4 * USAGE["total_tokens"]


def test_a_search_that_was_cut_short_ends_the_reply(user, upstream):
    upstream.will(says("Hm.", call(SEARCH, '{"que'), finish_reason="length"))
    reply = user.ask()
    assert (calls_in(reply), reply.choices[0].finish_reason) == ([], "length")
    assert len(upstream.requests) == 1


def test_several_choices_get_every_tool_and_no_search(user, upstream):
    user.ask(n=2)
    assert upstream.requests[0].body == request(n=2)


def test_a_refusal_of_the_second_round_reaches_the_client(ask, upstream):
    error = {"message": "Slow down.", "type": "rate_limit", "code": "busy"}
    upstream.will(says(None, search()), responds({"error": error}, 429))
    with pytest.raises(openai.APIError) as raised:
        ask()
    assert raised.value.body == error


@pytest.mark.parametrize("failure", [breaks_off, streams(START, breaks_off)], ids=["early", "late"])
def test_a_second_round_that_breaks_off_is_an_error_that_names_the_url(user, upstream, failure):
    upstream.will(says(None, search()), failure)
    with pytest.raises(openai.APIError, match=upstream.url):
        user.ask_in_a_stream()


def test_a_second_round_that_is_not_streamed_may_break_off_too(user, upstream):
    upstream.will(says(None, search()), breaks_off)
    with pytest.raises(openai.InternalServerError, match=upstream.url):
        user.ask()


def test_a_second_round_that_answers_with_a_page_is_an_error(user, upstream):
    page = responds(b"<h1>Down</h1>", 503, {"Content-Type": "text/html"})
    upstream.will(says(None, search()), page)
    with pytest.raises(openai.APIError, match="503"):
        user.ask_in_a_stream()


def test_an_error_in_the_middle_of_a_search_ends_the_reply(proxy, upstream):
    error = {"error": {"message": "Overloaded."}}
    upstream.will(streams(START, pieces(search(index=0)), error, DONE))
    text = httpx2.post(f"{proxy.url}/chat/completions", json=request(stream=True)).text
    assert "Overloaded." in text
    assert len(upstream.requests) == 1


class Listener:
    """A reply, or a step of one, that says nothing until the proxy closes the connection."""

    def __init__(self):
        self.has_begun, self.is_closed = threading.Event(), threading.Event()

    def __call__(self, handler):
        self.has_begun.set()
        if handler.rfile.read(1) == b"":
            self.is_closed.set()


@pytest.mark.parametrize("searches", [0, 1])
def test_a_client_that_hangs_up_on_a_stream_stops_the_model(user, upstream, searches):
    listener = Listener()
    upstream.will(*[says(None, search())] * searches, streams(START, listener))
    with user.ask(stream=True):
        assert listener.has_begun.wait(PATIENCE)
    assert listener.is_closed.wait(PATIENCE)


@pytest.mark.parametrize("fields", [{}, {"tools": []}], ids=["routed", "untouched"])
def test_a_client_that_hangs_up_before_any_reply_stops_the_model(proxy, upstream, fields):
    listener = Listener()
    upstream.will(listener)
    with closing(HTTPConnection("127.0.0.1", httpx2.URL(proxy.url).port)) as connection:
        connection.request("POST", "/v1/chat/completions", json.dumps(request(**fields)))
        assert listener.has_begun.wait(PATIENCE)
    assert listener.is_closed.wait(PATIENCE)


@pytest.mark.parametrize("key", ["reasoning", "reasoning_content"])
def test_reasoning_goes_back_to_the_model_and_on_to_the_client(ask, upstream, key):
    upstream.will(says(None, search(), **{key: "I need a tool. "}))
    upstream.will(says("Rain.", **{key: "Now I know."}))
    assert ask().choices[0].message.model_extra[key] == "I need a tool. Now I know."
    assert upstream.requests[1].body["messages"][1][key] == "I need a tool. "


def test_streamed_reasoning_details_are_joined_and_each_rounds_kept_apart(user, upstream):
    def detail(**fields):
        return {"type": "reasoning.text", "index": 0, **fields}

    parts = [detail(text="I need "), detail(text="a tool."), detail(signature="one")]
    thinking = [chunk({"reasoning_details": [part]}) for part in parts]
    searching = [pieces(search(index=0)), chunk({}, "tool_calls")]
    upstream.will(streams(START, *thinking, *searching, DONE))
    upstream.will(says("Rain.", reasoning_details=[detail(text="Good.", signature="two")]))
    details = user.ask_in_a_stream().choices[0].message.reasoning_details

    first = detail(text="I need a tool.", signature="one")
    assert upstream.requests[1].body["messages"][1]["reasoning_details"] == [first]
    assert details == [first, detail(text="Good.", signature="two", index=1)]


def test_a_searchs_signature_goes_back_to_the_model(ask, upstream):
    upstream.will(says(None, search(**SIGNED)))
    ask()
    assert upstream.requests[1].body["messages"][1]["tool_calls"] == [search(**SIGNED)]


def test_a_signature_on_a_last_delta_with_no_index_finds_its_call(user, upstream):
    for each in (search(index=0), call(FOUND, index=0)):
        upstream.will(streams(START, pieces(each), pieces(SIGNED), chunk({}, "stop"), DONE))
    [real] = user.ask_in_a_stream().choices[0].message.tool_calls
    assert upstream.requests[1].body["messages"][1]["tool_calls"] == [search(**SIGNED)]
    assert real.extra_content == SIGNED["extra_content"]


def test_a_real_call_takes_the_signature_of_a_search_before_it(ask, upstream):
    upstream.will(says(None, search(**SIGNED), call("bash")))
    [real] = ask().choices[0].message.tool_calls
    assert real.extra_content == SIGNED["extra_content"]


def test_that_signature_is_in_the_calls_first_piece(user, upstream):
    upstream.will(says(None, search(**SIGNED), call("bash")))
    deltas = [choice.delta for each in user.ask(stream=True) for choice in each.choices]
    first = next(delta.tool_calls[0] for delta in deltas if delta.tool_calls)
    assert first.extra_content == SIGNED["extra_content"]


def test_a_signature_that_comes_late_is_handed_over_once(user, upstream):
    calls = pieces(call("bash", index=0), search(index=1, **SIGNED))
    upstream.will(streams(START, calls, chunk({}, "tool_calls"), chunk({}, "tool_calls"), DONE))
    [real] = user.ask_in_a_stream().choices[0].message.tool_calls
    assert real.extra_content == SIGNED["extra_content"]


@pytest.mark.parametrize(
    "marks", [{"index": 0}, {}, {"id": ""}], ids=["index 0", "no index", "no index and no id"]
)
def test_calls_that_are_not_numbered_are_told_apart(user, upstream, marks):
    calls = [each | marks for each in (search(), call("bash"), call("grep"))]
    upstream.will(streams(START, *map(pieces, calls), chunk({}, "tool_calls"), DONE))
    assert calls_in(user.ask_in_a_stream()) == [("bash", "{}"), ("grep", "{}")]


@pytest.mark.parametrize("names", [("mcp_fi", "nd_tools"), (SEARCH, SEARCH)])
def test_a_search_whose_name_is_split_or_repeated_stays_hidden(user, upstream, names):
    rest = {"index": 0, "function": search()["function"] | {"name": names[1]}}
    opening = call(names[0], "", index=0)
    upstream.will(streams(START, pieces(opening), pieces(rest), chunk({}, "tool_calls"), DONE))
    assert calls_in(user.ask_in_a_stream()) == []
    assert FOUND in upstream.requests[1].tools


def test_found_tools_stay_for_that_conversation_and_that_user(ask, user, proxy, upstream):
    upstream.will(says(None, search()))
    ask("Hello.")
    after_the_search = list(upstream.requests[1].tools)
    later = [said("user", "Hello."), said("assistant", "Done."), said("user", "Thanks.")]

    assert user.shown(later) == after_the_search
    assert FOUND not in user.shown("Good morning.")
    assert FOUND not in User(proxy.url, upstream).shown(later)


def test_found_tools_stay_when_a_client_trims_results_and_reminders(user, upstream):
    def conversation(reminder, result):
        return [said("user", f"Hello.{reminder}"), *made(call("bash"), result)]

    upstream.will(says(None, search()))
    user.ask(conversation("<system-reminder>Plan.</system-reminder>", "A long result."))
    assert FOUND in user.shown(conversation("", "[cleared]"))


def test_another_replica_needs_nothing_from_the_one_that_searched(user, upstream):
    upstream.will(says(None, search()), says(None, call(FOUND)))
    user.ask()
    with running(upstream.url) as replica:
        same_user = User(replica.url, upstream, user.key)
        assert FOUND in same_user.shown([said("user", "Hello."), *made(call(FOUND))])
