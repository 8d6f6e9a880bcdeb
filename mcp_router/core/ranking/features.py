"""Rerank: each of a tool's features multiplies its BM25F by 1 + weight × value.

A feature's weight is the field of `Weights` that has its name. The prior and the penalties hold for
every tool. The others only ever raise a match, so it is enough to work them out for the best few.
"""

from collections.abc import Callable, Sequence
from operator import mul
from typing import NamedTuple

from mcp_router.core.language.sentences import Intent
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.language.words import stems
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.postings import InvertedIndex
from mcp_router.core.ranking.query import Reading, Step
from mcp_router.core.ranking.retrieval import Retriever


def prior_values(
    tool: ToolProfile, position: int, intent: Intent, index: InvertedIndex
) -> dict[str, float]:
    """The features that depend on nothing but the tool and the step's intent."""
    document = index.documents[position]
    return {
        "question_reads": intent == "ask" and document.reads,
        "order_reads": intent == "read" and document.reads,
        "order_writes": intent == "write" and not document.reads,
        # A tool without examples has fewer words to be met by, so each counts more.
        "no_examples": not tool.examples,
        # Of a family of tools, the one with the plainest name is the one most often wanted.
        "short_name": 1 / max(1, len(set(document.name) - set(document.server))),
        "deprecated": document.deprecated,
        "cost": tool.tokens / (index.weights.usual_cost + tool.tokens),
    }


def priors(tools: Sequence[ToolProfile], index: InvertedIndex, intent: Intent) -> list[float]:
    """Each tool's prior: the product of those features' factors."""
    products = []
    for position, tool in enumerate(tools):
        product = 1.0
        for name, value in prior_values(tool, position, intent, index).items():
            if value:
                product *= 1 + getattr(index.weights, name) * value
        products.append(product)
    return products


def ruled_out_by(verbs: Sequence[str], index: InvertedIndex) -> set[int]:
    """The tools whose name has one of the verbs, or a like word."""
    found: set[int] = set()
    for verb in verbs:
        for stem in (verb, *vocabulary().alike.get(verb, ())):
            found.update(at for at in index.postings.get(stem, ()) if stem in index.name_shares[at])
    return found


class Situation(NamedTuple):
    """All that a candidate's feature may look at."""

    step: Step
    bm25: list[float]
    """Each tool's, for this step."""
    others: list[list[float]]
    """The same for each other step that the reading has before its next "then"."""
    reading: Reading
    last_tool: int | None
    tools: Sequence[ToolProfile]
    retriever: Retriever

    @property
    def just_used(self) -> int | None:
        """The last tool, unless it is asked for again. People seldom want one twice running."""
        return None if self.reading.repeats else self.last_tool


def name_covered(situation: Situation, candidates: list[int]) -> list[float]:
    """How much of what the tool's name says the step says too."""
    covered: dict[str, float] = {}
    for stem, term in situation.step.terms.items():
        for other, closeness in situation.retriever.hits[stem].in_names:
            if term.weight * closeness > covered.get(other, 0.0):
                covered[other] = term.weight * closeness
    name_shares = situation.retriever.index.name_shares
    values = []
    for at in candidates:
        value = 0.0
        for stem, share in name_shares[at].items():
            if stem in covered:
                value += share * covered[stem]
        values.append(value)
    return values


def context(situation: Situation, candidates: list[int]) -> list[float]:
    """The tool's BM25F in the other steps, as a multiple of that in this one."""
    if not situation.others:
        return []
    values = []
    for at in candidates:
        elsewhere = 0.0
        for bm25 in situation.others:
            elsewhere += bm25[at]
        values.append(elsewhere / situation.bm25[at])
    return values


def number(situation: Situation, candidates: list[int]) -> list[float]:
    """Whether the step and the tool's name agree on "issue" or "issues"."""
    documents = situation.retriever.index.documents
    words = {stem: term.word for stem, term in situation.step.terms.items() if term.origin}
    values = []
    for at in candidates:
        stem, word = documents[at].noun
        values.append(stem in words and words[stem].endswith("s") == word.endswith("s"))
    return list(map(float, values))


def server_named(situation: Situation, candidates: list[int]) -> list[float]:
    """Whether the step names the tool's server."""
    servers = _servers_named(situation)
    if not servers:
        return []
    return [situation.tools[at].server in servers for at in candidates]


def _servers_named(situation: Situation) -> set[str]:
    by_stem = situation.retriever.index.servers_by_stem
    servers: set[str] = set()
    for stem, term in situation.step.terms.items():
        # Not by what a word stands for: "notes.txt" does not name a server "files".
        if stem in by_stem and term.origin == stem and stem in stems(term.word):
            servers |= by_stem[stem]
    return servers


def last_tool(situation: Situation, candidates: list[int]) -> list[float]:
    """The reading's reliance, for the tool that it asks for again."""
    if not situation.reading.repeats:
        return []
    reliance, last = situation.reading.reliance, situation.last_tool
    return [reliance if at == last else 0.0 for at in candidates]


def last_server(situation: Situation, candidates: list[int]) -> list[float]:
    """The reading's reliance, for the tools of the server used last, unless it names another."""
    if situation.last_tool is None or not (last := situation.tools[situation.last_tool].server):
        return []
    reliance = situation.reading.reliance
    if (named := _servers_named(situation)) and last not in named:
        return []
    return [reliance if situation.tools[at].server == last else 0.0 for at in candidates]


# Each gives every candidate a value, or gives none where it does not apply.
FEATURES: dict[str, Callable[[Situation, list[int]], list[float]]] = {
    "name_covered": name_covered,
    "context": context,
    "number": number,
    "server_named": server_named,
    "last_tool": last_tool,
    "last_server": last_server,
}


class Reranked(NamedTuple):
    """One step's result."""

    step: Step
    bm25: list[float]
    matches: list[float]
    """Each tool's BM25F, times its features' factors."""
    cut: float
    """No tool but a candidate has a match this high."""
    candidates: list[int]
    values: dict[str, list[float]]
    """Each feature's values, in the order of `candidates`."""
    leader: int
    top: float
    """The leader's match."""
    just_used: int | None

    def reaching(self, least: float) -> list[int]:
        """The tools whose match is at least this, and more than 0."""
        matches = self.matches
        if least >= self.cut:
            return [at for at in self.candidates if matches[at] >= least]
        return [at for at, match in enumerate(matches) if match >= least and match]


def rerank(situation: Situation, prior: list[float], ruled_out: set[int]) -> Reranked:
    """Candidates are chosen by score and not by count, so no tool is lost among its likes."""
    weights = situation.retriever.index.weights
    matches = list(map(mul, situation.bm25, prior))
    for at in ruled_out:
        matches[at] *= 1 + weights.ruled_out
    if situation.just_used is not None:
        matches[situation.just_used] *= 1 + weights.just_used
    cut = weights.candidate * max(matches)
    candidates = [at for at, match in enumerate(matches) if match >= cut]
    values = {}
    for name, feature in FEATURES.items():
        if found := feature(situation, candidates):
            values[name] = found
            weight = getattr(weights, name)
            for at, value in zip(candidates, found, strict=True):
                matches[at] *= 1 + weight * value
    leader = max(candidates, key=matches.__getitem__)
    return Reranked(
        situation.step,
        situation.bm25,
        matches,
        cut,
        candidates,
        values,
        leader,
        matches[leader],
        situation.just_used,
    )
