"""The inverted index: for each stem, its frequency in each tool that has it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from mcp_router.core.language.related import related_words
from mcp_router.core.language.typos import Speller
from mcp_router.core.language.words import is_unspaced
from mcp_router.core.ranking.document import Document
from mcp_router.core.ranking.weights import Weights

_USUAL_EXAMPLE_WORDS = 10

Postings = dict[int, float]
"""A number for each of some tools. A tool is known by its position in the catalog."""


class InvertedIndex:
    """A catalog's postings and word statistics, which depend on no query and no policy."""

    def __init__(self, documents: Sequence[Document], weights: Weights) -> None:
        self.documents = documents
        self.weights = weights
        postings: dict[str, Postings] = defaultdict(dict)
        saturation = weights.saturation
        for position, document in enumerate(documents):
            for stem, frequency in self._frequencies(document).items():
                postings[stem][position] = frequency / (frequency + saturation)
        self.postings = dict(postings)
        """Each stem's saturated frequency in each tool."""
        self.saliences = {stem: self.salience(stem) for stem in self.postings}
        self.name_shares = [self._shares(document.name) for document in documents]
        self.name_stems = frozenset().union(*self.name_shares)
        examples = sum(min(1.0, len(each.examples) / _USUAL_EXAMPLE_WORDS) for each in documents)
        self.share_with_examples = round(examples / (len(documents) + weights.unseen_tools), 1)
        """Roughly the share of the tools that have a full set of examples, from 0 to 1."""
        self.servers_by_stem: dict[str, set[str]] = {}
        self.writers_by_verb: dict[str, list[int]] = {}
        for position, document in enumerate(documents):
            if document.job.writes:
                self.writers_by_verb.setdefault(document.job.verb, []).append(position)
            for stem in document.server:
                self.servers_by_stem.setdefault(stem, set()).add(document.server_name)

    def salience(self, stem: str) -> float:
        """How informative a word is, whatever the catalog. A typical word has 1."""
        listed = related_words().salience(stem)
        if is_unspaced(stem) and (len(stem) == 1 or not (listed or stem in self.postings)):
            return self.weights.fragment
        is_number = stem.removeprefix("v").isdigit()
        return listed or (self.weights.numeral if is_number else self.weights.unlisted)

    @cached_property
    def speller(self) -> Speller:
        """The corrector of typos, which is built when a query first has an unknown word."""
        return Speller(self.postings)

    def _frequencies(self, document: Document) -> dict[str, float]:
        """BM25F's weighted sum of a stem's counts in the fields."""
        weights = self.weights
        most, norm = weights.most_repeats, weights.length_norm

        def weight_of_prose(stems: Sequence[str]) -> float:
            return 1 / (1 - norm + norm * len(stems) / weights.usual_length)

        frequencies = dict.fromkeys(document.written | document.written_in_examples, 0.0)
        for stems, weight in (
            (document.name, weights.name),
            (document.tags, weights.name),
            (document.server, weights.server),
            (document.description, weight_of_prose(document.description)),
            (document.parameters, weight_of_prose(document.parameters)),
            (document.examples, weights.examples),
        ):
            for stem, count in Counter(stems).items() if stems else ():
                frequencies[stem] += weight * (count if count < most else most)
        return frequencies

    def _shares(self, stems: Sequence[str]) -> dict[str, float]:
        """Each stem's share of the stems' total salience."""
        saliences = {stem: self.saliences[stem] for stem in stems}
        total = sum(saliences.values())
        return {stem: salience / total for stem, salience in saliences.items()}
