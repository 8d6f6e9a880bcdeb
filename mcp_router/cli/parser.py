"""The commands and their flags. Values stay text here: the models validate them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from os.path import expanduser
from pathlib import Path
from typing import Any

from mcp_router.cell import manifest
from mcp_router.files.config import CONFIG_VARIABLE, default_config

TOKEN_VARIABLE = "MCP_ROUTER_TOKEN"
UPSTREAM_KEY_VARIABLE = "MCP_ROUTER_UPSTREAM_KEY"


def build_parser() -> ArgumentParser:
    """The parser of the whole command line."""
    parser = ArgumentParser(prog="mcp-router", description=manifest.DESCRIPTION, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"%(prog)s {manifest.VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary, *flag_groups in (
        ("setup", "show what your assistants' tools cost, and save them", _setup, _start_timeout),
        ("status", "show each server's state, and what is wrong", _servers, _start_timeout, _json),
        ("log", "show the gateway's searches and calls", _servers, _json),
        ("call", "run one tool through the gateway's policy", _servers, _start_timeout, _call),
        ("teach", "have your own model write examples for your servers", _catalog, _config, _teach),
        ("select", "select tools for a query", _catalog, _config, _select),
        ("shell", "type to the cell in the built-in host", _catalog, _config),
        ("serve", "serve the cell as an MCP server", _config, _http),
        ("eval", "score a catalog on labelled queries", _catalog, _config, _eval),
        ("check", "find what makes a catalog's tools hard to select", _catalog, _config, _check),
        ("proxy", "route the tools of any Chat Completions client", _config, _proxy),
        ("gateway", "serve many MCP servers as one", _servers, _start_timeout, _gateway, _http),
        ("snapshot", "save each server's tools as a catalog", _servers, _start_timeout, _snapshot),
        ("login", "log in to a server that uses OAuth", _server, _servers, _login),
        ("logout", "forget a server's login", _server_or_url, _servers),
        ("help", "print the help page"),
    ):
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for add_flags in flag_groups:
            add_flags(command)
    return parser


def given(args: Namespace, names: Iterable[str]) -> dict[str, Any]:
    """The flags among `names` that were typed."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def _path(text: str) -> Path:
    return Path(expanduser(text))


def _config(command: ArgumentParser, holds: str = 'JSONC with an "mcp-router" section') -> None:
    command.add_argument(
        "--config",
        type=_path,
        default=default_config(),
        metavar="FILE",
        help=f"{holds} (default: ${CONFIG_VARIABLE}, or else the file that setup wrote)",
    )


def _catalog(command: ArgumentParser) -> None:
    command.add_argument(
        "--catalog",
        action="append",
        metavar="PATH",
        help="a file or folder of tools, or - for standard input; can be repeated",
    )


def _select(command: ArgumentParser) -> None:
    add = command.add_argument
    add("query", nargs="+", metavar="QUERY", help="what the agent is about to do")
    add("--json", action="store_true", help="print just what mcp_select returns")
    add("--max-tools", metavar="N", help="the most tools to keep")
    add("--budget-tokens", metavar="N", help="the most tokens that they may cost")
    add("--min-relevance", metavar="X", help="the relevance floor, from 0.0 to 1.0")
    add("--granted-permissions", action="append", metavar="A,B", help="reject tools that need more")
    add("--required-permissions", action="append", metavar="A,B", help="keep only tools with all")
    add("--forbidden-permissions", action="append", metavar="A,B", help="reject tools with any")
    add("--failed-tool-id", metavar="ID", help="ask for one replacement for this tool")
    add("--no-fallback", action="store_true", default=None, help="no preview or replacement")
    add("--scope", metavar="NAME", help="only tools of this scope compete")
    add("--omit-rejected", action="store_true", default=None, help="leave out the rejections")
    add("--extra-stopwords", action="append", metavar="A,B", help="query words to ignore")
    add("--aliases", action="append", metavar="WORD=A,B", help="like words; can be repeated")
    add("--pinned", action="append", metavar="A,B", help="tools to keep whatever the query")
    add("--detail", metavar="NAME", help="how much of each kept tool to hand over")
    add(
        "--chat",
        action="store_true",
        default=None,
        help="a person's message, which may need no tool",
    )
    add("--why", metavar="ID", help="explain how this tool was ranked")
    add("--menu", action="store_true", help="print what the gateway's search would show a model")


def _eval(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--queries", type=_path, required=True, metavar="FILE", help="JSON Lines: query, relevant")
    add("--json", action="store_true", help="print the figures and the misses as JSON")
    add("--chat", action="store_true", help="read each query as a person's message")
    add(
        "--fail-under",
        action="append",
        metavar="[FIGURE=]PERCENT",
        help="exit 1 if served, or the figure named, is lower; can be repeated",
    )


def _json(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON")


def _call(command: ArgumentParser) -> None:
    command.add_argument("tool", metavar="TOOL", help="its name, in any spelling")
    command.add_argument("arguments", nargs="?", metavar="JSON", help="an object of its arguments")
    command.add_argument("--json", action="store_true", help="print the whole result as JSON")


def _teach(command: ArgumentParser) -> None:
    command.add_argument("servers", nargs="*", metavar="SERVER", help="default: all that need it")
    add = command.add_mutually_exclusive_group(required=True).add_argument
    add("--with", dest="model", metavar="COMMAND", help="claude, codex, or one that answers stdin")
    add("--example", nargs=2, metavar=("REQUEST", "TOOL"), help="add one example by hand")


def _check(command: ArgumentParser) -> None:
    add = command.add_argument
    add("servers", nargs="*", metavar="SERVER", help="default: the whole catalog")
    add("--json", action="store_true", help="print the findings as JSON")
    add("--template", type=_path, metavar="FILE", help="write the tools that lack examples here")


def _http(command: ArgumentParser) -> None:
    command.add_argument(
        "--http",
        nargs="?",
        const="8000",
        metavar="[HOST:]PORT",
        help=f"serve HTTP (default: 127.0.0.1:8000); off loopback, ${TOKEN_VARIABLE} must be set",
    )


def _proxy(command: ArgumentParser) -> None:
    command.add_argument(
        "--upstream",
        required=True,
        metavar="URL",
        help=f"the API's base URL; ${UPSTREAM_KEY_VARIABLE}, if set, replaces the client's key",
    )
    command.add_argument(
        "--http",
        default="8484",
        metavar="[HOST:]PORT",
        help=f"where to listen (default: 127.0.0.1:8484); off loopback, set ${TOKEN_VARIABLE}",
    )


def _servers(command: ArgumentParser) -> None:
    _config(command, holds="your MCP server list")


def _start_timeout(command: ArgumentParser) -> None:
    command.add_argument("--start-timeout", metavar="SECONDS", help="how long a start may take")


def _gateway(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--call-timeout", metavar="SECONDS", help="how long a call may take")
    add("--strategy", metavar="NAME", help="search (the default), all or groups")
    add("--max-tools", metavar="N", help="the most tools in a search result, or exposed by groups")
    add("--budget-tokens", metavar="N", help="what a search result may cost")
    add("--active-groups", action="append", metavar="A,B", help="the groups that can be used")
    add("--exclude-tools", action="append", metavar="A,B", help="names or patterns to hide")
    add("--compact-schemas", action="store_true", default=None, help="list tools without schemas")
    add("--pinned", action="append", metavar="A,B", help="tools to list as themselves")
    add("--lazy", action="store_true", default=None, help="start a server on its first call")
    add(
        "--read-only-executor",
        action="store_true",
        default=None,
        help="add a meta-tool that runs only read-only tools",
    )
    add(
        "--no-check-arguments",
        dest="check_arguments",
        action="store_false",
        default=None,
        help="leave the checking of arguments to the servers",
    )
    add("--verbose", action="store_true", help="log a line for each search and call")


def _snapshot(command: ArgumentParser) -> None:
    command.add_argument("--out", type=_path, required=True, metavar="DIR", help="where to save")


def _server(command: ArgumentParser) -> None:
    command.add_argument("server", metavar="SERVER", help="its name in the server list")


def _server_or_url(command: ArgumentParser) -> None:
    command.add_argument("server", metavar="SERVER", help="its name in the server list, or its URL")


def _login(command: ArgumentParser) -> None:
    command.add_argument("--no-browser", action="store_true", help="only print the URL to open")


def _setup(command: ArgumentParser) -> None:
    command.add_argument(
        "lists",
        nargs="*",
        metavar="ASSISTANT|FILE",
        help="an assistant's name, or a server list (default: every assistant found)",
    )
    add = command.add_argument
    add(
        "--move",
        action="append",
        default=[],
        metavar="NAME",
        help="move a server behind the gateway; a pattern such as '*' moves several",
    )
    add(
        "--keep",
        action="append",
        default=[],
        metavar="NAME",
        help="leave a server in the assistant, or put it back there",
    )
    add("--force", action="store_true", help="move a server that the assistant's files mention")
    add = command.add_mutually_exclusive_group().add_argument
    add("--apply", action="store_true", help="save the tools as your catalog, and make any moves")
    add(
        "--by-hand", action="store_true", help="save the tools, and print the moves for you to make"
    )
    add("--undo", action="store_true", help="put the servers back, and forget their tools")
