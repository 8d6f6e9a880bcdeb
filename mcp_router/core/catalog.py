"""A set of tools, indexed once."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from mcp_router.core.embeddings import EmbedFn
from mcp_router.core.policy import Policy
from mcp_router.core.profile import Definition, ToolProfile, profiles
from mcp_router.core.ranking import Ranker


class Catalog:
    """Tools, indexed once. Immutable, and safe to share between threads.

    Of tools that share an id, the first counts, and answers reject the rest as duplicates.
    """

    def __init__(self, tools: Iterable[Definition], *, embed_fn: EmbedFn | None = None) -> None:
        distinct: dict[str, ToolProfile] = {}
        repeated = []
        for tool in profiles(tools):
            if tool.id in distinct:
                repeated.append(tool.id)
            else:
                distinct[tool.id] = tool
        # In the order of their ids, so that no answer depends on the order that they came in.
        self._tools = tuple(sorted(distinct.values(), key=attrgetter("id")))
        self._duplicates = tuple(sorted(repeated))
        self._positions = {tool.id: position for position, tool in enumerate(self._tools)}
        self._policy = Policy(self._tools)
        self._ranker = Ranker(self._tools, embed_fn)

    def __len__(self) -> int:
        return len(self._tools)

    def __iter__(self) -> Iterator[ToolProfile]:
        return iter(self._tools)

    def __contains__(self, tool_id: object) -> bool:
        return tool_id in self._positions

    def __getitem__(self, tool_id: str) -> ToolProfile:
        return self._tools[self._positions[tool_id]]

    def __repr__(self) -> str:
        return f"<Catalog of {len(self)} tool{'s' * (len(self) != 1)}>"
