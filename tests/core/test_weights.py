"""Each part of the model decides some query, and so cannot be turned off unnoticed."""

from dataclasses import fields, replace

import pytest

from mcp_router.core.index import CatalogIndex
from mcp_router.core.profile import profiles
from mcp_router.core.ranking.features import FEATURES
from mcp_router.core.ranking.weights import Weights
from mcp_router.core.request import Request
from mcp_router.core.select import select

READS, WRITES = {"readOnlyHint": True}, {"readOnlyHint": False}
FILLER = " ".join(f"filler{number}" for number in range(12))
ZORBS = {"description": "Zorbs."}


def case(query, loser, winner, others=(), **members):
    """A tie goes by id, and so to the loser. A text stands for a description."""
    tools = [
        {"id": tool_id, "name": "x"} | (tool if isinstance(tool, dict) else {"description": tool})
        for tool_id, tool in [("a", loser), ("b", winner), *enumerate(others)]
    ]
    return Request(
        query=query, min_relevance=0, max_tools=99, budget_tokens=9_999, **members
    ), profiles(tools)


CASES = {
    # Parse
    "literal": case("open https://example.com/zorb", "Opens quux.", "Opens zorb."),
    "quoted": case('send "zorb"', "Sends quux.", "Sends zorb."),
    "phrase": case("list k8s", "Lists cars.", "Lists Kubernetes."),
    "changed_thing": case(
        "was it merged?", {"name": "get_quux"}, {"name": "get_zorb"}, [{"name": "merge_zorb"}]
    ),
    "fade": case("zorb quux", "Quux.", "Zorb."),
    "earlier": case("close it", "Close a quux.", "Close a zorb.", history=["a zorb", "Done."]),
    "offer": case("yes", "Quux.", "Zorb.", history=["a quux", "I found it. Shall I zorb?"]),
    "repeated": case("again", "Quux.", "Zorb.", history=["a zorb", "It was a quux."]),
    "details": case(
        "what's in it?",
        "A zorb.",
        "A zorb. Get.",
        [{"name": "query_zorbs"}],
        history=["the zorbs", "There is one."],
        used=["0"],
    ),
    "small_talk": case("the next song", "Play a song.", "Play a song, next.", history=["hi"]),
    # Retrieve
    "name": case("zorb", "Zorb.", {"tags": "zorb", "description": "Zorb."}),
    "server": case("zorbfrub", "", {"server": "zorbfrob"}),
    "examples": case("sleepy", {"examples": ["so hungry"]}, {"examples": ["so sleepy"]}),
    "length_norm": case("zorb", f"{FILLER} zorb {FILLER}", f"{FILLER} zorb"),
    "idf_power": case("zorb quux", "Zorb.", "Quux.", others=["Zorb."] * 9),
    "related": case("puppy", "Engines.", "Dogs."),
    "alike": case("ticket", "Engines.", "Bugs."),
    "broader": case("the stdout", "Engines.", "Logs."),
    "translation": case("la pestana", "Engines.", "Tabs."),
    "typo": case("zorbfrub", "Engines.", "Zorbfrob."),
    "further": case("folder", f"{FILLER} folder engine", f"{FILLER} folder directory"),
    # Rerank
    "name_covered": case("zorb", {"name": "quux_zorb"}, {"name": "v2_zorb"}),
    "context": case("Zorb. Frob.", "Zorb quux.", "Zorb frob.", others=[{"name": "frob"}]),
    "unasked_change": case(
        "which zorbs", ZORBS | {"annotations": WRITES}, ZORBS | {"annotations": READS}
    ),
    "unasked_harm": case("zorbs", ZORBS | {"name": "delete_one"}, ZORBS | {"name": "update_one"}),
    "unasked_read": case(
        "update the zorbs", ZORBS | {"annotations": READS}, ZORBS | {"annotations": WRITES}
    ),
    "reads_one": case("zorb 4711, any news?", ZORBS | {"name": "search"}, ZORBS | {"name": "get"}),
    "deprecated": case("zorbs", "Zorbs. DEPRECATED", "Zorbs, deprecated"),
    "cost": case("zorbs", ZORBS | {"tokens": 300}, ZORBS | {"tokens": 20}),
    "ruled_out": case(
        "don't delete it, just zorb", {"name": "zorb_delete"}, {"name": "zorb_deliver_parcel"}
    ),
    "short_name": case("zorbs", ZORBS | {"name": "quux_frob"}, ZORBS | {"name": "quux"}),
    "same_noun": case("zorbs", {"name": "quux_zorb"}, {"name": "quux_zorbs"}),
    "server_named": case(
        "zorbs in zenith",
        {"server": "one", "description": "Zorbs. Zenith, zenith, zenith."},
        {"server": "zenith", "description": "Zorbs."},
    ),
    "just_used": case("list the zorbs", ZORBS, ZORBS, used=["a"]),
    "last_tool": case("zorbs again", ZORBS, ZORBS, used=["b"]),
    "last_server": case(
        "zorbs",
        ZORBS | {"server": "one"},
        ZORBS | {"server": "two"},
        [{"server": "two"}],
        used=["0"],
    ),
    # Decide
    "named": case("zorb with do_it", "Zorb.", {"name": "do_it"}),
}
# These shape a part that is tested above, or the relevance, which the quality gate holds.
SHAPING = """usual_cost usual_message self_contained most_repeats saturation usual_length
unseen_tools unlisted numeral fragment crowd candidate major_step minor_step later long_request
full_fit full_cover by_chance fit_power share_power semantic semantic_reliance full_similarity
similarity_power proper_name new_request remark follow_bias reading_power least_likelihood
chat_words chat_fit chat_bias familiarity_power"""


def first(call, tools, weights):
    kept = select(call, CatalogIndex(tools, phrasebook=False, weights=weights)).filling.kept
    return next(each.tool.id for each in kept if each.tool.id in ("a", "b"))


@pytest.mark.parametrize("name", CASES)
def test_the_weight_decides_its_case(name):
    assert first(*CASES[name], Weights()) == "b"
    assert first(*CASES[name], replace(Weights(), **{name: 0})) == "a"


def test_every_feature_has_a_case_and_no_weight_is_forgotten():
    assert FEATURES.keys() <= CASES.keys()
    assert {field.name for field in fields(Weights)} == {*CASES, *SHAPING.split()}
