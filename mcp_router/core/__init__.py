"""The pure selector: no I/O beyond its packaged tables, no clock, no randomness and no logging.

Start at `select.py`. A `Request` passes through policy, the ranking and the budget, and becomes a
`Verdict`. `wording.py` turns the verdict into the `Selection` that callers get, and
`explanation.py` turns it into the breakdown of one tool's score.

Throughout, a tool is identified by its *position* in `CatalogIndex.tools`, often named `at`.
"""
