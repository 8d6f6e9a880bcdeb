"""Rerank: the table of features, and the candidates that they reorder."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.conversation import Query
from mcp_router.core.ranking.query import Step
from mcp_router.core.ranking.retrieval import Retriever


class Candidates(NamedTuple):
    """The tools that lead one step, and all that a feature may look at."""

    positions: list[int]
    step: Step
    bm25: list[float]
    """Each tool's, for this step."""
    context: list[float]
    """Each tool's, summed over all that the query says before its next "then"."""
    query: Query
    last_tool: ToolProfile | None
    tools: Sequence[ToolProfile]
    retriever: Retriever


def _name_covered(c: Candidates) -> list[float]:
    """How much of what the tool's name says the step says too."""
    covered: dict[str, float] = {}
    for stem, (weight, _, _) in c.step.terms.items():
        for other, (closeness, _) in c.retriever.lookups[stem].expansions.items():
            if other not in covered or weight * closeness > covered[other]:
                covered[other] = weight * closeness
    name_shares, values = c.retriever.index.name_shares, []
    for at in c.positions:
        value = 0.0
        for stem, share in name_shares[at].items():
            if stem in covered:
                value += share * covered[stem]
        values.append(value)
    return values


def _context(c: Candidates) -> list[float]:
    """The tool's BM25F in the other steps, as a multiple of that in this one."""
    if c.context is c.bm25:
        return []
    return [c.context[at] / c.bm25[at] - 1 for at in c.positions]


def _effect(c: Candidates, intent: str, *, reads: bool) -> list[float]:
    documents = c.retriever.index.documents
    return [documents[at].reads == reads for at in c.positions] if c.step.intent == intent else []


def _last_tool(c: Candidates) -> list[float]:
    if not c.query.repeats:
        return []
    return [c.query.reliance * (c.tools[at] is c.last_tool) for at in c.positions]


def _last_server(c: Candidates) -> list[float]:
    if not (server := c.last_tool and c.last_tool.server):
        return []
    return [c.query.reliance * (c.tools[at].server == server) for at in c.positions]


# A feature gives each candidate a value, or gives none where it does not apply. Its
# weight is the field of `Weights` that has its name.
FEATURES: dict[str, Callable[[Candidates], Sequence[float]]] = {
    "name_covered": _name_covered,
    "context": _context,
    "question_reads": lambda c: _effect(c, "ask", reads=True),
    "order_reads": lambda c: _effect(c, "read", reads=True),
    "order_writes": lambda c: _effect(c, "write", reads=False),
    "no_examples": lambda c: [not c.tools[at].examples for at in c.positions],
    "deprecated": lambda c: [c.retriever.index.documents[at].deprecated for at in c.positions],
    "cost": lambda c: [1 - 100 / (100 + c.tools[at].tokens) for at in c.positions],
    "last_tool": _last_tool,
    "last_server": _last_server,
}


class Reranked(NamedTuple):
    """One step's result."""

    step: Step
    bm25: list[float]
    matches: dict[int, float]
    """Each candidate's BM25F, times its features' factors."""
    values: dict[str, Sequence[float]]
    """Each feature's values, in the order of `matches`."""
    leader: int
    top: float
    """The leader's match."""
    cut: float
    """The least BM25F of a candidate."""

    def reaching(self, least: float) -> list[int]:
        """The tools whose match is at least this. A match is just BM25F for all but candidates."""
        found = [at for at, match in self.matches.items() if match >= least]
        if least < self.cut:
            found += [at for at, bm25 in enumerate(self.bm25) if least <= bm25 < self.cut and bm25]
        return found


def rerank(
    step: Step,
    bm25: list[float],
    context: list[float],
    query: Query,
    last_tool: ToolProfile | None,
    tools: Sequence[ToolProfile],
    retriever: Retriever,
) -> Reranked:
    """Candidates are chosen by score and not by count, so no tool is lost among its likes."""
    weights = retriever.index.weights
    cut = weights.candidate * max(bm25)
    positions = [at for at in retriever.competing if bm25[at] >= cut]
    candidates = Candidates(positions, step, bm25, context, query, last_tool, tools, retriever)
    values = {
        name: found for name, feature in FEATURES.items() if any(found := feature(candidates))
    }
    products = [bm25[at] for at in positions]
    for name, found in values.items():
        weight = getattr(weights, name)
        products = [p * (1 + weight * value) for p, value in zip(products, found, strict=True)]
    top = max(products)
    matches = dict(zip(positions, products, strict=True))
    return Reranked(step, bm25, matches, values, positions[products.index(top)], top, cut)
