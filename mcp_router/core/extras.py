"""Saying what to install when an extra is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtraError(ImportError):
    """A part of the package was used without the extra that it needs."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except MissingExtraError:
        raise
    except ImportError as error:
        raise MissingExtraError(
            f"this needs the [{extra}] extra ({error.name} is missing or too old). "
            f'In a checkout of MCP Router, run: pip install ".[{extra}]"'
        ) from None
