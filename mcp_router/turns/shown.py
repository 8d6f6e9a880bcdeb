"""The list of tools that a conversation is shown, and the one rule for when a guess may change it.

A *guess* is a selection made from the user's message, before the model has asked for any tool.

Tools come first in a prompt, so any change to the list invalidates the whole prompt cache. A right
guess saves the model one search. A wrong guess makes the model read the whole conversation again,
for nothing. So a guess is nearly free at first, and must be nearly certain in a long conversation.
"""

from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

_EVEN_ODDS_TOKENS = 3_000  # reading this many tokens again costs about as much as one search does
_NEARLY_CERTAIN = 0.98
_STRONG = 0.5  # the relevance of a match that may push others out of the list


def certainty_needed(cached_tokens: int) -> float:
    """The relevance that a guess needs to be worth the loss of `cached_tokens` from the cache.

    Relevance overstates how often a guess is right, so the odds that are asked for grow with the
    square of the cost.

    >>> [round(certainty_needed(tokens), 2) for tokens in (0, 1_000, 3_000, 12_000)]
    [0.0, 0.1, 0.5, 0.94]
    """
    odds = (cached_tokens / _EVEN_ODDS_TOKENS) ** 2
    return min(odds / (1 + odds), _NEARLY_CERTAIN)


class _Standing(NamedTuple):
    """A shown tool's priority when the list is too long. The lowest standings are dropped first."""

    is_strong: bool
    last_wanted: int
    precedence: int


class ShownList:
    """Tools in the order in which they are shown. New tools go to the end.

    When the list outgrows its limit, weak matches go first. If the strong matches alone are too
    many, only the half that was wanted most lately stays. Dropping one tool on each turn would
    spoil the cache on every turn, and dropping half spoils it once in several.
    """

    def __init__(self, limit: int, pinned: Container[str]) -> None:
        self._limit = limit
        self._pinned = pinned
        self._standings: dict[str, _Standing] = {}
        self._held_back: Mapping[str, float] = {}
        self._clock = 0

    def __iter__(self) -> Iterator[str]:
        return iter(self._standings)

    def guess(self, relevances: Mapping[str, float], cached_tokens: int) -> None:
        """Show the tools that a message seems to need, if the best new one is relevant enough.

        `relevances` is ordered best first. A guess that is too unsure is held back, and its strong
        matches are shown if `add` changes the list before the next guess.
        """
        new = [relevance for name, relevance in relevances.items() if self._is_new(name)]
        if max(new, default=1.0) >= certainty_needed(cached_tokens):
            self._held_back = {}
            self._take(relevances)
        else:
            self._held_back = relevances

    def add(self, names: list[str]) -> None:
        """Show tools that were found or called, best first."""
        relevances = dict.fromkeys(names, 1.0)
        if any(map(self._is_new, names)):  # the list changes anyway, so a guess is now free
            for name, relevance in self._held_back.items():
                if relevance >= _STRONG:
                    relevances.setdefault(name, relevance)
            self._held_back = {}
        self._take(relevances)

    def _is_new(self, name: str) -> bool:
        return name not in self._standings and name not in self._pinned

    def _take(self, relevances: Mapping[str, float]) -> None:
        self._clock += 1
        names = [name for name in relevances if name not in self._pinned][: self._limit]
        for rank, name in enumerate(names):
            was_strong = name in self._standings and self._standings[name].is_strong
            is_strong = was_strong or relevances[name] >= _STRONG
            self._standings[name] = _Standing(is_strong, self._clock, -rank)
        if len(self._standings) > self._limit:
            self._thin_out(wanted_now=sum(relevances[name] >= _STRONG for name in names))

    def _thin_out(self, wanted_now: int) -> None:
        room = self._limit
        if sum(standing.is_strong for standing in self._standings.values()) > room:
            room = max(wanted_now, self._limit // 2)
        for name in sorted(self._standings, key=self._standings.__getitem__)[:-room]:
            del self._standings[name]
