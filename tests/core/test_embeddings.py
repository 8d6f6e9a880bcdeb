import pytest

from mcp_router import Catalog, InputError, select_tools

from support import FILES_AND_GIT, ids, tool

TOOLS = [*FILES_AND_GIT, tool("zorb", "Handles zorbs.", permissions="odd", tokens=100)]


def toy(texts, offset=0.0):
    """Takes a quux for a zorb. An offset makes all texts alike, as in some real models."""
    topics = (("zorb", "quux"), ("file",), ("branch",), ("commit",), ("directory",), ("opera",))
    return [[offset, *(any(word in text for word in topic) for topic in topics)] for text in texts]


@pytest.mark.parametrize("offset", [0.0, 3.0])
def test_embeddings_find_what_words_cannot_and_still_abstain(offset):
    catalog = Catalog(TOOLS, embed_fn=lambda texts: toy(texts, offset))
    assert select_tools("quux", TOOLS).decision == "abstain"
    assert ids(select_tools("quux", catalog)) == ["zorb"]
    assert select_tools("opera tickets", catalog).decision == "abstain"


def test_policy_and_budget_still_hold():
    catalog = Catalog(TOOLS, embed_fn=toy)
    assert ids(select_tools("quux", catalog, forbidden_permissions="odd")) == []
    assert ids(select_tools("quux", catalog, budget_tokens=99)) == []


def test_tools_are_embedded_once_in_batches():
    batches = []
    tools = [tool(f"t{number}") for number in range(100)]
    catalog = Catalog(tools, embed_fn=lambda texts: batches.append(len(texts)) or toy(texts))
    select_tools("quux", catalog)
    assert batches == [64, 36, 1]


@pytest.mark.parametrize(
    "fault", [lambda: 1 / 0, list, lambda: [[1]], lambda: [[float("nan")] * 7]]
)
def test_a_failure_on_a_query_gives_the_lexical_answer_and_says_so(fault):
    catalog = Catalog(TOOLS, embed_fn=lambda texts: toy(texts) if len(texts) > 1 else fault())
    answer = select_tools("read a file", catalog)
    assert answer.selected == select_tools("read a file", TOOLS).selected
    assert answer.reasons[-1].startswith("lexical_only:")


def test_a_function_that_returns_the_wrong_thing_is_refused():
    with pytest.raises(InputError, match="returned 1 vectors for 10 texts"):
        Catalog(TOOLS, embed_fn=lambda texts: [[1.0]])
