"""An assistant's own rules about tools, which stop matching once the tools are behind the gateway.

A deny rule is carried over as an exclusion. Any other rule that singles a server out, such as one
that asks first or runs a hook, cannot be, and so it keeps that server where it is. The search for
those errs on the side of finding one.
"""

import glob
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from os.path import isabs
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import value_at
from mcp_router.common.names import matches, spellings
from mcp_router.files.dialects import DIALECTS
from mcp_router.files.reader import read_document
from mcp_router.router import meta
from mcp_router.router.config.denials import as_exclusions, deny_rules_in, plain
from mcp_router.setup.assistants import Assistant
from mcp_router.setup.discovery import Source, has_content


@dataclass
class Rules:
    """The rules from some of an assistant's files."""

    assistant: Assistant
    denied: list[tuple[str, Path]] = field(default_factory=list)
    others: list[tuple[str, Path]] = field(default_factory=list)
    gatekeeper: str = ""
    """Why no server at all can move, or nothing."""

    def exclusions(self, servers: Collection[str]) -> list[str]:
        """The deny rules as patterns of `exclude_tools`."""
        return as_exclusions((rule for rule, _ in self.denied), servers)

    def lost_by(self, server: str, tools: Collection[str]) -> str:
        """Which rule would stop applying to the server behind the gateway, or nothing."""
        spelt = {tool: self._spelt(server, tool) for tool in tools}
        exclusions = self.exclusions([server])
        for rule, file in self.denied:
            denied = (tool for tool in tools if fnmatchcase(spelt[tool], rule))
            if not all(matches(spellings(server, tool), exclusions) for tool in denied):
                return f"a deny rule in {file} cannot be carried over"
        names = {self.assistant.mention.format(server=name) for name in (server, plain(server))}
        mention = re.compile(rf"(?i)(?<![a-z0-9])(?:{'|'.join(map(re.escape, names))})(?![a-z0-9])")
        executor = self._spelt("router", meta.EXECUTE)
        for rule, file in self.others:
            is_particular = not _fits(rule, executor) and any(
                _fits(rule, t) for t in spelt.values()
            )
            if rule in (server, *tools) or mention.search(rule) or is_particular:
                return f"a rule in {file} names it, and would no longer apply"
        return ""

    def _spelt(self, server: str, tool: str) -> str:
        return self.assistant.tool_name.format(server=plain(server), tool=plain(tool))


def read_rules(assistant: Assistant, projects: Iterable[str], sources: Iterable[Source]) -> Rules:
    """The user's own rules, those of `projects`, and those in the `sources` themselves."""
    rules = Rules(assistant)
    documents = {source.file: source.document for source in sources}
    try:
        for file in _files(assistant.rule_files, projects):
            documents[file] = read_document(file)
            for rule in deny_rules_in(file) if DIALECTS[assistant.name].deny_files else ():
                # One with brackets is about a call's arguments, which only the assistant judges.
                (rules.others if "(" in rule else rules.denied).append((rule, file))
        for file in _files(assistant.rule_texts, projects):
            words = re.findall(r"[\w.*:@/-]+", file.read_text(encoding="utf-8", errors="replace"))
            rules.others += [(word, file) for word in set(words) if word.strip("*.")]
    except (InputError, OSError) as error:
        rules.gatekeeper = f"its assistant's rules cannot be read: {error}"
    for file, document in documents.items():
        for key in assistant.rule_keys:
            rules.others += [(rule, file) for rule in _texts(value_at(document, key.split(".")))]
        for key in assistant.gatekeeper_keys:
            if value_at(document, [key]):
                rules.gatekeeper = f"{key} in {file} decides which servers may run"
    return rules


def _files(patterns: Iterable[str | Path], projects: Iterable[str]) -> Iterator[Path]:
    for pattern in map(str, patterns):
        for folder in [""] if isabs(pattern) else projects:
            literal = str(Path(folder, pattern)).replace("[", "[[]")
            yield from map(Path, filter(has_content, sorted(glob.glob(literal, recursive=True))))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)


def _fits(rule: str, name: str) -> bool:
    """A rule with a star is a glob pattern to some assistants, and a regular expression to some."""
    with suppress(re.error):
        if ".*" in rule and re.search(rule, name):
            return True
    return "*" in rule and fnmatchcase(name, rule)
