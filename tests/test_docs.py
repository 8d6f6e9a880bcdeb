"""The manual's examples run, and its tables say what the models do."""

import doctest
import inspect
import json
import re
import shlex
import sys
import textwrap
from importlib import import_module
from subprocess import check_output
from typing import get_args

import pytest
from pydantic.alias_generators import to_snake
from test_layers import LAYERS

from mcp_router import Selection, ToolProfile
from mcp_router.cell import manifest
from mcp_router.cli.parser import build_parser
from mcp_router.common import limits
from mcp_router.core.answer import Cause
from mcp_router.core.history import Exchange
from mcp_router.core.overrides import Override
from mcp_router.core.request import Request
from mcp_router.files.activity import Activity
from mcp_router.files.reader import parse_json, read_document
from mcp_router.files.settings import Settings
from mcp_router.files.taught import Taught
from mcp_router.gateway.setup.discovery import assistants
from mcp_router.quality.cases import Case
from mcp_router.router import MultiSessionClient
from mcp_router.servers.options import RouterSection
from mcp_router.servers.saved_lists import SavedList, saved_lists
from mcp_router.servers.spec import OAuth

from live import PATIENCE, real_servers
from support import ROOT, needs_node, run_here

HELP, DOCS = manifest.HELP_PAGE, ROOT / "docs"
CONTENTS, REFERENCE = DOCS / "README.md", DOCS / "reference"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", HELP, *sorted(DOCS.rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*) ?(\S*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    found = FENCE.findall(read(page))
    return [textwrap.dedent(text) for _, kind, _, text in found if kind == language]


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def section(page, heading):
    """The text under a heading, up to the next one."""
    return re.search(rf"(?ms)^#+ {re.escape(heading)}\n(.*?)(?=^##|\Z)", read(page))[1]


def terms(page, heading):
    """The names that the list under a heading describes: those before each item's colon."""
    starts = re.findall(r"(?m)^- (`.*?):", section(page, heading))
    return re.findall(r"`(.*?)`", " ".join(starts))


def table(page, heading):
    """The first table under a heading, as its first column to its second."""
    rows = re.search(r"(?m)(^\|.*\n)+", section(page, heading))[0].splitlines()[2:]
    return dict([cell.strip(" `") for cell in row.split("|")[1:3]] for row in rows)


@pytest.fixture
def named_files(page, write, tmp_path, monkeypatch):
    """A block whose fence names a file is saved as that file, in the current folder."""
    for _, _, name, text in FENCE.findall(read(page)):
        if name:
            write(name, text)
    monkeypatch.chdir(tmp_path)


@pages_with("pycon")
def test_repl_examples(page):
    examples = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), {}, page.name, None, 0
    )
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted
    assert not failed


@pages_with("console")
@pytest.mark.usefixtures("named_files")
def test_commands_print_what_is_shown(page):
    for block in blocks(page, "console"):
        line, _, shown = block.partition("\n")
        piped, arguments = re.fullmatch(r"\$ (?:echo (.*) \| )?mcp-router (.*)", line).groups("")
        result = run_here(*shlex.split(arguments), stdin=piped)
        assert (result.returncode, result.stdout) == (0, shown)


@pytest.mark.parametrize("page", [PAGES[0], HELP], ids=lambda page: page.name)
def test_lines_for_the_shell(page):
    lines = "".join(blocks(page, "text"))
    assert lines
    replies = run_here("shell", stdin=lines).stdout
    assert not re.search("(?m)^error:|abstain_reason|No tool fits", replies)
    assert replies.count('{"decision"') == lines.count("mcp_select")


@pages_with("sh")
def test_suggested_commands_parse(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "mcp-router":
            assert build_parser().parse_args(arguments).command == arguments[0]
        elif program == "make":
            assert f"\n{arguments[0]}:" in read(ROOT / "Makefile")


@pytest.mark.parametrize("language", ["json", "toml"])
def test_lines_for_assistants_are_server_lists(language, write):
    snippets = blocks(DOCS / "guides" / "assistants.md", language)
    assert snippets
    for snippet in snippets:
        client = MultiSessionClient.from_config(write(f"list.{language}", snippet))
        assert list(client.servers) == [manifest.NAME]


@pytest.fixture
def printed(page, named_files, tmp_path, write):
    """What the page's script prints."""
    config, installed = read_document(tmp_path / "servers.json"), real_servers(tmp_path)
    # The same servers, without the download that npx would make.
    config["mcpServers"] = {name: installed[name] for name in config["mcpServers"]}
    write("servers.json", config)
    [script] = blocks(page, "python")
    return check_output([sys.executable, "-c", script], encoding="utf-8", timeout=4 * PATIENCE)


@needs_node
@pytest.mark.parametrize("page", [REFERENCE / "python.md"], ids=["python.md"])
def test_the_example_with_live_servers(printed):
    state, listed, found, result = printed.split("\n", 3)
    assert state == "ready"
    meta_tools = section(REFERENCE / "gateway.md", "What the model sees")
    assert listed == str(re.findall(r"(?m)^- `(\w+)`", meta_tools))
    assert "filesystem__list_directory" in json.dumps(json.loads(found))
    assert "servers.json" in result


@pytest.mark.parametrize(
    ("page", "heading", "model", "not_literal"),
    [
        (HELP, "The tool", Request, {"tools"}),
        (REFERENCE / "files.md", "A tool's fields", ToolProfile, {"name"}),
        (REFERENCE / "gateway.md", "Options", RouterSection, set()),
        (REFERENCE / "files.md", "Labelled queries", Case, set()),
    ],
)
def test_tables_of_defaults(page, heading, model, not_literal):
    rows = table(page, heading)
    assert rows.keys() == model.model_fields.keys() | not_literal
    for name in rows.keys() - not_literal:
        field = model.model_fields[name]
        if field.is_required():
            assert rows[name] == "required"
        else:
            default = field.get_default(call_default_factory=True)
            default = () if default == Exchange() else default
            assert json.loads(rows[name]) == json.loads(json.dumps(default)), name


def test_the_settings_shown_are_the_defaults():
    [block] = blocks(HELP, "jsonc")
    assert parse_json(block) == {manifest.NAME: Settings().model_dump(mode="json")}


def test_the_answer_is_described_whole():
    assert set(terms(REFERENCE / "python.md", "The answer")) == Selection.model_fields.keys()


def test_every_cause_is_explained():
    assert tuple(table(HELP, "The answer")) == get_args(Cause)


def test_the_manual_has_every_assistant_and_key():
    page = REFERENCE / "setup.md"
    assert list(table(page, "Assistants")) == list(assistants())
    assert terms(page, "The config") == list(SavedList.model_fields)


def test_every_oauth_key_is_described():
    keys = terms(REFERENCE / "server-lists.md", "The `oauth` object")
    assert list(map(to_snake, keys)) == list(OAuth.model_fields)


def test_every_override_is_described():
    assert terms(REFERENCE / "examples.md", "Overrides") == list(Override.model_fields)


def test_every_member_of_the_activity_log_is_named():
    named = re.findall(r"`(\w+)`", section(REFERENCE / "files.md", "Stored files"))
    assert Activity.model_fields.keys() <= set(named)


def test_the_stored_files_shown_can_be_read():
    taught = blocks(REFERENCE / "examples.md", "json")[0]
    assert Taught.model_validate_json(taught).tool("bank", "freeze_card").by_hand
    [config] = blocks(REFERENCE / "setup.md", "json")
    assert saved_lists(json.loads(config))


def test_the_layers_are_listed_in_order():
    assert terms(REFERENCE / "architecture.md", "Layers") == LAYERS


def test_the_limits():
    assert re.findall(r"(?m)^- .*: (.*)", section(REFERENCE / "files.md", "Limits")) == [
        f"{limits.MAX_QUERY_CHARACTERS:,} characters",
        f"{limits.MAX_TOOLS:,} tools",
        f"{limits.MAX_FILE_BYTES // 2**20} MiB",
        f"{limits.MAX_DEPTH} levels",
    ]


def test_every_command_is_listed():
    commands = re.findall(r"(?m)^    (\w+) ", build_parser().format_help())
    assert set(terms(REFERENCE / "command-line.md", "Command line")) == set(commands)


FRAMEWORKS = ("openai", "anthropic", "pydantic_ai", "langchain", "openai_agents")
PUBLIC = ["", ".cell", ".router", *(f".adapters.{name}" for name in FRAMEWORKS)]
WITH_EXAMPLES = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for file in sorted((ROOT / "mcp_router").rglob("*.py"))
    if ">>> " in read(file)
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings(module):
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted
    assert not failed


@pytest.mark.parametrize("module", PUBLIC)
def test_help_describes_every_argument(module):
    module = import_module(f"mcp_router{module}")
    for value in map(vars(module).get, module.__all__):
        if issubclass(value if inspect.isclass(value) else object, Exception):
            continue
        names = getattr(value, "model_fields", None) or inspect.signature(value).parameters
        described = re.findall(r"(?m)^ +\**(\w+):", inspect.getdoc(value))
        inherited = getattr(getattr(value, "__base__", None), "__dataclass_fields__", ())
        assert set(names) <= {*described, *inherited, "args", "kwargs"}, value


@pytest.mark.parametrize("module", PUBLIC)
def test_every_public_name_is_documented(module):
    code = " ".join(re.findall("`[^`\n]+`", "".join(map(read, PAGES))))
    assert set(import_module(f"mcp_router{module}").__all__) <= set(re.findall(r"\w+", code))


def test_links_lead_somewhere():
    reached = set()
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", read(page)):
            target = (page.parent / path).resolve() if path else page
            headings = re.findall(r"(?m)^#+ (.*)", read(target))
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert not anchor or anchor in anchors, (page, path, anchor)
            if page == CONTENTS:
                reached.add(target)
    assert reached >= set(PAGES[1:]) - {CONTENTS}


def test_the_readme_leads_to_the_manual():
    assert "](docs/README.md)" in read(PAGES[0])
