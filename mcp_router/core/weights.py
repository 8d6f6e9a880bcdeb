"""Every number that the ranking is tuned by. `scripts/fit_weights.py` searches them."""

# A word in a tool (BM25F). One in the description counts 1.
NAME = 2.5  # tags too
SERVER = 2.8
PARAMETERS = 0.55
MOST_REPEATS = 3  # in one field; saying a word more often says no more
SATURATION = 1.2  # k1
LENGTH_NORM = 0.5  # b

# A word's importance is its salience, times its rarity in the catalog to this power.
RARITY = 0.8
UNLISTED = 1.5  # the salience of a word that the table lacks
NUMBER = 0.2
FRAGMENT = 0.4  # one CJK character, or a pair that neither table nor catalog has

# A query word meeting another word than itself, which counts 1.
RELATED = 0.8  # times its nearness in the table
ALIKE = 0.6
MEANS = 0.45
TRANSLATION = 0.9
TYPO = 0.7
FURTHER_MATCH = 0.24  # a match beyond the word's best one in a tool

# A word in the query. A plain one counts 1.
LITERAL = 0.15  # inside a URL, a path or an id
QUOTED = 0.4
KIND = 1.1  # the word that a value stands for
PHRASE = 0.8  # the words that an abbreviation or a phrase stands for
FADE = 0.035  # for each word before it in its step

# Bonuses for a step's shortlist.
NAME_COVERED = 0.25
OPENING_COVERED = 0.4  # the first words of the description
WORD_PAIR = 0.12
SERVER_NAMED = 0.2
QUESTION_READS = 0.27
ORDER_READS = 0.08
ORDER_WRITES = 0.15

# Steps.
CONTEXT = 0.65  # what the words of the other steps count in a step
OFF_SHORTLIST = 0.5  # what all the words count for a tool on no step's shortlist
MINOR_STEP = 0.3  # below this share of the best step, a step has no claim to a tool of its own
MAJOR_STAGE = 0.75  # above it, what "then" separates is answered in the order asked
COPY = 0.65  # another server's tool of the same name as a better one

# Relevance.
FULL_FIT = 1.9  # the score of a full fit, for a query of typical words
FULL_COVER = 0.75  # or this much of the importance of all its words
SALIENCE_POWER = 1.3
FAMILIARITY = 0.23
FIT_POWER = 2.0
LAG_POWER = 2.32

# Embeddings.
SEMANTIC = 0.35  # their share of the blend
FULL_SIMILARITY = 0.5  # the similarity that stands for a full fit
