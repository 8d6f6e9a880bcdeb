"""Reading, checking and rewriting tools' JSON Schemas, even malformed ones.

`structure` walks a schema and resolves its references, and the other modules build on that.
"""
