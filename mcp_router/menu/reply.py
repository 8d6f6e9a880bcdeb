"""A search's reply, which is filled best part first and never outgrows its budget."""

from collections.abc import Mapping
from typing import Any

from mcp_router.common.text import to_json
from mcp_router.core.profile import tokens_in

SMALLEST_BUDGET = 64
"""A reply needs this many tokens to say anything, so a lower budget counts as this."""

_ORDER = ("tools", "others", "matches", "servers", "instructions", "unavailable")
_LAST_WORD_TOKENS = 20  # reserved, so that a full reply can still say what it left out


class Reply:
    """A JSON object under construction, within a token budget.

    `add_definition` and `add` return whether the addition fitted. An addition that does not fit
    changes nothing.
    """

    def __init__(self, budget_tokens: int, **always: Any) -> None:
        """`always` has the members that the reply has even when they stay empty."""
        self._members = always
        self._notes: list[str] = []
        self._room = max(budget_tokens, SMALLEST_BUDGET) - _cost(always | {"note": ""})

    def add_definition(self, definition: Mapping[str, Any], most_tokens: int) -> bool:
        """Put a definition in `tools`, if it costs at most `most_tokens`."""
        cost = _cost(definition)
        fits = cost <= most_tokens and self._spend(cost, _LAST_WORD_TOKENS)
        if fits:
            self._members["tools"].append(definition)
        return fits

    def add(self, member: str, name: str, line: str) -> bool:
        """Put `name: line` in the object called `member`, such as `others`."""
        cost = _cost({name: line} if member in self._members else {member: {name: line}})
        fits = self._spend(cost, _LAST_WORD_TOKENS)
        if fits:
            self._members.setdefault(member, {})[name] = line
        return fits

    def add_page(
        self, member: str, lines: Mapping[str, str], page: int, most: int, first: int = 1
    ) -> None:
        """Put one page of the lines in `member`, and say in the note whether more pages follow.

        A page holds at most `most` lines, and the pages are numbered from `first`.
        """
        room = self._room - _LAST_WORD_TOKENS - _cost(member)
        pages: list[dict[str, str]] = []
        left = 0
        for name, line in lines.items():
            line = line if _cost({name: line}) <= room else ""
            cost = _cost({name: line})
            if cost > left or len(pages[-1]) == most:
                pages.append({})
                left = room
            pages[-1][name] = line
            left -= cost
        wanted, *later = pages[page - first :] or [{}]
        self._members[member] = wanted
        self._room -= _cost({member: wanted})
        if later:
            kind = "tools" if member == "others" else member
            rest = f"{sum(map(len, later))} more {kind} are not shown"
            self.say(f"{rest}; ask for page {page + 1}.", last_word=True)
        elif not wanted:
            self.say("There is nothing more to list.")

    def say(self, sentence: str, *, last_word: bool = False) -> None:
        """Add a sentence to the `note`, if it fits. A `last_word` may use the reserved tokens."""
        if self._spend(_cost(sentence), 0 if last_word else _LAST_WORD_TOKENS):
            self._notes.append(sentence)

    def to_dict(self) -> dict[str, Any]:
        """The reply as JSON values."""
        members = {name: self._members[name] for name in _ORDER if name in self._members}
        return members | ({"note": " ".join(self._notes)} if self._notes else {})

    def _spend(self, cost: int, spare: int) -> bool:
        fits = cost <= self._room - spare
        if fits:
            self._room -= cost
        return fits


def _cost(value: object) -> int:
    return tokens_in(to_json(value))
