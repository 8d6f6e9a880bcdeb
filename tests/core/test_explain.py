import pytest

from mcp_router import Catalog, InputError, explain, select_tools

from support import OFFICE, parts_of, tool

CATALOG = Catalog([*OFFICE, tool("nap", examples=["so very sleepy"], tokens=900)], phrasebook=False)


def test_a_rejected_tool_is_shown_beside_the_winner():
    why = explain("open a ticket", CATALOG, "tracker/get_issue", max_tools=1)
    assert (why.rank, why.reason, why.winner.id) == (2, "max_tools", "tracker/create_issue")
    assert ("ticket", "issue", "alike") in [(w.word, w.met, w.relation) for w in why.words]
    assert "unasked_read" in why.factors.keys() - why.winner.factors.keys()
    assert why.winner.score == select_tools("open a ticket", CATALOG).selected[0].score


@pytest.mark.parametrize(
    ("members", "reason", "rank"),
    [
        ({}, "budget", 1),
        ({"budget_tokens": 900}, None, 1),
        ({"scope": "other"}, "out_of_scope", None),
        ({"required_permissions": "net"}, "missing_permissions", None),
    ],
)
def test_it_says_what_kept_a_tool_out(members, reason, rank):
    why = explain("sleepy", CATALOG, "nap", **members)
    assert (why.reason, why.rank, why.winner) == (reason, rank, None)


def test_it_says_where_a_word_came_from():
    [word] = explain("yes", CATALOG, "nap", history=["Are you sleepy?"]).words
    assert (word.word, word.in_example, word.from_history) == ("sleepy", True, True)


def test_the_parts_make_up_a_blended_score():
    catalog = Catalog(OFFICE, embed_fn=lambda texts: [["mail" in t, "file" in t, 1] for t in texts])
    why = explain("send a mail", catalog, "mail/send_email")
    assert why.words[-1].relation == "embedding"
    assert why.words[-1].points > 0
    assert parts_of(why) == pytest.approx(why.score, abs=1e-4)


def test_bad_input_is_named():
    with pytest.raises(InputError, match=r"no tool 'send_emial'\. Did you mean '.*send_email'"):
        explain("mail", CATALOG, "send_emial")
    with pytest.raises(InputError, match="Did you mean 'max_tools'"):
        explain("mail", CATALOG, "nap", maxtools=1)


def test_it_prints_as_a_table_beside_the_winner():
    why = explain("open a ticket", CATALOG, "tracker/get_issue", max_tools=1)
    sentence, _, heading, *lines = str(why).splitlines()
    assert sentence == (
        "tracker/get_issue is ranked 2, and was rejected (max_tools): "
        "better tools took every place."
    )
    assert heading.split() == ["tracker/get_issue", "tracker/create_issue"]
    rows = {line[2:].split()[0]: line[2:].split()[1:] for line in lines}
    assert rows["ticket"][1:3] == ["issue", "(alike)"]
    assert rows["unasked_read"] == [f"{why.factors['unasked_read']:.3f}", "1.000"]
    assert rows["score"] == [f"{why.score:.3f}", f"{why.winner.score:.3f}"]


def test_a_repl_shows_the_table_too():
    assert "\n= score " in repr(explain("open a ticket", CATALOG, "tracker/get_issue"))


def test_a_tool_that_did_not_compete_gets_a_sentence_and_no_table():
    assert str(explain("sleepy", CATALOG, "nap", scope="other")) == (
        "nap did not compete, and was rejected (out_of_scope): it is in another scope."
    )


@pytest.mark.parametrize(
    ("members", "cause"), [({}, "other_job"), ({"granted_permissions": []}, "not_granted")]
)
def test_the_sentence_has_words_for_a_cause(members, cause):
    tools = [tool("create_page", tokens=900), tool("move_page", permissions="wiki")]
    why = explain("create a page", tools, "move_page", min_relevance=0, **members)
    assert f"was rejected ({cause}): " in str(why)


def test_a_tool_over_the_budget_is_explained_with_its_cost():
    why = explain("send an email", [{"name": "send_email", "tokens": 900}], "send_email")
    assert str(why).splitlines()[1] == "It costs 900 tokens, and the whole budget is 800."
