"""A query as steps of weighted words."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from mcp_router.common.memo import Memo
from mcp_router.core import weights
from mcp_router.core.call import Call
from mcp_router.core.language.values import kind_of
from mcp_router.core.language.vocabulary import Phrases, vocabulary
from mcp_router.core.language.words import Word, split_chunk, stem, stems

# Later steps join the last, so that a query's cost does not grow with their number.
_MOST_STEPS = 16
_THEN = frozenset({"then", "afterwards", "puis", "ensuite", "luego", "dann", "затем", "потом"})
_AND = frozenset({"and", "also", "et", "&"})
_UNSPACED_THEN = re.compile("然后|然後|それから|그리고")
_UNSPACED_END = re.compile("[。；！？]")
_QUOTATION = re.compile(r"""("[^"]*"|“[^“”]*”|«[^«»]*»|`[^`]*`|(?<!\w)'[^']*'(?!\w))""")
_OPENING_MARKS, _CLOSING_MARKS = "\"'`“‘«([{<", "\"'`”’»)]}>.,;:?!"


class Step(NamedTuple):
    terms: dict[str, list[str]]
    """The stems of its words and values, each with those that its phrase or alias stands for."""
    counts: dict[str, float]
    """How much each of all those stems counts."""
    written: dict[str, str]
    """Each of those stems as the query had it."""
    pairs: set[tuple[str, str]]
    intent: Literal["ask", "read", "write", ""]
    text: str
    stage: int
    """How many times the query has said "then" before it."""


class _Chunk(NamedTuple):
    """What one run of text between spaces holds."""

    text: str
    bare: str
    stems: list[str]
    content: list[Word]
    kind: str | None
    ends_step: bool
    may_end_step: bool


def _read_chunk(text: str) -> _Chunk:
    bare = text.lstrip(_OPENING_MARKS).rstrip(_CLOSING_MARKS)
    kind = None if bare.isalpha() and bare.islower() else kind_of(bare)
    bare = bare.lower()
    is_then = bare in _THEN
    words = split_chunk(text)
    return _Chunk(
        text,
        bare,
        [stem for stem, _ in words],
        [] if is_then else vocabulary().without_stopwords(words),
        kind and stem(kind),
        ends_step=is_then or text[-1] in ".?!;",
        may_end_step=bare in _AND or text[-1] == ",",
    )


_chunks = Memo(_read_chunk, capacity=20_000)


def read_query(call: Call) -> list[Step]:
    """The steps that have any word to match."""
    ignored = frozenset(stems(" ".join(call.extra_stopwords)))
    phrases = [(vocabulary().phrases, weights.PHRASE)]
    if call.aliases:
        phrases.append((Phrases.from_aliases(call.aliases), 1.0))
    steps = []
    stage = 0
    for chunks in _split_steps(call.query):
        if (step := _weigh(chunks, ignored, phrases, stage)).counts:
            steps.append(step)
        stage += bool(chunks) and chunks[-1][0].bare in _THEN
    return steps


def _split_steps(query: str) -> list[list[tuple[_Chunk, float]]]:
    """Each step's chunks, and how much each counts. "And" starts a step only before a verb."""
    openers = vocabulary().step_openers
    steps: list[list[tuple[_Chunk, float]]] = [[]]
    ended = may_have_ended = False
    for chunk, quoted in _scan(query):
        starts = ended or (may_have_ended and not quoted and chunk.bare in openers)
        if starts and len(steps) < _MOST_STEPS:
            steps.append([])
        weight = weights.LITERAL if chunk.kind else weights.QUOTED if quoted else 1.0
        steps[-1].append((chunk, weight))
        ended, may_have_ended = chunk.ends_step and not quoted, chunk.may_end_step and not quoted
    # With nothing but values and quotations, they are the request and not its payload.
    if not any(weight == 1 and chunk.content for step in steps for chunk, weight in step):
        return [[(chunk, 1.0) for chunk, _ in step] for step in steps]
    return steps


def _scan(query: str) -> Iterator[tuple[_Chunk, bool]]:
    """Each chunk, and whether it is inside a quotation."""
    query = query.strip().replace("\n", " ; ")
    if not query.isascii():
        query = _UNSPACED_THEN.sub(" then ", _UNSPACED_END.sub(" ; ", query))
    parts = _QUOTATION.split(query)
    if len(parts) == 3 and not parts[0] and not parts[2]:  # the whole query came in quotes
        parts = [query[1:-1]]
    for number, part in enumerate(parts):
        for text in part.split():
            yield _chunks[text], number % 2 == 1


def _weigh(
    chunks: list[tuple[_Chunk, float]],
    ignored: frozenset[str],
    phrases: list[tuple[Phrases, float]],
    stage: int,
) -> Step:
    counts: dict[str, float] = {}
    written: dict[str, str] = {}
    sequence: list[str] = []
    for chunk, weight in chunks:
        words = [(stem, word, weight) for stem, word in chunk.content]
        if chunk.kind:
            words.append((chunk.kind, chunk.bare, weights.KIND))
        for term, word, count in words:
            if term not in ignored:
                sequence.append(term)
                faded = count / (1 + weights.FADE * len(counts))
                if faded > counts.get(term, 0):
                    counts[term], written[term] = faded, word
    terms: dict[str, list[str]] = {term: [] for term in counts}
    for said, meant, phrase, count in _meanings(chunks, ignored, phrases):
        for term in terms.keys() & said:
            terms[term] = list(dict.fromkeys(terms[term] + meant))
        for term in meant:
            if term not in counts:
                counts[term], written[term] = count / (1 + weights.FADE * len(terms)), phrase
    text = " ".join([chunk.text for chunk, _ in chunks])
    return Step(terms, counts, written, set(pairwise(sequence)), _intent(chunks), text, stage)


def _meanings(
    chunks: list[tuple[_Chunk, float]],
    ignored: frozenset[str],
    phrases: list[tuple[Phrases, float]],
) -> Iterator[tuple[list[str], list[str], str, float]]:
    """Each known phrase in the step: its stems, those it stands for, its text and its count."""
    places = [(stem, chunk, weight) for chunk, weight in chunks for stem in chunk.stems]
    for table, strength in phrases:
        for start, (first, _, weight) in enumerate(places):
            if first not in table.by_first_stem or first in ignored:
                continue
            for said, meant in table.by_first_stem[first]:
                span = places[start : start + len(said)]
                if [stem for stem, _, _ in span] == said:
                    phrase = " ".join(dict.fromkeys(chunk.bare for _, chunk, _ in span))
                    yield said, meant, phrase, strength * weight


def _intent(chunks: list[tuple[_Chunk, float]]) -> Literal["ask", "read", "write", ""]:
    """Whether the step is a question, or an order whose first verb reads or changes something."""
    words = vocabulary()
    opening = [stem for chunk, _ in chunks[:6] for stem in chunk.stems]
    is_how_to = opening[1:2] in (["can"], ["do"])
    if chunks and chunks[0][0].bare.partition("'")[0] in words.questions and not is_how_to:
        return "ask"
    for term in opening:
        if term in words.reading_verbs:
            return "read"
        if term in words.writing_verbs:
            return "write"
    return ""
