"""Parse: a query as steps of weighted terms. Its text is read once, here."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from mcp_router.core.call import Call
from mcp_router.core.language.sentences import Chunk, Intent, chunks_of, intent_of, split_steps
from mcp_router.core.language.values import AMBIGUOUS_KINDS
from mcp_router.core.language.vocabulary import Phrases, vocabulary
from mcp_router.core.language.words import Word, is_unspaced, stem, stems
from mcp_router.core.ranking.weights import Weights

_MOST_VALUES = 16  # looking for one among the tools reads their texts


class Term(NamedTuple):
    weight: float
    word: str
    """As the query has it."""
    origin: str
    """The stem of the query's own word that it stands for, or "" if it is the conversation's."""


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
        self._values_looked_up = count()
        self._ignored = frozenset(stems(" ".join(call.extra_stopwords)))
        self._phrases = [(vocabulary().phrases, weights.phrase)]
        if not call.query.isascii():
            self._phrases.append((vocabulary().long_translations, weights.translation))
        if call.aliases:
            self._phrases.append((Phrases.from_aliases(call.aliases), 1.0))

    def steps(self, text: str) -> list[Step]:
        """The text's steps, some of which may have no term."""
        chunks = chunks_of(text)
        # With nothing but values and quotations, they are the request and not its payload.
        has_payload = any(c.content and not c.kind and not c.is_quoted for c in chunks)
        steps, stage = [], 0
        for group in split_steps(chunks):
            steps.append(Step(self._terms(group, has_payload), group, intent_of(group), stage))
            stage += bool(group) and group[-1].is_then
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
    ) -> list[tuple[Sequence[Word], float]]:
        """A value as its words and as its kind. The words lead if they are one tool's words."""
        weights, as_kind = self._weights, [(stem(kind), chunk.bare)]
        is_ambiguous = kind in AMBIGUOUS_KINDS and chunk.bare[0].isalnum() and chunk.content
        if is_ambiguous and next(self._values_looked_up) < _MOST_VALUES:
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
