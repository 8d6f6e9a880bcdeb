import pickle

import pytest

from mcp_router import Catalog, InputError, explain, select_tools
from mcp_router.catalog import CatalogCache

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
        Catalog(TOOLS, embed_fn=lambda texts: [[1.0]], phrasebook=False)


class Recorder:
    """An `embed_fn` that can be pickled. Its copies write to the same list."""

    texts: list[str]

    def __call__(self, texts):
        self.texts.extend(texts)
        return toy(texts)


@pytest.fixture
def embedded(monkeypatch):
    monkeypatch.setattr(Recorder, "texts", [], raising=False)
    return Recorder.texts


def test_a_pickled_catalog_keeps_its_vectors(embedded):
    pickled = pickle.dumps(Catalog(TOOLS, embed_fn=Recorder()))
    embedded.clear()
    assert ids(select_tools("quux", pickle.loads(pickled))) == ["zorb"]
    assert embedded == ["quux"]


def test_a_changed_catalog_embeds_only_its_changed_tools(embedded):
    cache = CatalogCache(embed_fn=Recorder())
    select_tools("quux", cache.get("before", lambda: TOOLS))
    embedded.clear()
    changed = cache.get("after", lambda: [*TOOLS[:-1], tool("zorb", "Sings an opera.")])
    assert ids(select_tools("quux", changed)) == ["zorb"]
    assert embedded == ["zorb: Sings an opera.", "quux"]


def test_users_with_other_grants_share_the_vectors(embedded):
    catalog = Catalog(TOOLS, embed_fn=Recorder())
    embedded.clear()
    answers = [select_tools("quux", catalog, granted_permissions=each) for each in (["odd"], [])]
    assert list(map(ids, answers)) == [["zorb"], []]
    assert embedded == ["quux"]


def test_a_tools_own_text_counts_as_much_as_all_its_examples_together():
    tools = [*FILES_AND_GIT, tool("sing", "An opera.", examples=["zorb", "a zorb", "the zorb"])]

    def embed(texts):
        return [["opera" in t or "aria" in t, "zorb" in t or "quux" in t] for t in texts]

    catalog = Catalog(tools, embed_fn=embed, phrasebook=False)
    by_text, by_examples = (explain(word, catalog, "sing").words[-1] for word in ("aria", "quux"))
    assert by_text.relation == by_examples.relation == "embedding"
    assert by_text.points == pytest.approx(by_examples.points)


def test_each_step_is_embedded_by_itself():
    catalog = Catalog(TOOLS, embed_fn=toy, phrasebook=False)
    found = ids(select_tools("quux, then create a branch", catalog, max_tools=2))
    assert set(found) == {"zorb", "git/create_branch"}
