"""Recognising the kind of a value in a query, so that `#general` can match the word "channel"."""

import re
from itertools import pairwise

_MONTHS = "January|February|March|April|June|July|August|September|October|November|December"
_DAYS = "(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"
# Each group is named after the word that its values stand for. The first to match wins.
_VALUE = re.compile(
    rf"""
      (?P<email>      [\w.+-]+ @ [\w-]+ \. [\w.-]+ )
    | (?P<url>        (?:https?://|www\.|localhost[:/]) .+
                    | [\w.-]+ \. (?:com|org|net|io|dev|ai|co) (?:/.*)? )
    | (?P<date>       \d{{4}} [-./] \d\d? [-./] \d\d? (?:T.*)? | \d\d? / \d\d? / \d{{2,4}}
                    | \d\d? (?:st|nd|rd|th) | {_MONTHS} | {_DAYS} )
    | (?P<time>       \d\d? : \d\d (?::\d\d)? (?:[ap]m)? | \d\d? [ap]m )
    | (?P<color>      \# (?=\d*[A-Fa-f]) (?=[A-Fa-f]*\d) [0-9A-Fa-f]{{6}} )
    | (?P<file>       (?:[~.]*/|[A-Za-z]:\\) .+ | [\w*/\\.-]{{2,}} \. [a-z][a-z0-9]{{0,3}} )
    | (?P<issue>      [A-Z]{{2,}} - \d+ | [\w./-]* \# \d+ )
    | (?P<channel>    \# [a-z][\w-]* )
    | (?P<repository> (?![A-Z]+/[A-Z]+$) [\w.-]{{2,}} / [\w.-]{{2,}} )
    | (?P<user>       @ [\w.-]+ )
    """,
    re.VERBOSE | re.ASCII,
)
_IDENTIFIER = re.compile(r"(?=(?:\D*\d){2})[\w:-]+")
# SHA-256 looks like an issue, and read/write like a repository.
AMBIGUOUS_KINDS = frozenset({"issue", "repository", "file"})


def kind_of(chunk: str) -> str | None:
    """The kind of value that a text without spaces is, if any."""
    found = _VALUE.fullmatch(chunk)
    return found.lastgroup if found else None


def is_reference(chunk: str, kind: str | None) -> bool:
    """Whether a text without spaces points at one thing, as a link, a key or a number does."""
    if kind:
        return kind in ("issue", "url")
    return bool(_IDENTIFIER.fullmatch(chunk))


def parts_of_link(link: str) -> tuple[str, str]:
    """A link's host without its ending, and the kind of thing that its path leads to, or "".

    >>> parts_of_link("https://github.com/acme/shop/issues/12/comments?tab=all")
    ('github', 'issues')
    """
    address = re.split("[?#]", link.rpartition("://")[2])[0]
    host, *path = address.split("/")
    name = host.rpartition(".")[0]
    if path and kind_of(path[-1]) == "file":
        return name, "file"
    for before, part in pairwise(["", *path]):
        if kind_of(part) == "issue":
            return name, "issue"
        if any(map(str.isdigit, part)):
            return name, before
    return name, ""
