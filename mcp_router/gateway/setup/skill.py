"""Installing and removing the skill that gives an assistant the `/mcp-router` command.

Setup keeps a copy of the skill that it installed. An installed skill that differs from the copy
belongs to the user, and is left alone.
"""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from mcp_router.cell import manifest
from mcp_router.common.text import to_json
from mcp_router.files.storage import config_folder, remove_drafts, write_whole
from mcp_router.gateway.setup.gateway_entry import own_command

_SKILL = manifest.HELP_PAGE.parents[1] / "plugin" / "skills" / manifest.COMMAND / "SKILL.md"


def install(skills: Path) -> Path | None:
    """Install or update the skill in an assistant's skills folder. Return its path if it is new."""
    file = _file_in(skills)
    is_new = not file.exists()
    if not is_new and not is_ours(file):
        return None
    command = shlex.join(own_command())
    text = re.sub(
        rf"{manifest.NAME}(?= (?:select|shell|help)\b)",
        lambda _: command,
        _SKILL.read_text(encoding="utf-8"),
    )
    # `select` only reads, so the skill lets the assistant run it without asking the user.
    approval = f"allowed-tools: {to_json([f'Bash({command} select:*)'])}"
    text = text.replace("\n---\n", f"\n{approval}\n---\n", 1)
    remove_drafts(file.parent)
    for place in (our_copy(), file):
        write_whole(place, text.encode(errors="surrogateescape"))
    return file if is_new else None


def uninstall(skills: Path) -> None:
    """Take the skill out again, unless the user has changed it."""
    file = _file_in(skills)
    remove_drafts(file.parent)
    if is_ours(file):
        file.unlink()
        with suppress(OSError):  # the folders may hold the user's own files
            file.parent.rmdir()
            skills.rmdir()
    our_copy().unlink(missing_ok=True)


def is_ours(file: Path) -> bool:
    """Whether a file is the skill, just as setup installed it."""
    with suppress(OSError):
        return file.name == _SKILL.name and file.read_bytes() == our_copy().read_bytes()
    return False


def _file_in(skills: Path) -> Path:
    return skills / manifest.COMMAND / _SKILL.name


def our_copy() -> Path:
    """Where setup keeps its copy of the skill that it installed."""
    return config_folder() / "installed-skill.md"
