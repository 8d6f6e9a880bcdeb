"""The one table of what a query's word may stand for."""

from collections.abc import Container, Iterator
from typing import Literal

from mcp_router.core.language.related import related_words
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.ranking.index import Index

Relation = Literal["same", "related", "alike", "broader", "translation", "typo"]


def expansions(stem: str, known: Container[str], index: Index) -> dict[str, tuple[float, Relation]]:
    """The stems in `known` that this one may stand for: how closely, and by what relation."""
    found: dict[str, tuple[float, Relation]] = {}
    for other, closeness, relation in _relatives(stem, known, index):
        if other in known and closeness > (found[other][0] if other in found else 0):
            found[other] = closeness, relation
    return found


def _relatives(
    stem: str, known: Container[str], index: Index
) -> Iterator[tuple[str, float, Relation]]:
    table, words, weights = related_words(), vocabulary(), index.weights
    yield stem, 1.0, "same"
    opposites = words.opposite_verbs(stem)  # to an embedding model, "read" is near "write"
    for other, nearness in table.neighbours(stem, known).items():
        if other not in opposites:
            yield other, weights.related * nearness, "related"
    for other in words.alike.get(stem, ()):
        yield other, weights.alike, "alike"
    for other in words.broader.get(stem, ()):
        yield other, weights.broader, "broader"
    for english in words.translations.get(stem, ()):
        yield english, weights.translation, "translation"
        for other in words.alike.get(english, ()):
            yield other, weights.translation * weights.alike, "translation"
    if stem not in known and not table.is_english(stem):
        for other in index.speller.corrections(stem):
            yield other, weights.typo, "typo"
