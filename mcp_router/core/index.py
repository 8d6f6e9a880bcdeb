"""`CatalogIndex`, which holds everything that is computed once for a list of tools."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import NamedTuple

from mcp_router.common.errors import InputError, did_you_mean, quoted
from mcp_router.common.names import is_glob, matches
from mcp_router.core.answer import Cause, Rejection
from mcp_router.core.overrides import with_examples
from mcp_router.core.phrasebook import recognised
from mcp_router.core.policy import Policy
from mcp_router.core.profile import ToolProfile, names_of, tokens_in
from mcp_router.core.ranking.document import Document
from mcp_router.core.ranking.embeddings import Embedder, Embeddings
from mcp_router.core.ranking.features import Priors
from mcp_router.core.ranking.jobs import is_same_job
from mcp_router.core.ranking.look_ups import LookUps
from mcp_router.core.ranking.names import NameIndex
from mcp_router.core.ranking.postings import InvertedIndex
from mcp_router.core.ranking.retrieval import Retriever
from mcp_router.core.ranking.weights import Weights
from mcp_router.core.request import Detail
from mcp_router.schema.signature import signature

_CACHED_POLICIES = 32
_CACHED_SIGNATURES = 10_000
_MOST_CANDIDATES = 20


class Competition(NamedTuple):
    """The tools that one policy rules out, and the retriever over the rest."""

    excluded: dict[int, Cause]
    retriever: Retriever


class CatalogIndex:
    """Tools and their index. A tool is known by its position in `tools`."""

    def __init__(
        self,
        tools: Iterable[ToolProfile],
        *,
        phrasebook: bool = True,
        embedder: Embedder | None = None,
        weights: Weights = Weights(),  # noqa: B008 - it is frozen
    ) -> None:
        self.weights = weights
        self.has_phrasebook = phrasebook
        self.given: list[ToolProfile] = []
        """The tools without what the phrasebook adds."""
        self.duplicates: list[ToolProfile] = []
        self.positions: dict[str, int] = {}
        # In the order of their ids, so that no answer depends on the order that they came in.
        for tool in sorted(tools, key=attrgetter("id")):
            if tool.id in self.positions:
                self.duplicates.append(tool)
            else:
                self.positions[tool.id] = len(self.given)
                self.given.append(tool)

        self.products: dict[str, str] = {}
        """For each tool that the phrasebook knows, by id, the name of the server's product."""
        examples = {}
        if phrasebook:
            for tool, line in zip(self.given, recognised(self.given), strict=True):
                if line:
                    self.products[tool.id] = line.page.product
                    examples[tool.id] = line.page.examples(line.tool)
        self.tools = with_examples(self.given, examples)

        documents = [Document(tool, self.products.get(tool.id, "")) for tool in self.tools]
        self.inverted = InvertedIndex(documents, weights)
        self.names = NameIndex(self.given)
        self.look_ups = LookUps(self.tools, documents)
        self.embedder = embedder
        self.embeddings = None
        if embedder is not None and self.tools:
            self.embeddings = Embeddings(self.tools, embedder)
        self.priors = Priors(self.tools, self.inverted)
        self.competition = lru_cache(_CACHED_POLICIES)(self._competition)
        self.signature = lru_cache(_CACHED_SIGNATURES)(self._signature)

    def named(self, name: str) -> list[int]:
        """The position of the tool with this id, or else of each tool with this name."""
        if name in self.positions:
            return [self.positions[name]]
        return self._by_spelling.get(name, [])

    def matching(self, pattern: str) -> list[int]:
        """The tools that a name in any spelling, or a glob pattern, stands for."""
        if not is_glob(pattern):
            return self.named(pattern)
        return [at for at, tool in enumerate(self.tools) if matches(names_of(tool), [pattern])]

    def find(self, name: str) -> int:
        """The position of the tool with this name. Raises `InputError` if none or several do."""
        found = self.named(name)
        if not found:
            guess = did_you_mean(name, self.positions) or did_you_mean(name, self._by_spelling)
            raise InputError(f"the catalog has no tool {quoted(name)}.{guess}")
        if len(found) > 1:
            ids = ", ".join(self.tools[at].id for at in found[:_MOST_CANDIDATES])
            raise InputError(f"{len(found)} servers have a tool {quoted(name)}. Use one of: {ids}")
        return found[0]

    def is_same_job(self, position: int, other: int) -> bool:
        """Whether the `other` tool could stand in for the tool at `position`."""
        documents = self.inverted.documents
        return is_same_job(documents[position].job, documents[other].job)

    def cost(self, position: int, detail: Detail) -> int:
        """The tokens that a tool takes to show."""
        if detail == "signature":
            return tokens_in(self.signature(position))
        return self.tools[position].tokens

    @cached_property
    def irrelevant(self) -> list[Rejection]:
        """Each tool's `low_relevance` rejection, made once, as most answers hold nearly all."""
        return [Rejection(id=tool.id, reason="low_relevance") for tool in self.tools]

    @cached_property
    def _by_spelling(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, tool in enumerate(self.tools):
            for name in names_of(tool):
                positions[name].append(position)
        return dict(positions)

    def _competition(self, policy: Policy) -> Competition:
        excluded = {}
        for position, tool in enumerate(self.tools):
            if cause := policy.cause_against(tool):
                excluded[position] = cause
        return Competition(excluded, Retriever(self.inverted, excluded))

    def _signature(self, position: int, *, is_named: bool = True) -> str:
        tool = self.tools[position]
        name = tool.name if is_named else ""
        return signature(name, tool.description, tool.input_schema)
