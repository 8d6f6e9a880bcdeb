import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_router import Catalog, InputError
from mcp_router.common.text import to_json
from mcp_router.core.profile import tokens_in
from mcp_router.menu.menu import Menu, asks_for_everything, saved_menu
from mcp_router.menu.overview import About
from mcp_router.menu.reply import SMALLEST_BUDGET

from support import OFFICE, tool

TEXT = {"type": "string"}
BY_ID = {"type": "object", "properties": {"id": TEXT}, "required": ["id"]}
VAST = BY_ID | {"properties": {"id": TEXT | {"description": "An id. " * 400}}}
INVOICES = [
    tool(f"invoice_{n:02}", f"Handle an invoice of kind {n}. More.", "billing", inputSchema=BY_ID)
    for n in range(60)
]
CATALOG = Catalog(
    [
        *(each | {"inputSchema": BY_ID} for each in OFFICE),
        *INVOICES,
        tool("translate", "Translate a text.", "words", inputSchema=VAST),
        tool("翻译" * 40, "把文本翻译成英文 invoice " * 50, "词" * 60, inputSchema=BY_ID),
    ]
)
TOOLS = list(CATALOG)


def menu(budget=1200, most=40, **more):
    return Menu(TOOLS, budget, most, {}, **more)


def named(reply):
    return [each["name"] for each in reply["tools"]] + list(reply.get("others", {}))


def pages(ask):
    """Each reply, for as long as it says that there is another."""
    replies = [ask(1)]
    while f"page {len(replies) + 1}" in replies[-1].get("note", ""):
        replies.append(ask(len(replies) + 1))
    return replies


@pytest.mark.parametrize(
    ("examples", "signed", "described", "bare"), [(["pay a bill"], 6, 9, 0), ([], 5, 6, 22)]
)
def test_the_best_in_full_then_signatures_then_lines(examples, signed, described, bare):
    reply = saved_menu(Catalog([t | {"examples": examples} for t in INVOICES]), "handle an invoice")
    [best] = reply["tools"]
    assert best["inputSchema"] == BY_ID
    assert [line.partition(" of kind")[0] for line in reply["others"].values()] == (
        ["(id: string) Handle an invoice"] * signed
        + ["Handle an invoice"] * described
        + [""] * bare
    )
    assert f"{59 - len(reply['others'])} weaker matches are not shown" in reply["note"]


def test_a_costly_best_comes_as_a_signature():
    reply = saved_menu(CATALOG, "translate a text")
    assert reply["tools"] == []
    assert next(iter(reply["others"].items())) == (
        "words__translate",
        "(id: string) Translate a text.",
    )
    assert "words__translate, is too large to show here" in reply["note"]
    assert saved_menu(CATALOG, "translate a text", budget_tokens=4_000)["tools"]


def test_each_step_can_be_called():
    reply = saved_menu(CATALOG, "handle an invoice, then send an email, then list the pods")
    signed = [name for name, line in reply["others"].items() if line.startswith("(id: string)")]
    assert {"mail__send_email", "cluster__list_pods"} <= {reply["tools"][0]["name"], *signed}


def test_a_weak_fit_says_so():
    assert "weakly" not in saved_menu(CATALOG, "send an email").get("note", "")
    weak = saved_menu(CATALOG, "hotels near a Lisbon museum city", min_relevance=0.01)
    assert weak["tools"]
    assert "weakly" in weak["note"]


def test_an_abstention_gives_a_next_step():
    reply = saved_menu(CATALOG, "hotels near a Lisbon museum city", min_relevance=0.9)
    assert reply["tools"] == []
    assert reply["note"].startswith("No tool fits this query. Nothing matched: hotels,")
    assert "weather__get_forecast" in reply["others"]
    assert reply["servers"]["tracker"].endswith("(2 tools)")


@given(
    st.integers(1, 1_500),
    st.sampled_from(["invoice", "translate, then send an email", "翻译", "zebra " * 99, "x" * 999]),
    st.sampled_from([0, 1, 40]),
    st.integers(1, 3),
)
def test_no_reply_outgrows_the_budget(budget, query, outages, page):
    built = menu(
        budget,
        servers={"billing": About(instructions="Be polite. " * 500)},
        unavailable={f"down{n}": "it exited " * 99 for n in range(outages)},
        marks={"billing/invoice_00": "read-only"},
    )
    for reply in (
        built.search(CATALOG, query, page=page).reply,
        built.browse(page=page),
        built.browse("billing", page),
        built.matching(".", page=page),
    ):
        assert tokens_in(to_json(reply)) <= max(budget, SMALLEST_BUDGET)


@pytest.mark.parametrize(("budget", "most"), [(1200, 40), (200, 40), (1200, 7), (1, 40)])
def test_pages_hold_every_tool_once(budget, most):
    built, wanted = menu(budget, most), [f"billing__{each['name']}" for each in INVOICES]
    for ask, names in (
        (lambda page: built.browse("billing", page), named),
        (lambda page: built.matching("^billing", page=page), lambda reply: [*reply["matches"]]),
        (lambda page: built.search(CATALOG, "invoice", "billing", page).reply, named),
    ):
        listed = [names(reply) for reply in pages(ask)]
        assert sorted(name for page in listed for name in page) == wanted
        assert max(map(len, listed)) <= most
    assert "nothing more" in built.browse("billing", 999)["note"]


@pytest.mark.parametrize(
    "query", ["", " ", "*", ".*", "all", "list all tools", "What tools do you have?"]
)
def test_asking_for_everything_lists_the_servers(query):
    assert saved_menu(CATALOG, query)["servers"]["mail"].endswith("(1 tool)")


@pytest.mark.parametrize("query", ["list", "list all pods", "tools for git", "show me all"])
def test_other_queries_are_searches(query):
    assert not asks_for_everything(query)


def test_a_saved_catalogs_disabled_tools_are_not_listed():
    catalog = Catalog([tool("a", server="s"), tool("b", server="t", enabled=False)])
    assert saved_menu(catalog, "*")["servers"] == {"s": "a (1 tool)"}
    with pytest.raises(InputError, match="budget_tokens"):
        saved_menu(catalog, "a", budget_tokens=0)
