"""A tool as the ranking sees it: the stems of each field, and a few facts."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any

from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.language.words import Word, split_compound, stems
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.jobs import Effect, finds_things, job_of
from mcp_router.schema.structure import COMBINATORS, properties_of, required_by, walk

_SCHEMA_LEVELS = 3
_DESCRIBING = frozenset({"$ref", "properties", "items", *COMBINATORS})
# A notice about the tool itself, and not "List the deprecated APIs".
_DEPRECATED = re.compile(
    r"DEPRECATED|(?:^|[.(\[*] ?)[Dd]eprecated(?:$| ?[^\w ]| in fav| since)"
    r"|[Tt]his (?:\w+ )?(?:is|has been) deprecated"
)


class Document:
    """The stems of each of a tool's fields, in order.

    `product` is the phrasebook's name for the tool's server, such as "GitHub".
    """

    def __init__(self, tool: ToolProfile, product: str = "") -> None:
        words = vocabulary().content_words
        hints = tool.annotations or {}
        name = list(chain.from_iterable(map(split_compound, words(tool.name))))
        titles = words(f"{tool.title} {hints.get('title') or ''}")
        tags = words(" ".join(tool.tags)) + _new_words(name, titles)
        server = words(tool.server)
        server += _new_words(server, words(product))
        description = words(tool.description)
        parameters = words(" ".join(_parameter_texts(tool.input_schema)))
        examples = words(" ".join(tool.examples))
        self.written = dict(chain(parameters, server, tags, description, name))
        """For each stem outside the examples, the word as written. The name's spelling wins."""
        self.written_in_examples = dict(examples)
        self.name = _stems(name)
        self.tags = _stems(tags)
        self.server = _stems(server)
        self.description = _stems(description)
        self.parameters = _stems(parameters)
        self.examples = _stems(examples)
        self.server_name = tool.server
        self.job = job_of(tool, description, self.server)
        noun_stem, noun = self.job.noun
        self.noun_and_number = noun_stem, noun.endswith("s")
        self.deprecated = "deprec" in self.written and bool(_DEPRECATED.search(tool.description))
        self._schema = tool.input_schema

    @cached_property
    def required(self) -> frozenset[str]:
        """The stems of the names of the tool's required parameters."""
        return frozenset(stems(" ".join(required_by(self._schema, self._schema))))

    @cached_property
    def gets_one_thing(self) -> bool:
        """Whether the tool reads one thing that its arguments name, and is no search or list."""
        noun = self.job.noun[1]
        is_plural = noun.endswith("s") and not noun.endswith(("ss", "us"))
        takes_arguments = bool(self.required) or self._schema is None
        reads = self.job.effect is Effect.READS
        return reads and takes_arguments and not is_plural and not finds_things(self.name)


def _stems(words: Sequence[Word]) -> tuple[str, ...]:
    # A tuple, which the garbage collector stops tracking: lists slow a large catalog's indexing.
    return tuple(map(itemgetter(0), words))


def _new_words(known: Sequence[Word], words: Sequence[Word]) -> list[Word]:
    """The words whose stems are not among those of `known`, once each."""
    had = dict(known)
    return [word for word in dict(words).items() if word[0] not in had]


def _parameter_texts(schema: Mapping[str, Any] | None) -> list[str]:
    """Parameter names, descriptions and enum values."""
    texts: list[str] = []
    for part in walk(schema, schema, _DESCRIBING, _SCHEMA_LEVELS):
        if isinstance(part.get("description"), str):
            texts.append(part["description"])
        if "properties" in part:
            texts += map(str, properties_of(part))
        if isinstance(part.get("enum"), list):
            texts += [item for item in part["enum"] if isinstance(item, str)]
    return texts
