"""`mcp-router teach`: examples for tools that the phrasebook does not know."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from mcp_router.catalog import Catalog, index_of
from mcp_router.cell.standalone import StandaloneHost
from mcp_router.cli.model_command import ModelCommand, model_command
from mcp_router.cli.settings import of_servers
from mcp_router.common.errors import InputError, located
from mcp_router.common.text import counted, inert, shortened
from mcp_router.core.profile import ToolProfile, tokens_in
from mcp_router.files.catalog import read_tools
from mcp_router.files.settings import SECTION, LoadedSettings, read_settings
from mcp_router.files.taught import Taught, TaughtTool, change_taught, read_taught, taught_file
from mcp_router.quality import teaching

_SOME_FAILED = 1


def run_teach(args: Namespace) -> int:
    """Add to the file of taught examples beside the config."""
    if args.config is None:
        raise InputError(
            "teach saves its examples beside a config: give --config, or run "
            "`mcp-router setup --apply`"
        )
    config = Path(args.config)
    settings = read_settings(StandaloneHost(config).read_section(SECTION))
    paths = args.catalog or settings.catalog
    tools = read_tools(paths) if paths else _live_tools(config)
    file = taught_file(config)
    untaught = _catalog(tools, settings, Taught())
    if args.example:
        _add_by_hand(file, untaught, *args.example)
        return 0
    wanted = of_servers(index_of(untaught).tools, args.servers)
    wanted = [tool for tool in wanted if teaching.needs_teaching(tool, settings.taught)]
    if not wanted:
        print("Every tool has examples already.")
        return 0

    with model_command(args.model) as model:
        batches = list(_batches(wanted))
        _announce(batches, model)
        tests: dict[str, str] = {}
        failed: list[ToolProfile] = []
        for number, batch in enumerate(batches, 1):
            print(inert(f"  {number} of {len(batches)}: {batch[0].server}"), flush=True)
            left = _teach(batch, model, file, tests)
            if left:  # ask once more about the tools that the answer did not cover
                failed += _teach(left, model, file, tests)

    print(inert(f"Taught {counted(len(wanted) - len(failed), 'tool')}, in {file}."))
    if tests:
        before = teaching.count_found(tests, _catalog(tools, settings, settings.taught))
        after = teaching.count_found(tests, _catalog(tools, settings, read_taught(file)))
        kept_out = f"Of {counted(len(tests), 'request')} kept out of the examples"
        print(f"{kept_out}, {before} found their tool before, and {after} do now.")
    if failed:
        ids = shortened(", ".join(tool.id for tool in failed), 500)
        print(inert(f"Two answers had no usable examples for: {ids}. Run teach again for those."))
    return _SOME_FAILED if failed else 0


def _announce(batches: list[list[ToolProfile]], model: ModelCommand) -> None:
    """Say what is about to be sent, counting what an assistant adds to each prompt."""
    tokens = sum(tokens_in(teaching.prompt_for(batch)) + model.added_tokens for batch in batches)
    tools = counted(sum(map(len, batches)), "tool")
    prompts = counted(len(batches), "prompt")
    message = f"Sending {tools} in {prompts}, about {tokens:,} tokens, to {model.name}."
    if model.memory_file:
        message += f" That includes {model.memory_file}, which it adds to every prompt."
    print(inert(message), flush=True)


def _teach(
    tools: Sequence[ToolProfile], model: ModelCommand, file: Path, tests: dict[str, str]
) -> list[ToolProfile]:
    """Ask the model about some tools of one server, and save the examples in its answer.

    The answer's held-out requests are added to `tests`, by tool ID. Returns the tools that got no
    examples.
    """
    lesson = teaching.lesson_in(model.answer(teaching.prompt_for(tools)), tools)
    covered = [tool for tool in tools if tool.name in lesson.examples]
    if covered:
        change_taught(file, lambda taught: _with_lesson(taught, covered, lesson))
    tests.update({tool.id: lesson.tests[tool.name] for tool in tools if tool.name in lesson.tests})
    return [tool for tool in tools if tool.name not in lesson.examples]


def _with_lesson(taught: Taught, tools: list[ToolProfile], lesson: teaching.Lesson) -> Taught:
    server = tools[0].server
    learnt = {}
    for tool in tools:
        learnt[tool.name] = TaughtTool(
            examples=lesson.examples[tool.name],
            by_hand=taught.tool(server, tool.name).by_hand,
            digest=teaching.definition_digest(tool),
        )
    return taught.updated(server, learnt, lesson.purpose)


def _add_by_hand(file: Path, catalog: Catalog, request: str, name: str) -> None:
    if not request.strip():
        raise InputError("--example: the request is blank")
    with located("--example"):
        tool = index_of(catalog).tools[index_of(catalog).find(name)]
    change_taught(file, lambda taught: _with_example(taught, tool, request.strip()))
    print(inert(f"Added an example for {tool.id}, in {file}."))


def _with_example(taught: Taught, tool: ToolProfile, request: str) -> Taught:
    known = taught.tool(tool.server, tool.name)
    by_hand = tuple(dict.fromkeys([*known.by_hand, request]))
    return taught.updated(tool.server, {tool.name: known.model_copy(update={"by_hand": by_hand})})


def _catalog(tools: Sequence[ToolProfile], settings: LoadedSettings, taught: Taught) -> Catalog:
    changed, _ = settings.model_copy(update={"taught": taught}).applied_to(tools)
    return Catalog(changed, phrasebook=settings.phrasebook)


def _batches(tools: Sequence[ToolProfile]) -> Iterator[list[ToolProfile]]:
    for _, group in groupby(sorted(tools, key=lambda tool: tool.server), lambda tool: tool.server):
        own = list(group)
        for start in range(0, len(own), teaching.TOOLS_PER_PROMPT):
            yield own[start : start + teaching.TOOLS_PER_PROMPT]


def _live_tools(config: Path) -> list[ToolProfile]:
    """Start the config's servers and list their tools, for a config that names no catalog."""
    from mcp_router.cli.snapshot import listed_tools  # it needs the [mcp] extra

    return listed_tools(config)
