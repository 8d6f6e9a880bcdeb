"""How people talk about software: `data/vocabulary.toml`, stemmed and ready to look up."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from mcp_router.common.memo import Memo
from mcp_router.core.language.words import Word, fold, split_chunk, stems

PATH = Path(__file__).parent / "data" / "vocabulary.toml"


class Phrases:
    """Words and phrases that stand for other words."""

    def __init__(self) -> None:
        self.by_first_stem: dict[str, list[tuple[list[str], list[str]]]] = {}

    def add(self, phrase: str, meaning: str, *, both_ways: bool) -> None:
        pair = stems(phrase), stems(meaning)
        for said, meant in (pair, pair[::-1]) if both_ways else (pair,):
            if said:
                self.by_first_stem.setdefault(said[0], []).append((said, meant))

    @classmethod
    def from_aliases(cls, aliases: Mapping[str, Sequence[str]]) -> "Phrases":
        phrases = cls()
        for word, like_words in aliases.items():
            for like in like_words:
                phrases.add(word, like, both_ways=True)
        return phrases


class Vocabulary:
    def __init__(self, text: str) -> None:
        data = tomllib.loads(text)
        self.stopwords = frozenset(map(fold, data["stopwords"].split()))
        self.questions = frozenset(data["questions"].split())
        self.reading_verbs = frozenset(stems(data["reading_verbs"]))
        self.writing_verbs = frozenset(stems(data["writing_verbs"]))
        openers = (data[key] for key in ("reading_verbs", "writing_verbs", "questions", "openers"))
        self.step_openers = frozenset(" ".join(openers).split())

        self.alike: dict[str, list[str]] = defaultdict(list)
        for line in data["alike"].splitlines():
            group = stems(line)
            for stem in group:
                self.alike[stem] += group
        self.means: dict[str, list[str]] = defaultdict(list)
        for line in data["means"].splitlines():
            narrow, broad = map(stems, line.split(">"))
            for stem in narrow:
                self.means[stem] += broad
        self.translations: dict[str, list[str]] = defaultdict(list)
        for line in data["translations"].splitlines():
            foreign, english = line.split(">")
            for word in foreign.split():  # a CJK word's last stem is its pair of characters
                self.translations[stems(word)[-1]] += stems(english)
        self.phrases = Phrases()
        for line in data["phrases"].splitlines():
            self.phrases.add(*re.split("[=>]", line), both_ways="=" in line)

        self._content = Memo(lambda chunk: self.without_stopwords(split_chunk(chunk)), 50_000)

    def content_words(self, text: str) -> list[Word]:
        """The words of a text in order, without the stopwords."""
        return list(chain.from_iterable(map(self._content.__getitem__, text.split())))

    def opposite_verbs(self, stem: str) -> frozenset[str]:
        if stem in self.reading_verbs:
            return self.writing_verbs
        return self.reading_verbs if stem in self.writing_verbs else frozenset()

    def without_stopwords(self, words: Iterable[Word]) -> list[Word]:
        return [word for word in words if fold(word[1]) not in self.stopwords]


@cache
def vocabulary() -> Vocabulary:
    return Vocabulary(PATH.read_text(encoding="utf-8"))
