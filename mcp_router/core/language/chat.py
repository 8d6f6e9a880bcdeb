"""Classifying a chat message by its wording: does it want a tool, and is it a follow-up?

Each classifier is a logistic regression over the message's *cues*: its words, its pairs of words
and its shape. `scripts/build_tables.py` fits both, and writes a line for each cue, which holds the
cue and its weight in each classifier, separated by tabs.
"""

import math
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from mcp_router.core.language.sentences import Message

PATH = Path(__file__).parent / "data" / "chat.tsv"
BIAS = "<any>"

_MOST_CHUNKS = 40  # a request is in a message's opening, or in its close


class Wording(NamedTuple):
    """What the two classifiers say of one message."""

    wants: float
    """The log-odds that the message wants a tool."""
    follows: float
    """The log-odds that the message refers to the conversation, given that it wants a tool."""
    words: dict[str, float]
    """What the message's words and pairs of words add to `wants`."""


def wording_of(message: Message) -> Wording:
    """Weigh a message's cues."""
    table = _table()
    cues = cues_of(message)
    scale = cue_value(len(cues))
    wants, follows = table[BIAS]
    words: dict[str, float] = {}
    for cue, written in cues.items():
        if cue not in table:
            continue
        for_wanting, for_following = table[cue]
        wants += scale * for_wanting
        follows += scale * for_following
        if written:
            words[written] = words.get(written, 0.0) + scale * for_wanting
    return Wording(wants, follows, words)


def cues_of(message: Message) -> dict[str, str]:
    """The message's cues, each with the words that it came from, or "" for a cue of shape."""
    chunks = message.chunks
    if len(chunks) > _MOST_CHUNKS:
        chunks = chunks[: _MOST_CHUNKS // 2] + chunks[-_MOST_CHUNKS // 2 :]
    words = [(chunk.cue, chunk.bare) for chunk in chunks]
    cues = dict(words)
    for (first, said), (second, said_next) in pairwise([("<start>", ""), *words, ("<end>", "")]):
        cues[f"{first} {second}"] = f"{said} {said_next}".strip()
    cues[f"<length {len(chunks).bit_length()}>"] = ""
    if chunks and chunks[-1].text.endswith("?"):
        cues["<question>"] = ""
    if message.has_paste:
        cues["<paste>"] = ""
    return cues


def cue_value(count: int) -> float:
    """The value of each of `count` cues. It falls, so that length alone adds little certainty."""
    return math.pow(count, -0.25)


def probability(log_odds: float) -> float:
    """The logistic function, in a form that cannot overflow."""
    return (1 + math.tanh(log_odds / 2)) / 2


@cache
def _table() -> dict[str, tuple[float, float]]:
    table = {}
    for line in PATH.read_text(encoding="utf-8").splitlines():
        cue, wants, follows = line.split("\t")
        table[cue] = float(wants), float(follows)
    return table
