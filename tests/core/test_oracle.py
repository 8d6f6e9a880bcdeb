"""The ranking against the formulas of the manual, computed in the slow and obvious way."""

import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_router import Catalog, select_tools
from mcp_router.catalog import index_of
from mcp_router.core.language.sentences import read_message
from mcp_router.core.profile import profiles
from mcp_router.core.ranking.document import Document
from mcp_router.core.ranking.expansion import expansions
from mcp_router.core.ranking.jobs import Effect
from mcp_router.core.ranking.postings import InvertedIndex
from mcp_router.core.ranking.query import Parser
from mcp_router.core.ranking.retrieval import Retriever
from mcp_router.core.ranking.weights import Weights
from mcp_router.core.request import Request

WORDS = "read write save file folder directory issue ticket bug send email mail zorb zorbs fille 42"
texts = st.lists(st.sampled_from(WORDS.split()), max_size=7).map(" ".join)
tools = st.fixed_dictionaries(
    {
        "id": st.just("t"),
        **dict.fromkeys(("name", "server", "description", "tags"), texts),
        "examples": st.lists(texts, max_size=2),
        "input_schema": st.fixed_dictionaries({"description": texts}),
    }
)


def stems_of(document):
    fields = (document.name, document.tags, document.server, document.description)
    return {*document.parameters, *document.examples}.union(*fields)


def frequency(stem, document, w):
    def norm(field):
        return 1 - w.length_norm + w.length_norm * len(field) / w.usual_length

    def count(field):
        return min(field.count(stem), w.most_repeats)

    f = (
        w.name * (count(document.name) + count(document.tags))
        + w.server * count(document.server)
        + count(document.description) / norm(document.description)
        + count(document.parameters) / norm(document.parameters)
        + w.examples * count(document.examples)
    )
    return f / (f + w.saturation)


def bm25(step, document, competing, index):
    w = index.weights

    def tools_with(stem):
        return sum(stem in stems_of(other) for other in competing)

    def idf(count):
        return math.log(1 + (len(competing) + w.unseen_tools) / (count + 0.5))

    def importance(stem):
        return index.salience(stem) * (idf(tools_with(stem)) / idf(1)) ** w.idf_power

    total = 0.0
    for stem, term in step.terms.items():
        gains = [0.0]
        known = set().union(*map(stems_of, competing))
        for other, (closeness, _) in expansions(stem, known, index).items():
            strength = closeness * math.sqrt(importance(stem) * importance(other))
            if other == stem or tools_with(other) <= strength * w.crowd:
                gains.append(strength * frequency(other, document, w))
        total += term.weight * (max(gains) + w.further * (sum(gains) - max(gains)))
    return total


@given(st.lists(tools, max_size=6), texts, st.sets(st.integers(0, 5)), st.sampled_from([7, 300]))
def test_retrieval_equals_the_oracle(definitions, query, excluded, crowd):
    weights = replace(Weights(), crowd=crowd)
    documents = [Document(tool) for tool in profiles(definitions)]
    index = InvertedIndex(documents, weights)
    retriever = Retriever(index, excluded)
    competing = [each for at, each in enumerate(documents) if at not in excluded]
    for step in Parser(Request(query=query), retriever).steps(read_message(query)):
        expected = [bm25(step, each, competing, index) * (each in competing) for each in documents]
        assert retriever.retrieve(step.terms) == pytest.approx(expected)


def closeness(stem, index):
    return {other: found[0] for other, found in expansions(stem, index.postings, index).items()}


def prior(step, tool, document, w):
    effect, sureness = document.job.effect, 2 * step.change - 1
    values = {
        "unasked_read": max(0, sureness) ** 2 * (effect is Effect.READS),
        "unasked_change": max(0, -sureness) * (effect in (Effect.CHANGES, Effect.DESTROYS)),
        "unasked_harm": (1 - step.change) ** 2 * (effect is Effect.DESTROYS),
        "short_name": 1 / max(1, len({*document.name} - {*document.server})),
        "cost": tool.tokens / (w.usual_cost + tool.tokens),
    }
    return math.prod(1 + getattr(w, name) * value for name, value in values.items())


def features(step, document, own, so_far, index):
    w, name = index.weights, set(document.name)

    def covered(word):
        terms = step.terms.items()
        return max(term.weight * closeness(stem, index).get(word, 0) for stem, term in terms)

    said = sum(index.salience(word) * covered(word) for word in name)
    noun, written = document.job.noun
    own_words = {stem for stem, term in step.terms.items() if term.origin == stem}
    values = {
        "name_covered": said / sum(map(index.salience, name)) if name else 0,
        "context": so_far / own - 1,
        "same_noun": noun in step.terms
        and (step.terms[noun].word[-1] == "s") == (written[-1] == "s"),
        "server_named": not own_words.isdisjoint(document.server),
    }
    return math.prod(1 + getattr(w, name) * value for name, value in values.items())


def matches_of(step, steps, catalog):
    index = index_of(catalog).inverted
    w, documents = index.weights, index.documents
    own = [bm25(step, each, documents, index) for each in documents]
    plain = [b * prior(step, t, d, w) for b, t, d in zip(own, catalog, documents, strict=True)]
    matches = []
    for match, points, each in zip(plain, own, documents, strict=True):
        if match and match >= w.candidate * max(plain):
            so_far = sum(bm25(s, each, documents, index) for s in steps if s.stage <= step.stage)
            match *= features(step, each, points, so_far, index)
        matches.append(match)
    return matches


def closest(step, word, retriever):
    """A word is as familiar as the closest of what it stands for."""
    return max(retriever.hits[s].closest for s, term in step.terms.items() if term.origin == word)


def fit_of(best, steps, retriever):
    w = retriever.index.weights
    terms = [
        (term.weight, retriever.hits[stem], closest(step, stem, retriever))
        for step in steps
        for stem, term in step.terms.items()
        if term.origin == stem
    ]
    salience = sum(n * hits.salience for n, hits, _ in terms) / sum(n for n, _, _ in terms)
    importance = sum(n * hits.importance for n, hits, _ in terms)
    familiarity = sum(n * hits.importance * near for n, hits, near in terms) / importance
    outright = best / salience / w.full_fit * familiarity**w.familiarity_power
    by_chance = 1 + w.by_chance * retriever.index.share_with_examples
    return min(1, max(outright, best / importance / w.full_cover) / by_chance)


NO_PHRASES = "read write save file folder issue ticket bug send mail zorb zorbs"
PLAIN = st.lists(st.sampled_from(NO_PHRASES.split()), min_size=2, max_size=3).map(" ".join)


@given(
    st.lists(tools, min_size=1, max_size=5),
    st.lists(st.tuples(PLAIN, st.sampled_from([" then ", ". "])), min_size=1, max_size=3),
)
def test_the_decision_equals_the_oracle(definitions, parts):
    query = "".join(text + end for text, end in parts) + "please"
    named = [d | {"id": f"t{n}", "name": f"{d['name']} x{n}"} for n, d in enumerate(definitions)]
    catalog = Catalog(named, phrasebook=False)
    retriever, w = Retriever(index_of(catalog).inverted, ()), Weights()
    parsed = Parser(Request(query=query), retriever).request_steps(read_message(query))
    steps = [step for step in parsed if step.terms]
    met = [(step, m) for step in steps if any(m := matches_of(step, steps, catalog))]
    if not met or index_of(catalog).names.called(query, read_message(query).chunks):
        return
    best = max(max(matches) for _, matches in met)
    fit = fit_of(best, steps, retriever)
    shares, turns = [0.0] * len(catalog), {}
    for step, matches in met:
        top = max(matches)
        rival = max(max(others) for other, others in met if other.stage == step.stage)
        claim = math.sqrt(top / max(rival, best * w.major_step))
        shares = [max(share, claim * m / top) for share, m in zip(shares, matches, strict=True)]
        if top >= best * w.minor_step:
            leader = matches.index(top)
            turns[leader] = max(turns.get(leader, 0), claim * w.later**step.stage)
    behind = min(turns.values()) * (w.later if len(turns) > 1 else 1)

    answer = select_tools(query, catalog, min_relevance=0, budget_tokens=10**6)
    for choice in answer.selected:
        at = int(choice.id[1:])
        relevance = min(fit**w.fit_power, shares[at] ** w.share_power)
        expected = turns.get(at, shares[at] * behind) * fit, relevance
        assert (choice.score, choice.relevance) == pytest.approx(expected, abs=1e-4)
