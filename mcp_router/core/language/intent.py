"""Whether the first thing that a request needs is to read something, or to change something.

"Was the order cancelled?" and "fix issue 12" both begin with a read, while "could you cancel the
order?" is a change. A logistic regression over the wording's cues tells them apart.
`scripts/build_tables.py` fits it, and writes a line for each cue: the cue, a tab, and its weight.
"""

from functools import cache
from pathlib import Path

from mcp_router.core.language.chat import cue_value, cues_of, probability
from mcp_router.core.language.sentences import Chunk, Message
from mcp_router.core.language.values import is_reference
from mcp_router.core.language.vocabulary import vocabulary

PATH = Path(__file__).parent / "data" / "intent.tsv"

UNDECIDED = 0.5
_LIKELY = 0.8
_UNLIKELY = 0.2
# "How do I reset my password?" may be answered by a look at the manual, or by doing it.
_HOW_TO = ("how do i", "how do we", "how can i", "how can we", "how to ")
# The table has learnt that "open" reads. But "open an issue" creates, unlike "open the issue".
_OPEN_A_NEW_ONE = ("open a ", "open an ")


def chance_of_change(chunks: list[Chunk]) -> float:
    """How likely these words are to ask for a change, from 0 to 1.

    >>> from mcp_router.core.language.sentences import read_message
    >>> chance_of_change(read_message("was order 5512 cancelled?").chunks)
    0.0
    """
    opening = " ".join([chunk.bare for chunk in chunks[:3]])
    if opening.startswith(_HOW_TO):
        return UNDECIDED
    if opening.startswith(_OPEN_A_NEW_ONE):
        return _LIKELY
    if _looks_at_something_destroyed(chunks):
        return 0.0
    if _is_foreign(chunks):
        return _by_translated_verb(chunks)
    table = _table()
    cues = intent_cues(chunks)
    log_odds = sum([value * table.get(cue, 0.0) for cue, value in cues.items()])
    # A catalog caches its tools' priors for each probability, so there must be few of them.
    return round(probability(log_odds), 1)


def intent_cues(chunks: list[Chunk]) -> dict[str, float]:
    """The cues of the wording, and those of its verbs, each with how much it counts."""
    wording = cues_of(Message(chunks, [], has_paste=False))
    cues = dict.fromkeys(wording, cue_value(len(wording)))
    words = vocabulary()
    if is_question(chunks):
        cues["<opens with a question word>"] = 1.0
    own = [chunk for chunk in chunks if len(chunk.stems) == 1 and not chunk.is_quoted]
    # A verb that the table has never seen still counts as a reading or a writing verb.
    verb = next((chunk for chunk in own if chunk.bare in words.verbs), None)
    kind = "no verb"
    if verb:
        effect = "reads" if verb.stems[0] in words.reading_verbs else "writes"
        kind = f"{'opening' if verb is chunks[0] else 'first'} verb {effect}"
    cues[f"<{kind}>"] = 1.0
    if any(is_reference(chunk.bare, chunk.kind) for chunk in chunks):
        cues[f"<{kind}, of a reference>"] = 1.0
    if any(chunk.bare.endswith("ed") and chunk.stems[0] in words.writing_verbs for chunk in own):
        cues[f"<{kind}, and a change in the past>"] = 1.0
    return cues


def is_question(chunks: list[Chunk]) -> bool:
    """Whether the first word is a question word, such as "who" or "what's"."""
    return bool(chunks) and chunks[0].bare.partition("'")[0] in vocabulary().questions


def _is_foreign(chunks: list[Chunk]) -> bool:
    """Whether the first word is not English. The table knows no other language."""
    return any(chunk.is_foreign or not chunk.cue.isascii() for chunk in chunks[:1])


def _by_translated_verb(chunks: list[Chunk]) -> float:
    words = vocabulary()
    for stem in [stem for chunk in chunks for stem in chunk.stems]:
        for meaning in (stem, *words.translations.get(stem, ())):
            if meaning in words.reading_verbs:
                return _UNLIKELY
            if meaning in words.writing_verbs:
                return _LIKELY
    return UNDECIDED


def _looks_at_something_destroyed(chunks: list[Chunk]) -> bool:
    """Whether the words ask to see something destroyed, as "let me see the deleted files" does.

    The classifier was fitted on few such requests, and to offer a tool that deletes would be
    costly.
    """
    words = vocabulary()
    past = [stem for chunk in chunks if chunk.bare.endswith("ed") for stem in chunk.stems]
    if words.destroying_verbs.isdisjoint(past):
        return False
    verb = next((chunk for chunk in chunks if chunk.stems and chunk.bare in words.verbs), None)
    if verb is None or verb.bare == "get":  # "get the order cancelled" asks for the change
        return False
    return verb.stems[0] in words.reading_verbs


@cache
def _table() -> dict[str, float]:
    rows = (line.split("\t") for line in PATH.read_text(encoding="utf-8").splitlines())
    return {cue: float(weight) for cue, weight in rows}
