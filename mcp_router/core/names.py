"""Finding the tools that a query calls by name."""

import re
from collections import defaultdict
from collections.abc import Sequence

from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.language.words import fold
from mcp_router.core.profile import ToolProfile

_IDENTIFIER = re.compile(r"\w(?:[\w./:-]*\w)?")
_COMPOUND = re.compile(r"[_./:-]|[a-z0-9][A-Z]")
_PREFIX_END = re.compile(r"__|[./:]|^mcp_")
_LONGEST_NAME = 256
_LIST_LENGTH = 3


def _key(name: str) -> str:
    """The same for get_user, getUser, GET-USER and "Get user"."""
    folded = fold(name)
    return folded if folded.isalnum() else "".join(filter(str.isalnum, folded))


class Names:
    def __init__(self, tools: Sequence[ToolProfile]) -> None:
        self._tools = tools
        self._by_key: dict[str, list[int]] = defaultdict(list)
        for position, tool in enumerate(tools):
            for key in {_key(tool.id), _key(tool.name), _key(tool.server + tool.name)} - {""}:
                self._by_key[key].append(position)

    def called(self, query: str) -> dict[int, str]:
        """The position of each tool that the query names, and the words that name it."""
        query = query.strip()
        if len(query) <= _LONGEST_NAME and (whole := self._exactly(query)):
            return dict.fromkeys(whole, query)
        stopwords = vocabulary().stopwords
        words = [word for word in _IDENTIFIER.findall(query) if word.lower() not in stopwords]
        names = {word: found for word in words if (found := self._behind_prefix(word))}
        # A plain word such as "fetch" is a name only in a query that is a list of names.
        is_list = len(names) == len(words) or len(names) >= max(_LIST_LENGTH, len(words) / 2)
        return {
            position: word
            for word, found in names.items()
            if is_list or _COMPOUND.search(word)
            for position in found
        }

    def _behind_prefix(self, word: str) -> list[int]:
        """The tools that `word` names, with as little cut from its front as it takes."""
        if len(word) > _LONGEST_NAME:
            return []
        if (found := self._exactly(word)) or word.isalpha():
            return found
        for prefix in _PREFIX_END.finditer(word):
            rest = word[prefix.end() :]
            # The end of a path, as in src/search, is no name.
            if (prefix[0] not in "./" or _COMPOUND.search(rest)) and (found := self._exactly(rest)):
                return found
        return []

    def _exactly(self, name: str) -> list[int]:
        """Where names differ only in style, the one spelt as asked."""
        found = self._by_key.get(_key(name), [])
        if len(found) < 2:
            return found
        return [at for at in found if name in (self._tools[at].id, self._tools[at].name)] or found
