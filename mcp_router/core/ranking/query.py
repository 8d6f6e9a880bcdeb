"""Parse: a query as steps of weighted terms. Its text is split into words here, and only here."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from mcp_router.common.memo import Memo
from mcp_router.core.call import Call
from mcp_router.core.language.values import AMBIGUOUS_KINDS, kind_of
from mcp_router.core.language.vocabulary import Phrases, vocabulary
from mcp_router.core.language.words import Word, fold, is_unspaced, split_chunk, stem, stems
from mcp_router.core.ranking.weights import Weights

# Later steps join the last, so that a query's cost does not grow with their number.
_MOST_STEPS = 16
_THEN = frozenset({"then", "afterwards", "puis", "ensuite", "luego", "dann", "затем", "потом"})
_AND = frozenset({"and", "also", "et", "&"})
_UNSPACED_THEN = re.compile("然后|然後|それから|그리고")
_UNSPACED_END = re.compile("[。；！？]")
_QUOTATION = re.compile(r"""("[^"]*"|“[^“”]*”|«[^«»]*»|`[^`]*`|(?<!\w)'[^']*'(?!\w))""")
_OPENING_MARKS, _CLOSING_MARKS = "\"'`“‘«([{<", "\"'`”’»)]}>.,;:?!"
_INITIALS = re.compile(r"[^\W\d](?:\.[^\W\d])*")

Intent = Literal["ask", "read", "write", ""]


class Term(NamedTuple):
    weight: float
    word: str
    """As the query has it."""
    origin: str
    """The stem of the query's own word that it stands for, or "" if it is the conversation's."""


class Chunk(NamedTuple):
    """What one run of text between spaces holds."""

    text: str
    bare: str
    """In lower case, without the marks around it."""
    stems: list[str]
    content: list[Word]
    kind: str | None
    """The kind of value that it may be."""
    is_foreign: bool
    ends_step: bool
    may_end_step: bool
    is_quoted: bool = False


class Step(NamedTuple):
    terms: dict[str, Term]
    """By stem."""
    chunks: list[Chunk]
    intent: Intent
    stage: int
    """How many times the query has said "then" before it."""


class Parser:
    """Reads the texts of one call. `one_tool_has` says whether a tool has some stems in a row."""

    def __init__(
        self, call: Call, weights: Weights, one_tool_has: Callable[[Sequence[str]], bool]
    ) -> None:
        self._weights = weights
        self._one_tool_has = one_tool_has
        self._ignored = frozenset(stems(" ".join(call.extra_stopwords)))
        self._phrases = [(vocabulary().phrases, weights.phrase)]
        if not call.query.isascii():
            self._phrases.append((vocabulary().long_translations, weights.translation))
        if call.aliases:
            self._phrases.append((Phrases.from_aliases(call.aliases), 1.0))

    def steps(self, text: str) -> list[Step]:
        """The text's steps, some of which may have no term."""
        chunks = list(_scan(text))
        if sum([chunk.is_foreign for chunk in chunks]) > 1:
            foreign = vocabulary().foreign_stopwords
            chunks = [
                chunk._replace(content=[w for w in chunk.content if fold(w[1]) not in foreign])
                for chunk in chunks
            ]
        # With nothing but values and quotations, they are the request and not its payload.
        has_payload = any(c.content and not c.kind and not c.is_quoted for c in chunks)
        steps, stage = [], 0
        for group in _split_steps(chunks):
            steps.append(Step(self._terms(group, has_payload), group, _intent(group), stage))
            stage += bool(group) and group[-1].bare in _THEN
        return steps

    def _terms(self, chunks: list[Chunk], has_payload: bool) -> dict[str, Term]:
        terms: dict[str, Term] = {}
        fade, ignored = self._weights.fade, self._ignored
        weights = []
        for chunk in chunks:
            weight = self._weights.quoted if chunk.is_quoted and has_payload else 1.0
            readings = [(chunk.content, weight)]
            if chunk.kind:
                readings = self._readings(chunk, chunk.kind, weight, has_payload)
            weights.append(readings[0][1])
            for words, weight in readings:
                for term, word in words:
                    faded = weight / (1 + fade * len(terms))
                    if term not in ignored and (term not in terms or faded > terms[term].weight):
                        terms[term] = Term(faded, word, term)
        fading = 1 + fade * len(terms)
        places = [
            (each, c.bare, w) for c, w in zip(chunks, weights, strict=True) for each in c.stems
        ]
        for said, meant, phrase, weight in self._meanings(places):
            origin = next((term for term in said if term in terms), None)
            for gram in filter(is_unspaced, terms.keys() & said):  # together they are one word
                terms[gram] = terms[gram]._replace(origin=origin or gram)
            for term in meant:
                terms.setdefault(term, Term(weight / fading, phrase, origin or term))
        return terms

    def _readings(
        self, chunk: Chunk, kind: str, weight: float, has_payload: bool
    ) -> list[tuple[list[Word], float]]:
        """A value as its words and as its kind. The words lead if they are one tool's words."""
        weights, as_kind = self._weights, [(stem(kind), chunk.bare)]
        if kind in AMBIGUOUS_KINDS and chunk.bare[0].isalnum() and chunk.content:
            joined = "".join(word for _, word in chunk.content)
            for words in (chunk.content, [(stem(joined), chunk.bare)]):
                if self._one_tool_has([term for term, _ in words]):
                    # A file that a tool's text mentions is a file all the same.
                    return [
                        (words, weight),
                        (as_kind, weight if kind == "file" else weights.literal),
                    ]
        return [(chunk.content, weights.literal if has_payload else 1.0), (as_kind, weights.kind)]

    def _meanings(
        self, places: list[tuple[str, str, float]]
    ) -> Iterator[tuple[list[str], list[str], str, float]]:
        """Each known phrase: its stems, those that it stands for, its text and their weight."""
        for table, strength in self._phrases:
            for start, (first, _, weight) in enumerate(places):
                if first not in table.by_first_stem or first in self._ignored:
                    continue
                for said, meant in table.by_first_stem[first]:
                    span = places[start : start + len(said)]
                    if [each for each, _, _ in span] == said:
                        phrase = " ".join(dict.fromkeys(bare for _, bare, _ in span))
                        yield said, meant, phrase, strength * weight


def _read_chunk(text: str) -> Chunk:
    table = vocabulary()
    if text.isascii() and text.isalpha() and text.islower() and text not in _THEN:  # most are
        term = stem(text)
        content = [] if text in table.stopwords else [(term, text)]
        return Chunk(text, text, [term], content, None, text in table.foreign, False, text in _AND)
    bare = text.lstrip(_OPENING_MARKS).rstrip(_CLOSING_MARKS)
    kind = kind_of(bare)
    bare = bare.lower()
    is_then = bare in _THEN
    words = split_chunk(text)
    is_foreign = not text.isupper() and any(fold(word) in table.foreign for _, word in words)
    is_abbreviation = text[-1] == "." and (bare in table.abbreviations or _INITIALS.fullmatch(bare))
    return Chunk(
        text,
        bare,
        [term for term, _ in words],
        [] if is_then else table.content(text, words),
        None if is_abbreviation else kind,
        is_foreign,
        ends_step=is_then or (text[-1] in ".?!;" and not is_abbreviation),
        may_end_step=bare in _AND or text[-1] == ",",
    )


_chunks = Memo(_read_chunk, capacity=20_000)


def _scan(text: str) -> Iterator[Chunk]:
    text = text.strip().replace("\n", " ; ")
    if text.isupper() and " " in text:  # shouting, and not a row of acronyms
        text = text.lower()
    if not text.isascii():
        text = _UNSPACED_THEN.sub(" then ", _UNSPACED_END.sub(" ; ", text))
    parts = _QUOTATION.split(text)
    if len(parts) == 3 and not parts[0] and not parts[2]:  # the whole query came in quotes
        parts = [text[1:-1]]
    for number, part in enumerate(parts):
        for chunk in map(_chunks.__getitem__, part.split()):
            if number % 2:
                chunk = chunk._replace(is_quoted=True, ends_step=False, may_end_step=False)
            yield chunk


def _split_steps(chunks: list[Chunk]) -> list[list[Chunk]]:
    """A step ends at "then" or with a sentence, and at "and" or a comma only before a verb."""
    openers = vocabulary().step_openers
    steps = [chunks[:1]]
    for last, chunk in pairwise(chunks):
        opens = last.may_end_step and not chunk.is_quoted and chunk.bare in openers
        if (last.ends_step or opens) and len(steps) < _MOST_STEPS:
            steps.append([])
        steps[-1].append(chunk)
    return steps


def _intent(chunks: list[Chunk]) -> Intent:
    """Whether the step is a question, or an order whose first verb reads or changes something."""
    words = vocabulary()
    opening = [term for chunk in chunks[:6] for term in chunk.stems]
    is_how_to = opening[1:2] in (["can"], ["do"])
    if chunks and chunks[0].bare.partition("'")[0] in words.questions and not is_how_to:
        return "ask"
    for term in opening:
        if term in words.reading_verbs:
            return "read"
        if term in words.writing_verbs:
            return "write"
    return ""
