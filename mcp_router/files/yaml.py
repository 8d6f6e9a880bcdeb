"""Parsing YAML into JSON values. The YAML library comes with the `mcp` extra."""

import re
import warnings
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from mcp_router.common.errors import InputError
from mcp_router.common.limits import TOO_DEEP, check_depth

# Aliases of aliases can make a few lines stand for gigabytes.
_MOST_GROWTH = 100
# The library's errors quote a tag or an alias, which may be a password that starts with ! or *.
_QUOTATION = re.compile(r""" (['"])[^<].+\1""")


def parse_yaml(text: str) -> Any:
    """The value of one YAML document. Keys and dates become text.

    Raises:
        InputError: The YAML is invalid, repeats a key, or exceeds a limit. The message never
            quotes the text.

    >>> parse_yaml("2025: [2025-01-31, true]")
    {'2025': ['2025-01-31', True]}
    """
    yaml = YAML(typ="safe", pure=True)
    try:
        with warnings.catch_warnings(action="ignore"):  # the library's warnings quote the text
            if (root := yaml.compose(text)) is None:
                raise InputError("is empty")
            if _size(root, {}) > _MOST_GROWTH * len(text):
                raise InputError(f"its aliases make it over {_MOST_GROWTH} times as large")
            value = _plain(yaml.constructor.construct_document(root))
    except InputError:
        raise
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        raise InputError(_describe(error)) from None
    check_depth(value)
    return value


def _size(node: Node, known: dict[int, int]) -> int:
    """About how many characters a node would take with its aliases written out."""
    if isinstance(node, ScalarNode):
        return 1 + len(node.value)
    if id(node) not in known:
        groups = node.value if isinstance(node, MappingNode) else [node.value]
        known[id(node)] = 1 + sum(_size(child, known) for group in groups for child in group)
    return known[id(node)]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(member) for key, member in value.items()}
    if isinstance(value, set):
        return sorted(map(str, value))
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, int | float) else str(value)


def _describe(error: Exception) -> str:
    mark = getattr(error, "problem_mark", None)
    place = f"line {mark.line + 1}: " if mark else ""
    if isinstance(error, DuplicateKeyError):
        return f"{place}a key appears twice in one mapping"
    problem = getattr(error, "problem", None) or "a character or a value cannot be read"
    if repr("\t") in problem:
        problem = "found a tab; indent with spaces"
    return f"{place}not valid YAML: {_QUOTATION.sub('', problem)}"
