"""The ranking's first stage, parsing: a query becomes steps, and each step weighted terms."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from mcp_router.core.language.intent import UNDECIDED, chance_of_change
from mcp_router.core.language.sentences import Chunk, Message, split_steps
from mcp_router.core.language.values import AMBIGUOUS_KINDS, parts_of_link
from mcp_router.core.language.vocabulary import Phrases, vocabulary
from mcp_router.core.language.words import Word, is_unspaced, stem, stems
from mcp_router.core.ranking.retrieval import Retriever, Term
from mcp_router.core.request import Request

_MOST_VALUES = 16  # each look-up of a value scans the tools' texts, so their number is limited

_Place = tuple[str, str, float]  # a stem, the chunk that it is in, and that chunk's weight


class Step(NamedTuple):
    """One thing that a message asks for."""

    terms: dict[str, Term]
    """The step's terms, by stem."""
    chunks: list[Chunk]
    stage: int
    """How many times the query has said "then" before this step."""
    change: float = UNDECIDED
    """The probability that the step asks for a change rather than a read."""
    is_subject: bool = False
    """Whether this is the extra step that holds the whole of a long message."""

    @property
    def text(self) -> str:
        """The step's own words."""
        return " ".join([chunk.text for chunk in self.chunks])

    @property
    def surely_reads(self) -> float:
        """How sure it is that the step asks for a read: 0 at even odds or worse, and at most 1."""
        return max(0.0, 1 - 2 * self.change)

    @property
    def says_what_to_read(self) -> bool:
        """Whether the step names what to read, as "find the rating" and "which labels" do."""
        if self.chunks and self.chunks[0].bare in ("what", "which", "list", "search"):
            return True
        words = vocabulary()
        verbs = [chunk for chunk in self.chunks if chunk.bare in words.sure_verbs and chunk.stems]
        return bool(verbs) and verbs[0].stems[0] in words.reading_verbs

    def is_context_of(self, step: "Step") -> bool:
        """Whether this step may say what `step` is about. A step after a later "then" cannot."""
        if self is step or self.is_subject or step.is_subject:
            return False
        return self.stage <= step.stage


class Reading(NamedTuple):
    """One interpretation of a message: as a new request, or as a follow-up."""

    steps: list[Step]
    likelihood: float = 1.0
    """The likelihood relative to that of the likeliest reading, which has 1."""
    reliance: float = 0.0
    """From 0 to 1, how much the reading borrows from the earlier messages."""
    repeats: bool = False
    """Whether the message asks for the last action again."""


class Parser:
    """Turns one request's texts into steps. A term's weight can depend on the catalog."""

    def __init__(self, request: Request, retriever: Retriever) -> None:
        weights = retriever.index.weights
        self._weights = weights
        self._retriever = retriever
        self._values_looked_up = count()
        self._ignored = stems(" ".join(request.extra_stopwords))
        self._phrases = [(vocabulary().phrases, weights.phrase)]
        if not request.query.isascii():
            self._phrases.append((vocabulary().long_translations, weights.translation))
        if request.aliases:
            self._phrases.append((Phrases.from_aliases(request.aliases), 1.0))

    def request_steps(self, message: Message) -> list[Step]:
        """The steps of the query itself, each with the probability that it asks for a change."""
        steps = self.steps(message)
        # A long message is also read as a whole, unless it is long only as a list of requests.
        requests = 1 + sum([chunk.announces_a_request for chunk in message.chunks])
        if len(steps) > 1 and len(message.chunks) >= requests * self._weights.long_request:
            terms = self._terms(message.chunks, _has_payload(message))
            steps.insert(0, Step(terms, message.chunks, stage=0, is_subject=True))
        return list(map(self._with_intent, steps))

    def steps(self, message: Message) -> list[Step]:
        """Any message's steps, some of which may have no term."""
        steps = []
        stage = 0
        has_payload = _has_payload(message)
        for chunks in split_steps(message.chunks):
            steps.append(Step(self._terms(chunks, has_payload), chunks, stage))
            if chunks and chunks[-1].is_then:
                stage += 1
        return steps

    def _with_intent(self, step: Step) -> Step:
        step = step._replace(change=chance_of_change(step.chunks))
        if step.surely_reads and not step.says_what_to_read:
            self._add_what_was_changed(step)
        return step

    def _add_what_was_changed(self, step: Step) -> None:
        """Add what the step's verb acts on. "Was 231 merged?" is about a GitHub pull request."""
        index = self._retriever.index
        hits = self._retriever.hits
        writers = [at for verb in step.terms for at in index.writers_by_verb.get(verb, ())]
        writers = [at for at in writers if at not in self._retriever.excluded]
        if not writers:
            return
        scores = dict.fromkeys(writers, 0.0)
        for term_stem, term in step.terms.items():
            impacts = hits[term_stem].impacts
            for position in scores.keys() & impacts.keys():
                scores[position] += term.weight * impacts[position]
        writer = index.documents[max(scores, key=scores.__getitem__)]
        verb = step.terms[writer.job.verb]
        weight = self._weights.changed_thing * step.surely_reads * verb.weight
        if verb.word.endswith("ed"):  # at its full weight, "merged" would find the tool that merges
            faint = verb.weight * (1 - step.surely_reads) + weight
            step.terms[writer.job.verb] = verb._replace(weight=faint)
        for thing in sorted({*writer.job.things, *writer.server}):
            step.terms.setdefault(thing, Term(weight, verb.word, writer.job.verb))

    def _terms(self, chunks: list[Chunk], has_payload: bool) -> dict[str, Term]:
        terms: dict[str, Term] = {}
        places: list[_Place] = []
        for chunk in chunks:
            weight = self._weights.quoted if chunk.is_quoted and has_payload else 1.0
            senses = [(chunk.content, weight)]
            if chunk.kind:
                senses = self._senses(chunk, chunk.kind, weight, has_payload)
            elif chunk.text.istitle() and chunk is not chunks[0] and self._is_unknown(chunk):
                senses = [(chunk.content, weight * self._weights.proper_name)]
            for each in chunk.stems:
                places.append((each, chunk.bare, senses[0][1]))
            for words, weight in senses:
                for term, word in words:
                    faded = weight / (1 + self._weights.fade * len(terms))
                    if term in self._ignored:
                        continue
                    if term not in terms or faded > terms[term].weight:
                        terms[term] = Term(faded, word, term)
        self._add_phrases(terms, places)
        return terms

    def _is_unknown(self, chunk: Chunk) -> bool:
        """Whether no tool has the word. Capitalised in mid-sentence, it is then a proper name."""
        return not chunk.is_foreign and not any(map(self._retriever.has, chunk.stems))

    def _add_phrases(self, terms: dict[str, Term], places: list[_Place]) -> None:
        fading = 1 + self._weights.fade * len(terms)
        for said, meant, phrase, weight in self._meanings(places):
            origin = next((term for term in said if term in terms), None)
            for gram in filter(is_unspaced, terms.keys() & said):  # n-grams of a single word
                terms[gram] = terms[gram]._replace(origin=origin or gram)
            for term in meant:
                terms.setdefault(term, Term(weight / fading, phrase, origin or term))

    def _senses(
        self, chunk: Chunk, kind: str, weight: float, has_payload: bool
    ) -> list[tuple[Sequence[Word], float]]:
        """Two weighted senses of a value such as a path: its own words, and its kind ("file").

        The words usually count little. They count fully if a tool's text has them in a row, since
        "read/write" is then ordinary wording and not the name of a repository.
        """
        weights = self._weights
        as_kind = [(stem(kind), chunk.bare)]
        if kind == "url" and (said := self._words_of_link(chunk)):
            return [(said, weight)]
        is_ambiguous = kind in AMBIGUOUS_KINDS and chunk.bare[0].isalnum() and chunk.content
        if is_ambiguous and next(self._values_looked_up) < _MOST_VALUES:
            joined = "".join(word for _, word in chunk.content)
            for words in (chunk.content, [(stem(joined), chunk.bare)]):
                if self._retriever.one_tool_has([term for term, _ in words]):
                    # A file that a tool's text mentions is a file all the same.
                    kind_weight = weight if kind == "file" else weights.literal
                    return [(words, weight), (as_kind, kind_weight)]
        return [(chunk.content, weights.literal if has_payload else 1.0), (as_kind, 1.0)]

    def _words_of_link(self, chunk: Chunk) -> list[Word]:
        """The server that a link's host names, and the kind of thing in its path, or else []."""
        host, thing = parts_of_link(chunk.text.strip("<>()[]\"'`.,;:?!"))
        words = vocabulary().content_words
        retriever = self._retriever
        servers = [word for word in words(host) if word[0] in retriever.index.servers_by_stem]
        if not any(retriever.has(stem) for stem, _ in servers):
            return []
        # A path has the plural, as in `/issues/12`, but it leads to one thing.
        return servers + [(stem, word.removesuffix("s")) for stem, word in words(thing)]

    def _meanings(self, places: list[_Place]) -> Iterator[tuple[list[str], list[str], str, float]]:
        """For each known phrase in a step: its stems, its meaning's stems, its text and weight."""
        for table, strength in self._phrases:
            for start, (first, _, weight) in enumerate(places):
                if first not in table.by_first_stem or first in self._ignored:
                    continue
                for said, meant in table.by_first_stem[first]:
                    span = places[start : start + len(said)]
                    if [each for each, _, _ in span] == said:
                        phrase = " ".join(dict.fromkeys(bare for _, bare, _ in span))
                        yield said, meant, phrase, strength * weight


def _has_payload(message: Message) -> bool:
    """Whether the message has words besides its values and quotations.

    If so, the values and quotations are *payload*: arguments for a tool, which say little about
    which tool is wanted. If not, they are the request itself.
    """
    return any(chunk.content and not chunk.kind and not chunk.is_quoted for chunk in message.chunks)
