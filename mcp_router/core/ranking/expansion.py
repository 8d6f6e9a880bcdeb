"""Query expansion: the catalog's words that a query's word may stand for."""

from collections.abc import Container, Sequence
from typing import Literal

from mcp_router.core.language.related import related_words
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.ranking.postings import InvertedIndex

Relation = Literal["same", "related", "alike", "broader", "translation", "typo"]
Expansion = tuple[float, Relation]
"""How closely one stem stands for another, and why."""


def expansions(stem: str, known: Container[str], index: InvertedIndex) -> dict[str, Expansion]:
    """The stems in `known` that `stem` may stand for, each with its closest relation."""
    table, words, weights = related_words(), vocabulary(), index.weights
    opposites = words.opposite_verbs(stem)  # to an embedding model, "read" is near "write"
    found: dict[str, Expansion] = {
        other: (weights.related * nearness, "related")
        for other, nearness in table.neighbours(stem, known)
        if other not in opposites
    }
    translations = words.translations.get(stem, ())
    like_translations = [like for word in translations for like in words.alike.get(word, ())]
    is_word = stem in known or table.is_english(stem)
    relations: list[tuple[Relation, float, Sequence[str]]] = [
        ("same", 1.0, [stem]),
        ("alike", weights.alike, words.alike.get(stem, ())),
        ("broader", weights.broader, words.broader.get(stem, ())),
        ("translation", weights.translation, translations),
        ("translation", weights.translation * weights.alike, like_translations),
        ("typo", weights.typo, () if is_word else index.speller.corrections(stem)),
    ]
    for relation, closeness, others in relations:
        for other in others:
            if other in known and (other not in found or closeness > found[other][0]):
                found[other] = closeness, relation
    return found
