"""Writing a tool as a signature: one line that tells a model enough to call the tool.

The notation is TypeScript's, which models read well, and `...` marks whatever is left out. The
parameters are written at each level of detail in turn, richest first, until they fit. If no level
fits, the last optional parameters are counted instead of named. A required parameter is always
named.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from mcp_router.common.text import inert, shortened, to_json
from mcp_router.schema.structure import items_of, merged, parameters_of

Schema = Mapping[str, Any]

PARAMETERS_WIDTH = 700
"""The most characters in a parameter list, unless the required names alone need more."""
SUMMARY_WIDTH = 120

_NOTE_WIDTH = 60
_LITERAL_WIDTH = 60
_MOST_CHOICES = 20
_MOST_NODES = 400  # shared references can make a small schema a vast tree
_LONGEST_PATH = 10
_LEFT_OUT = "..."
_TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")

_PLAIN_NAME = re.compile(r"[\w$@][\w$@./-]*")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s|(?<=。)|\n\s*(?=[^a-z\s])")
_EXAMPLE = re.compile(
    r"""\b(?:e\.g\.|examples?:|for example|such as)[,: ]*('[^']+'|"[^"]+"|`[^`]+`)""", re.IGNORECASE
)
_FORM = re.compile(
    r"\b(?:\w+-separated|JSON(?: (?:array|object))?|ISO.?8601|base64|YYYY[\w:/-]*"
    r"|(?:in|as) Markdown|(?:milli)?seconds|[01]-based|absolute path)\b|\w+(?:\|\w+)+",
    re.IGNORECASE,
)


class _Detail(NamedTuple):
    depth: int
    """How many levels of nested objects show their members."""
    notes: bool
    """Whether parameters get a `/* comment */`."""


_DETAILS = (_Detail(2, True), _Detail(1, True), _Detail(1, False), _Detail(0, False))


def signature(name: str, description: str, schema: Schema | None) -> str:
    """Write a tool as one line, which nothing in the tool's text can break or end.

    Args:
        name: The tool's name. It may be empty, where the line stands beside the name.
        description: Its description, of which the first sentence is kept.
        schema: The JSON Schema of its arguments, however odd, or None if it is not known.

    Returns:
        The name, the parameters in brackets, and the sentence.

    >>> labels = {"type": "array", "items": {"type": "string"}}
    >>> schema = {"properties": {"title": {"type": "string"}, "labels": labels}}
    >>> signature("create_issue", "Create an issue.", schema | {"required": ["title"]})
    'create_issue(title: string, labels?: string[]) Create an issue.'
    """
    parameters = _LEFT_OUT if schema is None else _parameters(schema)
    return f"{name and _name(name)}({parameters}) {summary(description)}".rstrip()


def summary(description: str, width: int = SUMMARY_WIDTH) -> str:
    """The first sentence of a description, as one inert line of at most `width` characters.

    >>> summary("Read a file. It must exist.")
    'Read a file...'
    """
    first, *rest = _SENTENCE_END.split(description.strip()[: 4 * width], maxsplit=1)
    line = inert(" ".join(first.split()))
    return shortened(line.rstrip(".") + _LEFT_OUT if any(rest) else line, width)


def _parameters(schema: Schema) -> str:
    """The parameter list, at the richest level of detail that fits in `PARAMETERS_WIDTH`."""
    forms, required = parameters_of(schema)
    properties = {name: found[0] for name, found in forms.items()}
    for detail in _DETAILS:
        writer = _Writer(schema, detail)
        written = list(writer.members(properties, required, detail.depth, ()))
        text = ", ".join(written)
        if len(text) <= PARAMETERS_WIDTH:
            return text
    # Even the least detail is too long, so only some of the optional parameters can be named.
    kept = written[: len(required)]
    optional = written[len(required) :]
    room = PARAMETERS_WIDTH - len(f", {_LEFT_OUT}{len(optional)} more")
    if len(", ".join(kept)) > room:
        kept = [_name(name) for name in required]
    room -= len(", ".join(kept))
    for shown, member in enumerate(optional):
        room -= len(f", {member}")
        if room < 0:
            return ", ".join([*kept, f"{_LEFT_OUT}{len(optional) - shown} more"])
        kept.append(member)
    return ", ".join(kept)


class _Writer:
    """Writes the parts of one schema at one level of detail."""

    def __init__(self, root: Schema, detail: _Detail) -> None:
        self._root = root
        self._detail = detail
        self._nodes_left = _MOST_NODES

    def members(
        self, properties: Schema, required: list[str], depth: int, path: tuple[int, ...]
    ) -> Iterator[str]:
        """Write each member of an object, the required members first.

        `path` holds the `id()` of each enclosing schema, to detect cycles.
        """
        needed = dict.fromkeys(required)
        for name in needed | dict.fromkeys(properties):
            schema = self._visit(properties.get(name), path)
            types = self._types(schema, depth, (*path, id(properties.get(name))))
            if name not in needed and len(types) > 1:  # "optional" already covers null
                types = [each for each in types if each != "null"]
            text = f"{_name(name)}{'' if name in needed else '?'}: {'|'.join(types)}"
            if schema and schema.get("default") is not None:
                text += f" = {_literal(schema['default'])}"
            note = _note(name, schema, name in needed) if schema and self._detail.notes else ""
            if note:
                text += f" /* {shortened(inert(note), _NOTE_WIDTH).replace('*/', '* /')} */"
            yield text

    def _visit(self, schema: object, path: tuple[int, ...]) -> Schema | None:
        """The schema with its references followed, or None where the walk must stop."""
        self._nodes_left -= 1
        if self._nodes_left < 0 or len(path) > _LONGEST_PATH or (schema and id(schema) in path):
            return None
        return merged(schema, self._root)

    def _types(self, schema: Schema | None, depth: int, path: tuple[int, ...]) -> list[str]:
        """The alternatives of the value's union type, each as it is written in the signature."""
        if schema is None:
            return [_LEFT_OUT]
        values = [schema["const"]] if "const" in schema else items_of(schema, "enum")
        branches = _branches(schema)
        if values:
            found = [_literal(value) for value in values[: _MOST_CHOICES + 1]]
        elif branches and not schema["properties"]:
            shared = {"type": schema.get("type")}
            found = []
            for branch in branches[:_MOST_CHOICES]:
                visited = self._visit(branch, path)
                found += self._types(visited and {**shared, **visited}, depth, (*path, id(branch)))
            if len(branches) > _MOST_CHOICES:
                found.append(_LEFT_OUT)
        else:
            found = [self._type(kind, schema, depth, path) for kind in _kinds(schema)]
        if not found:
            return [_LEFT_OUT if "$ref" in schema else "any"]
        found = list(dict.fromkeys(found))
        return found if len(found) <= _MOST_CHOICES else [*found[:_MOST_CHOICES], _LEFT_OUT]

    def _type(self, kind: str, schema: Schema, depth: int, path: tuple[int, ...]) -> str:
        if kind == "array":
            items = schema.get("items")
            if "prefixItems" in schema or isinstance(items, list):  # a tuple
                return f"[{_LEFT_OUT}]"
            types = self._types(self._visit(items, path), depth, (*path, id(items)))
            return f"{types[0]}[]" if len(types) == 1 else f"({'|'.join(types)})[]"
        if kind != "object" or not (schema["properties"] or schema["required"]):
            return kind
        if not depth:
            return f"{{{_LEFT_OUT}}}"
        members = self.members(schema["properties"], schema["required"], depth - 1, path)
        return f"{{{', '.join(members)}}}"


def _branches(schema: Schema) -> list[Any]:
    return items_of(schema, "anyOf") or items_of(schema, "oneOf")


def _kinds(schema: Schema) -> list[str]:
    declared = items_of(schema, "type") or [schema.get("type")]
    if kinds := [kind for kind in _TYPES if kind in declared]:
        return kinds
    if schema["properties"]:
        return ["object"]
    if "items" in schema:
        return ["array"]
    return []


def _note(name: str, schema: Schema, is_required: bool) -> str:
    """A comment for a parameter: an example or the value's format, or else its meaning.

    The comment is empty where the parameter's name and type say enough.
    """
    if "enum" in schema or "const" in schema or schema.get("type") == "boolean":
        return ""
    description = schema.get("description")
    description = description[:1_000] if isinstance(description, str) else ""
    if example := _EXAMPLE.search(description):
        return f"e.g. {example[1]}"
    if isinstance(schema.get("format"), str):
        return str(schema["format"])
    sentence = summary(description).rstrip(".")
    if form := _FORM.search(description):
        return form[0]
    stems = [word[:4].lower() for word in re.findall("[A-Za-z][a-z]+", name[:100])]
    is_self_evident = any(stem in sentence.lower() for stem in stems)
    needs_words = "format" in sentence.lower().split() or (is_required and not is_self_evident)
    return sentence if needs_words else ""


def _name(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else to_json(name)


def _literal(value: object) -> str:
    """A value as JSON, or `...` if it is long: a model would take a cut value for the real one."""
    try:
        text = to_json(value)
    except (TypeError, ValueError):  # a schema built in Python may hold any object
        return _LEFT_OUT
    return text if len(text) <= _LITERAL_WIDTH else _LEFT_OUT
