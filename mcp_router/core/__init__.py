"""The pure selector: no I/O beyond its packaged tables, no clock, no randomness and no logging.

Start at `select.py`. A `Request` passes policy, the ranking and the budget once each, and becomes a
`Verdict`, which `wording.py` and `explanation.py` put into words.
"""
