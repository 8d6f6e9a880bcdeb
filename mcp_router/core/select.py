"""One query, from top to bottom."""

from typing import NamedTuple

from mcp_router.core.budget import fill, line_up
from mcp_router.core.index import CatalogIndex
from mcp_router.core.language.chat import Wording, wording_of
from mcp_router.core.language.sentences import Message, read_message
from mcp_router.core.policy import Policy
from mcp_router.core.ranking.conversation import Earlier, accepted_offer, readings_of
from mcp_router.core.ranking.decision import Claim, Ranking, claims_of
from mcp_router.core.ranking.embeddings import EmbeddingError
from mcp_router.core.ranking.features import Reranked, Situation, rerank, ruled_out_by
from mcp_router.core.ranking.fit import need_of, strength_of
from mcp_router.core.ranking.query import Parser, Reading, Step
from mcp_router.core.ranking.retrieval import Retriever
from mcp_router.core.request import Request
from mcp_router.core.verdict import Verdict


class _Query(NamedTuple):
    message: Message
    readings: list[Reading]
    last_tool: int | None
    wording: Wording | None
    """For a person's message."""


class _Retrieved(NamedTuple):
    bm25: list[list[list[float]]]
    """For each reading and each of its steps, each tool's."""
    is_blended: bool = False
    embedding_fault: str = ""


def select(request: Request, index: CatalogIndex, server: str | None = None) -> Verdict:
    """Decide a request. With `server`, only that server's tools compete."""
    excluded, retriever = index.competition(Policy.of(request, server))
    query = _parse(request, index, retriever)
    retrieved = _retrieve(query, index, retriever)
    reranked = _rerank(query, retrieved, index, retriever)
    ranking = _decide(request, query, reranked, index, retriever)
    kept, too_large = fill(line_up(request, index, ranking, excluded), request, index)
    return Verdict(
        request=request,
        index=index,
        retriever=retriever,
        excluded=excluded,
        steps=[step for reading in query.readings for step in reading.steps],
        ruled_out=query.message.ruled_out,
        wording=query.wording,
        is_blended=retrieved.is_blended,
        embedding_fault=retrieved.embedding_fault,
        ranking=ranking,
        kept=kept,
        too_large=too_large,
    )


def _parse(request: Request, index: CatalogIndex, retriever: Retriever) -> _Query:
    parser = Parser(request, retriever)
    message = read_message(request.query)
    steps = parser.steps(message)
    last_tool = _last_tool(request, index)
    is_in_conversation = last_tool is not None or any(request.history)
    if not is_in_conversation and not request.chat:
        return _Query(message, [_with_terms(Reading(steps))], None, None)

    wording = wording_of(message)
    readings = [Reading(steps)]
    if is_in_conversation:
        texts = *request.history, "" if last_tool is None else index.tools[last_tool].name
        earlier = Earlier(*(parser.steps(read_message(text)) for text in texts))
        readings = readings_of(steps, wording, earlier, index.inverted)
        # "Yes" wants a tool if what was offered does.
        if request.chat and (offer := accepted_offer(steps, earlier)):
            chunks = [chunk for step in offer for chunk in step.chunks]
            offered = wording_of(Message(chunks, [], has_paste=False))
            wording = wording._replace(wants=(wording.wants + offered.wants) / 2)
    readings = list(map(_with_terms, readings))
    return _Query(message, readings, last_tool, wording if request.chat else None)


def _last_tool(request: Request, index: CatalogIndex) -> int | None:
    for name in reversed(request.used):
        if len(found := index.named(name)) == 1:
            return found[0]
    return None


def _with_terms(reading: Reading) -> Reading:
    return reading._replace(steps=[step for step in reading.steps if step.terms])


def _retrieve(query: _Query, index: CatalogIndex, retriever: Retriever) -> _Retrieved:
    bm25: list[list[list[float]]] = []
    for reading in query.readings:
        bm25.append([retriever.retrieve(step.terms) for step in reading.steps])
    if index.embeddings is None or not any(bm25):
        return _Retrieved(bm25)
    texts = list({_text_of(step): None for reading in query.readings for step in reading.steps})
    try:
        similarities = index.embeddings.similarities(texts)
    except EmbeddingError as error:
        return _Retrieved(bm25, embedding_fault=str(error))
    for reading, scores in zip(query.readings, bm25, strict=True):
        for at, step in enumerate(reading.steps):
            row = similarities[texts.index(_text_of(step))]
            scores[at] = [
                0.65 * a + (0 if i in retriever.excluded else 2 * max(0, b))
                for i, (a, b) in enumerate(zip(scores[at], row, strict=True))
            ]
    return _Retrieved(bm25, is_blended=True)


def _text_of(step: Step) -> str:
    return " ".join([chunk.text for chunk in step.chunks])


def _rerank(
    query: _Query, retrieved: _Retrieved, index: CatalogIndex, retriever: Retriever
) -> list[list[Reranked]]:
    """For each reading, the results of those of its steps that met any tool."""
    ruled_out = ruled_out_by(query.message.ruled_out, index.inverted)
    reranked = []
    for reading, scores in zip(query.readings, retrieved.bm25, strict=True):
        met = [(step, bm25) for step, bm25 in zip(reading.steps, scores, strict=True) if any(bm25)]
        results = []
        for step, bm25 in met:
            others = [its for other, its in met if other is not step and other.stage <= step.stage]
            situation = Situation(
                step, bm25, others, reading, query.last_tool, index.tools, retriever
            )
            results.append(rerank(situation, index.priors(step.intent), ruled_out))
        reranked.append(results)
    return reranked


def _decide(
    request: Request,
    query: _Query,
    reranked: list[list[Reranked]],
    index: CatalogIndex,
    retriever: Retriever,
) -> Ranking:
    weights, chunks = index.weights, query.message.chunks
    weighed = []
    for reading, results in zip(query.readings, reranked, strict=True):
        if results:
            best = max([result.top for result in results])
            own = strength_of(best, reading.steps, retriever)
            weighed.append((reading.likelihood * min(1.0, own), reading.likelihood * own, results))
    surest, strength, _ = max(weighed, key=lambda each: each[:2], default=(0.0, 0.0, []))
    claims: list[Claim] = []
    for fit, _, results in weighed:
        if fit:
            claims += claims_of(results, fit / surest, weights)

    named = {}
    if weights.named:
        called = index.names.called(request.query, chunks)
        named = {at: word for at, word in called.items() if at not in retriever.excluded}
    look_ups = {}
    for leader in [claim.result.leader for claim in claims if claim.turn and not named]:
        if (found := index.look_ups.needed_by(leader, chunks, retriever.excluded)) is not None:
            look_ups[leader] = found

    need = 1.0
    if query.wording:
        need = need_of(query.wording.wants, max(strength, 1.0) if named else strength, weights)
    return Ranking(claims, strength, need, named, look_ups, retriever.competing, weights)
