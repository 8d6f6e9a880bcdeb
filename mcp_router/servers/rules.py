"""What governs a tool: the rules of its assistant, as they are now.

Behind the gateway, the assistant sees only the gateway's tools, and so its own rules stop matching.
Setup, the gateway and `status` therefore all ask one `Rulebook`. It fails closed: a rule that
cannot be shown to miss a tool covers it, and a file that cannot be read governs every tool.
"""

import glob
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import texts_in
from mcp_router.common.names import APPROVE, EXECUTE, SUGGEST, is_glob, matches
from mcp_router.files.reader import read_document
from mcp_router.files.storage import has_content, stamp_of


class Effect(IntEnum):
    """What a rule does to the tools that it covers, the strictest last."""

    ALLOW = 1
    """They run unasked."""
    WATCH = 2
    """A hook sees their calls, but cannot stop them."""
    ASK = 3
    HOOK = 4
    """A hook, or some other rule that only the assistant can apply, may stop them."""
    DENY = 5
    GATE = 6
    """The assistant decides which servers may run, in a way that we cannot follow."""
    UNREADABLE = 7
    BLOCK = 8
    """Their server may not run."""


class Rule(NamedTuple):
    """One rule, and the file that it stands in."""

    effect: Effect
    file: Path
    form: Literal["permission", "matcher", "mention", "server", "other_servers", "everything"]
    """How `text` picks tools out. `covers` says what each form means."""
    text: str

    def __str__(self) -> str:
        match self.effect:
            case Effect.UNREADABLE:
                return f"its assistant's rules cannot be read: {self.text}"
            case Effect.GATE:
                return f"{self.text} in {self.file} decides which servers may run"
            case Effect.BLOCK:
                return f"it is turned off by {self.file}, which decides which servers may run"
        return f"a rule in {self.file} covers it, and only its assistant can apply that"


class RuleFiles:
    """Finds files, and remembers where it looked, so as to tell when to look again."""

    def __init__(self, list_file: Path, projects: Sequence[Path]) -> None:
        self.list_file = list_file
        """The server list that the rules are wanted for."""
        self.projects = projects
        self._seen: dict[tuple[Path, str], object] = {}

    def find(self, folders: Iterable[Path], *patterns: str) -> Iterator[Path]:
        """The files that match a glob pattern in any of the folders, and are not blank."""
        for folder in folders:
            for pattern in patterns:
                self._seen[folder, pattern] = found = _stamps(folder, pattern)
                yield from filter(has_content, found)

    def read(self, folders: Iterable[Path], *patterns: str) -> Iterator[tuple[Path, Any]]:
        """Each of those files, with its document."""
        for file in self.find(folders, *patterns):
            yield file, read_document(file)

    def have_changed(self) -> bool:
        """Whether any of the files has come, gone or changed."""
        return any(_stamps(*place) != seen for place, seen in self._seen.items())


class Governor(Protocol):
    """What a rulebook needs of an assistant."""

    def rules(self, files: RuleFiles) -> Iterator[Rule]: ...
    def names_in_rules(self, server: str, tool: str) -> Sequence[str]: ...
    def mentions(self, text: str, server: str, tool: str) -> bool: ...


@dataclass
class Rulebook:
    """The rules that hold for one list's servers, in some projects."""

    assistant: Governor
    list_file: Path
    projects: tuple[Path, ...]
    gateway: str = "router"
    """The name of the gateway's entry."""
    effects: frozenset[Effect] = frozenset(Effect)
    """Those that count."""
    minds_blanket_hooks: bool = True
    """Whether a hook for every tool governs. It still runs, but sees only the executor's name."""
    _files: RuleFiles | None = field(default=None, compare=False, repr=False)
    _rules: tuple[Rule, ...] = field(default=(), compare=False, repr=False)

    def refresh(self) -> tuple[Rule, ...]:
        """Read the rules again if their files have changed, and return them."""
        if self._files is None or self._files.have_changed():
            self._files = RuleFiles(self.list_file, self.projects)
            rules: list[Rule] = []
            try:
                rules += self.assistant.rules(self._files)  # those before a fault are kept
            except (InputError, OSError) as error:
                rules.append(Rule(Effect.UNREADABLE, self.list_file, "everything", str(error)))
            counting = [rule for rule in rules if rule.effect in self.effects]
            self._rules = tuple(sorted(counting, key=lambda rule: -rule.effect))
        return self._rules

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The rules as they were last read, the strictest first."""
        return self.refresh() if self._files is None else self._rules

    def governing(self, server: str, tool: str = "") -> Rule | None:
        """The strictest rule that the gateway must heed for a tool, or for any tool of a server."""
        for rule in self._covering(server, tool):
            if rule.effect is not Effect.ALLOW and not self._still_applies(rule):
                return rule
        return None

    def denies(self, server: str, tool: str) -> bool:
        """Whether the tool is to be hidden."""
        return any(rule.effect is Effect.DENY for rule in self._covering(server, tool))

    def allows(self, server: str, tool: str) -> bool:
        """Whether the assistant would run the tool unasked."""
        effects = {rule.effect for rule in self._covering(server, tool)}
        return effects - {Effect.WATCH} == {Effect.ALLOW}

    def stopping(self, server: str) -> Rule | None:
        """The rule, if any, under which a server must not even be started."""
        rule = self.governing(server)
        return rule if rule and rule.effect >= Effect.GATE else None

    def _covering(self, server: str, tool: str) -> Iterator[Rule]:
        return (rule for rule in self.rules if covers(rule, self.assistant, server, tool))

    def _still_applies(self, rule: Rule) -> bool:
        """A rule that covers the executor too is applied by the assistant itself."""
        if rule.effect >= Effect.DENY or (rule.effect is Effect.HOOK and self.minds_blanket_hooks):
            return False
        return covers(rule, self.assistant, self.gateway, EXECUTE)


def covers(rule: Rule, assistant: Governor, server: str, tool: str) -> bool:
    """Whether a rule may be about a tool. An empty `tool` asks about its server as a whole."""
    names = assistant.names_in_rules(server, tool)
    match rule.form:
        case "server":
            return rule.text.lower() == server.lower()
        case "other_servers":
            return server not in rule.text.split("\n")
        case "permission":  # `mcp__server`, `mcp__server__tool` or a glob pattern
            patterns = [rule.text, f"{rule.text}__*"] if rule.text.count("__") < 2 else [rule.text]
            if rule.effect is Effect.ALLOW:
                return matches(names, patterns, exact_case=True)
            return matches(names, [*patterns, f"{rule.text}__*", plain(rule.text, keep="*")])
        case "matcher":
            return _fits_matcher(rule.text, names)
        case "mention":  # a text whose meaning we do not know
            return assistant.mentions(rule.text, server, tool) or _fits_pattern(rule.text, names)
    return True


def plain(name: str, keep: str = "") -> str:
    """A server's or a tool's name as assistants spell it for a model, and so in a rule."""
    return re.sub(rf"[^A-Za-z0-9_{keep}-]", "_", name)


def mentions_in(value: Any, file: Path) -> Iterator[Rule]:
    """Each key and text in a JSON value, as a rule that covers whatever it may name."""
    return (Rule(Effect.HOOK, file, "mention", text) for text in texts_in(value))


def words_in(text: str, file: Path) -> Iterator[Rule]:
    """Each word of a text, as such a rule."""
    words = dict.fromkeys(re.findall(r"[\w.*:@/-]+", text))
    return mentions_in([word for word in words if word.strip("*.")], file)


def hook_rules(hooks: Any, file: Path, effects: Mapping[str, Effect]) -> Iterator[Rule]:
    """The rules in a table of events, each with its list of matchers and their hooks."""
    if not isinstance(hooks, dict | None):
        raise InputError(f"{file}: hooks should be an object")
    for event, groups in (hooks or {}).items():
        if event not in effects:
            continue
        if not isinstance(groups, list) or not all(isinstance(group, dict) for group in groups):
            raise InputError(f"{file}: hooks.{event} should be a list of objects")
        for group in groups:
            if not is_our_hook(group):
                yield Rule(effects[event], file, "matcher", str(group.get("matcher") or "*"))


def is_our_hook(group: Any) -> bool:
    """Whether a matcher's hooks are just the one that setup installs."""
    match group:
        case {"hooks": [{"type": "mcp_tool", "tool": tool}]}:
            return tool in (SUGGEST, APPROVE)
    return False


def texts_at(value: Any, key: str, file: Path) -> list[str]:
    """A list of rules or names, which may be absent. Anything else is an `InputError`."""
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise InputError(f"{file}: {key} should be a list of texts")
    return value


def _fits_matcher(matcher: str, names: Sequence[str]) -> bool:
    if re.fullmatch(r"[\w|, -]+", matcher):  # a list of names, of tools or of their server
        listed = [name.strip() for name in re.split("[|,]", matcher)]
        is_of_mcp = [f"*{name}*" for name in listed if "__" in name]
        return matches(names, listed + is_of_mcp, exact_case=True)
    try:
        return any(re.search(matcher, name) for name in names)
    except (re.error, OverflowError, RecursionError):  # `*`, or another language's expression
        return True


def _fits_pattern(text: str, names: Sequence[str]) -> bool:
    """A glob pattern to some assistants, and a regular expression to some. `*` singles out none."""
    if not re.search(r"\w", text) or " " in text:
        return False
    if is_glob(text) and matches(names, [text]):
        return True
    return bool(re.search(r"\.[*+]|[|^$\\]", text)) and _fits_matcher(text, names)


def _stamps(folder: Path, pattern: str) -> dict[Path, object]:
    names = [pattern]
    if is_glob(pattern):
        names = sorted(glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True))
    return {folder / name: stamp_of(folder / name) for name in names}
