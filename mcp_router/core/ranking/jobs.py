"""The job that a tool does: whether it reads or changes, by which verb, and to what."""

from collections.abc import Collection, Sequence
from enum import Enum
from typing import NamedTuple

from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.language.words import Word, split_chunk, stems
from mcp_router.core.profile import ToolProfile

SEARCHES = frozenset(stems("search find lookup query"))
LISTS = frozenset(stems("list"))

_FETCHES = SEARCHES | LISTS | frozenset(stems("get fetch read retrieve"))
_FILLERS = frozenset(stems("api all id info mcp new tool v1 v2 v3"))
_PREPOSITIONS = frozenset({"by", "for", "from", "in", "into", "of", "on", "to", "with"})
_OPENING_WORDS = 5  # so many of a description's first words are taken to say what the tool does


class Effect(Enum):
    """What a call does to the world."""

    READS = "reads"
    CHANGES = "changes"
    DESTROYS = "destroys"
    UNKNOWN = "unknown"


class Job(NamedTuple):
    """What a tool does, in stems."""

    effect: Effect
    verb: str
    noun: Word
    """What the tool acts on, according to its name: "subtask" in `createSubtaskForTask`."""
    things: frozenset[str]
    """The stems of everything that the tool may act on."""
    described: frozenset[str]
    """The opening words of the tool's description."""

    @property
    def writes(self) -> bool:
        """Whether the tool is known to change or destroy something."""
        return self.effect in (Effect.CHANGES, Effect.DESTROYS)


def job_of(tool: ToolProfile, description: Sequence[Word], server: Collection[str]) -> Job:
    """A tool's job, going by its hints, then its name, and then its description's first word."""
    words = vocabulary()
    name = [word for chunk in tool.name.split() for word in split_chunk(chunk)]
    opening = [stem for stem, _ in description[:_OPENING_WORDS]]
    verb = _verb_of(name, opening)
    ignored = {verb, *server, *_FILLERS}
    nouns = [word for word in name if word[0] not in ignored and word[1] not in words.stopwords]
    things = {stem for stem, _ in nouns}
    noun = _noun_before_a_preposition(name, nouns)
    effect = _effect_of(tool, verb)
    if not verb:
        if opening and (opening[0] in words.reading_verbs or opening[0] in words.writing_verbs):
            verb = opening.pop(0)
        things.update(opening)
        # A description such as "Create a quiz from any text" is too weak a sign of a change.
        if verb in words.reading_verbs or verb in words.destroying_verbs:
            effect = _effect_of(tool, verb)
    elif verb == "add" and not nouns and not tool.annotations:
        effect = Effect.UNKNOWN  # with no object, this verb is more likely to be arithmetic
    elif noun[0] and verb in words.writing_verbs:  # to create a comment is not to create an issue
        things = {noun[0]}
    return Job(effect, verb, noun, frozenset(things), frozenset(opening))


def is_same_job(job: Job, other: Job) -> bool:
    """Whether a tool with the `other` job could stand in for one with this job."""
    is_same_verb = other.verb in _with_like_words([job.verb])
    if Effect.DESTROYS in (job.effect, other.effect):
        is_same_action = job.effect is other.effect and is_same_verb
    elif job.effect is Effect.READS:
        is_same_action = other.effect is Effect.READS or not (other.verb or other.writes)
    elif job.verb and other.verb:
        is_same_action = is_same_verb
    else:  # one of the two does not say what it does, so they must at least agree on their effect
        is_same_action = job.writes == other.writes
    return is_same_action and _is_same_subject(job, other)


def _is_same_subject(job: Job, other: Job) -> bool:
    if not job.things or not other.things or other.things & _with_like_words(job.things):
        return True
    # A wrong read does no harm, so it is enough that one tool's description has the other's noun.
    is_described = bool(job.things & other.described or other.things & job.described)
    return job.effect is Effect.READS and is_described


def finds_things(name: Sequence[str]) -> bool:
    """Whether the stems of a tool's name say that it searches or lists."""
    return not (SEARCHES | LISTS).isdisjoint(name)


def _verb_of(name: Sequence[Word], opening: Sequence[str]) -> str:
    """The stem of the name's verb, or "". The description's opening words settle any doubt."""
    words = vocabulary()
    in_name = [stem for stem, _ in name]
    for stem in opening[:2]:
        if stem in _FETCHES and stem in in_name:
            return stem  # `post_search` searches, and does not post
    verb = words.main_verb(name)
    if verb in words.reading_verbs and verb not in (*_FETCHES, in_name[0], *opening[:1]):
        is_sure = any(word in words.sure_verbs for _, word in name)
        return verb if is_sure else ""  # `unresolve_review_thread` does not review
    return verb


def _effect_of(tool: ToolProfile, verb: str) -> Effect:
    words, hints = vocabulary(), tool.annotations or {}
    if hints.get("readOnlyHint"):
        return Effect.READS
    if verb in words.destroying_verbs:
        return Effect.DESTROYS
    if hints.get("destructiveHint"):
        return Effect.CHANGES
    # An API often fetches by POST, and its tool then claims to write.
    if hints.get("readOnlyHint") is False and verb not in _FETCHES:
        return Effect.CHANGES
    if verb in words.reading_verbs:
        return Effect.READS
    return Effect.CHANGES if verb else Effect.UNKNOWN


def _noun_before_a_preposition(name: Sequence[Word], nouns: Sequence[Word]) -> Word:
    noun = ("", "")
    for word in name:
        if word[1] in _PREPOSITIONS and noun[0]:
            break
        if word in nouns:
            noun = word
    return noun


def _with_like_words(words: Collection[str]) -> set[str]:
    alike = vocabulary().alike
    return {like for word in words for like in (word, *alike.get(word, ()))}
