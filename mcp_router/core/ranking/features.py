"""The ranking's third stage, reranking: each feature multiplies a BM25F by 1 + weight × value.

A feature's weight is the field of `Weights` that has the feature's name. The prior and the
penalties apply to every tool. The features in `FEATURES` can only raise a match, so they are
computed only for the best few tools, which are called the *candidates*.
"""

import math
from collections.abc import Callable, Sequence
from operator import mul
from typing import NamedTuple

from mcp_router.core.language.values import is_reference
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.language.words import stems
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.document import Document
from mcp_router.core.ranking.jobs import Effect
from mcp_router.core.ranking.postings import InvertedIndex
from mcp_router.core.ranking.query import Reading, Step
from mcp_router.core.ranking.retrieval import Retriever
from mcp_router.core.ranking.weights import Weights


def fixed_values(tool: ToolProfile, document: Document, weights: Weights) -> dict[str, float]:
    """The values of the features that depend only on the tool."""
    return {
        # Of a family of tools, the one with the plainest name is the one most often wanted.
        "short_name": 1 / max(1, len(set(document.name) - set(document.server))),
        "deprecated": document.deprecated,
        "cost": tool.tokens / (weights.usual_cost + tool.tokens),
    }


def intent_values(effect: Effect, step: Step) -> dict[str, float]:
    """The values of the features that compare a tool's effect with what the step asks for."""
    if effect is Effect.UNKNOWN:
        return {}
    if effect is Effect.READS:
        # Ranking a read first does no harm, so the penalty is small unless a change is near sure.
        return {"unasked_read": max(0.0, 2 * step.change - 1) ** 2}
    values = {"unasked_change": step.surely_reads}
    if effect is Effect.DESTROYS:
        values["unasked_harm"] = (1 - step.change) ** 2
    return values


class Priors:
    """Each tool's prior: the product of the factors of `fixed_values` and `intent_values`."""

    def __init__(self, tools: Sequence[ToolProfile], index: InvertedIndex) -> None:
        self._weights = index.weights
        self._effects = [document.job.effect for document in index.documents]
        self._fixed = [
            self._product(fixed_values(tool, document, index.weights))
            for tool, document in zip(tools, index.documents, strict=True)
        ]
        self._by_change: dict[float, list[float]] = {}

    def for_step(self, step: Step) -> list[float]:
        """The priors under one step's intent."""
        if step.change not in self._by_change:
            factors = {each: self._product(intent_values(each, step)) for each in Effect}
            by_intent = [factors[effect] for effect in self._effects]
            self._by_change[step.change] = list(map(mul, self._fixed, by_intent))
        return self._by_change[step.change]

    def _product(self, values: dict[str, float]) -> float:
        product = 1.0
        for name, value in values.items():
            product *= 1 + getattr(self._weights, name) * value
        return product


def ruled_out_by(verbs: Sequence[str], index: InvertedIndex) -> set[int]:
    """The tools whose name has one of the verbs, or a like word."""
    found: set[int] = set()
    for verb in verbs:
        for stem in (verb, *vocabulary().alike.get(verb, ())):
            found.update(at for at in index.postings.get(stem, ()) if stem in index.name_shares[at])
    return found


class Situation(NamedTuple):
    """The inputs of the features, for one step."""

    step: Step
    bm25: list[float]
    """Each tool's BM25F for this step."""
    context: list[list[float]]
    """Each tool's BM25F for each other step of this stage or an earlier stage."""
    similarity: list[float]
    """Each tool's similarity to the step. Without an `embed_fn` it is empty."""
    reading: Reading
    last_tool: int | None
    tools: Sequence[ToolProfile]
    retriever: Retriever

    @property
    def just_used(self) -> int | None:
        """The last tool, which is penalised as seldom wanted twice, unless it is asked for."""
        return None if self.reading.repeats else self.last_tool


def name_covered(situation: Situation, candidates: list[int]) -> list[float]:
    """The share of each candidate's name that the step's terms match, weighted by salience."""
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
    """Each candidate's BM25F in the other steps, as a multiple of its BM25F in this step."""
    if not situation.context:
        return []
    values = []
    for at in candidates:
        elsewhere = 0.0
        for bm25 in situation.context:
            elsewhere += bm25[at]
        values.append(elsewhere / situation.bm25[at])
    return values


def same_noun(situation: Situation, candidates: list[int]) -> list[float]:
    """Whether the step has the noun that the tool acts on, in the same number (issue, issues)."""
    documents = situation.retriever.index.documents
    terms = situation.step.terms.items()
    said = {(stem, term.word.endswith("s")) for stem, term in terms if term.origin}
    return [documents[at].noun_and_number in said for at in candidates]


def reads_one(situation: Situation, candidates: list[int]) -> list[float]:
    """Whether the tool gets the thing that the step refers to, as "fix OPS-41" does to a ticket.

    The value is 0.5 for any tool that gets one thing, and rises to 1 as the step names that kind of
    thing. It is then scaled by how sure it is that the step asks for a read.
    """
    step, documents = situation.step, situation.retriever.index.documents
    if not step.surely_reads or step.says_what_to_read:
        return []
    if not any(is_reference(chunk.bare, chunk.kind) for chunk in step.chunks):
        return []
    values = []
    for at in candidates:
        document = documents[at]
        things = document.job.things
        said = len(things & step.terms.keys()) / max(1, len(things))
        if "url" in step.terms and "url" in document.required:
            said = 1.0
        values.append(step.surely_reads * (1 + said) / 2 if document.gets_one_thing else 0.0)
    return values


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
        # Only the query's literal words count: "notes.txt" does not name a server "files".
        if stem in by_stem and term.origin == stem and stem in stems(term.word):
            servers |= by_stem[stem]
    return servers


def last_tool(situation: Situation, candidates: list[int]) -> list[float]:
    """The reading's reliance for the tool used last, if the message asks to repeat that call."""
    if not situation.reading.repeats:
        return []
    reliance, last = situation.reading.reliance, situation.last_tool
    return [reliance if at == last else 0.0 for at in candidates]


def last_server(situation: Situation, candidates: list[int]) -> list[float]:
    """The reading's reliance for the last server's tools, unless the step names another server."""
    if situation.last_tool is None:
        return []
    last = situation.tools[situation.last_tool].server
    if not last:
        return []
    reliance = situation.reading.reliance
    named = _servers_named(situation)
    if named and last not in named:
        return []
    return [reliance if situation.tools[at].server == last else 0.0 for at in candidates]


# Each function returns a value for every candidate, or [] if the feature does not apply.
FEATURES: dict[str, Callable[[Situation, list[int]], list[float]]] = {
    "name_covered": name_covered,
    "context": context,
    "same_noun": same_noun,
    "reads_one": reads_one,
    "server_named": server_named,
    "last_tool": last_tool,
    "last_server": last_server,
}


class Reranked(NamedTuple):
    """How well each tool matches one step."""

    step: Step
    bm25: list[float]
    matches: list[float]
    """Each tool's BM25F times its features' factors, plus any points for its similarity."""
    cut: float
    """Only a candidate can have a match this high."""
    candidates: list[int]
    values: dict[str, list[float]]
    """Each feature's values, in the order of `candidates`."""
    just_used: int | None
    leader: int
    top: float
    """The leader's match."""
    top_by_words: float
    """The best match before similarity is added."""
    top_similarity: float = 0.0

    def reaching(self, least: float) -> list[int]:
        """The tools whose match is at least this, and more than 0."""
        matches = self.matches
        if least >= self.cut:
            return [at for at in self.candidates if matches[at] >= least]
        return [at for at, match in enumerate(matches) if match >= least and match]


def rerank(situation: Situation, prior: list[float], ruled_out: set[int]) -> Reranked:
    """Compute every tool's match for one step.

    Candidates are chosen by a threshold and not by a count, so that no tool is cut off from among
    many tools that score alike.
    """
    weights = situation.retriever.index.weights
    if ruled_out or situation.just_used is not None:
        prior = prior.copy()
    for at in ruled_out:
        prior[at] *= 1 + weights.ruled_out
    if situation.just_used is not None:
        prior[situation.just_used] *= 1 + weights.just_used
    matches = list(map(mul, situation.bm25, prior))
    cut = weights.candidate * max(matches) or math.inf
    candidates = [at for at, match in enumerate(matches) if match >= cut]
    values = {}
    for name, feature in FEATURES.items():
        if found := feature(situation, candidates):
            values[name] = found
            weight = getattr(weights, name)
            for at, value in zip(candidates, found, strict=True):
                matches[at] *= 1 + weight * value
    leader = max(candidates, key=matches.__getitem__, default=0)
    result = Reranked(
        step=situation.step,
        bm25=situation.bm25,
        matches=matches,
        cut=cut,
        candidates=candidates,
        values=values,
        just_used=situation.just_used,
        leader=leader,
        top=matches[leader],
        top_by_words=matches[leader],
    )
    return _with_similarity(result, situation, prior) if any(situation.similarity) else result


def _with_similarity(result: Reranked, situation: Situation, prior: list[float]) -> Reranked:
    weights = situation.retriever.index.weights
    # A follow-up such as "yes, do" does not say what it is about, so its embedding counts less.
    trust = 1 - weights.semantic_reliance * situation.reading.reliance
    similarities = [trust * each for each in map(mul, situation.similarity, prior)]
    points = weights.semantic * max(weights.full_fit, result.top)
    matches = [a + points * b for a, b in zip(result.matches, similarities, strict=True)]
    leader = max(range(len(matches)), key=matches.__getitem__)
    return result._replace(
        matches=matches,
        cut=math.inf,
        leader=leader,
        top=matches[leader],
        top_similarity=similarities[leader],
    )
