"""Parse, in a conversation: the less a query says, the more it borrows from what came before."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from mcp_router.core.history import Exchange
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.ranking.index import Index
from mcp_router.core.ranking.query import Parser, Step, Term


class Query(NamedTuple):
    steps: list[Step]
    reliance: float = 0.0
    """From 0 to 1, how far it leans on the conversation."""
    repeats: bool = False
    """Whether it asks for the last action again."""


def in_conversation(
    steps: list[Step],
    last: Exchange,
    last_tool_name: str,
    parser: Parser,
    index: Index,
) -> Query:
    """The query without its small talk, and with the terms that it borrows in its first step."""
    words, weights = vocabulary(), index.weights
    said = [chunk.bare for step in steps for chunk in step.chunks]
    own = [_softened(step, weights.small_talk) for step in steps if _own_terms([step])]
    insists = not words.insistence.isdisjoint(said)
    if not words.closing.isdisjoint(said) and not insists and not any(s.intent for s in own):
        return Query(own)
    repeats = not words.again.isdisjoint(said)
    agrees = not words.assent.isdisjoint(said[:3]) or (not own and (insists or "?" in last.reply))
    if not said or not (own or repeats or agrees):
        return Query([])
    reply = parser.steps(last.reply)
    offer = _offer(reply) if agrees and not repeats else []
    orders = [step.intent for step in own + offer if step.intent in ("read", "write")]
    says = sum(term.weight * index.salience(stem) for stem, term in _own_terms(own).items())
    reliance = 1 / math.hypot(1, says / weights.self_contained)
    if not (orders or repeats or agrees):  # it may be about the talk itself, and need no tool
        reliance *= weights.remark

    earlier = weights.earlier * reliance**2
    again = earlier + weights.repeated * reliance if repeats else earlier
    borrowed: dict[str, Term] = {}
    for source, weight, lends_verbs in (
        (offer, weights.offer * reliance, True),
        (reply, earlier, False),
        (parser.steps(last.request), again, repeats or not orders),
        (parser.steps(last_tool_name), again, repeats or not orders),
    ):
        terms = _own_terms(source)
        # A long message has little more say than a short one.
        share = weight / math.sqrt(max(1, len(terms) / weights.usual_message))
        for stem, term in terms.items():
            is_stronger = share * term.weight > (borrowed[stem].weight if stem in borrowed else 0)
            if is_stronger and (lends_verbs or term.word not in words.sure_verbs):
                borrowed[stem] = Term(share * term.weight, term.word, "")
    first = own[0] if own else steps[0]._replace(terms={})
    intent = first.intent or (orders[0] if orders else "")
    first = first._replace(terms=borrowed | first.terms, intent=intent)
    return Query([first, *own[1:]], reliance, repeats)


def _own_terms(steps: Iterable[Step]) -> dict[str, Term]:
    small_talk = vocabulary().small_talk
    terms = (each for step in steps for each in step.terms.items())
    return {stem: term for stem, term in terms if term.word not in small_talk}


def _softened(step: Step, weight: float) -> Step:
    """Small talk may be meant, as in "the next song" and "mark it done", but seldom is."""
    faint = {stem: t._replace(weight=t.weight * weight) for stem, t in step.terms.items()}
    return step._replace(terms=faint | _own_terms([step]))


def _offer(reply: list[Step]) -> list[Step]:
    """Where an assistant offers the next move: its last question, or else its last sentence."""
    sentences: list[list[Step]] = [[]]
    for step in reply:
        sentences[-1].append(step)
        if step.chunks and step.chunks[-1].text[-1] in ".?!;":
            sentences.append([])
    sentences = [each for each in sentences if each and each[-1].chunks]
    questions = [each for each in sentences if each[-1].chunks[-1].text[-1] == "?"]
    return (questions or sentences or [[]])[-1]
