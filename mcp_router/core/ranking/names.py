"""Finding the tools that a query calls by name."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from mcp_router.core.language.sentences import Chunk
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.language.words import fold
from mcp_router.core.profile import ToolProfile, UsedProfile

_IDENTIFIER = re.compile(r"\w(?:[\w./:-]*\w)?")
_COMPOUND = re.compile(r"[_./:-]|[a-z0-9][A-Z]")
_PREFIX_END = re.compile(r"__|[.:]|^mcp_")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_LONGEST_NAME = 256
_LIST_LENGTH = 3
_SHORTEST_EXAMPLE, _LONGEST_REPEAT = 3, 16  # in words


def _key(name: str) -> str:
    """A form of a name that is the same for get_user, getUser, GET-USER and "Get user"."""
    return _NOT_ALPHANUMERIC.sub("", fold(name))


class NameIndex:
    """The tools by id, by name and by example. A query that repeats an example names its tool."""

    def __init__(self, tools: Sequence[ToolProfile]) -> None:
        self._tools = tools
        self._by_name: dict[str, list[int]] = defaultdict(list)
        self._by_example: dict[str, list[int]] = defaultdict(list)
        for position, tool in enumerate(tools):
            for key in {_key(tool.id), _key(tool.name), _key(tool.server + tool.name)} - {""}:
                self._by_name[key].append(position)
            queries = tool.queries if isinstance(tool, UsedProfile) else ()
            for key in set(map(_key, tool.examples + queries)) - {""}:
                self._by_example[key].append(position)

    def called(self, query: str, chunks: Sequence[Chunk]) -> dict[int, str]:
        """The position of each tool that the query names, and the words that name it."""
        query = query.strip()
        is_payload = len(chunks) == 1 and not _may_name(chunks[0])
        whole = [] if is_payload else self._exactly(query)
        whole = whole or self._repeated(query, chunks)
        if whole:
            return dict.fromkeys(whole, query)
        names = self._names_in(chunks)
        if not names:
            return {}
        # A plain word such as "fetch" is a name only in a query that is a list of names.
        said = sum([bool(chunk.content) for chunk in chunks])
        is_list = len(names) >= min(said, max(_LIST_LENGTH, said / 2))
        called: dict[int, str] = {}
        for word, found in names.items():
            if is_list or _COMPOUND.search(word):
                called |= dict.fromkeys(found, word)
        return called

    def _names_in(self, chunks: Sequence[Chunk]) -> dict[str, list[int]]:
        names = {}
        for chunk in chunks:
            is_plain = chunk.text.isascii() and chunk.text.isalpha()  # a fast path for most words
            if (is_plain and chunk.bare not in self._by_name) or not _may_name(chunk):
                continue
            for word in _IDENTIFIER.findall(chunk.text):
                if word.lower() in vocabulary().stopwords:
                    continue
                if found := self._behind_prefix(word):
                    names[word] = found
        return names

    def _repeated(self, query: str, chunks: Sequence[Chunk]) -> list[int]:
        """The tools with an example that is the query, or most of it."""
        if not self._by_example:
            return []
        if found := self._by_example.get(_key(query)):
            return found
        if len(chunks) > _LONGEST_REPEAT:
            return []
        keys = [_key(chunk.bare) for chunk in chunks]
        verbs = vocabulary().sure_verbs
        shortest = max(_SHORTEST_EXAMPLE, math.ceil(len(chunks) / 2))
        for length in range(len(chunks) - 1, shortest - 1, -1):
            for start in range(len(chunks) - length + 1):
                found = self._by_example.get("".join(keys[start : start + length]))
                rest = [*chunks[:start], *chunks[start + length :]]
                # Extra words, as in "who is on call tonight?", may surround an example. But another
                # verb or a negation makes the query a different request.
                if found and not any(each.bare in verbs or each.is_ruled_out for each in rest):
                    return found
        return []

    def _behind_prefix(self, word: str) -> list[int]:
        """The tools that `word` names, after the shortest prefix (such as `mcp__`) is removed."""
        if (found := self._exactly(word)) or word.isalpha() or len(word) > _LONGEST_NAME:
            return found
        for prefix in _PREFIX_END.finditer(word):
            rest = word[prefix.end() :]
            # A file's ending, as in notes.diff, is no name.
            if (prefix[0] != "." or _COMPOUND.search(rest)) and (found := self._exactly(rest)):
                return found
        return []

    def _exactly(self, name: str) -> list[int]:
        """The tools with this name in any style. Of several, an exact spelling is preferred."""
        found = self._by_name.get(_key(name), [])
        if len(found) < 2:
            return found
        return [at for at in found if name in (self._tools[at].id, self._tools[at].name)] or found


def _may_name(chunk: Chunk) -> bool:
    """Whether a chunk may name a tool.

    A URL, an email address, a path or a quotation is only data, unless the quotation is a single
    word in backticks.
    """
    if not chunk.stems:  # a negated word has lost its stems
        return False
    if chunk.is_quoted and not chunk.text[0] == chunk.text[-1] == "`":
        return False
    is_path = chunk.kind == "file" and not {"/", "\\"}.isdisjoint(chunk.bare)
    return not is_path and chunk.kind not in ("url", "email")
