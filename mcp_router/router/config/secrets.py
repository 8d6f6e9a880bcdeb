"""Finding the secrets in an entry, so that they can be masked wherever a server echoes them.

A value of `env` or `headers` is secret as a whole. Arguments and URLs are mostly folders and
package names, which a message needs, so only these parts of them are: what follows a name such as
`token`, a URL's credentials and query, and any word that looks generated. The same parts are
picked out of the whole values too, since a server that is given `postgres://me:pw@host` may print
the password alone.
"""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from urllib.parse import quote, unquote, unquote_plus

_SHORTEST = 5  # masking "1" or "true" would garble a message and hide nothing
_SECRET_NAME = re.compile(r"(?i)token|secret|passw|pwd|key|auth|cred|bearer|cookie|\bpass\b")
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])([\w-]+)["']?\s*[=:]\s*(?=(?:(?i:bearer|basic) +)?"""
    r"""(?:"([^"]*)"|'([^']*)'|([^\s&;,"']+)))"""
)
_CREDENTIALS = re.compile(r"://([^\s/:]*):?([^\s/]*)@")
_QUERY = re.compile(r"\?([^\s#?]+)")
_WORD = re.compile(r"[\w+~-]+")
_GENERATED = re.compile(r"(?=.*[A-Za-z])(?=.*\d).{12}|(?=.*[a-z])(?=.*[A-Z]).{20}|[A-Za-z\d]{20}")
_PATH_OR_PACKAGE = re.compile(r"(?:--?[\w-]+=)?(?:[/.~@]|[A-Za-z]:\\)")


def is_secret_name(name: str) -> bool:
    """Whether a variable or a flag of this name is likely to hold a secret."""
    return bool(_SECRET_NAME.search(name))


def secrets_in(values: Iterable[str], words: Sequence[str]) -> list[str]:
    """The secrets among `values`, which are secret whole, and a command line's `words`.

    The longest comes first, so that masking one leaves no rest of another.
    """
    found = {line for value in values for line in (value, *value.splitlines())}
    for text in [*found, *words]:
        found.update(_secret_parts(text))
    line = [part for word in words for part in (word.split() if " -" in word else [word])]
    for flag, value in pairwise(line):
        if flag.startswith("-") and "=" not in flag and is_secret_name(flag) and value[:1] != "-":
            found.add(value)
    found |= {spell(text) for text in found for spell in (unquote, unquote_plus, _in_a_url)}
    return sorted((text for text in found if len(text) >= _SHORTEST), key=lambda s: (-len(s), s))


def _secret_parts(text: str) -> Iterator[str]:
    for name, *value in _ASSIGNMENT.findall(text):
        if is_secret_name(name):
            secret = "".join(value)
            yield from (secret, secret.rpartition(" ")[2])  # with and without "Bearer"
    for user, password in _CREDENTIALS.findall(text):
        yield password or user
        yield b64encode(unquote(f"{user}:{password}").encode(errors="replace")).decode()
    for query in _QUERY.findall(text):
        yield query
        yield from (pair.partition("=")[2] for pair in query.split("&"))
    if not _PATH_OR_PACKAGE.match(text):
        yield from (word for word in _WORD.findall(text) if _GENERATED.match(word.lstrip("-")))


def _in_a_url(text: str) -> str:
    return quote(text, safe="", errors="replace")
