"""The server lists that `setup` keeps in its config, and which of them apply here.

One config holds the servers of every assistant and project, and each gateway must see only its
own. So the entry that starts a gateway names its list and its project, in two variables. A command
that is run by hand has neither, and sees every list of the user's and of the current project.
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
    """One list of an assistant's: the user's own, or with `project`, that project's."""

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
    """The folder of its servers' tools, from the config's folder."""
    gateway: str = ""
    """The name of the gateway's entry."""
    kept: tuple[str, ...] = ()
    """The servers that the user has named with `--keep`, which no pattern moves."""

    @property
    def is_outdated(self) -> bool:
        """Whether an earlier version saved it, which moved servers that nobody had named."""
        return self.format < FORMAT

    @property
    def holds_servers(self) -> bool:
        """Whether any of its entries are nowhere but here."""
        return not self.servers.keys() <= {*self.copies}

    def snapshot_folder(self, config: Path) -> Path | None:
        """Where its servers' tools are saved, given the config that it stands in."""
        return config.absolute().parent / self.snapshots if self.snapshots else None


def saved_lists(document: Any) -> list[SavedList]:
    """Every list in a config. A faulty one is an `InputError`."""
    written = document.get(LISTS_SECTION, []) if isinstance(document, dict) else []
    with located(LISTS_SECTION):
        if not isinstance(written, list):
            raise InputError("should be a list")
        return [parse(SavedList, migrated_list(item)) for item in written]


def lists_in_force(document: Any, list_file: str | None) -> list[SavedList]:
    """The lists that apply here. A project's come last, as they override the user's.

    Args:
        document: The config.
        list_file: The assistant's file whose gateway asks. A command that is run by hand has none,
            and gets the lists of every file.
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
    """Each folder that counts as ours. As for Claude Code, that takes in our Git repository."""
    here = working_folder().resolve()
    return [here, *_repository_of(here)]


def is_current(project: str | None) -> bool:
    """Whether what is set for `project` applies here. None stands for every project."""
    return project is None or Path(os.path.realpath(project)) in project_folders()


def _repository_of(folder: Path) -> list[Path]:
    """The root of the repository around a folder, and for a worktree, the main root too."""
    for root in (folder, *folder.parents):
        if os.path.exists(root / ".git"):
            with suppress(OSError, ValueError):  # in a worktree it is a file: "gitdir: PATH"
                pointer = (root / ".git").read_text(encoding="utf-8").removeprefix("gitdir:")
                store = (root / pointer.strip()).resolve()
                if store.match(".git/worktrees/*"):
                    return [root, store.parents[2]]
            return [root]
    return []
