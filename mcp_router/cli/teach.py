"""`mcp-router teach`: examples for tools that the phrasebook does not know."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from mcp_router.catalog import Catalog, index_of
from mcp_router.cell.standalone import StandaloneHost
from mcp_router.cli.assistant_flags import FLAGS_FOR_NO_TOOLS
from mcp_router.cli.settings import of_servers, server_list_from
from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.text import counted, inert, shortened
from mcp_router.core.profile import ToolProfile, tokens_in
from mcp_router.files.catalog import read_tools
from mcp_router.files.settings import SECTION, LoadedSettings, read_settings
from mcp_router.files.taught import Taught, TaughtTool, read_taught, save_taught, taught_file
from mcp_router.quality import teaching
from mcp_router.servers.secrets import masked, secrets_in

_SOME_FAILED = 1
_ANSWER_SECONDS = 1_200


def run_teach(args: Namespace) -> int:
    """Add to the file of taught examples beside the config."""
    config = server_list_from(args)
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

    with tempfile.TemporaryDirectory() as folder:
        model = _Model(args.model, folder)
        batches = list(_batches(wanted))
        tokens = sum(tokens_in(teaching.prompt_for(batch)) for batch in batches)
        sending = f"{counted(len(wanted), 'tool')} in {counted(len(batches), 'prompt')}"
        print(inert(f"Sending {sending}, about {tokens:,} tokens, to {model.name}."), flush=True)
        tests: dict[str, str] = {}
        failed: list[ToolProfile] = []
        for number, batch in enumerate(batches, 1):
            print(inert(f"  {number} of {len(batches)}: {batch[0].server}"), flush=True)
            left = _teach(batch, model, file, tests)
            if left:  # a bad answer is asked for once more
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


class _Model:
    """The user's command. An assistant runs with no tools, in an empty folder."""

    def __init__(self, written: str, folder: str) -> None:
        self._folder: str | None = None
        try:
            self._words = shlex.split(written, posix=sys.platform != "win32")
        except ValueError as error:
            raise InputError(f"--with: {error}") from None
        if not self._words or not (program := shutil.which(self._words[0])):
            raise InputError(f"--with: there is no program {quoted(''.join(self._words[:1]))}")
        self.name = Path(self._words[0]).name  # its arguments may hold a key
        self._words[0] = program
        if flags_for := FLAGS_FOR_NO_TOOLS.get(Path(program).stem):
            flags = flags_for(folder)
            own = [word for word in self._words[1:] if word != flags[0]]  # `exec` may come but once
            self._words, self._folder = [program, *flags, *own], folder

    def answer(self, prompt: str) -> str:
        try:
            done = subprocess.run(
                self._words,
                input=prompt,
                cwd=self._folder,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_ANSWER_SECONDS,
            )
        except subprocess.TimeoutExpired:
            fault = f"gave no answer in {_ANSWER_SECONDS} s"
        except OSError as error:
            fault = f"cannot be run: {error.strerror}"
        else:
            if not done.returncode:
                return done.stdout
            last_words = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
            said = shortened(
                masked(last_words, secrets_in([], [*self._words[1:], last_words])), 200
            )
            fault = f"exited with status {done.returncode} ({said})"
        raise InputError(f"{self.name} {fault}. What was taught is kept; run teach again to go on")


def _teach(
    tools: Sequence[ToolProfile], model: _Model, file: Path, tests: dict[str, str]
) -> list[ToolProfile]:
    """Ask about tools of one server, and save the answer. Return those that it did not cover."""
    lesson = teaching.lesson_in(model.answer(teaching.prompt_for(tools)), tools)
    taught, server = read_taught(file), tools[0].server
    learnt = {}
    for tool in tools:
        if tool.name in lesson.examples:
            learnt[tool.name] = TaughtTool(
                examples=lesson.examples[tool.name],
                by_hand=taught.tool(server, tool.name).by_hand,
                digest=teaching.definition_digest(tool),
            )
        if tool.name in lesson.tests:
            tests[tool.id] = lesson.tests[tool.name]
    if learnt:
        save_taught(file, taught.updated(server, learnt, lesson.purpose))
    return [tool for tool in tools if tool.name not in learnt]


def _add_by_hand(file: Path, catalog: Catalog, request: str, name: str) -> None:
    if not request.strip():
        raise InputError("--example: the request is blank")
    with located("--example"):
        tool = index_of(catalog).tools[index_of(catalog).find(name)]
    taught = read_taught(file)
    known = taught.tool(tool.server, tool.name)
    by_hand = tuple(dict.fromkeys([*known.by_hand, request.strip()]))
    save_taught(
        file,
        taught.updated(tool.server, {tool.name: known.model_copy(update={"by_hand": by_hand})}),
    )
    print(inert(f"Added an example for {tool.id}, in {file}."))


def _catalog(tools: Sequence[ToolProfile], settings: LoadedSettings, taught: Taught) -> Catalog:
    changed, _ = settings.model_copy(update={"taught": taught}).applied_to(tools)
    return Catalog(changed, phrasebook=settings.phrasebook)


def _batches(tools: Sequence[ToolProfile]) -> Iterator[list[ToolProfile]]:
    for _, group in groupby(sorted(tools, key=lambda tool: tool.server), lambda tool: tool.server):
        own = list(group)
        for start in range(0, len(own), teaching.TOOLS_PER_PROMPT):
            yield own[start : start + teaching.TOOLS_PER_PROMPT]


def _live_tools(config: Path) -> list[ToolProfile]:
    """A server list has no snapshots, so its servers are started."""
    from mcp_router.cli.snapshot import listed_tools  # it needs the [mcp] extra

    return listed_tools(config)
