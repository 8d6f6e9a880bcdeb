"""Making an input schema cost fewer tokens, without changing what it accepts."""

from mcp_router.schema.structure import DEFINITIONS, SUBSCHEMAS, Schema, pointer_of, walk

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")


def trimmed(schema: Schema) -> Schema:
    """The schema without the definitions that nothing refers to."""
    holders = {key: schema[key] for key in DEFINITIONS if isinstance(schema.get(key), dict)}
    if not holders:
        return schema
    body = {key: value for key, value in schema.items() if key not in holders}
    kept: dict[str, Schema] = {}
    pending = [body]
    for used in pending:  # the loop appends to `pending`
        for reference in _references_in(used):
            match pointer_of(reference):
                case []:  # the root itself
                    pass
                case [holder, name, *_] if holder in holders:
                    if name in holders[holder] and name not in kept.setdefault(holder, {}):
                        kept[holder][name] = holders[holder][name]
                        pending.append(holders[holder][name])
                case [keyword, *_] if keyword in SUBSCHEMAS and keyword not in holders:
                    pass
                case _:  # an anchor or a URI could mean any definition
                    return schema
    return body | kept


def _references_in(schema: Schema) -> list[str]:
    references = []
    for part in walk(schema, None, SUBSCHEMAS):
        for keyword in _REFERENCES:
            if isinstance(part.get(keyword), str):
                references.append(part[keyword])
    return references
