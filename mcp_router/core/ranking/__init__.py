"""The ranking: one model, in four stages. docs/reference/ranking.md explains the idea.

Parse (query, conversation, names). A message becomes one or two readings, a reading steps, and a
step weighted terms.

Retrieve (document, postings, expansion, retrieval). BM25F, in which a term also meets the words
that it may stand for.

Rerank (features). Each tool's BM25F is multiplied by its prior, and the best few by their features.

Decide (fit, decision, look_ups). The steps' matches become one order. Score orders the tools.
Relevance is held against the floor, so one floor both abstains and stops filling the budget.

`evidence` reads a finished ranking back, for the reasons that an answer gives.
"""
