"""What a tool's job is, and that only a tool with the same job stands in for another."""

import pytest

from mcp_router import ToolProfile, select_tools
from mcp_router.core.ranking.document import Document
from mcp_router.core.ranking.jobs import Effect

from support import ids, tool

GET = tool("get_order", "Get an order.")
CANCEL = tool("cancel_order", "Cancel an order.")


def effect_of(name, description="", **hints):
    return Document(ToolProfile(id=name, description=description, annotations=hints)).job.effect


def replacement(failed, other, query):
    return ids(select_tools(query, [failed, other], failed_tool_id=failed["name"], min_relevance=0))


@pytest.mark.parametrize(
    ("names", "effect"),
    [
        ("list_commits get_order order_search pull_request_read list_deleted_files", Effect.READS),
        ("write_query updateSearch mark_as_read", Effect.CHANGES),
        ("drop_view delete_list list_delete", Effect.DESTROYS),
    ],
)
def test_a_names_verb_says_what_a_tool_does(names, effect):
    found = {name: effect_of(name) for name in names.split()}
    assert found == dict.fromkeys(found, effect)


def test_the_description_settles_a_name_with_two_verbs():
    assert effect_of("post_search", "Search by title.") is Effect.READS
    assert effect_of("post_search", "Search by title.", readOnlyHint=False) is Effect.READS
    assert effect_of("post_search", "Post a saved search to a channel.") is Effect.CHANGES


def test_hints_outweigh_a_name():
    assert effect_of("run_report", readOnlyHint=True) is Effect.READS
    assert effect_of("get_lock", destructiveHint=True) is Effect.CHANGES


def test_a_tool_that_reads_never_falls_back_to_one_that_cancels():
    assert ids(select_tools("get the order", [GET, CANCEL], min_relevance=0))[1] == "cancel_order"
    assert select_tools("get the order", [GET, CANCEL], min_relevance=0).fallback is None
    retry = select_tools("get the order", [GET, CANCEL], failed_tool_id="get_order")
    assert (ids(retry), retry.abstain_reason) == ([], "no_fallback")


def test_a_declared_fallback_holds_whatever_its_job():
    tools = [GET | {"fallback_id": "cancel_order"}, CANCEL]
    preview = select_tools("get the order", tools).fallback
    assert (preview.id, preview.reasons) == ("cancel_order", ("declared_fallback",))
    assert replacement(*tools, "get the order") == ["cancel_order"]


@pytest.mark.parametrize(
    ("failed", "other"),
    [
        ("get_order", "search_orders"),
        ("create_issue", "create_ticket"),
        ("delete_file", "remove_file"),
    ],
)
def test_a_tool_with_the_same_job_stands_in(failed, other):
    assert replacement(tool(failed), tool(other), f"now {failed.replace('_', ' ')}") == [other]


@pytest.mark.parametrize(
    ("failed", "other"),
    [
        ("git_status", "git_reset"),
        ("get_order", "update_order"),
        ("get_order", "get_invoice"),
        ("create_page", "move_page"),
        ("create_issue", "create_issue_comment"),
        ("update_file", "delete_file"),
        ("delete_file", "read_file"),
    ],
)
def test_a_tool_with_another_job_does_not(failed, other):
    assert replacement(tool(failed), tool(other), f"now {failed.replace('_', ' ')}") == []
