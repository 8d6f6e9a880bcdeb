"""Each peer as a function from tools to a search, which gives the ids of its best hits."""

import asyncio
import re
from collections.abc import Callable
from types import SimpleNamespace

import bm25s
import Stemmer
from fastmcp.server.transforms.search.base import _extract_searchable_text
from fastmcp.server.transforms.search.bm25 import _BM25Index
from ratel_ai import ExecutableTool, ToolCatalog

import minilm

Search = Callable[[str, int], list[str]]
Peer = Callable[[list[dict]], Search]

_HITS_TO_FILL_FROM = 50


def ratel(tools: list[dict]) -> Search:
    catalog = ToolCatalog()
    entries = [
        ExecutableTool(t["id"], t["name"], t["description"], t["inputSchema"], {}, execute=print)
        for t in tools
    ]

    async def register() -> None:
        await catalog.register(entries)

    asyncio.run(register())
    return lambda query, count: [hit.tool_id for hit in catalog.search(query, count)]


def bm25(tools: list[dict]) -> Search:
    stemmer = Stemmer.Stemmer("english")
    options = {"stopwords": "en", "stemmer": stemmer, "return_ids": False, "show_progress": False}
    index = bm25s.BM25()
    texts = [_spaced(_searchable(tool)) for tool in tools]
    index.index(bm25s.tokenize(texts, **options), show_progress=False)

    def search(query: str, count: int) -> list[str]:
        words = bm25s.tokenize(query, **options)
        [hits], [scores] = index.retrieve(words, k=min(count, len(tools)), show_progress=False)
        return [tools[hit]["id"] for hit, score in zip(hits, scores, strict=True) if score > 0]

    return search


def fastmcp(tools: list[dict]) -> Search:
    """The index inside its search transform, without the hashing that the transform adds."""
    index = _BM25Index()
    index.build([_searchable(tool) for tool in tools])
    return lambda query, count: [tools[hit]["id"] for hit in index.query(query, count)]


def embedding(tools: list[dict]) -> Search:
    texts = [f"{_spaced(tool['name'])}: {tool['description']}" for tool in tools]
    vectors = minilm.embed(texts)

    def search(query: str, count: int) -> list[str]:
        cosines = vectors @ minilm.embed([query])[0]
        return [tools[hit]["id"] for hit in (-cosines).argsort()[:count]]

    return search


LEXICAL: dict[str, Peer] = {"Ratel": ratel, "bm25s": bm25, "FastMCP": fastmcp}


def budgeted(peer: Peer, joins_history: bool) -> Callable[[list[dict]], Callable[..., list[str]]]:
    """A peer as the judge takes it. It has no budget, so it fills ours in its own order.

    Nor does it take a conversation, so it gets the messages joined, or else the last one alone.
    """

    def system(tools: list[dict]) -> Callable[..., list[str]]:
        search, costs = peer(tools), {tool["id"]: tool["tokens"] for tool in tools}

        def select(query: str, max_tools=8, budget_tokens=800, history=(), **_) -> list[str]:
            if joins_history:
                query = " ".join([*history, query])
            kept = []
            for hit in search(query, _HITS_TO_FILL_FROM):
                if len(kept) < max_tools and costs[hit] <= budget_tokens:
                    kept.append(hit)
                    budget_tokens -= costs[hit]
            return kept

        return select

    return system


def _searchable(tool: dict) -> str:
    fields = {"name": tool["name"], "description": tool["description"]}
    return _extract_searchable_text(SimpleNamespace(**fields, parameters=tool["inputSchema"]))


def _spaced(text: str) -> str:
    return re.sub(r"[_.-]|(?<=[a-z])(?=[A-Z])", " ", text)
