"""Every number of the ranking. `scripts/fit_weights.py` searches them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Weights:
    """The constants of the formula that stands at the top of this package."""

    # Parse: a term's weight, where a plain word's is 1.
    literal: float = 0.15  # a word inside a URL, a path or an id
    quoted: float = 0.4
    kind: float = 1.1  # the word that a value stands for
    phrase: float = 0.8  # the words that an abbreviation or a phrase stands for
    fade: float = 0.035  # lost for each term before it in its step
    # The conversation's terms, for a query that says nothing of its own.
    proposal: float = 1.0  # the assistant's closing question, once the user agrees
    reply: float = 0.3  # the assistant's last message
    request: float = 0.3  # the user's message before that
    tool_name: float = 0.5  # the last tool's name
    repeated_request: float = 0.6
    repeated_name: float = 1.0
    assent_power: float = 0.5
    server_power: float = 0.5
    usual_message: float = 6
    self_contained: float = 2.0  # the salience at which a query leans half on the conversation

    # Retrieve: BM25F, where a word in the description counts 1.
    name: float = 2.5  # tags and title too
    server: float = 2.8
    parameters: float = 0.55
    examples: float = 1.2
    most_repeats: int = 3  # in one field
    saturation: float = 1.2  # k1
    length_norm: float = 0.5  # b
    usual_description: float = 20  # in words; fixed, so that no other tool sways a tool's score
    usual_parameters: float = 30
    idf_power: float = 0.8
    unseen_tools: float = 10  # idf counts them in, so that it works for a catalog of two
    unlisted: float = 1.5  # the salience of a word that the table lacks
    number: float = 0.2  # of a number or a version
    fragment: float = 0.4  # of one CJK character, or a group that neither table nor catalog has
    # The closeness of an expansion, where the word's own is 1.
    related: float = 0.8  # times its nearness in the table
    alike: float = 0.6
    broader: float = 0.45
    translation: float = 0.9
    typo: float = 0.7
    further: float = 0.24  # what a word's other expansions in a tool add to its best one
    crowd: float = 1500  # an expansion is dropped if more tools have it than this × its strength

    # Rerank: a feature whose value is v multiplies a candidate's score by 1 + weight × v.
    candidate: float = 0.3  # the share of the step's best BM25F that makes a candidate
    unranked: float = 0.5  # what any other tool's is multiplied by
    name_covered: float = 0.25
    opening_covered: float = 0.4
    opening_words: int = 10
    context: float = 1.3
    context_cap: float = 2.0
    question_reads: float = 0.27
    order_reads: float = 0.08
    order_writes: float = 0.15
    has_examples: float = -0.15
    deprecated: float = -0.3
    cost: float = -0.02
    last_tool: float = 0.5
    last_server: float = 0.5

    # Decide.
    major_step: float = 0.75  # from this share of the best, "then" is answered in the order asked
    minor_step: float = 0.3  # under this share, a step has no claim to a tool of its own
    later: float = 0.97  # for each "then" before a step, and for a tool that leads none
    copy: float = 0.65  # for another server's tool with the name of a better one
    named: float = 0.9  # the part of the score that goes to being called by name
    full_fit: float = 1.9  # the match of a full fit, for a query of typical words
    full_cover: float = 0.75  # or this share of the importance of all its words
    salience_power: float = 1.3
    familiarity_power: float = 0.23
    fit_power: float = 2.0
    share_power: float = 2.32

    # Embeddings.
    semantic: float = 0.35  # their share of the blend
    full_similarity: float = 0.5  # the similarity that stands for a full fit
