"""What an answer has to say besides its tools. Each remark has a code and a sentence."""

from collections.abc import Iterator
from typing import NamedTuple

from mcp_router.common.text import inert, shortened
from mcp_router.core.answer import AbstainReason
from mcp_router.core.phrasebook import pages_by_product
from mcp_router.core.ranking.evidence import LONGEST_WORD, unmatched_words
from mcp_router.core.verdict import Verdict

_MOST_UNMATCHED = 12
_MOST_AGAINST = 4
_ABSTENTIONS = {
    "no_candidate": "No tool fits.",
    "no_fallback": "No tool can replace the one that failed.",
    "fallback_disabled": "A tool failed, and fallbacks are turned off.",
}


class Remark(NamedTuple):
    """One thing to say, in two forms."""

    code: str
    """For a program, in an answer's `reasons`."""
    sentence: str
    """For a person, or a model."""


def remarks_on(verdict: Verdict) -> Iterator[Remark]:
    """Every remark, in the order of an answer's `reasons`."""
    request = verdict.request
    if not (request.failed_tool_id and verdict.filling.kept):
        for large in verdict.filling.over_budget:
            cost = f"{shown_id(large.tool.id)}, {large.tokens} tokens"
            code = f"best_over_budget:{large.tool.id}:tokens={large.tokens}"
            yield Remark(code, f"The best match is over the budget: {cost}")
    if not verdict.best and not verdict.filling.over_budget:
        yield from why_nothing_fits(verdict)
    yield from absent_products(verdict)
    for pin in request.pinned:
        if not verdict.index.named(pin):
            sentence = f"Pinned, but not in the catalog: {shown_id(pin)}"
            yield Remark(f"pinned_not_in_catalog:{pin}", sentence)
    if reason := abstain_reason(verdict):
        yield Remark(reason, _ABSTENTIONS[reason])
    yield from embedding_faults(verdict)


def abstain_reason(verdict: Verdict) -> AbstainReason | None:
    """Why no tool was kept, or None if one was."""
    if verdict.filling.kept:
        return None
    if not verdict.request.failed_tool_id:
        return "no_candidate"
    return "fallback_disabled" if verdict.request.no_fallback else "no_fallback"


def why_nothing_fits(verdict: Verdict) -> Iterator[Remark]:
    """The words that make a message seem to want no tool, or else those that no tool has."""
    weights = {}
    if verdict.wording and verdict.ranking.need < 0.5:
        weights = verdict.wording.words
    against = sorted((word for word in weights if weights[word] < 0), key=weights.__getitem__)
    if words := _cut(against, _MOST_AGAINST):
        sentence = f"It seems to need no tool, going by: {', '.join(words)}"
        yield Remark(f"needs_no_tool:{','.join(words)}", sentence)
        return
    words = _cut(unmatched_words(verdict.steps, verdict.retriever), _MOST_UNMATCHED)
    if words and not verdict.request.failed_tool_id:
        yield Remark(f"unmatched:{','.join(words)}", f"Nothing matched: {', '.join(words)}")


def absent_products(verdict: Verdict) -> Iterator[Remark]:
    """A remark for each product that the query names, but that no tool in the catalog is for.

    Many products are named by plain words, such as Linear and Time. So a word counts only if the
    phrasebook says that the product has a tool for the thing that the best tool acts on.
    """
    if not verdict.index.has_phrasebook or verdict.best is None:
        return
    noun = verdict.index.inverted.documents[verdict.best.ranked.position].job.noun[0]
    pages = pages_by_product()
    for word in dict.fromkeys(chunk.bare for step in verdict.steps for chunk in step.chunks):
        page = pages.get(word)
        if page and noun in page.name_stems and not verdict.retriever.has_written(word):
            sentence = f"No tool here is for {page.product}, so these are for other products."
            yield Remark(f"not_connected:{page.product}", sentence)


def embedding_faults(verdict: Verdict) -> Iterator[Remark]:
    """A remark that the `embed_fn` failed, if it did."""
    if verdict.embedding_fault:
        code = f"lexical_only:embed_fn failed ({verdict.embedding_fault})"
        yield Remark(code, "Embeddings failed, so only words were matched.")


def shown_id(tool_id: str) -> str:
    """An id as it goes into a sentence: short, and on one line."""
    return shortened(inert(tool_id[:400]), 100)


def _cut(words: list[str], most: int) -> list[str]:
    return [word[:LONGEST_WORD] for word in words[:most]]
