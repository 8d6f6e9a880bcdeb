"""One selection from start to end: apply policy, parse, match, rank, and fill the budget."""

from collections.abc import Mapping
from typing import NamedTuple

from mcp_router.core.budget import fill
from mcp_router.core.index import CatalogIndex
from mcp_router.core.language.chat import Wording, wording_of
from mcp_router.core.language.sentences import Message, read_message
from mcp_router.core.policy import Policy
from mcp_router.core.ranking.conversation import Earlier, accepted_offer, readings_of
from mcp_router.core.ranking.decision import Ranking, WeighedStep, weigh_steps
from mcp_router.core.ranking.embeddings import EmbeddingError
from mcp_router.core.ranking.features import Reranked, Situation, rerank, ruled_out_by
from mcp_router.core.ranking.fit import fit_of, need_of
from mcp_router.core.ranking.query import Parser, Reading
from mcp_router.core.ranking.retrieval import Retriever
from mcp_router.core.request import Request
from mcp_router.core.verdict import Verdict


class _Query(NamedTuple):
    message: Message
    readings: list[Reading]
    last_tool: int | None
    wording: Wording | None
    """What the chat classifiers say of the query, or None unless the request has `chat`."""


def select(
    request: Request, index: CatalogIndex, server: str | None = None, *, may_shorten: bool = False
) -> Verdict:
    """Select the tools for a request.

    Args:
        request: What is asked.
        index: The tools.
        server: If given, only this server's tools compete.
        may_shorten: The answer will carry the tools' definitions, so a best tool that is over the
            budget can be given as its signature.
    """
    excluded, retriever = index.competition(Policy.of(request, server))
    query = _parse(request, index, retriever)
    embedding_fault = ""
    try:
        similarities = _similarities(query, index, retriever)
    except EmbeddingError as error:
        similarities = {}
        embedding_fault = str(error)
    results = [_match(each, query, similarities, index, retriever) for each in query.readings]
    ranking = _decide(request, query, results, index, retriever)
    return Verdict(
        request=request,
        index=index,
        retriever=retriever,
        excluded=excluded,
        steps=[step for reading in query.readings for step in reading.steps],
        ruled_out=query.message.ruled_out,
        wording=query.wording,
        embedding_fault=embedding_fault,
        ranking=ranking,
        filling=fill(request, index, ranking, excluded, may_shorten=may_shorten),
    )


def _parse(request: Request, index: CatalogIndex, retriever: Retriever) -> _Query:
    parser = Parser(request, retriever)
    message = read_message(request.query)
    steps = parser.request_steps(message)
    last_tool = _last_tool(request, index)
    is_in_conversation = last_tool is not None or any(request.history)
    if not is_in_conversation and not request.chat:
        return _Query(message, [_with_terms(Reading(steps))], None, None)

    wording = wording_of(message)
    readings = [Reading(steps)]
    if is_in_conversation:
        tool_name = "" if last_tool is None else index.tools[last_tool].name
        texts = request.history.request, request.history.reply, tool_name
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


def _similarities(
    query: _Query, index: CatalogIndex, retriever: Retriever
) -> dict[str, list[float]]:
    """For each step's text, each tool's similarity to it. Without an `embed_fn` there are none."""
    if index.embeddings is None or not retriever.competing:
        return {}
    texts = {step.text: None for reading in query.readings for step in reading.steps}
    return index.embeddings.similarities(list(texts), retriever.competing)


def _match(
    reading: Reading,
    query: _Query,
    similarities: Mapping[str, list[float]],
    index: CatalogIndex,
    retriever: Retriever,
) -> list[Reranked]:
    """The matches of each step of one reading. A step that matched no tool is left out."""
    ruled_out = ruled_out_by(query.message.ruled_out, index.inverted)
    retrieved = [(step, retriever.retrieve(step.terms)) for step in reading.steps]
    results = []
    for step, bm25 in retrieved:
        similarity = similarities.get(step.text, [])
        if not any(bm25) and not any(similarity):
            continue
        context = [scores for other, scores in retrieved if other.is_context_of(step)]
        situation = Situation(
            step, bm25, context, similarity, reading, query.last_tool, index.tools, retriever
        )
        results.append(rerank(situation, index.priors.for_step(step), ruled_out))
    return results


def _decide(
    request: Request,
    query: _Query,
    results: list[list[Reranked]],
    index: CatalogIndex,
    retriever: Retriever,
) -> Ranking:
    weights = index.weights
    chunks = query.message.chunks
    fits = []
    for reading, reading_results in zip(query.readings, results, strict=True):
        fits.append(reading.likelihood * fit_of(reading_results, reading.steps, retriever))
    fit = max(fits, default=0.0)
    steps: list[WeighedStep] = []
    for reading_fit, reading_results in zip(fits, results, strict=True):
        if reading_fit:
            steps += weigh_steps(reading_results, reading_fit / fit, weights)

    called = index.names.called(request.query, chunks)
    named = {at: word for at, word in called.items() if at not in retriever.excluded}
    look_ups = {}
    if not named:
        for leader in [step.result.leader for step in steps if step.is_major]:
            found = index.look_ups.needed_by(leader, chunks, retriever.excluded)
            if found is not None:
                look_ups[leader] = found

    need = 1.0
    if query.wording:
        need = need_of(query.wording.wants, 1.0 if named else fit, weights)
    return Ranking(steps, fit, need, named, look_ups, retriever.competing, weights)
