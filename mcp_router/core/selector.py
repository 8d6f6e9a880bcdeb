"""All that is computed once for a set of tools."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import NamedTuple

from mcp_router.core.answer import Cause, Rejection
from mcp_router.core.call import Call, Detail
from mcp_router.core.overrides import with_examples
from mcp_router.core.phrasebook import recognised
from mcp_router.core.policy import Policy
from mcp_router.core.profile import ToolProfile, tokens_in
from mcp_router.core.ranking import Ranking
from mcp_router.core.ranking.document import Document
from mcp_router.core.ranking.embeddings import Embeddings, EmbedFn
from mcp_router.core.ranking.index import Index
from mcp_router.core.ranking.names import Names
from mcp_router.core.ranking.retrieval import Retriever
from mcp_router.core.ranking.weights import Weights
from mcp_router.schema.signature import signature

_CACHED_POLICIES = 8
_CACHED_SIGNATURES = 10_000


class _Competition(NamedTuple):
    """The tools that one policy rules out, and the retriever over the rest."""

    excluded: dict[int, Cause]
    retriever: Retriever


class Selector:
    """Tools and their index. A tool is known by its position in `tools`."""

    def __init__(
        self,
        tools: Iterable[ToolProfile],
        *,
        phrasebook: bool = True,
        embed_fn: EmbedFn | None = None,
        weights: Weights = Weights(),  # noqa: B008 - it is frozen
    ) -> None:
        distinct: dict[str, ToolProfile] = {}
        self.duplicates: list[ToolProfile] = []
        # In the order of their ids, so that no answer depends on the order that they came in.
        for tool in sorted(tools, key=attrgetter("id")):
            if tool.id in distinct:
                self.duplicates.append(tool)
            distinct.setdefault(tool.id, tool)
        self.given = list(distinct.values())
        """The tools without what the phrasebook adds."""
        self.positions = {tool_id: position for position, tool_id in enumerate(distinct)}
        lines = zip(distinct, recognised(self.given), strict=True) if phrasebook else ()
        known = {tool_id: line for tool_id, line in lines if line}
        self.products = {tool_id: line.page.product for tool_id, line in known.items()}
        """For each tool that the phrasebook knows, its name for the tool's server."""
        examples = {tool_id: page.examples(name) for tool_id, (page, name) in known.items()}
        self.tools = with_examples(self.given, examples)
        self._index = Index([Document(t, self.products.get(t.id, "")) for t in self.tools], weights)
        self._names = Names(self.given)
        self._embeddings = (
            Embeddings(self.tools, embed_fn) if embed_fn is not None and distinct else None
        )
        self._competitions = lru_cache(_CACHED_POLICIES)(self._competition)
        self.signature = lru_cache(_CACHED_SIGNATURES)(self._signature)

    def rank(self, call: Call, server: str | None) -> tuple[dict[int, Cause], Ranking]:
        """The tools that policy rules out, with their causes, and the ranking of the rest."""
        excluded, retriever = self._competitions(Policy.of(call, server))
        used = [self.positions[tool_id] for tool_id in call.used if tool_id in self.positions]
        last_tool = self.tools[used[-1]] if used else None
        return excluded, Ranking(
            call, self.tools, last_tool, retriever, self._names, self._embeddings
        )

    def cost(self, position: int, detail: Detail) -> int:
        if detail == "signature":
            return tokens_in(self.signature(position))
        return self.tools[position].tokens

    @cached_property
    def irrelevant(self) -> list[Rejection]:
        """Each tool's commonest rejection, made once, since an answer holds nearly all of them."""
        return [Rejection(id=tool.id, reason="low_relevance") for tool in self.tools]

    def _competition(self, policy: Policy) -> _Competition:
        causes = enumerate(map(policy.cause_against, self.tools))
        excluded: dict[int, Cause] = {position: cause for position, cause in causes if cause}
        return _Competition(excluded, Retriever(self._index, excluded))

    def _signature(self, position: int) -> str:
        tool = self.tools[position]
        return signature(tool.name, tool.description, tool.input_schema)
