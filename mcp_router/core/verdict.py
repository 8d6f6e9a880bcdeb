"""What `select` decided. Answers, reports and explanations are all built from a `Verdict`."""

from dataclasses import dataclass
from functools import cached_property

from mcp_router.core.answer import Cause
from mcp_router.core.budget import Filling, Kept
from mcp_router.core.index import CatalogIndex
from mcp_router.core.language.chat import Wording
from mcp_router.core.ranking.decision import Ranking
from mcp_router.core.ranking.query import Step
from mcp_router.core.ranking.retrieval import Retriever
from mcp_router.core.request import Request


@dataclass
class Verdict:
    """The outcome of each stage of one selection."""

    request: Request
    index: CatalogIndex
    retriever: Retriever
    excluded: dict[int, Cause]
    """The tools that policy ruled out."""
    steps: list[Step]
    ruled_out: list[str]
    """The verbs that the query says not to do."""
    wording: Wording | None
    """What the chat classifiers say of the query, or None unless the request has `chat`."""
    embedding_fault: str
    """The type of the error that the `embed_fn` raised, if it did."""
    ranking: Ranking
    filling: Filling

    @cached_property
    def best(self) -> Kept | None:
        """The highest-scoring kept tool that reaches `min_relevance`, or None."""
        floor = self.request.min_relevance
        relevant = [kept for kept in self.filling.kept if kept.ranked.relevance >= floor]
        return max(relevant, key=lambda kept: kept.ranked.score, default=None)

    @cached_property
    def barred(self) -> dict[int, Cause]:
        """The tools that could not be chosen however well they matched: excluded, or failed."""
        barred = dict(self.excluded)
        if self.request.failed_tool_id:
            for position in self.index.named(self.request.failed_tool_id):
                if barred.get(position) not in ("out_of_scope", "disabled"):
                    barred[position] = "already_failed"
        return dict(sorted(barred.items()))
