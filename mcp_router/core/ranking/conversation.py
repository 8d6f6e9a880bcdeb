"""Parse, in a conversation: a message is read as a new request, as a follow-up, or as both.

    follows      = the table's probability that the message refers to the conversation
    likelihood   = (follows, or 1 − follows, over the greater of the two) ^ reading_power
    reliance     = 1 / √(1 + (the salience of its own terms / self_contained)²)
                   × (1 − remark × the table's probability that it wants no tool)
                   × new_request, if it is read as one

A reading's first step borrows terms, at these weights:

    the assistant's offer, if the message agrees   offer × reliance
    the rest of its reply                          earlier × reliance²
    the last request, and the last tool's name     earlier × reliance² + repeated × reliance,
                                                   the second part only if it asks for them again
    "get", after a search or a list                details × reliance, unless it changes something
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from mcp_router.core.language.chat import Wording, probability
from mcp_router.core.language.intent import UNDECIDED, chance_of_change
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.ranking.jobs import finds_things
from mcp_router.core.ranking.postings import InvertedIndex
from mcp_router.core.ranking.query import Reading, Step
from mcp_router.core.ranking.retrieval import Term

_OPENING_WORDS = 6


class Earlier(NamedTuple):
    """What a message may refer to."""

    request: list[Step]
    reply: list[Step]
    tool_name: list[Step]


def readings_of(
    steps: list[Step], wording: Wording, earlier: Earlier, index: InvertedIndex
) -> list[Reading]:
    """The readings that are likely enough. A message that only closes the talk has none."""
    weights = index.weights
    own = [_softened(step, weights.small_talk) for step in steps if _own_terms([step])]
    if not own and not _goes_on(steps, wording, earlier):
        return []
    says = 0.0
    for stem, term in _own_terms(own).items():
        says += term.weight * index.salience(stem)
    reliance = 1 / math.hypot(1, says / weights.self_contained)
    if own:  # it may be about the talk itself, and need no tool
        reliance *= 1 - weights.remark * probability(-wording.wants)
    follows = probability(wording.follows + weights.follow_bias) if own else 1.0
    likeliest = max(follows, 1 - follows)
    own = own or [steps[0]._replace(terms={})]

    readings = []
    as_new = math.pow((1 - follows) / likeliest, weights.reading_power)
    if as_new >= weights.least_likelihood:
        reading = Reading(own, as_new, weights.new_request * reliance)
        readings.append(_borrowing(reading, earlier, [], index))
    as_follow_up = math.pow(follows / likeliest, weights.reading_power)
    if as_follow_up >= weights.least_likelihood:
        repeats = _repeats(steps)
        offer = [] if repeats else accepted_offer(steps, earlier)
        reading = Reading(own, as_follow_up, reliance, repeats)
        readings.append(_borrowing(reading, earlier, offer, index))
    return readings


def accepted_offer(steps: list[Step], earlier: Earlier) -> list[Step]:
    """What the message agrees to: the reply's last question, or else its last sentence."""
    is_reply = not _own_terms(steps) and not any(map(_is_question, steps))
    if not is_reply and vocabulary().assent.isdisjoint(_words_of(steps)[:3]):
        return []
    sentences: list[list[Step]] = [[]]
    for step in earlier.reply:
        if not step.chunks:
            continue
        if sentences[-1] and _last_mark(sentences[-1]) in ".?!;":
            sentences.append([])
        sentences[-1].append(step)
    questions = [sentence for sentence in sentences if sentence and _last_mark(sentence) == "?"]
    return (questions or sentences)[-1]


def _repeats(steps: list[Step]) -> bool:
    """Whether it asks for the last action again: in so many words, or as "and staging?" does."""
    words, said = vocabulary(), _words_of(steps)
    if not words.again.isdisjoint(said):
        return True
    if any(map(_has_verb, steps)):  # "email her too" has an action of its own
        return False
    opening = "and" if said[1:2] == ["about"] else "".join(said[:1])
    return opening in words.continuing or not words.besides.isdisjoint(said)


def _goes_on(steps: list[Step], wording: Wording, earlier: Earlier) -> bool:
    """Whether a message of nothing but small talk, such as "yes" or "again", asks for more."""
    words, said = vocabulary(), _words_of(steps)
    if not words.insistence.isdisjoint(said):
        return True
    if not said or not words.closing.isdisjoint(said):
        return False
    if wording.wants > 0 and wording.follows > 0:  # as in "what is in it?"
        return True
    was_asked = any(word.endswith("?") for step in earlier.reply for word, *_ in step.chunks)
    return was_asked or not (words.assent | words.again | words.besides).isdisjoint(said)


def _borrowing(
    reading: Reading, earlier: Earlier, offer: list[Step], index: InvertedIndex
) -> Reading:
    """The reading, with the terms that it borrows in its first step."""
    weights, reliance = index.weights, reading.reliance
    faint = again = weights.earlier * reliance**2
    if reading.repeats:
        again += weights.repeated * reliance
    borrowed: dict[str, Term] = {}
    for source, weight, lends_verbs in (
        (offer, weights.offer * reliance, True),
        (earlier.reply, faint, False),
        (earlier.request, again, reading.repeats),
        (earlier.tool_name, again, reading.repeats),
    ):
        terms = _own_terms(source)
        # A long message has little more say than a short one.
        share = weight / math.sqrt(max(1, len(terms) / weights.usual_message))
        for stem, term in terms.items():
            if term.word in vocabulary().sure_verbs and not lends_verbs:
                continue
            if share * term.weight > (borrowed[stem].weight if stem in borrowed else 0):
                borrowed[stem] = Term(share * term.weight, term.word, "")
    first, *rest = reading.steps
    change = _change_asked(first, offer or (earlier.request if reading.repeats else []))
    is_after_a_search = finds_things(list(_own_terms(earlier.tool_name)))
    if is_after_a_search and not reading.repeats and change <= UNDECIDED:
        borrowed["get"] = Term(weights.details * reliance, "get", "")
    first = first._replace(terms=borrowed | first.terms, change=change)
    return reading._replace(steps=[first, *rest])


def _change_asked(step: Step, referred_to: list[Step]) -> float:
    """How likely a follow-up is to ask for a change. "Yes, do" asks for what was offered."""
    if _has_verb(step) and step.terms:
        return step.change
    chunks = [chunk for each in referred_to for chunk in each.chunks]
    if not chunks:
        return step.change if step.terms else UNDECIDED
    # An offer is phrased as a question, so it is read from its verb on: "Shall I cancel it?"
    verbs = [at for at, chunk in enumerate(chunks) if chunk.bare in vocabulary().sure_verbs]
    return chance_of_change(chunks[verbs[0] if verbs else 0 :])


def _is_question(step: Step) -> bool:
    return bool(step.chunks) and step.chunks[0].bare.partition("'")[0] in vocabulary().questions


def _has_verb(step: Step) -> bool:
    verbs = vocabulary().verbs - vocabulary().small_talk
    return not _is_question(step) and not verbs.isdisjoint(_words_of([step])[:_OPENING_WORDS])


def _own_terms(steps: Iterable[Step]) -> dict[str, Term]:
    """The terms that are no small talk."""
    small_talk = vocabulary().small_talk
    terms = {}
    for step in steps:
        for stem, term in step.terms.items():
            if term.word not in small_talk:
                terms[stem] = term
    return terms


def _softened(step: Step, weight: float) -> Step:
    """Small talk may be meant, as in "the next song" and "mark it done", but seldom is."""
    faint = {stem: term._replace(weight=term.weight * weight) for stem, term in step.terms.items()}
    return step._replace(terms=faint | _own_terms([step]))


def _words_of(steps: list[Step]) -> list[str]:
    return [chunk.bare for step in steps for chunk in step.chunks]


def _last_mark(sentence: list[Step]) -> str:
    return sentence[-1].chunks[-1].text[-1]
