"""Every number of the ranking. `scripts/fit_weights.py` searches them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Weights:
    """The constants of the formula in docs/reference/ranking.md."""

    # Parse: a term's weight, where a plain word's is 1.
    literal: float = 0.22  # a word inside a URL, a path or an id
    quoted: float = 0.39
    proper_name: float = 0.11  # a word with a capital in mid-sentence, which no tool has
    kind: float = 0.99  # the word that a value stands for
    phrase: float = 0.65  # the words that an abbreviation or a phrase stands for
    fade: float = 0.03  # lost for each term before it in its step
    link: float = 1
    reported_verb: float = 0.5
    long_request: int = 30
    # A borrowed term's weight, for a query that says nothing of its own.
    earlier: float = 0.5  # one of the last two messages, or of the last tool's name
    offer: float = 1.6  # one of the assistant's last offer, if the user agrees to it
    repeated: float = 0.68  # more for the last request and tool, if the user asks for them again
    new_request: float = 0.31  # how much less a message leans, read as a new request
    details: float = 1.0  # "get", after a tool that searches or lists
    remark: float = 0.45  # how much less it leans if it seems to want no tool
    follow_bias: float = 1.41  # added to the log-odds that it is a follow-up
    reading_power: float = 0.3
    least_likelihood: float = 0.6  # of a reading that is kept
    small_talk: float = 0.3  # a word such as "again" or "now" in the query itself
    usual_message: float = 6  # in terms; those of a longer message count less
    self_contained: float = 3.5  # the salience at which a query borrows half as much

    # Retrieve: BM25F, where a word in the description counts 1.
    name: float = 1.8  # tags and title too
    server: float = 3.55
    parameters: float = 0.64
    examples: float = 1.88
    most_repeats: int = 3  # in one field
    saturation: float = 1.47  # k1
    length_norm: float = 0.4  # b
    usual_description: float = 18  # in words; fixed, so that no other tool sways a tool's score
    usual_parameters: float = 27
    idf_power: float = 0.56
    unseen_tools: float = 13  # idf counts them in, so that it works for a catalog of two
    unlisted: float = 1.4  # the salience of a word that the table lacks
    numeral: float = 0.2  # of a number or a version
    fragment: float = 0.4  # of one CJK character, or a group that neither table nor catalog has
    # The closeness of an expansion, where the word's own is 1.
    related: float = 0.87  # times its nearness in the table
    alike: float = 0.47
    broader: float = 0.45
    translation: float = 0.9
    typo: float = 0.7
    further: float = 0.31  # what a word's other expansions in a tool add to its best one
    crowd: float = 300  # an expansion is dropped if more tools have it than this × its strength

    # Rerank: a feature whose value is v multiplies a candidate's score by 1 + weight × v.
    candidate: float = 0.39  # the share of the step's best BM25F × prior that makes a candidate
    name_covered: float = 0.28
    context: float = 0.41
    asked_read: float = 0.1
    unasked_read: float = -0.2
    reads_one: float = 0.6
    x_named: float = 0.5
    subject: float = 1
    agreement: float = 0
    unasked_change: float = -0.4
    unasked_harm: float = -0.6
    deprecated: float = -0.3
    ruled_out: float = -0.5
    cost: float = -0.02
    usual_cost: float = 100  # in tokens; that feature is then 0.5
    short_name: float = 0.07
    same_noun: float = 0.1
    server_named: float = 0.32
    just_used: float = -0.24
    last_tool: float = 0.5
    last_server: float = 0.61

    # Decide.
    major_step: float = 0.75  # from this share of the best, "then" is answered in the order asked
    minor_step: float = 0.3  # under this share, a step has no claim to a tool of its own
    later: float = 0.97  # for each "then" before a step, and for a tool that leads none
    named: float = 0.9  # the part of the score that goes to being called by name
    by_chance: float = 0.4
    full_fit: float = 2.15  # the match of a full fit, for a query of typical words
    full_cover: float = 0.7  # or this share of the importance of all its words
    familiarity_power: float = 0.08
    fit_power: float = 2.0
    share_power: float = 2.45

    # The log-odds that a person's message wants a tool.
    chat_words: float = 1.85  # times what its wording says
    chat_fit: float = 0.57  # times the logarithm of the strength
    chat_bias: float = 3.61

    # Embeddings.
    semantic: float = 1
    semantic_reliance: float = 0.5
    full_similarity: float = 0.5
    similarity_power: float = 2
