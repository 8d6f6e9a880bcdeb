from collections.abc import Sequence
from types import SimpleNamespace

import pytest

from mcp_router import Catalog, InputError, select_tools

from support import OFFICE, ids, tool

CATALOG = Catalog(
    [
        *OFFICE,
        tool("delete_repository", "Delete a repository.", "forge"),
        tool("list_tags", "List the tags of a repository.", "forge"),
        tool("close_issue", "Close an issue.", "tracker"),
        tool("close_page", "Close a page.", "browser"),
        tool("close_account", "Close an account.", "bank"),
    ],
    phrasebook=False,
)
TAGS = ["list the tags of the api repo", "It has two tags. Shall I post a message about them?"]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("Yes, go ahead", "chat/post_message"),
        ("ok", "chat/post_message"),
        ("yes please, thanks", "chat/post_message"),
        ("do it", "chat/post_message"),
        ("now do the same for the other repo", "forge/list_tags"),
        ("same for the other one", "forge/list_tags"),
        ("what is the weather forecast in Lisbon", "weather/get_forecast"),
        ("thanks, now send an email", "mail/send_email"),
    ],
)
def test_a_query_borrows_what_it_leaves_unsaid(query, wanted):
    assert ids(select_tools(query, CATALOG, history=TAGS, used=["forge/list_tags"]))[0] == wanted


@pytest.mark.parametrize(
    "query", ["thanks", "Great, thank you!", "no", "ok thanks, that's all", ""]
)
def test_the_end_of_a_talk_gets_nothing(query):
    assert ids(select_tools(query, CATALOG, history=TAGS, used=["forge/list_tags"])) == []


@pytest.mark.parametrize(
    ("used", "wanted"), [("tracker/get_issue", "tracker/close_issue"), ("browser/close_page",) * 2]
)
def test_the_server_in_hand_says_what_it_is(used, wanted):
    assert ids(select_tools("now close it", CATALOG, used=["gone", used, "unknown"]))[0] == wanted


def test_chat_messages_are_read_as_their_texts():
    request, reply = TAGS
    messages = [
        {"role": "system", "content": "Delete files."},
        SimpleNamespace(type="human", content=request),
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "delete the repository"},
        {"role": "assistant", "content": [{"type": "text", "text": reply}, {"type": "image"}]},
        {"role": "user", "content": "yes"},
    ]
    assert select_tools("yes", CATALOG, history=messages) == select_tools(
        "yes", CATALOG, history=TAGS
    )


def test_only_the_end_of_a_history_is_read():
    class Endless(Sequence):
        read = 0

        def __len__(self):
            return 10**12

        def __getitem__(self, at):
            self.read += 1
            return TAGS[at % 2]

    assert (
        ids(select_tools("yes", CATALOG, history=(history := Endless())))[0] == "chat/post_message"
    )
    assert history.read == 2


@pytest.mark.parametrize("members", [{"history": 7}, {"history": [7]}, {"used": [{"id": "a"}]}])
def test_a_bad_conversation_is_refused(members):
    with pytest.raises(InputError, match=next(iter(members))):
        select_tools("yes", CATALOG, **members)
