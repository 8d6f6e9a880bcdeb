"""A message as chunks of words, grouped into the steps that it asks for."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from mcp_router.common.memo import Memo
from mcp_router.core.language.pasted import without_pasted
from mcp_router.core.language.values import kind_of
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.language.words import Word, fold, split_chunk

# Any further steps are merged into the last step, which bounds the time that a query takes.
_MOST_STEPS = 16
_THEN = frozenset({"then", "afterwards", "puis", "ensuite", "luego", "dann", "затем", "потом"})
_NEXT_ITEM = frozenset({"Additionally,", "Finally,", "First,", "Lastly,", "Next,", "Second,"})
_AND = frozenset({"and", "also", "et", "&"})
_UNSPACED_THEN = re.compile("然后|然後|それから|그리고")
_UNSPACED_END = re.compile("[。；！？]")
_QUOTATION = re.compile(r"""("[^"]*"|“[^“”]*”|«[^«»]*»|`[^`]*`|(?<!\w)'[^']*'(?!\w))""")
_OPENING_MARKS, _CLOSING_MARKS = "\"'`“‘«([{<", "\"'`”’»)]}>.,;:?!"
_INITIALS = re.compile(r"[^\W\d](?:\.[^\W\d])*")

# These are matched against the words before a verb, with a bar where a clause begins.
_RULES_OUT = re.compile(
    r"(?:\| (?:i |we )?(?:do not|don'?t|never|no need to|not)(?: want(?: you)? to| actually)?"
    r"| without| instead of| rather than) $"
)
_NEGATIONS = frozenset(
    {"not", "don't", "don’t", "dont", "never", "no", "without", "instead", "rather"}
)
_URGING = frozenset({"forget", "hesitate"})  # "don't forget to send it" asks for sending
_OPEN_A_CLAUSE = frozenset({"and", "but", "just", "please", "pls", "so", "-", "--", "—"})
_LONGEST_NEGATION = 7
_CODE = re.compile(r"[a-z]_[a-z]|[a-z][A-Z][a-z]+[A-Z]|^[a-z]+[A-Z]|\w\(|[=`]")


class Chunk(NamedTuple):
    """What one run of text between spaces holds."""

    text: str
    bare: str
    """The text in lower case, without the punctuation around it."""
    stems: list[str]
    content: Sequence[Word]
    kind: str | None
    """The kind of value that the chunk may be, such as "url" or "date"."""
    is_foreign: bool
    ends_step: bool
    may_end_step: bool
    cue: str
    """The chunk's key in the classifiers' tables: its stem, or a class such as `<number>`."""
    is_quoted: bool = False
    is_ruled_out: bool = False

    @property
    def is_then(self) -> bool:
        """Whether the chunk is "then", in any language."""
        return self.bare in _THEN

    @property
    def announces_a_request(self) -> bool:
        """Whether the chunk is "then", or a word such as "Finally," that opens a list's item."""
        return self.is_then or self.text in _NEXT_ITEM


class Message(NamedTuple):
    """What a text asks for, without what was pasted into it."""

    chunks: list[Chunk]
    ruled_out: list[str]
    """The stems of the verbs that the text says not to do. Their chunks have no content."""
    has_paste: bool


def read_message(text: str) -> Message:
    """Split a text into chunks. A text in another language loses that language's stopwords."""
    instruction = without_pasted(text)
    chunks = list(_scan(instruction))
    if sum([chunk.is_foreign for chunk in chunks]) >= 2:
        chunks = list(map(_without_foreign_stopwords, chunks))
    ruled_out = []
    if not _NEGATIONS.isdisjoint([chunk.bare for chunk in chunks]):
        ruled_out = _rule_out(chunks)
    return Message(chunks, ruled_out, has_paste=instruction != text)


def _without_foreign_stopwords(chunk: Chunk) -> Chunk:
    foreign = vocabulary().foreign_stopwords
    return chunk._replace(content=[word for word in chunk.content if fold(word[1]) not in foreign])


def _rule_out(chunks: list[Chunk]) -> list[str]:
    """Empty the chunks of negated verbs in place, and return the stems of those verbs.

    A verb's object stays, so "don't delete the pod, restart it" keeps "pod".
    """
    verbs = vocabulary().reading_verbs | vocabulary().writing_verbs
    ruled_out = []
    for at, chunk in enumerate(chunks):
        is_verb = len(chunk.stems) == 1 and chunk.stems[0] in verbs
        if chunk.is_quoted or not (is_verb or chunk.bare in _URGING):
            continue
        start = max(0, at - _LONGEST_NEGATION)
        found = _RULES_OUT.search(_clauses(chunks[start:at], is_opening=not start))
        if not found:
            continue
        forbids = chunk.bare not in _URGING
        if forbids:
            ruled_out.append(chunk.stems[0])
        for negated in range(at - len(found[0].strip("| ").split()), at + 1):
            blank = chunks[negated]._replace(stems=[], content=(), is_ruled_out=forbids)
            chunks[negated] = blank._replace(cue="<not>" if forbids else "<mark>")
    return ruled_out


def _clauses(chunks: list[Chunk], is_opening: bool) -> str:
    """The chunks as text for `_RULES_OUT`, with a bar where each clause begins."""
    words = ["|"] if is_opening else [""]
    for chunk in chunks:
        words.append(chunk.bare.replace("’", "'"))
        if chunk.ends_step or chunk.may_end_step or chunk.bare in _OPEN_A_CLAUSE:
            words.append("|")
    return " ".join(words) + " "


def split_steps(chunks: list[Chunk]) -> list[list[Chunk]]:
    """A step ends at "then" or with a sentence, and at "and" or a comma only before a verb."""
    openers = vocabulary().step_openers
    steps = [chunks[:1]]
    is_ruled_out = any(chunk.is_ruled_out for chunk in chunks[:1])
    for last, chunk in pairwise(chunks):
        opens = last.may_end_step and not chunk.is_quoted and chunk.bare in openers
        # A clause that only rules something out is no step, but it may say what "it" is.
        if (last.ends_step or opens) and not is_ruled_out and not chunk.is_ruled_out:
            if len(steps) < _MOST_STEPS:
                steps.append([])
        elif last.ends_step or last.may_end_step:
            is_ruled_out = False
        steps[-1].append(chunk)
    return steps


def _read_chunk(text: str) -> Chunk:
    table = vocabulary()
    if text.isascii() and text.isalpha() and text.islower() and text not in _THEN:  # a fast path
        [(term, _)] = words = split_chunk(text)
        content = () if text in table.stopwords else words
        is_foreign = text in table.foreign
        return Chunk(text, text, [term], content, None, is_foreign, False, text in _AND, term)
    bare = text.lstrip(_OPENING_MARKS).rstrip(_CLOSING_MARKS)
    kind = kind_of(bare)
    bare = bare.lower()
    is_then = bare in _THEN
    words = split_chunk(text)
    is_foreign = not text.isupper() and any(fold(word) in table.foreign for _, word in words)
    is_abbreviation = text[-1] == "." and (bare in table.abbreviations or _INITIALS.fullmatch(bare))
    if is_abbreviation:
        kind = None
    return Chunk(
        text,
        bare,
        [term for term, _ in words],
        [] if is_then else table.content(text, words),
        kind,
        is_foreign,
        ends_step=is_then or (text[-1] in ".?!;" and not is_abbreviation),
        may_end_step=bare in _AND or text[-1] == ",",
        cue=_cue_of(text, kind, words),
    )


def _cue_of(text: str, kind: str | None, words: Sequence[Word]) -> str:
    if kind:
        return f"<{kind}>"
    if _CODE.search(text):
        return "<code>"
    if any(map(str.isdigit, text)):
        return "<number>"
    cue = "".join([term for term, _ in words[:3]]) or "<mark>"
    return "a" if cue == "an" else cue


_chunks = Memo(_read_chunk, capacity=20_000)


def _scan(text: str) -> Iterator[Chunk]:
    text = text.strip().replace("\n", " ; ")
    if text.isupper() and " " in text:  # shouting, and not a row of acronyms
        text = text.lower()
    if not text.isascii():
        text = _UNSPACED_THEN.sub(" then ", _UNSPACED_END.sub(" ; ", text))
    parts = _QUOTATION.split(text)
    if len(parts) == 3 and not parts[0] and not parts[2]:  # the whole query came in quotes
        parts = [text[1:-1]]
    for number, part in enumerate(parts):
        for chunk in map(_chunks.__getitem__, part.split()):
            if number % 2:  # the odd parts are the quotations
                chunk = chunk._replace(is_quoted=True, ends_step=False, may_end_step=False)
                if not chunk.kind and chunk.cue != "<code>":
                    chunk = chunk._replace(cue="<quote>")
            yield chunk
