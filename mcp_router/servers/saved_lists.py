"""The server lists that `setup` saves in its config, and which of them apply to this process.

One config holds the servers of every assistant and project, and each gateway must see only its own
servers. So the entry that starts a gateway names a list and a project, in two environment
variables. A command that is run by hand has neither variable. It sees all of the user's lists, and
the lists of the current project.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from mcp_router.common.errors import InputError, located
from mcp_router.common.validation import Written, parse
from mcp_router.files.config import LISTS_SECTION
from mcp_router.files.migration import FORMAT, migrated_list

LIST_VARIABLE = "MCP_ROUTER_LIST"
PROJECT_VARIABLE = "MCP_ROUTER_PROJECT"


class SavedList(Written):
    """One server list of an assistant: the user's list, or a project's list if `project` is set."""

    model_config = ConfigDict(hide_input_in_errors=True)

    format: Literal[1, 2, 3]
    assistant: str
    file: str
    key: tuple[str, ...] = Field(min_length=1)
    """Where in `file` the list is."""
    project: str | None = None
    servers: dict[str, Any] = Field(default_factory=dict, repr=False)
    """The entries of the servers behind the gateway, just as the assistant wrote them."""
    copies: tuple[str, ...] = ()
    """The servers that `--by-hand` has left for the user to take out of `file`."""
    exclude_servers: tuple[str, ...] = ()
    exclude_tools: tuple[str, ...] = ()
    snapshots: str | None = None
    """The folder with the snapshots of the servers' tools, relative to the config's folder."""
    gateway: str = ""
    """The name of the gateway's entry."""
    kept: tuple[str, ...] = ()
    """The servers that the user has named with `--keep`, which no pattern moves."""

    @property
    def is_outdated(self) -> bool:
        """Whether an earlier version saved the list. Those versions moved servers unasked."""
        return self.format < FORMAT

    @property
    def holds_servers(self) -> bool:
        """Whether this list has the only copy of some server's entry."""
        return not self.servers.keys() <= {*self.copies}

    def snapshot_folder(self, config: Path) -> Path | None:
        """The absolute path of `snapshots`, given the path of the config."""
        return config.absolute().parent / self.snapshots if self.snapshots else None


def saved_lists(document: Any) -> list[SavedList]:
    """Every saved list in a config. Raises `InputError` if a list is malformed."""
    written = document.get(LISTS_SECTION, []) if isinstance(document, dict) else []
    with located(LISTS_SECTION):
        if not isinstance(written, list):
            raise InputError("should be a list")
        return [parse(SavedList, migrated_list(item)) for item in written]


def lists_in_force(document: Any, list_file: str | None) -> list[SavedList]:
    """The lists that apply here. A project's lists come last, as they override the user's lists.

    Args:
        document: The config.
        list_file: The assistant's file that has this gateway's entry. A command that is run by
            hand passes None, and gets the lists of every file.
    """
    lists = [saved for saved in saved_lists(document) if is_current(saved.project)]
    if list_file:
        lists = [saved for saved in lists if saved.file == list_file]
    return sorted(lists, key=lambda saved: saved.project is not None)


def snapshots_in_force(document: Any, config: Path) -> list[str]:
    """The snapshot of each server that applies here."""
    by_name: dict[str, str] = {}
    for saved in lists_in_force(document, os.environ.get(LIST_VARIABLE)):
        if folder := saved.snapshot_folder(config):
            by_name |= {file.name: str(file) for file in sorted(folder.glob("*.json"))}
    return list(by_name.values())


def working_folder() -> Path:
    """The folder of the project that we run in."""
    return Path(os.environ.get(PROJECT_VARIABLE) or Path.cwd())


def project_folders() -> list[Path]:
    """The folders that count as the current project.

    As in Claude Code, they are the working folder and the root of its Git repository.
    """
    here = working_folder().resolve()
    return [here, *_repository_of(here)]


def is_current(project: str | None) -> bool:
    """Whether what is set for `project` applies here. None stands for every project."""
    return project is None or Path(os.path.realpath(project)) in project_folders()


def _repository_of(folder: Path) -> list[Path]:
    """The root of the repository around a folder, and for a worktree, the main root too."""
    for root in (folder, *folder.parents):
        if os.path.exists(root / ".git"):
            with suppress(OSError, ValueError):  # in a worktree, .git is a file: "gitdir: PATH"
                pointer = (root / ".git").read_text(encoding="utf-8").removeprefix("gitdir:")
                store = (root / pointer.strip()).resolve()
                if store.match(".git/worktrees/*"):
                    return [root, store.parents[2]]
            return [root]
    return []
