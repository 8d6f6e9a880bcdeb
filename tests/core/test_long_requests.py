"""A long request is one subject, unless it is a list of requests."""

from mcp_router import Catalog, select_tools
from mcp_router.catalog import index_of
from mcp_router.core.request import Request
from mcp_router.core.select import select

from support import OFFICE, ids, tool

CATALOG = Catalog(
    [
        *OFFICE,
        tool("find_trails", "Find hiking trails in the mountains, with huts and campsites."),
        tool("cite_sources", "Back a claim up with concrete data and sources."),
    ],
    phrasebook=False,
)
SUBJECT = (
    "My sister and I have a free week in September, and we would love to spend it hiking. "
    "Neither of us has been to the mountains for years. "
    "The trails should be gentle enough for her bad knee. "
    "We could sleep in huts on most nights. "
    "Campsites would be fine for the rest."
)
REMARK = "Please back this up with concrete data and sources."


def test_a_closing_remark_does_not_beat_the_subject():
    assert ids(select_tools(f"{SUBJECT} {REMARK}", CATALOG))[0] == "find_trails"


def test_a_closing_request_gets_its_tool_before_the_subject_gets_a_second():
    twin = tool("find_trails_v2", CATALOG["find_trails"].description)
    query = f"{SUBJECT} Please send an email to her."
    found = ids(select_tools(query, [*CATALOG, twin], max_tools=2))
    assert found == ["find_trails", "mail/send_email"]


def test_a_list_of_requests_has_no_subject_however_long_it_is():
    def subjects(query):
        return sum(
            step.is_subject for step in select(Request(query=query), index_of(CATALOG)).steps
        )

    request = "send an email to the people who were kind enough to come round last night"
    assert subjects(". ".join([request] * 4)) == 1
    assert subjects(", then ".join([request] * 4)) == 0
