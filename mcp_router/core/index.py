"""BM25F over a catalog: for one query word, what it is worth to each tool."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from mcp_router.common.memo import Memo
from mcp_router.core import weights
from mcp_router.core.document import Document
from mcp_router.core.language.related import related_words
from mcp_router.core.language.typos import Speller
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.language.words import is_unspaced
from mcp_router.core.profile import ToolProfile

# Rarity is reckoned as if this many unrelated tools were there too, so that two tools work.
_UNSEEN_TOOLS = 10
# A faint likeness to a word that hundreds of tools have is much work, and tells none apart.
_CROWD = 1_500
_OPENING_WORDS = 10
_CHEAPNESS = 0.02  # so little that cost only decides near-ties
_CACHED_WORTHS = 4_000_000  # 64 MB


class Meeting(NamedTuple):
    """How one query word meets the catalog."""

    positions: Sequence[int]
    worths: Sequence[float]
    """The tools that it meets, and its worth to each: a sixth of the size of a dict."""
    met: list[tuple[str, float]]
    """The catalog's stems that it meets and how closely, closest first."""
    closest: float
    salience: float
    importance: float


def efficiency(tool: ToolProfile) -> float:
    return 100 / (100 + tool.tokens)


class Index:
    """The tools' words, weighed once. A tool is known by its position in `tools`."""

    def __init__(self, tools: Sequence[ToolProfile]) -> None:
        self.tools = tools
        self.positions = list(range(len(tools)))  # quicker to walk than a range
        self.documents = [Document(tool) for tool in tools]
        self.thrift = [1 - _CHEAPNESS * (1 - efficiency(tool)) for tool in tools]
        self._postings = _postings(self.documents)
        self._size = len(tools) + _UNSEEN_TOOLS
        self._greatest_rarity = math.log(1 + self._size / 1.5)
        self._importances = {stem: self._importance(stem) for stem in self._postings}
        self.gists = [self._gist(document) for document in self.documents]
        self.meetings = Memo(self._meet, _CACHED_WORTHS, lambda found: 100 + len(found.worths))

    def has(self, stem: str, outside: Container[int]) -> bool:
        """Whether any tool but those at the given positions has the stem."""
        return any(position not in outside for position in self._postings[stem])

    def _salience(self, stem: str) -> float:
        """How much a word says, whatever the catalog."""
        listed = related_words().salience(stem)
        if is_unspaced(stem) and (len(stem) == 1 or not (listed or stem in self._postings)):
            return weights.FRAGMENT
        return listed or (weights.NUMBER if stem.isdigit() else weights.UNLISTED)

    def _importance(self, stem: str) -> float:
        rarity = math.log(1 + self._size / (len(self._postings.get(stem, ())) + 0.5))
        return self._salience(stem) * math.pow(rarity / self._greatest_rarity, weights.RARITY)

    def _gist(self, document: Document) -> dict[str, float]:
        """The words that say what a tool is for, and the bonus for covering each."""
        description = document.description
        # In prose, half of the words or more are new. A description of repeats earns less.
        variety = min(1.0, 2 * len(set(description)) / (len(description) or 1))
        gist: dict[str, float] = {}
        for stems, bonus in (
            (document.name, weights.NAME_COVERED),
            (description[:_OPENING_WORDS], weights.OPENING_COVERED * variety),
        ):
            shares = {stem: self._importances[stem] for stem in stems}
            total = sum(shares.values())
            for stem, share in shares.items():
                gist[stem] = gist.get(stem, 0) + bonus * share / total
        return gist

    def _meet(self, stem: str) -> Meeting:
        importance = self._importances.get(stem) or self._importance(stem)
        own = self._postings.get(stem)
        worth = {tool: importance * share for tool, share in own.items()} if own else {}
        met = self._like_words(stem)
        further = weights.FURTHER_MATCH
        for other, closeness in met.items():
            scale = closeness * math.sqrt(importance * self._importances[other])
            if len(self._postings[other]) > scale * _CROWD:
                continue
            for tool, share in self._postings[other].items():
                if tool in worth:
                    old, new = worth[tool], scale * share
                    worth[tool] = new + further * old if new > old else old + further * new
                else:
                    worth[tool] = scale * share
        if own:
            met[stem] = 1.0
        by_closeness = sorted(met.items(), key=itemgetter(1), reverse=True)
        closest = by_closeness[0][1] if met else 0.0
        worths = array("d", list(worth.values()))
        return Meeting(
            tuple(worth), worths, by_closeness, closest, self._salience(stem), importance
        )

    def _like_words(self, stem: str) -> dict[str, float]:
        """The catalog's other stems that this one may stand for, and how closely."""
        table, words, known = related_words(), vocabulary(), self._postings
        near = table.neighbours(stem, known)
        # To an embedding model "read" is near "write", as opposites are.
        opposites = words.opposite_verbs(stem)
        like = {other: weights.RELATED * n for other, n in near.items() if other not in opposites}
        groups = [
            (words.alike.get(stem, ()), weights.ALIKE),
            (words.means.get(stem, ()), weights.MEANS),
        ]
        for english in words.translations.get(stem, ()):
            groups.append(([english], weights.TRANSLATION))
            groups.append((words.alike.get(english, ()), weights.TRANSLATION * weights.ALIKE))
        if stem not in known and not table.is_english(stem):
            groups.append((self._speller.corrections(stem), weights.TYPO))
        for others, closeness in groups:
            for other in others:
                if other in known and other != stem and closeness > like.get(other, 0):
                    like[other] = closeness
        return like

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self._postings)


def _postings(documents: Sequence[Document]) -> dict[str, dict[int, float]]:
    """For each stem, its saturated and field-weighted frequency in each tool that has it."""
    tools = len(documents) or 1
    usual_description = max(1, sum(len(doc.description) for doc in documents) / tools)
    usual_parameters = max(1, sum(len(doc.parameters) for doc in documents) / tools)
    saturation, norm = weights.SATURATION, weights.LENGTH_NORM
    most = weights.MOST_REPEATS
    postings: dict[str, dict[int, float]] = defaultdict(dict)
    for position, doc in enumerate(documents):
        description = 1 / (1 - norm + norm * len(doc.description) / usual_description)
        parameters = weights.PARAMETERS / (1 - norm + norm * len(doc.parameters) / usual_parameters)
        frequencies = dict.fromkeys(doc.written, 0.0)
        for stems, weight in (
            (doc.name, weights.NAME),
            (doc.tags, weights.NAME),
            (doc.server, weights.SERVER),
            (doc.description, description),
            (doc.parameters, parameters),
        ):
            for stem, count in Counter(stems).items():
                frequencies[stem] += weight * (count if count < most else most)
        for stem, frequency in frequencies.items():
            postings[stem][position] = frequency / (frequency + saturation)
    return dict(postings)
