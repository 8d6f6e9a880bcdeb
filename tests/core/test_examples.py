"""What a tool's examples do to its place."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_router import Catalog, explain, select_tools

from support import OFFICE, ids, tool

CREATE = tool("createTask", "Create a task.")
SUBTASK = tool("createSubtaskForTask", "Create a subtask, and add it to the parent task.")
ON_CALL = Catalog(
    [
        *OFFICE,
        tool("rota", examples=["who is on call"]),
        tool("start_call", "Call someone now, or book a call for tonight."),
        tool("delete_shift", "Delete a shift."),
    ],
    phrasebook=False,
)


@pytest.mark.parametrize("examples", [[], ["jot down a to-do for Friday"]])
@pytest.mark.parametrize("query", ["create a task", "create a task for the audit"])
def test_a_tool_comes_before_one_that_only_mentions_its_thing(query, examples):
    tools = [CREATE | {"examples": examples}, SUBTASK]
    assert ids(select_tools(query, tools))[0] == "createTask"


WORDS = "read write delete file branch issue send email weather zorb sleepy"
phrases = st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=4).map(" ".join)


@given(phrases, st.lists(phrases, min_size=1, max_size=3))
def test_an_example_never_puts_a_tool_behind_its_twin(query, examples):
    twin = {"name": "read_file", "description": "Read a file."}
    tools = [twin | {"id": "a", "examples": examples}, twin | {"id": "b"}]
    answer = select_tools(query, Catalog(tools, phrasebook=False), min_relevance=0)
    assert ids(answer) == ["a", "b"]


def test_an_example_about_something_else_leaves_a_tools_score_as_it_was():
    def score(**fields):
        return explain("create a subtask", [CREATE | fields, SUBTASK], "createTask").score

    assert score(examples=["so very sleepy"]) == score() > 0


@pytest.mark.parametrize(
    "query", ["who is on call", "who is on call tonight?", "hey, who is on call this weekend?"]
)
def test_a_taught_example_is_known_with_a_few_words_around_it(query):
    assert ids(select_tools(query, ON_CALL))[0] == "rota"


@pytest.mark.parametrize(
    "query",
    [
        "delete who is on call",
        "my aunt, who is on call at the hospital, wants the weather forecast for Leeds",
    ],
)
def test_another_verb_or_many_more_words_make_it_another_request(query):
    assert explain("who is on call tonight?", ON_CALL, "rota").bonus
    assert not explain(query, ON_CALL, "rota").bonus
