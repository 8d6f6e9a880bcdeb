"""How people talk about software: `data/vocabulary.toml`, stemmed and ready to look up."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from mcp_router.common.memo import Memo
from mcp_router.core.language.words import Word, fold, is_unspaced, split_chunk, stems

PATH = Path(__file__).parent / "data" / "vocabulary.toml"


class Phrases:
    """Words and phrases that stand for other words."""

    def __init__(self) -> None:
        self.by_first_stem: dict[str, list[tuple[list[str], list[str]]]] = {}

    def add(self, phrase: str, meaning: str, *, both_ways: bool) -> None:
        """Let `phrase` stand for `meaning`, and with `both_ways` the reverse too."""
        pair = stems(phrase), stems(meaning)
        for said, meant in (pair, pair[::-1]) if both_ways else (pair,):
            if said:
                self.by_first_stem.setdefault(said[0], []).append((said, meant))

    @classmethod
    def from_aliases(cls, aliases: Mapping[str, Sequence[str]]) -> "Phrases":
        """The table for a caller's `aliases`, each of which holds both ways."""
        phrases = cls()
        for word, like_words in aliases.items():
            for like in like_words:
                phrases.add(word, like, both_ways=True)
        return phrases


class Vocabulary:
    """The tables of `vocabulary.toml`, whose comments say what each is for."""

    def __init__(self, text: str) -> None:
        data = tomllib.loads(text)

        def words(*keys: str) -> frozenset[str]:
            return frozenset(fold(word) for key in keys for word in data[key].split())

        self.stopwords = words("stopwords")
        self.foreign_stopwords = words("foreign_stopwords", "also_english")
        self.abbreviations = words("abbreviations")
        self.questions = words("questions")
        self.step_openers = words("questions", "openers")
        self.assent = words("assent")
        self.again = words("again")
        self.closing = words("closing")
        self.besides = words("besides")
        self.continuing = words("continuing")
        self.insistence = words("insistence")
        self.small_talk = words("assent", "again", "besides", "closing", "filler")
        self.verbs = words("reading_verbs", "writing_verbs", "destroying_verbs")
        self.step_openers |= self.verbs
        self.also_nouns = words("also_nouns")
        self.sure_verbs = self.verbs - self.also_nouns
        self.reading_verbs = frozenset(stems(data["reading_verbs"]))
        self.destroying_verbs = frozenset(stems(data["destroying_verbs"]))
        self.writing_verbs = frozenset(stems(data["writing_verbs"])) | self.destroying_verbs

        self._opposites: dict[str, frozenset[str]] = {}
        for pair in map(stems, data["opposites"].splitlines()):
            self._opposites |= dict.fromkeys(pair, frozenset(pair))
        self.alike: dict[str, list[str]] = defaultdict(list)
        for line in data["alike"].splitlines():
            group = stems(line)
            for stem in group:
                self.alike[stem] += group
        self.broader: dict[str, list[str]] = defaultdict(list)
        for line in data["means"].splitlines():
            narrow, broad = map(stems, line.split(">"))
            for stem in narrow:
                self.broader[stem] += broad
        self.phrases = Phrases()
        for line in data["phrases"].splitlines():
            self.phrases.add(*re.split("[=>]", line), both_ways="=" in line)
        self.translations: dict[str, list[str]] = defaultdict(list)
        self.long_translations = Phrases()
        self.foreign = set(words("foreign_stopwords"))
        """The words that show a text to be in another language."""
        for line in data["translations"].splitlines():
            foreign, english = line.split(">")
            self.foreign.update(foreign.split())
            for word in foreign.split():
                if is_unspaced(word) and len(word) > 2:  # no fragment may stand for the whole
                    self.long_translations.add(word, english, both_ways=False)
                else:
                    self.translations[max(stems(word), key=len)] += stems(english)

        self._content = Memo(lambda chunk: self.content(chunk, split_chunk(chunk)), 50_000)

    def content_words(self, text: str) -> list[Word]:
        """The words of a text in order, without the stopwords."""
        return list(chain.from_iterable(map(self._content.__getitem__, text.split())))

    def content(self, chunk: str, words: tuple[Word, ...]) -> tuple[Word, ...]:
        """A chunk's words without the stopwords. "IT" and "WHO" in capitals are not stopwords."""
        if len(words) != 1:
            return tuple([word for word in words if fold(word[1]) not in self.stopwords])
        word = words[0][1]
        is_acronym = chunk.isupper() and len(word) > 1
        return words if is_acronym or fold(word) not in self.stopwords else ()

    def main_verb(self, name: Sequence[Word]) -> str:
        """The stem of the verb in a tool's name, or "". A verb that cannot be a noun decides."""
        verbs = [stem for stem, word in name if word in self.sure_verbs]
        verbs = verbs or [stem for stem, word in name if word in self.verbs]
        reading = [stem for stem in verbs if stem in self.reading_verbs]
        if reading and not any(word in self.sure_verbs for _, word in name):
            return reading[0]  # `order_search` searches, and does not order
        return verbs[0] if verbs else ""

    def opposite_verbs(self, stem: str) -> frozenset[str]:
        """The verbs that this verb must never be expanded to, however near they are in meaning."""
        opposites = self._opposites.get(stem, frozenset())
        if stem in self.reading_verbs:
            return self.writing_verbs
        return opposites | self.reading_verbs if stem in self.writing_verbs else opposites


@cache
def vocabulary() -> Vocabulary:
    """The packaged vocabulary, which is read on first use."""
    return Vocabulary(PATH.read_text(encoding="utf-8"))
