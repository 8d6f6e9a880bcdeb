"""The order in which tools are offered a place, and fitting them under the two ceilings."""

from collections.abc import Collection, Container, Iterable, Iterator
from typing import NamedTuple

from mcp_router.core.index import CatalogIndex
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.decision import Ranked, Ranking
from mcp_router.core.request import Request


class Kept(NamedTuple):
    """A tool that has a place in the answer."""

    tool: ToolProfile
    ranked: Ranked
    tokens: int


def line_up(
    request: Request, index: CatalogIndex, ranking: Ranking, excluded: Container[int]
) -> Iterator[Ranked]:
    """The pins and then the relevant tools, or else the replacements for the tool that failed."""
    if request.failed_tool_id:
        failed = index.named(request.failed_tool_id)
        for position, relevance in replacements(failed, request, index, ranking, excluded):
            [ranked] = ranking.places([position])
            yield ranked._replace(relevance=max(relevance, ranked.relevance))
        return
    pins = [at for at in pinned(request, index) if at not in excluded]
    yield from ranking.places(pins)
    for ranked in ranking.above(request.min_relevance):
        if ranked.position not in pins:
            yield ranked


def pinned(request: Request, index: CatalogIndex) -> list[int]:
    """The tools that the request pins, each once."""
    return list(dict.fromkeys(at for name in request.pinned for at in index.named(name)))


def replacements(
    failed: Collection[int],
    request: Request,
    index: CatalogIndex,
    ranking: Ranking,
    excluded: Container[int],
) -> Iterator[tuple[int, float]]:
    """What may stand in for a failed tool, with its relevance. A preview and a retry both ask here.

    The tool's own fallback comes first, whatever its relevance.
    """
    declared = []
    for position in failed:
        other = declared_fallback(index.tools[position], index)
        if other is not None and other not in failed and other not in excluded:
            declared.append(other)
            yield other, 0.0
    for other, relevance in ranking.replacements(failed, request.min_relevance):
        if other not in declared:
            yield other, relevance


def declared_fallback(tool: ToolProfile, index: CatalogIndex) -> int | None:
    """The tool that a `fallback_id` names, if the catalog has it."""
    if not tool.fallback_id:
        return None
    # In a catalog file, tools know each other by name: the server is added on loading.
    for name in (tool.fallback_id, f"{tool.server}/{tool.fallback_id}"):
        if name in index.positions:
            return index.positions[name]
    found = index.named(tool.fallback_id)
    return found[0] if len(found) == 1 else None


def fill(
    line: Iterable[Ranked], request: Request, index: CatalogIndex
) -> tuple[list[Kept], list[Kept]]:
    """The tools that fit under the ceilings, and those that were skipped as too large."""
    most = request.max_tools
    if request.failed_tool_id:
        most = 0 if request.no_fallback else 1
    kept: list[Kept] = []
    too_large: list[Kept] = []
    room = request.budget_tokens
    for ranked in line:
        if len(kept) == most:
            break
        tokens = index.cost(ranked.position, request.detail)
        candidate = Kept(index.tools[ranked.position], ranked, tokens)
        if tokens > room:
            too_large.append(candidate)
        else:
            kept.append(candidate)
            room -= tokens
    return kept, too_large
