"""Rerank: the table of features, and the candidates that they reorder."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.conversation import Query
from mcp_router.core.ranking.query import Step
from mcp_router.core.ranking.retrieval import Retriever


class Situation(NamedTuple):
    """All that a feature may look at."""

    step: Step
    bm25: list[float]
    """Each tool's, for this step."""
    context: list[float]
    """Each tool's, summed over all that the query says before its next "then"."""
    query: Query
    last_tool: ToolProfile | None
    tools: Sequence[ToolProfile]
    retriever: Retriever


def name_covered(s: Situation, candidates: list[int]) -> list[float]:
    """How much of what the tool's name says the step says too."""
    covered: dict[str, float] = {}
    for stem, (weight, _, _) in s.step.terms.items():
        for other, (closeness, _) in s.retriever.lookups[stem].expansions.items():
            if other not in covered or weight * closeness > covered[other]:
                covered[other] = weight * closeness
    name_shares, values = s.retriever.index.name_shares, []
    for at in candidates:
        value = 0.0
        for stem, share in name_shares[at].items():
            if stem in covered:
                value += share * covered[stem]
        values.append(value)
    return values


def context(s: Situation, candidates: list[int]) -> list[float]:
    """The tool's BM25F in the other steps, as a multiple of that in this one."""
    return [] if s.context is s.bm25 else [s.context[at] / s.bm25[at] - 1 for at in candidates]


def _effect(intent: str, *, reads: bool) -> "Feature":
    """Whether the step has this intent, and the tool reads or writes to match."""

    def feature(s: Situation, candidates: list[int]) -> list[float]:
        documents = s.retriever.index.documents
        return (
            [documents[at].reads == reads for at in candidates] if s.step.intent == intent else []
        )

    return feature


def no_examples(s: Situation, candidates: list[int]) -> list[float]:
    """A tool without examples has fewer words to be met by, so each counts more."""
    return [not s.tools[at].examples for at in candidates]


def deprecated(s: Situation, candidates: list[int]) -> list[float]:
    documents = s.retriever.index.documents
    return [documents[at].deprecated for at in candidates]


def cost(s: Situation, candidates: list[int]) -> list[float]:
    usual = s.retriever.index.weights.usual_cost
    return [1 - usual / (usual + s.tools[at].tokens) for at in candidates]


def last_tool(s: Situation, candidates: list[int]) -> list[float]:
    if not s.query.repeats:
        return []
    return [s.query.reliance * (s.tools[at] is s.last_tool) for at in candidates]


def last_server(s: Situation, candidates: list[int]) -> list[float]:
    if not (server := s.last_tool and s.last_tool.server):
        return []
    return [s.query.reliance * (s.tools[at].server == server) for at in candidates]


Feature = Callable[[Situation, list[int]], list[float]]
"""It gives each candidate a value, or gives none where it does not apply."""

# A feature's weight is the field of `Weights` that has its name.
FEATURES: dict[str, Feature] = {
    "name_covered": name_covered,
    "context": context,
    "question_reads": _effect("ask", reads=True),
    "order_reads": _effect("read", reads=True),
    "order_writes": _effect("write", reads=False),
    "no_examples": no_examples,
    "deprecated": deprecated,
    "cost": cost,
    "last_tool": last_tool,
    "last_server": last_server,
}


class Reranked(NamedTuple):
    """One step's result."""

    step: Step
    bm25: list[float]
    cut: float
    """The least BM25F of a candidate."""
    matches: dict[int, float]
    """Each candidate's BM25F, times its features' factors."""
    values: dict[str, list[float]]
    """Each feature's values, in the order of `matches`."""
    leader: int
    top: float
    """The leader's match."""

    def reaching(self, least: float) -> list[int]:
        """The tools whose match is at least this. A match is just BM25F for all but candidates."""
        found = [at for at, match in self.matches.items() if match >= least]
        if least < self.cut:
            found += [at for at, bm25 in enumerate(self.bm25) if bm25 and least <= bm25 < self.cut]
        return found


def rerank(s: Situation) -> Reranked:
    """Candidates are chosen by score and not by count, so no tool is lost among its likes."""
    weights, bm25 = s.retriever.index.weights, s.bm25
    cut = weights.candidate * max(bm25)
    candidates = [at for at in s.retriever.competing if bm25[at] >= cut]
    products = [bm25[at] for at in candidates]
    values = {}
    for name, feature in FEATURES.items():
        if any(found := feature(s, candidates)):
            values[name], weight = found, getattr(weights, name)
            products = [p * (1 + weight * value) for p, value in zip(products, found, strict=True)]
    top = max(products)
    matches = dict(zip(candidates, products, strict=True))
    return Reranked(s.step, bm25, cut, matches, values, candidates[products.index(top)], top)
