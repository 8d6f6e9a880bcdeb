"""The ranking: one model, in four stages. docs/reference/ranking.md explains the idea.

1. Parse (`query`, `conversation`, `names`). A message has up to two readings: as a new request, and
   as a follow-up. Each reading is a list of steps, and each step is a set of weighted terms.
2. Retrieve (`document`, `postings`, `expansion`, `retrieval`). Each step scores the tools by BM25F,
   in which a term also matches synonyms, translations and corrected spellings.
3. Rerank (`features`, `jobs`, `embeddings`). Each tool's BM25F is multiplied by the tool's prior,
   and the best few are multiplied by further features. The result is called the tool's *match*.
4. Decide (`fit`, `decision`, `look_ups`). The steps' matches are merged into one order, by score.
   Each tool's relevance is compared with one floor, which decides both when to abstain and when to
   stop adding tools.

`weights` holds the constants. `evidence` finds the words behind a match, for an answer's reasons.
"""
