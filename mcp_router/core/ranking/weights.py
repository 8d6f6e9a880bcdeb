"""Every number of the ranking.

The weights that order the tools are round numbers, since more digits would only fit noise. The
few that decide when to abstain are fitted by `scripts/fit_weights.py`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Weights:
    """The constants of each stage. docs/reference/ranking.md explains the idea behind them."""

    # Parse: a term's weight, where a plain word's is 1.
    literal: float = 0.2  # a word inside a URL, a path or an id
    quoted: float = 0.4
    proper_name: float = 0.1  # a word with a capital in mid-sentence, which no tool has
    phrase: float = 0.7  # the words that an abbreviation or a phrase stands for
    changed_thing: float = 0.3  # an implied object, such as "pull request" in "was it merged?"
    fade: float = 0.03  # a term is divided by 1 + this × the terms before it in its step
    long_request: int = 40  # from so many words, a request is also read as one subject

    # Parse, in a conversation: a borrowed term's weight, for a query that says nothing of its own.
    earlier: float = 0.5  # a term of the last two messages, or of the last tool's name
    offer: float = 2  # a term of the assistant's last offer, if the user agrees to it
    repeated: float = 0.7  # added for the last request and tool, if the user asks for them again
    details: float = 1  # "get", after a tool that searches or lists
    new_request: float = 0.3  # scales all of these, where a message is read as a new request
    remark: float = 0.5  # how much less a message borrows if it seems to want no tool
    follow_bias: float = 1  # added to the log-odds that a message is a follow-up
    reading_power: float = 0.3  # flattens the odds between the two readings
    least_likelihood: float = 0.6  # a less likely reading is dropped
    small_talk: float = 0.3  # a word such as "again" or "now" in the query itself
    usual_message: float = 6  # in terms; each term of a longer message counts less
    self_contained: float = 4  # a query's salience at which its reliance falls to 1 / √2

    # Retrieve: BM25F, where a word in the description or the parameters counts 1.
    name: float = 2  # tags and title too
    server: float = 4
    examples: float = 2
    most_repeats: int = 3  # the most times that a word is counted in one field
    saturation: float = 1.5  # BM25's k1, at its usual value
    length_norm: float = 0.5  # BM25's b
    usual_length: float = 20  # in words; fixed, so that no other tool sways a tool's score
    idf_power: float = 0.6
    unseen_tools: float = 10  # added to the catalog's size, so that idf works for two tools
    unlisted: float = 1.4  # the salience of a word that the table lacks, which is a rare word's
    numeral: float = 0.2  # the salience of a number or a version
    fragment: float = 0.4  # the salience of one CJK character, or of an unknown n-gram

    # Retrieve: how closely another word stands for the query's, whose own closeness is 1.
    related: float = 0.8  # times its nearness in the table
    alike: float = 0.5
    broader: float = 0.5
    translation: float = 0.9
    typo: float = 0.7
    further: float = 0.3  # the weight of a term's other expansions, beside its best in a tool
    crowd: float = 300  # an expansion is dropped if more tools have it than this × its strength

    # Rerank: a feature whose value is v multiplies a tool's match by 1 + weight × v.
    candidate: float = 0.4  # the share of the step's best match that makes a tool a candidate
    unasked_change: float = -0.6  # the tool writes, and the step asks for a read
    unasked_harm: float = -0.6  # once more, if the tool destroys something
    unasked_read: float = -0.4  # the tool reads, and the step asks for a change
    # `features.py` says what each of the following measures.
    reads_one: float = 0.6
    name_covered: float = 0.3
    context: float = 0.4
    deprecated: float = -0.5
    ruled_out: float = -0.5
    cost: float = -0.02
    usual_cost: float = 100  # the tokens at which the `cost` feature has the value 0.5
    short_name: float = 0.2
    same_noun: float = 0.1
    server_named: float = 0.4
    just_used: float = -0.2
    last_tool: float = 0.5
    last_server: float = 0.6
    semantic: float = 0.6  # a full similarity adds this share of the step's best match
    semantic_reliance: float = 0.5  # how much less similarity counts, at full reliance

    # Decide.
    major_step: float = 0.7  # steps with this share of the best match keep their "then" order
    minor_step: float = 0.3  # under this share, a step has no place reserved for its best tool
    later: float = 0.97  # breaks ties: for each "then" before a step, and for a second-best tool
    named: float = 0.9  # the part of the score that goes to being called by name

    # Abstain. These are the fitted ones.
    full_fit: float = 2.15  # the match of a full fit, for a query of typical words
    full_cover: float = 0.7  # or this share of the importance of all the query's words
    by_chance: float = 0.44  # both rise by this share if all tools have examples, which add matches
    full_similarity: float = 0.7  # the similarity of a full fit
    similarity_power: float = 2
    familiarity_power: float = 0.08
    fit_power: float = 2.0
    share_power: float = 2.45
    # The log-odds that a person's message wants a tool are the sum of these three.
    chat_words: float = 1.85  # times the log-odds from the message's wording
    chat_fit: float = 0.57  # times the logarithm of the fit
    chat_bias: float = 3.61
