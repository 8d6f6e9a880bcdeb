"""Finding the secrets in a server's entry, so that they can be masked if the server echoes them.

A value in `env` or `headers` is secret as a whole, unless it is plainly a setting. Settings,
arguments and URLs are mostly folders and package names, which error messages need. So only these
parts of them count as secret: the value after a name such as `token`, a URL's credentials and
query, and any word that looks generated.

The same parts are also extracted from the wholly secret values, because a server that is given
`postgres://me:pw@host` may print the password alone.
"""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from urllib.parse import quote, unquote, unquote_plus

_SHORTEST = 5  # masking "1" or "true" would garble a message and hide nothing
_SECRET_NAME = re.compile(
    r"(?i)token|secret|passw|pwd|key|auth|cred|bearer|cookie|(?<![a-z])pass(?![a-z])"
)
_SETTING_NAME = re.compile(
    r"(?i)(?:^|[_-])(?:level|log|logging|root|dirs?|directory|folder|path|file|home|mode|env|region"
    r"|lang|locale|tz|timezone|host|port|format|type|debug|timeout|version|transport|encoding)$"
)
_PLAIN_VALUE = re.compile(r"(?i)true|false|(?:~|\.{0,2}|[a-z]:)(?:[/\\][\w .-]{1,24})+[/\\]?")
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


def is_plain_setting(name: str, value: str) -> bool:
    """Whether a variable is evidently no secret, such as `LOG_LEVEL=error` or `ROOT=/srv/data`."""
    if is_secret_name(name):
        return False
    return bool(_SETTING_NAME.search(name) or _PLAIN_VALUE.fullmatch(value))


def masked(text: str, secrets: Iterable[str]) -> str:
    """The text with `***` for each secret."""
    for secret in secrets:
        text = text.replace(secret, "***")
    return text


def secrets_in(values: Iterable[str], words: Sequence[str]) -> list[str]:
    """The texts to mask: each of `values` whole, and the secret parts of `values` and `words`.

    `words` are a command's arguments, or other texts that are only partly secret. The longest
    secret comes first, because masking a shorter secret inside it would leave the rest visible.
    """
    found = {line for value in values for line in (value, *value.splitlines())}
    for text in [*found, *words]:
        found.update(_secret_parts(text))
    line: list[str] = []
    for word in words:  # a word may be a whole command, as after `sh -c`
        line += word.split() if " -" in word else [word]
    for flag, value in pairwise(line):
        if flag.startswith("-") and "=" not in flag and is_secret_name(flag) and value[:1] != "-":
            found.add(value)
    found = {text for text in found if len(text) >= _SHORTEST}
    found |= {spelling for text in found for spelling in _spellings(text)}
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


def _spellings(secret: str) -> Iterator[str]:
    """The secret as it may come back in a URL, in JSON, or in a program's debug output."""
    yield from (unquote(secret), unquote_plus(secret), quote(secret, safe="", errors="replace"))
    for escaped in (json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]):
        yield from (escaped, escaped.replace("/", "\\/"), json.dumps(escaped)[1:-1])
        yield re.sub("[<>&]", lambda mark: f"\\u{ord(mark[0]):04x}", escaped)  # as Go writes it
    yield repr(secret)[1:-1]
