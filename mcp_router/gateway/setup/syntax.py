"""Adding and removing members in JSONC, TOML or YAML text, without changing the rest of the text.

A member is one name and its value in an object. Loading a file and dumping it again would reformat
it, and the libraries that keep comments drop the comments that follow a deleted member. So each
format's editor only finds where the members are, and splices the text. A comment inside a removed
member stays behind, on a line of its own.

The editors assume that the text is valid. An editor may still get an unusual layout wrong, such as
an inline table, so the caller must parse the result and check it.
"""

import json
import re
import textwrap
import tomllib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import tomli_w
from ruamel.yaml import YAML
from ruamel.yaml.tokens import ScalarToken

from mcp_router.files import jsonc
from mcp_router.files.reader import YAML_SUFFIXES

Key = Sequence[str]
"""The path of names that leads from the top of a document to an object."""
Span = tuple[int, int]
"""The start and end offsets of a piece of text."""
Added = Mapping[str, Any] | str
"""What to add to an object: either values by name, or the ready-made text of one member."""


class Syntax(NamedTuple):
    """The operations on the text of one file format."""

    comments: Callable[[str], list[Span]]
    """`comments(text)` finds every comment."""
    spans: Callable[[str, Key, str], list[Span]]
    """`spans(text, key, name)` finds a member. A TOML member may be spread over several spans."""
    edit: Callable[[str, Key, Collection[str], Added], str]
    """`edit(text, key, taken, added)` returns the text without `taken` and with `added`."""
    write: Callable[[Mapping[str, Any]], str]
    """`write(document)` returns the text of a whole document."""

    def with_comments(self, text: str, key: Key, name: str) -> str:
        """A member's lines as they stand, with the comments just above it and beside it."""
        spans = self.spans(text, key, name)
        start, end = spans[0][0], spans[-1][1]
        if not text[_line_start(text, start) : start].strip():
            start = _line_start(text, start)
        beside = ""
        for first, last in reversed(self.comments(text)):
            is_alone = not text[_line_start(text, first) : first].strip()
            if is_alone and last <= start and re.fullmatch(r"[ \t]*\n", text[last:start]):
                start = _line_start(text, first)
            elif first >= end and not is_alone and re.fullmatch(r"[ \t,]*", text[end:first]):
                beside = f" {text[first:last]}"
        return text[start:end].rstrip() + beside + "\n"

    def without_comments(self, text: str, comments: Counter[str]) -> str:
        """Remove each of `comments` as often as it is counted, where it is alone on its line."""
        cuts = []
        left = comments.copy()
        for start, end in self.comments(text):
            if left[text[start:end]] > 0 and not text[_line_start(text, start) : start].strip():
                left[text[start:end]] -= 1
                cuts.append((start, end))
        return _without(text, cuts, [])


def syntax_of(suffix: str) -> Syntax:
    """The syntax for a file's suffix. An unknown suffix means JSONC, as it does to the reader."""
    if suffix.lower() == ".toml":
        return Syntax(_toml_comments, _toml_spans, _edit_toml, tomli_w.dumps)
    if suffix.lower() in YAML_SUFFIXES:
        return Syntax(_yaml_comments, _yaml_spans, _edit_yaml, _write_yaml)
    return Syntax(_json_comments, _json_spans, _edit_json, _write_json)


def nested(key: Key, members: Mapping[str, Any]) -> Mapping[str, Any]:
    """A document that has only `members`, at `key`."""
    return {key[0]: nested(key[1:], members)} if key else members


def _line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def _indent_at(text: str, at: int) -> str:
    line = text[_line_start(text, at) : at]
    return line[: len(line) - len(line.lstrip())]


def _without(text: str, cuts: Sequence[Span], comments: Sequence[Span]) -> str:
    """Remove the `cuts`, but keep any `comments` inside them. A line left blank is removed too."""
    for start, end in sorted(cuts, reverse=True):
        inside = [(first, last) for first, last in comments if start <= first < end]
        kept = "".join(f"{_indent_at(text, first)}{text[first:last]}\n" for first, last in inside)
        line = _line_start(text, start)
        rest = re.compile(r"[ \t]*\n").match(text, end)
        if rest and text[end - 1] != "\n" and not text[line:start].strip():
            start, end = line, rest.end()
        text = text[:start] + kept + text[end:]
    return text


# JSONC


class _Member(NamedTuple):
    name: str
    start: int
    end: int
    comma: int | None
    """The offset of the comma after the member, if there is one."""


def _json_comments(text: str) -> list[Span]:
    return [token.span() for token in jsonc.TOKEN.finditer(text) if token[0][0] == "/"]


def _json_object(text: str, key: Key, start: int = 0) -> tuple[list[_Member], int]:
    """The members of the object at `key`, and where its closing brace is."""
    members: list[_Member] = []
    depth = 0
    name = None  # the token that names the member being read
    end = start
    for token in jsonc.TOKEN.finditer(text, start):
        mark = token[0][0]
        if mark == "/":
            continue
        if depth == 1 and mark in ",}":
            if name:
                comma = token.start() if mark == "," else None
                members.append(_Member(json.loads(name[0]), name.start(), end, comma))
            if mark == "}":
                break
            name = None
        elif depth == 1 and not name:
            name = token
        elif depth == 1 and mark == "{" and name and key and json.loads(name[0]) == key[0]:
            return _json_object(text, key[1:], token.start())
        elif mark in "{[":
            depth += 1
        elif mark in "}]":
            depth -= 1
        end = token.end()
    return members, token.start()


def _json_spans(text: str, key: Key, name: str) -> list[Span]:
    members, _ = _json_object(text, key)
    return [(member.start, member.end) for member in members if member.name == name]


def _edit_json(text: str, key: Key, taken: Collection[str], added: Added) -> str:
    members, _ = _json_object(text, key)
    cuts, kept = [], []
    for member in members:
        if member.name not in taken:
            kept.append(member)
        elif member.comma is None:
            cuts.append((member.start, member.end))
        else:
            cuts.append((member.start, member.comma + 1))
    if kept and kept[-1].comma is not None and members[-1].comma is None:
        # The object had no trailing comma, so its new last member must not have one either.
        cuts.append((kept[-1].comma, kept[-1].comma + 1))
    text = _without(text, cuts, _json_comments(text))
    if not added:
        return text
    members, brace = _json_object(text, key)
    indented = re.search(r'(?m)^([ \t]+)"', text)
    outer = _indent_at(text, brace)
    if isinstance(added, str):
        lines = added.splitlines()
    else:
        written = _write_json(added, indented[1] if indented else "  ")
        lines = [outer + line for line in written.split("\n")[1:-2]]
    before = text[:brace].rstrip()
    if members and members[-1].comma is None:
        before = f"{before[: members[-1].end]},{before[members[-1].end :]}"
    return "\n".join([before, *lines, outer + text[brace:]])


def _write_json(document: Mapping[str, Any], indent: str = "  ") -> str:
    return json.dumps(document, indent=indent, ensure_ascii=False) + "\n"


# TOML

# Strings are matched as well as comments, so that a `#` inside a string is not taken for a comment.
_TOML_STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^\\]|\\.)*?"{3,5}|\'\'\'.*?'{3,5}|"(?:[^"\\]|\\.)*"|'[^']*'|#[^\r\n]*''', re.S
)


def _toml_comments(text: str) -> list[Span]:
    return [found.span() for found in _TOML_STRING_OR_COMMENT.finditer(text) if found[0][0] == "#"]


def _toml_statements(text: str) -> Iterator[tuple[list[str], Span]]:
    """Each table header and assignment, as its full key and its span.

    A statement may have several lines. It ends with the first line at which it parses.
    """
    table: list[str] = []
    start = 0
    for line in re.finditer(r"[^\n]*\n", text):
        with suppress(tomllib.TOMLDecodeError):
            value: Any = tomllib.loads(statement := text[start : line.end()])
            keys = []
            while isinstance(value, dict) and len(value) == 1:
                [(name, value)] = value.items()
                keys.append(name)
            if statement.lstrip().startswith("["):
                table, keys = keys, []
            if not statement.lstrip().startswith("#"):
                yield table + keys, (start, line.end())
            start = line.end()


def _toml_spans(text: str, key: Key, name: str) -> list[Span]:
    statements = _toml_statements(text.removesuffix("\n") + "\n")
    return [span for keys, span in statements if keys[: len(key) + 1] == [*key, name]]


def _edit_toml(text: str, key: Key, taken: Collection[str], added: Added) -> str:
    text = text.removesuffix("\n") + "\n"
    gone = [[*key, name] for name in taken]
    cuts = [span for keys, span in _toml_statements(text) if keys[: len(key) + 1] in gone]
    text = _without(text, cuts, _toml_comments(text))
    if not added:
        return text
    lines = added if isinstance(added, str) else tomli_w.dumps(nested(key, added))
    if not key:  # a top-level member goes first, or it would belong to the last table
        return lines + text
    return f"{text.rstrip()}\n\n{lines}".lstrip("\n")


# YAML


def _yaml_comments(text: str) -> list[Span]:
    blanked = list(text)
    for token in YAML(typ="safe", pure=True).scan(text):
        if isinstance(token, ScalarToken):
            start, end = token.start_mark.index, token.end_mark.index
            if token.style in ("|", ">"):  # a block scalar's header line may end in a comment
                start = min(end, f"{text}\n".index("\n", start))
            blanked[start:end] = re.sub(".", " ", text[start:end])
    return [found.span() for found in re.finditer(r"#[^\r\n]*", "".join(blanked))]


def _yaml_members(text: str, key: Key) -> tuple[dict[str, Span], int]:
    """Where the members of the block mapping at `key` are, and their column."""
    node = YAML(typ="safe", pure=True).compose(text)
    for part in key:
        node = next((value for name, value in node.value if name.value == part), node)
    if node.flow_style or not node.value:
        return {}, 0
    column = node.value[0][0].start_mark.column
    # A member is its first line, plus the following lines that are indented further or list items.
    member = re.compile(rf".*\n(?:(?:[ \t]*(?:#.*)?\r?\n)*(?: {{{column}}}[ -].*\S.*\n))*")
    spans = {}
    for name, _ in node.value:
        if found := member.match(text, _line_start(text, name.start_mark.index)):
            spans[name.value] = found.span()
    return spans, column


def _yaml_spans(text: str, key: Key, name: str) -> list[Span]:
    spans, _ = _yaml_members(text.removesuffix("\n") + "\n", key)
    return [spans[name]] if name in spans else []


def _edit_yaml(text: str, key: Key, taken: Collection[str], added: Added) -> str:
    text = text.removesuffix("\n") + "\n"
    spans, column = _yaml_members(text, key)
    if not spans:
        return text
    end = max(end for _, end in spans.values())
    comments = _yaml_comments(text)
    lines = added if isinstance(added, str) else textwrap.indent(_write_yaml(added), " " * column)
    text = text[:end] + lines + text[end:]
    return _without(text, [spans[name] for name in spans if name in taken], comments)


def _write_yaml(document: Mapping[str, Any]) -> str:
    """Write YAML with JSON values, since YAML 1.1 and 1.2 disagree on bare words such as `on`."""
    lines = []
    for name, value in document.items():
        is_plain = re.fullmatch(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z][\w-]*", name)
        label = name if is_plain else json.dumps(name, ensure_ascii=False)
        if isinstance(value, Mapping) and value:
            lines.append(f"{label}:\n{textwrap.indent(_write_yaml(value), '  ')}")
        else:
            lines.append(f"{label}: {json.dumps(value, ensure_ascii=False)}\n")
    return "".join(lines)
