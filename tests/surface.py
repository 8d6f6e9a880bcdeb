"""The public surface as a set of lines. Run it on a release to write `released.txt`."""

import inspect
from argparse import _SubParsersAction
from importlib import import_module

from pydantic import BaseModel

from mcp_router.cell import Cell, Section
from mcp_router.cli.parser import build_parser

ADAPTERS = ("openai", "anthropic", "pydantic_ai", "langchain")
MODULES = [
    *("", ".cell", ".router", ".adapters.openai_agents"),
    *(f"{home}.adapters.{name}" for home in ("", ".router") for name in ADAPTERS),
]


def surface():
    return {*_names(), *_flags(), *_tool()}


def _names():
    for module in (import_module(f"mcp_router{suffix}") for suffix in MODULES):
        for name in module.__all__:
            value, place = getattr(module, name), f"{module.__name__}.{name}"
            yield place
            if inspect.isclass(value) and issubclass(value, BaseModel):
                yield from (f"{place}.{field}" for field in value.model_fields)
            elif not inspect.isclass(value) or not issubclass(value, Exception):
                yield from _parameters(place, value)
            for member, found in inspect.getmembers(value):
                own = getattr(getattr(found, "fget", found), "__module__", None) or ""
                if member[0] != "_" and own.startswith("mcp_router"):
                    yield f"{place}.{member}"
                    yield from _parameters(f"{place}.{member}", found) if callable(found) else ()


def _parameters(place, function):
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        where = at if each.kind is each.POSITIONAL_OR_KEYWORD else "*"
        yield f"{place}({where}: {each.name})"
        if each.default is not each.empty:
            yield f"{place}({each.name}={each.default!r})"


def _flags():
    [commands] = [each for each in build_parser()._actions if isinstance(each, _SubParsersAction)]
    for name, command in commands.choices.items():
        yield from (f"mcp-router {name} {flag}" for flag in command._option_string_actions)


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
    print(*sorted(surface()), sep="\n")
