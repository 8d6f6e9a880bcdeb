"""Understanding a message by what was said before it.

"And in staging?" says too little to choose a tool by. So a message *borrows* terms from the last
request, the assistant's reply and the last tool's name. It may be a new request or a follow-up,
and each of these *readings* is ranked if it is likely enough.

A reading's *reliance*, from 0 to 1, says how much it borrows. It is high for a follow-up that has
few words of its own, and low for a new request, a long message or a mere remark.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from mcp_router.core.language.chat import Wording, probability
from mcp_router.core.language.intent import UNDECIDED, chance_of_change, is_question
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.ranking.jobs import finds_things
from mcp_router.core.ranking.postings import InvertedIndex
from mcp_router.core.ranking.query import Reading, Step
from mcp_router.core.ranking.retrieval import Term

_OPENING_WORDS = 6


class Earlier(NamedTuple):
    """The texts before a message, which it may refer to."""

    request: list[Step]
    reply: list[Step]
    tool_name: list[Step]


def readings_of(
    steps: list[Step], wording: Wording, earlier: Earlier, index: InvertedIndex
) -> list[Reading]:
    """The likely readings of a message. One that only says "thanks" has none."""
    weights = index.weights
    own = [_softened(step, weights.small_talk) for step in steps if _own_terms([step])]
    if not own and not _goes_on(steps, wording, earlier):
        return []
    own_salience = 0.0
    for stem, term in _own_terms(own).items():
        own_salience += term.weight * index.salience(stem)
    reliance = 1 / math.hypot(1, own_salience / weights.self_contained)
    if own:  # a remark such as "that looks right" should not borrow the last request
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
    is_reply = not _own_terms(steps) and not any(is_question(step.chunks) for step in steps)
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
    """Whether the message asks for the last action again, as "retry" and "and staging?" do."""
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
    of_reply = weights.earlier * reliance**2
    of_request = of_reply
    if reading.repeats:
        of_request += weights.repeated * reliance
    borrowed: dict[str, Term] = {}
    for source, weight, lends_verbs in (
        (offer, weights.offer * reliance, True),
        (earlier.reply, of_reply, False),
        (earlier.request, of_request, reading.repeats),
        (earlier.tool_name, of_request, reading.repeats),
    ):
        terms = _own_terms(source)
        # The more terms a text has, the less each counts, so that a long reply does not win.
        share = weight / math.sqrt(max(1, len(terms) / weights.usual_message))
        for stem, term in terms.items():
            if term.word in vocabulary().sure_verbs and not lends_verbs:
                continue
            if share * term.weight > (borrowed[stem].weight if stem in borrowed else 0):
                borrowed[stem] = Term(share * term.weight, term.word, "")
    first, *rest = reading.steps
    referred_to = earlier.request if reading.repeats else offer
    change = _change_asked(first, referred_to)
    # After a search, a follow-up most often wants to get one of the things that were found.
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


def _has_verb(step: Step) -> bool:
    verbs = vocabulary().verbs - vocabulary().small_talk
    return not is_question(step.chunks) and not verbs.isdisjoint(_words_of([step])[:_OPENING_WORDS])


def _own_terms(steps: Iterable[Step]) -> dict[str, Term]:
    """The terms of these steps, less small talk such as "now" and "again"."""
    small_talk = vocabulary().small_talk
    terms = {}
    for step in steps:
        for stem, term in step.terms.items():
            if term.word not in small_talk:
                terms[stem] = term
    return terms


def _softened(step: Step, weight: float) -> Step:
    """Lower the weight of small talk. It is kept, since "next" matters in "the next song"."""
    faint = {stem: term._replace(weight=term.weight * weight) for stem, term in step.terms.items()}
    return step._replace(terms=faint | _own_terms([step]))


def _words_of(steps: list[Step]) -> list[str]:
    return [chunk.bare for step in steps for chunk in step.chunks]


def _last_mark(sentence: list[Step]) -> str:
    return sentence[-1].chunks[-1].text[-1]
