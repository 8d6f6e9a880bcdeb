"""The skill that gives an assistant `/mcp-router`.

We keep a copy of what we installed. A skill that differs from it is the user's, and is left alone.
"""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from mcp_router.cell import manifest
from mcp_router.common.text import to_json
from mcp_router.files.storage import config_folder, write_whole
from mcp_router.setup.gateway_entry import own_command

_SKILL = manifest.HELP_PAGE.parents[1] / "plugin" / "skills" / manifest.COMMAND / "SKILL.md"


def install(skills: Path) -> Path | None:
    """Put the plugin's skill in an assistant's folder of skills, and return it if it is new."""
    file, copy = _places(skills)
    if file.exists() and not _is_ours(file, copy):
        return None
    command = shlex.join(own_command())
    text = re.sub(
        rf"{manifest.NAME}(?= (?:select|shell|help)\b)",
        lambda _: command,
        _SKILL.read_text(encoding="utf-8"),
    )
    # So that the assistant need not ask before it runs the skill's one command, which only reads.
    approval = f"allowed-tools: {to_json([f'Bash({command} select:*)'])}"
    text = text.replace("\n---\n", f"\n{approval}\n---\n", 1)
    is_new = not file.exists()
    for place in (copy, file):
        write_whole(place, text.encode(errors="surrogateescape"))
    return file if is_new else None


def uninstall(skills: Path) -> None:
    """Take the skill out again, unless the user has changed it."""
    file, copy = _places(skills)
    if _is_ours(file, copy):
        file.unlink()
        with suppress(OSError):  # they are not empty
            file.parent.rmdir()
            skills.rmdir()
    copy.unlink(missing_ok=True)


def _places(skills: Path) -> tuple[Path, Path]:
    return skills / manifest.COMMAND / "SKILL.md", config_folder() / "installed-skill.md"


def _is_ours(file: Path, copy: Path) -> bool:
    return file.is_file() and copy.is_file() and file.read_bytes() == copy.read_bytes()
