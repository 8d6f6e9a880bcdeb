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
    says = sum(t.weight * index.salience(stem) for stem, t in _own_terms(own).items())
    reliance = 1 / math.hypot(1, says / weights.self_contained)

    reply = parser.steps(last.reply)
    proposal = _offer(reply) if agrees and not repeats else []
    again = weights.repeated * reliance if repeats else 0.0
    # A remark or a question may be about the conversation itself, and need no tool.
    is_order = repeats or any(step.intent in ("read", "write") for step in own)
    implicit = (weights.earlier_in_order if is_order else weights.earlier) * reliance**2
    borrowed: dict[str, Term] = {}
    for earlier, weight in (
        (proposal, weights.proposal * reliance),
        (reply, implicit),
        (parser.steps(last.request), implicit + again),
        (parser.steps(last_tool_name), implicit + again),
    ):
        terms = _own_terms(earlier)
        # A long message has little more say than a short one.
        share = weight / math.sqrt(max(1, len(terms) / weights.usual_message))
        for stem, term in terms.items():
            if share * term.weight > (borrowed[stem].weight if stem in borrowed else 0.0):
                borrowed[stem] = Term(share * term.weight, term.word, "")
    first = own[0] if own else steps[0]._replace(terms={})
    intent = first.intent or next((step.intent for step in proposal if step.intent != "ask"), "")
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
