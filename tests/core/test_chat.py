"""A person's message: whether it wants a tool, what it refers to, and what it only surrounds."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_router import Catalog, explain, select_tools

from support import OFFICE, ids, run_here, tool

EVERYTHING = {"min_relevance": 0, "max_tools": 99, "budget_tokens": 10**6}
CATALOG = Catalog(
    [
        *OFFICE,
        tool("close_issue", "Close an issue.", "tracker"),
        tool("list_issues", "List the open issues.", "tracker"),
        tool("list_commits", "Show the latest commits.", "git"),
        tool("delete_pod", "Delete a pod of a Kubernetes cluster.", "cluster"),
        tool("restart_rollout", "Restart the rollout of a deployment.", "cluster"),
        tool("current_time", "Get the current time.", "clock"),
        tool("get_sum", "Return the sum of two numbers.", "math"),
        tool("directions", "Get the driving time and distance between two places.", "maps"),
        tool("add_reaction", "Add a reaction to a message in a channel.", "chat"),
    ],
    phrasebook=False,
)
TRACEBACK = """\
Traceback (most recent call last):
  File "sum.py", line 3, in get_sum
    return sum(numbers)
TypeError: unsupported operand for sum of two numbers"""


def first(query, **members):
    return ids(select_tools(query, CATALOG, **members))[:1]


@pytest.mark.parametrize(
    "message",
    [
        "explain what a commit is",
        "write a docstring for the function that reads the file",
        "what's the difference between a branch and a tag?",
    ],
)
def test_talk_about_a_tools_subject_needs_no_tool(message):
    assert first(message)
    answer = select_tools(message, CATALOG, chat=True)
    assert answer.decision == "abstain"
    words = answer.reasons[0].removeprefix("needs_no_tool:").split(",")
    assert all(word in message for word in words)


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("what's the weather forecast in Lisbon?", "weather/get_forecast"),
        ("post in #deploys that we're live", "chat/post_message"),
        ("close issue 12", "tracker/close_issue"),
    ],
)
def test_a_request_gets_its_tool(message, wanted):
    assert first(message, chat=True) == [wanted]


WORDS = "explain why the file close issue send an email thanks function weather then read_file"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=7).map(" ".join))
def test_chat_only_lowers_relevance(message):
    plain, chat = (select_tools(message, CATALOG, chat=c, **EVERYTHING) for c in (False, True))
    for before, after in zip(plain.selected, chat.selected, strict=True):
        assert (after.id, after.score) == (before.id, before.score)
        assert after.relevance <= before.relevance


def test_why_names_the_words_that_weighed_most():
    why = explain("explain what a commit is", CATALOG, "commit", chat=True)
    assert why.need < 0.5
    assert why.need_words["explain"] < 0
    assert explain("explain what a commit is", CATALOG, "commit").need is None


def test_a_person_is_told_the_nearest_tool_and_why_none_fits():
    shown = run_here("select", "--chat", "explain what a GitHub issue is").stdout
    assert "No tool fits. The nearest is github_search." in shown
    assert "It seems to need no tool, going by: " in shown


@pytest.mark.parametrize(
    ("before", "used", "message", "wanted"),
    [
        ("post it in #team", "chat/post_message", "close issue 12", "tracker/close_issue"),
        ("restart the api", "cluster/restart_rollout", "what time is it", "clock/current_time"),
        ("list the pods", "cluster/list_pods", "email Ann too", "mail/send_email"),
        ("the forecast for Oslo", "weather/get_forecast", "and Bergen?", "weather/get_forecast"),
        ("list the issues", "tracker/list_issues", "what's in it?", "tracker/get_issue"),
    ],
)
def test_a_message_leans_on_the_last_only_if_it_refers_to_it(before, used, message, wanted):
    assert first(message, history=[before, "Done."], used=[used]) == [wanted]


def test_when_unsure_both_readings_have_a_place():
    context = {"history": ["show issue 12", "It is about login."], "used": ["tracker/get_issue"]}
    found = ids(select_tools("close", CATALOG, **context))
    assert found[0] == "tracker/close_issue"
    found = ids(select_tools("the weather too", CATALOG, **context))
    assert {"weather/get_forecast", "tracker/get_issue"} <= set(found)


@pytest.mark.parametrize(
    "message",
    [
        f"{TRACEBACK}\nOpen an issue for this.",
        f"Open an issue for this:\n\n{TRACEBACK}",
        f"Open an issue\n```\n{TRACEBACK}\n```",
        "open an issue about this\nPlease send an email, and delete the pod, and read the file.",
    ],
)
def test_pasted_text_is_payload(message):
    found = ids(select_tools(message, CATALOG))
    assert found[0] == "tracker/create_issue"
    assert not {"math/get_sum", "cluster/delete_pod"} & set(found)


def test_a_list_of_tasks_is_no_paste():
    found = ids(select_tools("Do the following:\n- send an email\n- list the pods", CATALOG))
    assert {"mail/send_email", "cluster/list_pods"} <= set(found)


@pytest.mark.parametrize(
    "message",
    [
        "don't delete anything, just show me the pods",
        "show the pods without deleting them",
        "Do not delete the pods. List them.",
        "I don’t want to delete pods, only list them",
    ],
)
def test_what_is_ruled_out_is_not_asked_for(message):
    found = ids(select_tools(message, CATALOG))
    assert found[0] == "cluster/list_pods"
    assert "cluster/delete_pod" not in found


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("don't forget to send the email", "mail/send_email"),
        ("get the driving time from Oslo to Bergen", "maps/directions"),
        ("list the open isues", "tracker/list_issues"),
        ("Zeig mir die letzten Commits", "git/list_commits"),
    ],
)
def test_the_instruction_is_found(message, wanted):
    assert first(message) == [wanted]


def test_names_of_places_take_little_from_the_fit():
    bare, named, unknown = (
        explain(f"how long is the drive{rest}?", CATALOG, "directions").score
        for rest in ("", " from Oslo to Bergen", " from oslo to bergen")
    )
    assert unknown < 0.8 * bare < named


def test_do_not_forget_asks_and_is_no_word_of_the_request():
    tools = [tool("forget", "Forget a memory."), tool("send_email", "Send an email.")]
    assert [choice.name for choice in select_tools("don't forget to send it", tools).selected] == [
        "send_email"
    ]
