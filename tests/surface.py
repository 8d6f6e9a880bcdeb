"""The public surface as a set of lines.

Run it on a release to write `released.txt`. It prints only what that release's manual shows.
"""

import dataclasses
import inspect
import re
from argparse import _SubParsersAction
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

import mcp_router
from mcp_router.cell import Cell, Section
from mcp_router.cli.parser import build_parser

ADAPTERS = ("openai", "anthropic", "pydantic_ai", "langchain", "openai_agents")
MODULES = ["", ".cell", ".router", *(f".adapters.{name}" for name in ADAPTERS)]


def surface(is_shown=lambda name: True):
    """Each name, argument and default that `is_shown`, and each flag and member of the tool."""
    return {*_names(is_shown), *_flags(), *_tool()}


def words_in_the_manual():
    """The words of its code, in blocks or inline."""
    root = Path(mcp_router.__file__).parents[1]
    pages = [root / "README.md", *root.glob("docs/**/*.md"), *root.glob("help/*.md")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    return set(re.findall(r"\w+", " ".join(re.findall("(?s)```.*?```|`.*?`", text))))


def _names(is_shown):
    for module in (import_module(f"mcp_router{suffix}") for suffix in MODULES):
        for name in filter(is_shown, module.__all__):
            value, place = getattr(module, name), f"{module.__name__}.{name}"
            yield place
            if inspect.isclass(value) and issubclass(value, BaseModel):
                yield from (f"{place}.{field}" for field in value.model_fields)
            elif dataclasses.is_dataclass(value):
                # For a record's fields the manual points to `help()`. A framework's are not ours.
                yield from (f"{place}.{field}" for field in inspect.get_annotations(value))
            elif not inspect.isclass(value) or not issubclass(value, Exception):
                yield from _parameters(place, value, is_shown)
            for member, found in inspect.getmembers(value):
                own = getattr(getattr(found, "fget", found), "__module__", None) or ""
                if member[0] != "_" and own.startswith("mcp_router") and is_shown(member):
                    yield f"{place}.{member}"
                    if callable(found):
                        yield from _parameters(f"{place}.{member}", found, is_shown)


def _parameters(place, function, is_shown):
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        by_place = each.kind is each.POSITIONAL_OR_KEYWORD and each.name != "self"
        if by_place or (each.kind is each.KEYWORD_ONLY and is_shown(each.name)):
            yield f"{place}({at if by_place else '*'}: {each.name})"
            if each.default is not each.empty:
                yield f"{place}({each.name}={each.default!r})"


def _flags():
    [commands] = [each for each in build_parser()._actions if isinstance(each, _SubParsersAction)]
    for name, command in commands.choices.items():
        yield f"mcp-router {name}"
        flags = command._option_string_actions.keys() - {"-h", "--help"}
        yield from (f"mcp-router {name} {flag}" for flag in flags)


def _tool():
    class Host:
        def read_section(self, name):
            return Section()

        def register(self, registration):
            self.registration = registration

        own_tools = list

    Cell(host := Host()).start()
    for name, member in host.registration.input_schema["properties"].items():
        yield f"mcp_select {name}: {member['type']}"
    yield from (
        f"mcp_select gives {name}" for name in host.registration.output_schema["properties"]
    )


if __name__ == "__main__":
    print(*sorted(surface(words_in_the_manual().__contains__)), sep="\n")
