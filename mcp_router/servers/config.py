"""One config, read once: its servers, its options, and the files that they came from."""

import logging
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from os.path import expanduser, realpath
from pathlib import Path
from typing import Any, NamedTuple

from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.json_values import value_at
from mcp_router.common.text import inert
from mcp_router.files.config import CONFIG_VARIABLE, own_config, read_config, section_of
from mcp_router.files.reader import read_document
from mcp_router.files.settings import SECTION, LoadedSettings, read_settings
from mcp_router.files.snapshots import snapshot_name
from mcp_router.files.storage import config_folder, stamp_of
from mcp_router.servers import saved_lists
from mcp_router.servers.assistants import OTHER, Assistant
from mcp_router.servers.assistants.base import A_DAY
from mcp_router.servers.lists import ServerList, from_saved, lists_in, refuse_misplaced_exclusions
from mcp_router.servers.options import RouterSection, read_options
from mcp_router.servers.rules import Effect, Rule, Rulebook
from mcp_router.servers.saved_lists import LIST_VARIABLE, SavedList, is_current, project_folders
from mcp_router.servers.spec import ServerSpec

logger = logging.getLogger("mcp_router.router")

# Whoever starts a gateway by hand has chosen to approve its calls as a whole.
_FOR_A_LIST_BY_HAND = frozenset({Effect.DENY, Effect.BLOCK, Effect.UNREADABLE})


class Staying(NamedTuple):
    """A server that its assistant still runs itself."""

    assistant: Assistant
    spec: ServerSpec
    snapshot: Path


@dataclass(frozen=True)
class Config:
    """All that a file says, for the current project."""

    file: Path
    options: RouterSection
    servers: dict[str, ServerSpec]
    """Those that may run here."""
    lists: list[SavedList]
    """The lists of setup's that apply here."""
    staying: dict[str, Staying]
    document: Any = field(repr=False, compare=False)
    stamps: dict[Path, object] = field(repr=False, compare=False)
    rulebooks: list[tuple[Rulebook, tuple[Rule, ...]]] = field(repr=False, compare=False)

    @cached_property
    def settings(self) -> LoadedSettings:
        """The `mcp-router` section. A fault in it is an `InputError` only for those who ask."""
        loaded = read_settings(section_of(self.document, self.file, SECTION))
        self.stamps.update(loaded.stamps)
        return loaded

    @property
    def activity_file(self) -> Path | None:
        """The activity log, if one is kept."""
        if isinstance(self.options.activity_log, str):
            return self.file.parent / expanduser(self.options.activity_log)
        return config_folder() / "activity.jsonl" if self.options.activity_log else None

    def is_stale(self) -> bool:
        """Whether any file that it was read from has changed since."""
        if any(stamp_of(file) != stamp for file, stamp in self.stamps.items()):
            return True
        return any(rulebook.refresh() != rules for rulebook, rules in self.rulebooks)


def load(
    path: str | os.PathLike[str],
    flags: Mapping[str, Any] | None = None,
    list_file: str | None = None,
) -> Config:
    """Read a server list, or setup's config.

    Args:
        path: The file.
        flags: Options of `tool-router`, which win over the file's or add to its restrictions.
        list_file: The assistant's file whose servers are wanted. By default, the one that the
            gateway's entry names, if any.

    Raises:
        InputError: The file or a flag cannot be used. A fault in one entry is only that server's
            `problem`.
    """
    file = Path(expanduser(path))
    stamps: dict[Path, object] = {file: stamp_of(file)}
    list_file = list_file or os.environ.get(LIST_VARIABLE)
    document = read_config(file)
    options = read_options(document, file) if isinstance(document, dict) else RouterSection()
    with located(file):
        saved = saved_lists.lists_in_force(document, file, list_file)
        is_from_setup = value_at(document, [saved_lists.SECTION]) is not None
        written = lists_in(document, file, required=not is_from_setup)
        lists = [_ruled(one) for one in written if is_current(one.project)]
        staying: dict[str, Staying] = {}
        for one in saved:
            stamps[Path(one.file)] = stamp_of(one.file)
            served, stayed = _split(one, file, is_for_its_assistant=bool(list_file))
            lists.append(served)
            staying |= stayed
    exclusions = options.exclude_tools + tuple(p for one, _ in lists for p in one.exclude_tools)
    in_file = options.active_groups
    options = options.with_flags(flags or {})
    for group in sorted(set(options.active_groups).difference(in_file)) if in_file else ():
        logger.warning("--active-groups opens %s, which the file keeps shut", quoted(group))
    servers = {}
    for name, spec in _servers(lists, exclusions, options).items():
        if not _is_gateway_of(file, spec):
            servers[name] = spec
    for name in staying.copy():
        if name in servers or any(one.turns_off(name) for one, _ in lists):
            del staying[name]
    rulebooks = [(rulebook, rulebook.refresh()) for _, rulebook in lists]
    return Config(file.absolute(), options, servers, saved, staying, document, stamps, rulebooks)


def read_servers(entries: Mapping[str, Any], folder: Path) -> dict[str, ServerSpec]:
    """The servers of a mapping like `mcpServers`, whose relative paths start at `folder`."""
    refuse_misplaced_exclusions(entries)
    listed = ServerList(folder / "servers", OTHER.key, OTHER, entries)
    return _servers([(listed, Rulebook(OTHER, listed.file, ()))], (), RouterSection())


def rulebook_of(saved: SavedList, projects: tuple[Path, ...]) -> Rulebook:
    """The rules for a list that setup has taken over, in some projects."""
    listed = from_saved(saved)
    # Release 0b70e46 moved servers past a hook for every tool, and those must keep working.
    gateway = saved.gateway or "router"
    return Rulebook(
        listed.assistant, listed.file, projects, gateway, minds_blanket_hooks=bool(saved.gateway)
    )


def _current_projects() -> tuple[Path, ...]:
    return tuple(dict.fromkeys([Path.cwd(), *project_folders()]))


def _ruled(listed: ServerList) -> tuple[ServerList, Rulebook]:
    # Only a list that is plainly one assistant's is under that assistant's rules.
    is_its_own = any(map(listed.file.match, listed.assistant.file_patterns))
    assistant = listed.assistant if is_its_own else OTHER
    return listed, Rulebook(
        assistant, listed.file, _current_projects(), effects=_FOR_A_LIST_BY_HAND
    )


def _split(
    saved: SavedList, config: Path, *, is_for_its_assistant: bool
) -> tuple[tuple[ServerList, Rulebook], dict[str, Staying]]:
    """A saved list's servers that are ours to serve, and those that its assistant has now."""
    listed, rulebook = from_saved(saved), rulebook_of(saved, _current_projects())
    if not is_for_its_assistant:
        if not saved.is_applied and not saved.edited:
            rulebook = replace(rulebook, effects=_FOR_A_LIST_BY_HAND)
        return (listed, rulebook), {}
    own: Any = None
    with suppress(InputError):
        own = value_at(read_document(listed.file), saved.key)
    own = own if isinstance(own, dict) else {}
    entries = dict(listed.entries)
    if saved.edited:  # otherwise the user moves servers by hand, and may have moved any copy
        for name in (*saved.copies, *own):
            entries.pop(name, None)
    staying = {}
    theirs = replace(listed, entries=own)
    for name in filter(theirs.is_mcp, own):
        snapshot = config.parent / (saved.snapshots or "") / snapshot_name(name)
        if saved.snapshots and snapshot.exists() and not theirs.is_off(name):
            spec = theirs.spec(name).model_copy(update={"rules": rulebook})
            staying[name] = Staying(listed.assistant, spec, snapshot)
    return (replace(listed, entries=entries), rulebook), staying


def _servers(
    lists: list[tuple[ServerList, Rulebook]], exclusions: tuple[str, ...], options: RouterSection
) -> dict[str, ServerSpec]:
    """A later list's entry takes the place of an earlier one's, while restrictions add up."""
    homes = {name: (one, rulebook) for one, rulebook in lists for name in one.entries}
    specs = {}
    for name, (home, rulebook) in homes.items():
        if not home.is_mcp(name) or home.is_off(name) or any(o.turns_off(name) for o, _ in lists):
            continue
        if home.is_extension(name):
            logger.warning("server %s is skipped: only Zed can start its extensions", quoted(name))
            continue
        spec = home.spec(name)
        if spec is home.entries[name]:  # it has been through all this
            specs[name] = spec
            continue
        if spec.ignored:
            keys = inert(", ".join(spec.ignored))
            logger.warning("server %s: the gateway does not honour %s", quoted(name), keys)
        changes: dict[str, Any] = {"exclusions": exclusions, "rules": rulebook}
        if rule := rulebook.stopping(name):
            if rule.effect is Effect.BLOCK:
                continue
            changes["problem"] = str(rule)
        if (
            home.is_moved
            and not spec.call_timeout
            and "call_timeout" not in options.model_fields_set
        ):
            changes["call_timeout"] = min(home.assistant.call_timeout(), A_DAY) or None
        specs[name] = spec.model_copy(update=changes)
    return specs


def _is_gateway_of(file: Path, spec: ServerSpec) -> bool:
    """Whether the server is a gateway over `file`. Listed there, it would start without end."""
    paths = [expanduser(arg.removeprefix("--config=")) for arg in spec.args if "\0" not in arg]
    is_ours = any(re.search("mcp[-_]router", word) for word in (spec.command, *spec.args))
    if is_ours and not any(arg.startswith("--config") for arg in spec.args):
        paths.append(spec.env.get(CONFIG_VARIABLE) or str(own_config()))
    return "gateway" in spec.args and realpath(file) in (
        realpath(Path(spec.cwd or "", path)) for path in paths
    )
