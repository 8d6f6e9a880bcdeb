"""One section of a config file that other programs may share."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from mcp_router.common.errors import InputError, quoted


class Section(NamedTuple):
    """Settings as written, and the file they are from. Relative paths start beside it."""

    values: Any = None
    file: Path | None = None


def section_of(document: Any, file: Path, name: str) -> Section:
    if not isinstance(document, dict):
        raise InputError(f'{file}: should be an object, such as {{"{name}": {{...}}}}')
    if name not in document:
        # Other sections are left alone, but ours under another spelling must not pass for one.
        for key in document:
            if _letters(str(key)) == _letters(name):
                raise InputError(f"{file}: {quoted(key)} is unknown. Did you mean {name!r}?")
    return Section(document.get(name), file)


def _letters(name: str) -> str:
    return re.sub("[-_ ]", "", name).lower()
