"""Finding the assistants' config files, and reading the server lists in them."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os.path import expanduser, isfile, realpath
from pathlib import Path
from typing import Any

from mcp_router.common.errors import InputError, did_you_mean, located, quoted
from mcp_router.common.json_values import value_at
from mcp_router.files.config import own_config
from mcp_router.files.reader import read_document
from mcp_router.files.storage import has_content
from mcp_router.gateway.setup.gateway_entry import serves_our_config
from mcp_router.servers.assistants import ASSISTANTS, OTHER, Assistant
from mcp_router.servers.lists import ServerList, from_saved, lists_in
from mcp_router.servers.saved_lists import SavedList


@dataclass(frozen=True)
class Source:
    """An assistant's config file as setup read it, with the server lists that it contains."""

    file: Path
    assistant: Assistant
    document: Any
    lists: list[ServerList]
    project: str | None
    """The folder of the project that the file belongs to. It is None for a user-level file."""


def assistants() -> dict[str, Assistant]:
    """The assistants whose config files have a known location, by name."""
    return {name: assistant for name, assistant in ASSISTANTS.items() if assistant.files()}


def find_files(names: Sequence[str], saved: Iterable[SavedList]) -> list[Path]:
    """The files that `names` stand for. Each name is an assistant's name or a path.

    With no names, the result has each assistant's user-level file and the files of the `saved`
    lists. A project's file is usually shared with other people, so it is included only if it is
    named by its path, has a saved list, or already has the gateway's entry.

    Raises:
        InputError: A name is neither an assistant that has a list here, nor a file.
    """
    saved = list(saved)
    known = {name: list(filter(isfile, one.files())) for name, one in assistants().items()}
    for one in saved:
        known.setdefault(one.assistant, []).append(Path(one.file))
    # If the current project has been renamed, no saved list has the new path of its file.
    for assistant in assistants().values():
        in_project = [Path.cwd() / name for name in assistant.project_files]
        known[assistant.name] = [*filter(has_gateway, in_project), *known[assistant.name]]
    # Symlinks can give a file several paths. Use only one, preferably the path in our config.
    usual_paths = {realpath(file): file for files in known.values() for file in files}
    usual_paths |= {realpath(one.file): Path(one.file) for one in saved}
    found: list[Path] = [] if names else list(usual_paths.values())
    for name in names:
        path = os.path.abspath(expanduser(name))
        if known.get(name):
            found += [usual_paths[realpath(file)] for file in known[name]]
        elif realpath(path) == realpath(own_config()):
            raise InputError(f"{name} is the file that setup writes; name an assistant's")
        elif isfile(path) or realpath(path) in usual_paths:
            found.append(usual_paths.get(realpath(path), Path(path)))
        elif name in known:
            raise InputError(f"{name} has no server list at {assistants()[name].files()[0]}")
        else:
            raise InputError(
                f"{quoted(name)} is neither a file nor an assistant.{did_you_mean(name, known)} "
                f"The assistants are {', '.join(assistants())}"
            )
    return list(dict.fromkeys(found))


def read_source(file: Path, saved: Iterable[SavedList] = ()) -> Source:
    """Read a file's server lists. A `saved` list that the file lacks is included as empty."""
    document = read_document(file)
    if not isinstance(document, dict):
        raise InputError(f"{file}: has no server list")
    with located(file):
        lists = {one.key: one for one in lists_in(document, file, required=False)}
    for one in map(from_saved, saved):
        lists.setdefault(one.key, ServerList(file, one.key, one.assistant, {}, one.project))
    gateways = [(name, one.entries[name]) for one in lists.values() for name in one.gateways()]
    for name, entry in gateways:
        if not serves_our_config(entry):
            raise InputError(
                f"{file}: the gateway {quoted(name)} does not use {own_config()}. Run setup with "
                "the XDG_CONFIG_HOME that it was made with, or take that entry out"
            )
    first_list = next(iter(lists.values()), None)
    assistant, project = _owner_of(file, first_list)
    owned = [
        replace(one, assistant=assistant, project=one.project or project) for one in lists.values()
    ]
    return Source(file, assistant, document, owned, project)


def neighbours_of(source: Source) -> list[Source]:
    """The same assistant's other known files whose servers apply together with the source's."""
    files = source.assistant.files()
    projects = [source.project] if source.project else projects_in(source.document)
    for project in projects:
        files += [Path(project, name) for name in source.assistant.project_files]
    distinct = {realpath(file): file for file in reversed(files) if has_content(file)}
    return [read_source(file) for real, file in distinct.items() if real != realpath(source.file)]


def others_reading(source: Source) -> list[Assistant]:
    """The other assistants that read the source's file, for example through a symlink."""
    others = []
    for assistant in assistants().values():
        in_project = [Path(source.project or "", name) for name in assistant.project_files]
        files = assistant.files() + in_project
        if assistant is not source.assistant and realpath(source.file) in map(realpath, files):
            others.append(assistant)
    return others


def projects_in(document: Any) -> list[str]:
    """The current folder, and the projects that the assistant keeps a record of in its file."""
    recorded = value_at(document, ["projects"])
    return list(dict.fromkeys([*(recorded if isinstance(recorded, dict) else ()), os.getcwd()]))


def has_gateway(file: Path) -> bool:
    """Whether a file can be read, and has an entry that setup wrote."""
    with suppress(InputError):
        return has_content(file) and any(one.gateways() for one in read_source(file).lists)
    return False


def _owner_of(file: Path, first: ServerList | None) -> tuple[Assistant, str | None]:
    """The assistant and project that a file belongs to, judged by its path or its first list."""
    for assistant in assistants().values():
        if file in assistant.files():
            return assistant, None
    for assistant in assistants().values():
        for name in filter(file.match, assistant.project_files):
            return assistant, str(file.parents[name.count("/")])
    return first.assistant if first else OTHER, None
