import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mcp_router.common.memo import Memo
from mcp_router.core.language import related
from mcp_router.core.language.typos import Speller
from mcp_router.core.language.words import split_chunk, stems


@pytest.mark.parametrize(
    ("chunk", "words"),
    [
        ("get_user-name.v2", "get user name v2"),
        ("parseHTTPResponse", "parse http response"),
        ("listURLs", "list urls"),
        ("base64Encode", "base64 encode"),
        ("GitHub", "github"),
        ("PagerDuty", "pagerduty pager duty"),
        ("天气API", "天 天气 气 api"),
    ],
)
def test_splitting(chunk, words):
    assert [word for _, word in split_chunk(chunk)] == words.split()


@pytest.mark.parametrize(
    ("one", "other"),
    [("Cafés", "cafe\u0301"), ("queries", "QUERY"), ("ØRE", "ore"), ("ёлки", "елка")],
)
def test_forms_of_a_word_share_a_stem(one, other):
    assert stems(one) == stems(other)


@given(st.text())
@example("\u0591")
def test_any_text_splits_into_stems_that_are_words(text):
    assert all(stem and stem == stem.strip() for stem in stems(text))


def edits(word):
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        yield from (head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:])
        yield from (head + letter + rest for letter in "abc" for rest in (tail, tail[1:]))


@given(st.text("abc", min_size=5, max_size=6), st.sets(st.text("abc", min_size=4, max_size=7)))
def test_corrections_are_what_trying_every_edit_finds(word, known):
    known = (known | set(sorted(edits(word))[::3])) - {word}
    assert Speller(known).corrections(word) == sorted(known & set(edits(word)))


def test_a_memo_stays_within_its_capacity_and_keeps_no_long_key():
    memo = Memo(str.upper, capacity=10)
    assert [memo[f"k{number}"] for number in range(100)][-1] == "K99"
    assert len(memo) <= 10
    assert memo["x" * 99] == "X" * 99
    assert "x" * 99 not in memo


def test_the_related_words_table_is_at_most_2_mb():
    assert related.PATH.stat().st_size <= 2_000_000
