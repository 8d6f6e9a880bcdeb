"""Finding the lines of an assistant's files that mention a server by name.

A rule, hook or agent that names a server stops matching once the server is behind the gateway.
Only the user can judge what such a line means, so setup shows where the line is. This module must
remain a plain text search, and never interpret an assistant's rules.
"""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mcp_router.gateway.setup import skill
from mcp_router.gateway.setup.discovery import Source, others_reading, projects_in
from mcp_router.gateway.setup.syntax import syntax_of
from mcp_router.servers.lists import ServerList

# These folders hold other people's code, and the catalogs of plugins that are not installed.
_SKIPPED_FOLDERS = {".git", "node_modules", "marketplaces", "__pycache__"}


class Mention(NamedTuple):
    """One line that names a server. Its text is left out, because it may hold a secret."""

    file: Path
    line: int
    """The line number, from 1. It is 0 for an unreadable file, which might mention any server."""
    server: str


def find_mentions(
    source: Source, neighbours: Sequence[Source], servers: Collection[str], project: str | None
) -> Iterator[Mention]:
    """Each line of the assistant's files that mentions one of `servers`.

    `project` is the project whose list has the servers. If it is None, the servers are in the
    user's own list, and every known project is searched.
    """
    folders = [project] if project else projects_in(source.document)
    projects = [Path(folder) for folder in folders]
    sources = [source, *neighbours]
    paths = [each.file for each in sources]
    for assistant in (source.assistant, *others_reading(source)):
        paths += assistant.control_paths(projects)
    lists = {os.path.realpath(each.file): each.lists for each in sources}
    patterns = {server: _pattern_of(server) for server in servers}
    for file in _files_in(paths):
        if skill.is_ours(file):
            continue
        try:
            text = _text_of(file, lists.get(os.path.realpath(file), []))
        except OSError:
            yield from (Mention(file, 0, server) for server in servers)
            continue
        for number, line in enumerate(text.split("\n"), 1):
            for server, pattern in patterns.items():
                if pattern.search(line):
                    yield Mention(file, number, server)


def _pattern_of(server: str) -> re.Pattern[str]:
    """Match the name as a whole word, with any punctuation: `my.wiki` may be spelt `my_wiki`."""
    words = re.findall(r"[^\W_]+", server) or [server]
    name = r"[\W_]*".join(map(re.escape, words))
    return re.compile(rf"(?<![^\W_]){name}(?![^\W_])", re.IGNORECASE)


def _files_in(paths: Iterable[Path]) -> Iterator[Path]:
    """Each file at or under the paths, once. Links are followed, as the assistants follow them."""
    pending = list(paths)
    seen = set()
    while pending:
        path = pending.pop(0)
        if (real := os.path.realpath(path)) in seen:
            continue
        seen.add(real)
        if os.path.isfile(path):
            yield path
        elif os.path.isdir(path) and path.name not in _SKIPPED_FOLDERS:
            try:
                pending += sorted(path.iterdir())
            except OSError:
                yield path  # the caller fails to read the folder too, and reports that


def _text_of(file: Path, lists: Sequence[ServerList]) -> str:
    """The file's text. In a file that lists servers, the lists and the comments are left blank."""
    data = file.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    if "\0" in text:  # a binary file, such as a program or an image
        return ""
    text = re.sub(r"\r\n?", "\n", text)
    if not lists:
        return text
    syntax = syntax_of(file.suffix)
    spans = syntax.comments(text)
    for listed in lists:
        if listed.entries:
            spans += syntax.spans(text, listed.key[:-1], listed.key[-1])
    for start, end in spans:
        text = text[:start] + re.sub(".", " ", text[start:end]) + text[end:]
    return text
