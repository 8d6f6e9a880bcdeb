"""Loading a config: its servers, its options, and the files to watch for changes."""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os.path import expanduser, realpath
from pathlib import Path
from typing import Any

from mcp_router.common.errors import located, quoted
from mcp_router.common.json_values import value_at
from mcp_router.common.text import inert
from mcp_router.files.config import (
    CONFIG_VARIABLE,
    LISTS_SECTION,
    own_config,
    read_config,
    section_of,
)
from mcp_router.files.settings import SECTION, LoadedSettings, read_settings
from mcp_router.files.storage import config_folder, stamp_of
from mcp_router.servers.assistants import OTHER
from mcp_router.servers.assistants.base import A_DAY
from mcp_router.servers.lists import ServerList, from_saved, lists_in, refuse_misplaced_exclusions
from mcp_router.servers.options import RouterSection, read_options
from mcp_router.servers.saved_lists import (
    LIST_VARIABLE,
    SavedList,
    is_current,
    lists_in_force,
    project_folders,
)
from mcp_router.servers.spec import ServerSpec

logger = logging.getLogger("mcp_router.router")

OUTDATED = (
    "MCP Router has been upgraded, and serves no server until `mcp-router setup --apply` is run. "
    "That puts the servers back in the assistant, but for those that --move names"
)


@dataclass(frozen=True)
class Config:
    """The contents of a config file, as they apply to the current project."""

    file: Path
    options: RouterSection
    servers: dict[str, ServerSpec]
    """The servers that may run in this project, by name."""
    lists: list[SavedList]
    """The lists saved by `setup` that apply to this project."""
    document: Any = field(repr=False, compare=False)
    stamps: dict[Path, object] = field(repr=False, compare=False)

    @cached_property
    def settings(self) -> LoadedSettings:
        """The `mcp-router` section. It is read on first use, which may raise `InputError`."""
        loaded = read_settings(section_of(self.document, self.file, SECTION))
        self.stamps.update(loaded.stamps)
        return loaded

    @property
    def activity_file(self) -> Path | None:
        """The activity log, if one is kept."""
        if isinstance(self.options.activity_log, str):
            return self.file.parent / expanduser(self.options.activity_log)
        return config_folder() / "activity.jsonl" if self.options.activity_log else None

    @property
    def is_outdated(self) -> bool:
        """Whether an earlier version's `setup` wrote the config. If so, no server is started."""
        return any(saved.is_outdated for saved in self.lists)

    def is_stale(self) -> bool:
        """Whether any file that the config was read from has changed since."""
        return any(stamp_of(file) != stamp for file, stamp in self.stamps.items())


def load(
    path: str | os.PathLike[str],
    flags: Mapping[str, Any] | None = None,
    list_file: str | None = None,
) -> Config:
    """Read a server list, or setup's config.

    Args:
        path: The file.
        flags: Options of the `tool-router` section. They override the file's options, except that
            exclusions and pins are added to the file's.
        list_file: The assistant's file whose servers are wanted. The default is the file that the
            gateway's entry names, if any.

    Raises:
        InputError: The file, a flag or an assistant's policy cannot be used. A fault in one entry
            is only that server's `problem`.
    """
    file = Path(expanduser(path))
    stamps: dict[Path, object] = {file: stamp_of(file)}
    document = read_config(file)
    in_file = read_options(document, file) if isinstance(document, dict) else RouterSection()
    options = in_file.with_flags(flags or {})
    _warn_of_opened_groups(in_file, options)
    with located(file):
        saved = lists_in_force(document, list_file or os.environ.get(LIST_VARIABLE))
        is_from_setup = value_at(document, [LISTS_SECTION]) is not None
        written = lists_in(document, file, required=not is_from_setup)
        lists = [listed for listed in written if is_current(listed.project)]
        lists += map(from_saved, saved)

    for listed in filter(_is_under_policy, lists):
        stamps |= {path: stamp_of(path) for path in listed.assistant.policy_files(_projects())}
    exclusions = in_file.exclude_tools
    for listed in lists:
        exclusions += listed.exclude_tools
    servers = {}
    for name, spec in _servers(lists, exclusions, options).items():
        if any(one.is_outdated for one in saved):
            spec = spec.model_copy(update={"problem": OUTDATED})
        if not _is_gateway_of(file, spec):
            servers[name] = spec
    return Config(file.absolute(), options, servers, saved, document, stamps)


def read_servers(entries: Mapping[str, Any], folder: Path) -> dict[str, ServerSpec]:
    """The servers of a mapping like `mcpServers`, whose relative paths start at `folder`."""
    refuse_misplaced_exclusions(entries)
    listed = ServerList(folder / "servers", OTHER.key, OTHER, entries)
    return _servers([listed], (), RouterSection())


def _warn_of_opened_groups(in_file: RouterSection, options: RouterSection) -> None:
    if in_file.active_groups is not None:
        for group in sorted(set(options.active_groups or ()) - set(in_file.active_groups)):
            logger.warning("--active-groups opens %s, which the file keeps shut", quoted(group))


def _projects() -> list[Path]:
    return list(dict.fromkeys([Path.cwd(), *project_folders()]))


def _is_under_policy(listed: ServerList) -> bool:
    """Whether an assistant's policies apply to the list. They do not apply to a user's own copy."""
    return bool(listed.entries) and (listed.is_moved or listed.assistant.owns(listed.file))


def _servers(
    lists: list[ServerList], exclusions: tuple[str, ...], options: RouterSection
) -> dict[str, ServerSpec]:
    """Merge the lists. A later entry replaces an earlier entry, but restrictions add up."""
    homes = {name: one for one in lists for name in one.entries}
    specs = {}
    for name, home in homes.items():
        if not home.is_mcp(name) or home.is_off(name) or any(one.turns_off(name) for one in lists):
            continue
        if home.is_extension(name):
            logger.warning("server %s is skipped: only Zed can start its extensions", quoted(name))
            continue
        spec = home.spec(name)
        if _is_under_policy(home) and home.assistant.turned_off_by(spec, home.file, _projects()):
            continue
        if spec.ignored:
            keys = inert(", ".join(spec.ignored))
            logger.warning("server %s: the gateway does not honour %s", quoted(name), keys)
        changes: dict[str, Any] = {"exclusions": exclusions}
        has_timeout = spec.call_timeout or "call_timeout" in options.model_fields_set
        if home.is_moved and not has_timeout:
            changes["call_timeout"] = min(home.assistant.call_timeout(), A_DAY) or None
        specs[name] = spec.model_copy(update=changes)
    return specs


def _is_gateway_of(file: Path, spec: ServerSpec) -> bool:
    """Whether the server is a gateway that reads `file`, and so would start itself without end."""
    paths = [expanduser(arg.removeprefix("--config=")) for arg in spec.args if "\0" not in arg]
    is_ours = any(re.search("mcp[-_]router", word) for word in (spec.command, *spec.args))
    if is_ours and not any(arg.startswith("--config") for arg in spec.args):
        paths.append(spec.env.get(CONFIG_VARIABLE) or str(own_config()))
    if "gateway" not in spec.args:
        return False
    return any(realpath(Path(spec.cwd or "", path)) == realpath(file) for path in paths)
