"""Retrieval against the formula of the manual, computed in the slow and obvious way."""

import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_router.core.profile import profiles
from mcp_router.core.ranking.document import Document
from mcp_router.core.ranking.expansion import expansions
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
    def norm(field, usual):
        return 1 - w.length_norm + w.length_norm * len(field) / usual

    def count(field):
        return min(field.count(stem), w.most_repeats)

    f = (
        w.name * (count(document.name) + count(document.tags))
        + w.server * count(document.server)
        + count(document.description) / norm(document.description, w.usual_description)
        + w.parameters * count(document.parameters) / norm(document.parameters, w.usual_parameters)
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
    for step in Parser(Request(query=query), weights, retriever.one_tool_has).steps(query):
        expected = [bm25(step, each, competing, index) * (each in competing) for each in documents]
        assert retriever.retrieve(step) == pytest.approx(expected)
