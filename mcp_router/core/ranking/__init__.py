"""The ranking: one model, in four stages. Every number named here is a field of `Weights`.

Parse (query, conversation, names). A query becomes steps, and a step weighted terms.

Retrieve (document, index, expansion, retrieval). BM25F, in which a term also meets its expansions:

    frequency(e, t)  = f / (f + saturation), where f sums e's weighted counts in t's fields
    importance(e)    = salience(e) × (idf(e) / idf of a word of one tool) ^ idf_power
    gain(q, e, t)    = closeness(q, e) × √(importance(q) × importance(e)) × frequency(e, t)
    impact(q, t)     = the best gain of q's expansions e + further × the sum of the others
    bm25(s, t)       = Σ weight(q) × impact(q, t), over the terms q of step s

Rerank (features). The tools within `candidate` of a step's best bm25 are its candidates:

    match(s, t)      = bm25(s, t) × Π (1 + weight × value), over the features
                       or just bm25(s, t), for a tool that is no candidate

Decide (decision). top(s) is the match of the step's leader, and claim(s) is 1 for the strongest
step. fit says how well the best match answers the query at all:

    share(t)         = the greatest claim(s) × match(s, t) / top(s), over the steps
    score(t)         = share(t) × turn(t) × fit
    relevance(t)     = min(fit ^ fit_power, share(t) ^ share_power)

Score orders the tools. Relevance is held against the floor, so one floor both abstains and stops
filling the budget. A tool that the query names gets a bonus that puts it above all others.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from operator import add
from typing import NamedTuple

from mcp_router.core.call import Call
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.conversation import Query, in_conversation
from mcp_router.core.ranking.decision import Ranked, fit_of, in_order, least_share
from mcp_router.core.ranking.embeddings import Embeddings
from mcp_router.core.ranking.expansion import Relation
from mcp_router.core.ranking.features import Reranked, Situation, rerank
from mcp_router.core.ranking.names import Names
from mcp_router.core.ranking.query import Parser, Step
from mcp_router.core.ranking.retrieval import Retriever

_LIKELY_SHARE = 0.15


class Evidence(NamedTuple):
    """What one term gave one tool."""

    word: str
    met: str
    """The tool's word, as the tool has it."""
    closeness: float
    relation: Relation
    in_example: bool
    from_history: bool
    points: float


class Ranking:
    """One query against the tools that policy lets compete."""

    def __init__(
        self,
        call: Call,
        tools: Sequence[ToolProfile],
        last_tool: ToolProfile | None,
        retriever: Retriever,
        names: Names,
        embeddings: Embeddings | None,
    ) -> None:
        self._tools, self._last_tool, self._retriever = tools, last_tool, retriever
        self._weights = retriever.index.weights
        self.embedding_fault = ""
        """The type of the error that the `embed_fn` raised, if it did."""

        self._query, self.named = self._parse(call, names)
        self._steps = [step for step in self._query.steps if step.terms]
        scores = [retriever.retrieve(step) for step in self._steps]
        similarities = self._similarities(embeddings)
        self.lexical_share = 1 - self._weights.semantic if similarities else 1.0
        if similarities:
            scores = list(map(self._blend, scores, similarities))
        self._reranked, self._total = self._rerank(scores)
        best = max([step.top for step in self._reranked], default=0.0)
        similarity = max(map(max, similarities), default=0.0)
        self._fit = best and fit_of(best, self._steps, retriever, similarity)

    def above(self, floor: float) -> Iterator[Ranked]:
        """The tools whose relevance reaches the floor, best first."""
        least, given = least_share(floor, self._fit, self._weights), 0
        if least < _LIKELY_SHARE:  # most callers stop long before the tail, so it is ranked last
            head = self._in_order(_LIKELY_SHARE)
            unrivalled = [each for each in head if each.score > head[-1].score]
            yield from (each for each in unrivalled if each.relevance >= floor)
            given = len(unrivalled)
        order = self._in_order(least, () if floor else self._retriever.competing)
        yield from (each for each in order[given:] if each.relevance >= floor)

    def places(self, positions: Sequence[int]) -> list[Ranked]:
        """These tools' places, however low."""
        order = self._in_order(math.inf, positions) if positions else []
        return list(map({each.position: each for each in order}.__getitem__, positions))

    def nearest_first(self) -> list[int]:
        """Every competing tool, roughly best first. It takes a fraction of the time of `above`."""
        nearness = self._total.copy() or [0.0] * len(self._tools)
        for step in self._reranked:
            for at, match in step.matches.items():
                nearness[at] = max(nearness[at], match)
        return sorted(self._retriever.competing, key=nearness.__getitem__, reverse=True)

    def evidence(self, position: int, step: Step | None = None) -> list[Evidence]:
        """What each term of the step, or of the whole query, gave the tool."""
        retriever, document = self._retriever, self._retriever.index.documents[position]
        found = []
        for each in [step] if step else self._steps:
            for stem, term in each.terms.items():
                if position in (lookup := retriever.lookups[stem]).impacts:
                    best = retriever.best_expansion(stem, position)
                    own = document.written.get(best)
                    met = own or document.written_in_examples[best]
                    points = term.weight * lookup.impacts[position]
                    source = not own, not term.origin
                    found.append(
                        Evidence(term.word, met, *lookup.expansions[best], *source, points)
                    )
        return found

    def factors(self, ranked: Ranked) -> dict[str, float]:
        """All that the tool's BM25F was multiplied by, where that is not 1."""
        if not (step := ranked.step):
            return {}
        at, factors = ranked.position, {}
        if at in step.matches:
            place = list(step.matches).index(at)
            for name, values in step.values.items():
                factors[name] = 1 + getattr(self._weights, name) * values[place]
        factors["step"] = ranked.share / step.matches.get(at, step.bm25[at])
        factors |= {"turn": ranked.turn, "fit": self._fit, "named": ranked.named}
        return {name: factor for name, factor in factors.items() if factor != 1}

    def unmatched(self) -> list[str]:
        """The query's words that no competing tool has, or has a close word for."""
        is_met: dict[str, bool] = {}
        for step in self._steps:
            for stem, term in step.terms.items():
                is_close = self._retriever.lookups[stem].closest >= self._weights.broader
                is_met[term.word] = is_met.get(term.word) or is_close or not term.origin
        return [word for word, met in is_met.items() if not met]

    def _parse(self, call: Call, names: Names) -> tuple[Query, dict[int, str]]:
        """The query, and the competing tools that it calls by name."""
        retriever, last_tool = self._retriever, self._last_tool
        parser = Parser(call, self._weights, retriever.one_tool_has)
        steps = parser.steps(call.query)
        chunks = [chunk for step in steps for chunk in step.chunks]
        called = names.called(call.query, chunks) if self._weights.named else {}
        named = {at: word for at, word in called.items() if at not in retriever.excluded}
        if not last_tool and not any(call.history):
            return Query(steps), named
        name = last_tool.name if last_tool else ""
        return in_conversation(steps, call.history, name, parser, retriever.index), named

    def _rerank(self, scores: list[list[float]]) -> tuple[list[Reranked], list[float]]:
        """Each step's result, and each tool's BM25F over all steps."""
        reranked = []
        context: list[float] = []
        for _, group in groupby(zip(self._steps, scores, strict=True), lambda pair: pair[0].stage):
            stage = [(step, own) for step, own in group if any(own)]
            for _, own in stage:
                context = list(map(add, context, own)) if context else own
            around = context, self._query, self._last_tool, self._tools, self._retriever
            reranked += [rerank(Situation(step, own, *around)) for step, own in stage]
        return reranked, context

    def _in_order(self, least: float, also: Collection[int] = ()) -> list[Ranked]:
        return in_order(self._reranked, self._fit, self.named, also, least, self._weights)

    def _similarities(self, embeddings: Embeddings | None) -> list[list[float]]:
        if embeddings is None or not self._steps:
            return []
        texts = [" ".join([chunk.text for chunk in step.chunks]) for step in self._steps]
        try:
            return embeddings.similarities(texts, self._retriever.competing)
        except Exception as error:  # the caller's function may fail in any way
            # Only the type: the message of a failed request may hold a key.
            self.embedding_fault = type(error).__name__
            return []

    def _blend(self, bm25: list[float], similarities: Sequence[float]) -> list[float]:
        """A full similarity counts as a full fit, or as the best BM25F if that is more."""
        weights = self._weights
        scale = weights.semantic * max(weights.full_fit, *bm25) / weights.full_similarity
        lexical = self.lexical_share
        return [lexical * a + scale * b for a, b in zip(bm25, similarities, strict=True)]
