"""Parse, in a conversation: the less a query says, the more it borrows from what came before."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from mcp_router.core.history import Exchange
from mcp_router.core.language.vocabulary import vocabulary
from mcp_router.core.ranking.query import Parser, Step, Term
from mcp_router.core.ranking.weights import Weights


class Query(NamedTuple):
    steps: list[Step]
    reliance: float = 0.0
    """From 0 to 1, how far it leans on the conversation."""
    repetition: float = 0.0
    """The same, if it asks for the last action again."""


def in_conversation(
    steps: list[Step],
    last: Exchange,
    last_tool_name: str,
    parser: Parser,
    salience: Callable[[str], float],
    weights: Weights,
) -> Query:
    """The query without its small talk, and with the terms that it borrows in its first step."""
    words = vocabulary()
    said = {word for step in steps for chunk in step.chunks for word in chunk.bare.split("'")}
    own = [step._replace(terms=_without_small_talk(step)) for step in steps]
    own = [step for step in own if step.terms]
    if not own and not said.isdisjoint(words.closing) and not said & {"yes", "please", "again"}:
        return Query([])
    says = sum(term.weight * salience(stem) for step in own for stem, term in step.terms.items())
    reliance = 1 / (1 + (says / weights.self_contained) ** 2)
    repeats = not said.isdisjoint(words.again)
    agrees = not repeats and (not own or not said.isdisjoint(words.assent))

    reply, request = parser.steps(last.reply), parser.steps(last.request)
    proposal = _proposal(reply) if agrees else []
    borrowed: dict[str, Term] = {}
    for earlier, weight in (
        (proposal, weights.proposal * reliance**weights.assent_power),
        (reply, weights.reply * reliance),
        (request, (weights.repeated_request if repeats else weights.request) * reliance),
        (
            parser.steps(last_tool_name),
            (weights.repeated_name if repeats else weights.tool_name) * reliance,
        ),
    ):
        terms = {stem: t for step in earlier for stem, t in _without_small_talk(step).items()}
        # A long message has no more say than a short one.
        share = weight / max(1, len(terms) / weights.usual_message) ** 0.5
        for stem, term in terms.items():
            before = borrowed[stem].weight if stem in borrowed else 0.0
            if share:
                borrowed[stem] = Term(before + share * term.weight, term.word, "")
    first = own[0] if own else steps[0]
    intent = first.intent or next((step.intent for step in proposal if step.intent != "ask"), "")
    first = first._replace(terms=borrowed | first.terms, intent=intent)
    return Query([first, *own[1:]], reliance, reliance**weights.assent_power if repeats else 0.0)


def _without_small_talk(step: Step) -> dict[str, Term]:
    small_talk = vocabulary().small_talk
    return {stem: term for stem, term in step.terms.items() if term.word not in small_talk}


def _proposal(reply: Sequence[Step]) -> Iterable[Step]:
    """The reply's last sentence, which is where an assistant offers the next move."""
    ends = [at + 1 for at, step in enumerate(reply[:-1]) if step.chunks[-1].text[-1] in ".?!"]
    return reply[max(ends, default=0) :]
