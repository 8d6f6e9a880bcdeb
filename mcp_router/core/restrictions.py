"""Reading the keys of a tool's definition that restrict its use, however they are spelt.

Unknown keys in a definition are ignored. A restriction under a misspelt key would therefore be
dropped in silence, and the tool would be offered. To prevent that, keys are compared without case
or punctuation, common synonyms are understood, and a key that is merely close to a restriction's is
refused. If a flag or a permission is written twice, the stricter form holds. Two scopes, or two
limits on calls, must agree.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from mcp_router.common.errors import InputError, quoted

_SPELLINGS = {
    "permissions": "permissions permission perms requiredpermissions requirespermissions "
    "requiredscopes requiresscopes oauthscopes",
    "enabled": "enabled enable isenabled active isactive",
    "disabled": "disabled disable isdisabled inactive",
    "scope": "scope",
    "namespace": "namespace",
    "max_calls": "maxcalls",
    "annotations": "annotations annotation",
    "destructiveHint": "destructivehint destructive isdestructive",
    "readOnlyHint": "readonlyhint readonly isreadonly",
}
_MEANINGS = {word: key for key, words in _SPELLINGS.items() for word in words.split()}
# A misspelling of these is refused. Shorter spellings are close to too many unrelated words.
_GUARDED = {key.replace("_", "").lower(): key for key in _SPELLINGS} | {
    "destructive": "destructiveHint"
}
_UNRELATED = ("score", "readme")  # legitimate keys that would be taken for misspellings
# How several values of one hint combine, so that the more cautious value wins.
_HINTS = {"destructiveHint": any, "readOnlyHint": all}
# These count inside `annotations` and `metadata` too, where frameworks keep them.
_ALSO_NESTED = {"permissions", "enabled", "disabled", *_HINTS}
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "on", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "off", "0", "0.0"), False
)
PERMISSION_SEPARATOR = re.compile("[;|\r\n\t，；、]")

_Written = list[tuple[str, Any]]  # each key as it was spelt, with its value


def with_restrictions(layers: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Merge the layers of one definition, with each restriction under its proper key.

    Args:
        layers: The definition's mappings, outermost first. For a key that is no restriction, the
            innermost value is used.

    Returns:
        The members that are not null.

    Raises:
        InputError: A key is close to a restriction's, or its value cannot be understood.

    >>> with_restrictions([{"Permissions": "write; destructive", "disabled": "yes"}])
    {'permissions': ['write', 'destructive'], 'enabled': False}
    """
    fields: dict[str, Any] = {}
    written: dict[str, _Written] = defaultdict(list)
    for layer in layers:
        for key, value in layer.items():
            if value is None:
                continue
            if meaning := _meaning(key):
                written[meaning].append((key, value))
            else:
                fields[key] = value
    if "annotations" in written:
        fields["annotations"] = _annotations(written)
    if isinstance(metadata := fields.get("metadata"), Mapping):
        _lift(metadata, written)
        if isinstance(metadata.get("annotations"), Mapping):
            _lift(metadata["annotations"], written)
    if not written:
        return fields
    return fields | _settled(written, fields.get("annotations", {}))


@lru_cache(maxsize=1024)
def _meaning(key: object, is_nested: bool = False) -> str | None:
    """The restriction that a key stands for, or None. A near miss raises `InputError`."""
    letters = _letters(key)
    if letters in _MEANINGS or letters in _UNRELATED:
        return _MEANINGS.get(letters)
    if letters == "scopes" and not is_nested:  # more likely OAuth's than a typo for our `scope`
        raise InputError(f"{quoted(key)} is unknown. Did you mean 'permissions'?")
    for near in get_close_matches(letters[:40], _GUARDED, n=1, cutoff=0.8):
        if not is_nested or _GUARDED[near] in _ALSO_NESTED:
            raise InputError(f"{quoted(key)} is unknown. Did you mean {_GUARDED[near]!r}?")
    return None


@lru_cache(maxsize=1024)
def _letters(key: object) -> str:
    return re.sub(r"[\W_]", "", normalize("NFKC", str(key))).lower()


def _annotations(written: dict[str, _Written]) -> dict[str, Any]:
    others: dict[str, Any] = {}
    for key, annotations in written["annotations"]:
        if not isinstance(annotations, Mapping):
            raise InputError(f"{key}: should be an object")
        for name in annotations:
            _meaning(name, is_nested=True)  # refuses a near miss
        others |= _lift(annotations, written)
    return others


def _lift(nested: Mapping[str, Any], written: dict[str, _Written]) -> dict[str, Any]:
    """Add the restrictions among these members to `written`, and return the other members."""
    others = {}
    for key, value in nested.items():
        meaning = _MEANINGS.get(_letters(key))
        if meaning not in _ALSO_NESTED:
            others[key] = value
        elif value is not None:
            written[meaning].append((key, value))
    return others


def _settled(written: dict[str, _Written], annotations: dict[str, Any]) -> dict[str, Any]:
    """One value for each restriction, from all the places where it was written."""
    fields: dict[str, Any] = {}
    if "permissions" in written:
        fields["permissions"] = _permissions(written["permissions"])
    if "enabled" in written or "disabled" in written:
        enabled = list(_flags(written["enabled"]))
        disabled = list(_flags(written["disabled"]))
        fields["enabled"] = all(enabled) and not any(disabled)
    if scopes := written["scope"] or written["namespace"]:
        fields["scope"] = _agreed(scopes)
    if "max_calls" in written:
        fields["max_calls"] = _agreed(written["max_calls"])
    for hint, stricter in _HINTS.items():
        if hint in written:
            annotations = annotations | {hint: stricter(list(_flags(written[hint])))}
            fields["annotations"] = annotations
    return fields


def _permissions(written: _Written) -> Any:
    names: list[str] = []
    for _, value in written:
        listed = [value] if isinstance(value, str) else value
        if isinstance(listed, set | frozenset):
            listed = sorted(listed, key=str)
        if not isinstance(listed, list | tuple) or not all(isinstance(n, str) for n in listed):
            return value  # for validation to refuse
        if isinstance(value, str) and ("[" in value or "{" in value):
            return value  # probably JSON inside a string, which validation refuses too
        names += (part.strip() for name in listed for part in PERMISSION_SEPARATOR.split(name))
    return names


def _flags(written: _Written) -> Iterator[bool]:
    for key, value in written:
        flag = _TRUTH.get(str(value).strip().lower())
        if flag is None:
            raise InputError(f"{key}: should be true or false, not {quoted(value)}")
        yield flag


def _agreed(written: _Written) -> Any:
    (first, value), *others = written
    for key, other in others:
        if other != value:
            raise InputError(f"{quoted(first)} is {quoted(value)}, but {quoted(key)} is not")
    return value
