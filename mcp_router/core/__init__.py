"""The pure selector: no I/O beyond its packaged tables, no clock, no randomness and no logging.

Start at `select.py`. A `Request` passes through policy, the ranking and the budget, and becomes a
`Verdict`. `wording.py` turns that into an answer, and `explanation.py` into the story of one score.
"""
