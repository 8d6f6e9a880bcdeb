"""The errors that users meet, and the wording of their messages."""

import reprlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A call, a tool, a setting or a file cannot be used. The message says which, and why.

    >>> from mcp_router import select_tools
    >>> select_tools("read a file", [], max_tools=0)
    Traceback (most recent call last):
    mcp_router.common.errors.InputError: max_tools: should be a whole number, 1 or more (got 0)
    """


_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80


def quoted(value: object) -> str:
    """A value as it goes into a message: short, and with control characters escaped."""
    return _brief.repr(value)


def did_you_mean(name: str, known: Iterable[str], count: int = 1) -> str:
    """A "Did you mean ...?" to append to a message, or "" if no known name is similar."""
    from difflib import get_close_matches  # imported here, since only errors need it

    by_lower = {candidate.lower(): candidate for candidate in sorted(known)}
    near = get_close_matches(name[:200].lower(), by_lower, n=count)
    if not near:
        return ""
    guesses = " or ".join(quoted(by_lower[key]) for key in near)
    return f" Did you mean {guesses}?"


def unknown_name(name: object, known: Collection[str]) -> str:
    """The message for an unknown name, with the closest known name and the list of all."""
    guess = did_you_mean(str(name), known)
    return f"{quoted(name)} is unknown.{guess} Allowed: {', '.join(known) or 'none'}"


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` in front of the message of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


class MissingExtraError(ImportError):
    """A part of the package was used without the extra that it needs."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn an `ImportError` raised inside into a `MissingExtraError` that names the extra."""
    try:
        yield
    except MissingExtraError:
        raise
    except ImportError as error:
        raise MissingExtraError(
            f"this needs the [{extra}] extra ({error.name} is missing or too old). "
            f'In a checkout of MCP Router, run: pip install ".[{extra}]". '
            "If you installed with `uv tool install`, run that again with this extra added"
        ) from None
