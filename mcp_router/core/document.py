"""A tool as the words of its fields."""

from collections.abc import Mapping
from itertools import pairwise
from operator import itemgetter
from typing import Any

from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.profile import ToolProfile

_SCHEMA_LEVELS = 3
_WORDS_IN_PAIRS = 30
_stem = itemgetter(0)


class Document:
    """The stems of each field, in order."""

    __slots__ = ("description", "name", "pairs", "parameters", "reads", "server", "tags", "written")

    def __init__(self, tool: ToolProfile) -> None:
        words = vocabulary()
        texts: list[str] = []
        _gather(tool.input_schema, texts, _SCHEMA_LEVELS)
        fields = (" ".join(texts), tool.server, " ".join(tool.tags), tool.description, tool.name)
        split = [words.content_words(text) for text in fields]
        # Tuples, which the garbage collector stops tracking: lists slow a large catalog's indexing.
        self.parameters, self.server, self.tags, self.description, self.name = (
            tuple(map(_stem, field)) for field in split
        )
        self.written: dict[str, str] = {}
        """Each stem as the tool has it, its name's spelling winning."""
        for field in split:
            self.written.update(field)
        self.pairs = {*pairwise(self.name), *pairwise(self.description[:_WORDS_IN_PAIRS])}
        hint = (tool.annotations or {}).get("readOnlyHint")
        self.reads = hint is True or (
            hint is None and not words.reading_verbs.isdisjoint(self.name)
        )


def _gather(schema: Any, texts: list[str], levels: int) -> None:
    """Collect parameter names, descriptions and enum values. A `$ref` is not followed."""
    if not levels or not isinstance(schema, dict):
        return
    for keyword, value in schema.items():
        if isinstance(value, str):
            if keyword == "description":
                texts.append(value)
        elif keyword == "properties" and isinstance(value, Mapping):
            for name, member in value.items():
                texts.append(str(name))
                _gather(member, texts, levels - 1)
        elif keyword == "items":
            _gather(value, texts, levels)
        elif keyword == "enum" and isinstance(value, list):
            texts += [item for item in value if isinstance(item, str)]
        elif keyword in ("anyOf", "oneOf", "allOf") and isinstance(value, list):
            for option in value:
                _gather(option, texts, levels)
