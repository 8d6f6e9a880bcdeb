"""The examples that `mcp-router teach` has gathered, in a file beside the config.

A model writes most of the file, from untrusted tool descriptions. So the file can hold only
examples and a line on each server, and nothing that could change a tool's permissions.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field

from mcp_router.common.errors import located
from mcp_router.common.text import to_json
from mcp_router.common.validation import Texts, Written, parse
from mcp_router.core.profile import ToolProfile
from mcp_router.files.locks import folder_lock
from mcp_router.files.reader import read_document
from mcp_router.files.storage import has_content, make_folder, write_whole


class TaughtTool(Written):
    """One tool's examples."""

    examples: Texts = ()
    """The examples that a model wrote. `teach` replaces them when the tool has changed."""
    by_hand: Texts = ()
    """The examples that the user gave with `teach --example`."""
    digest: str = ""
    """The digest of the definition that the model was shown."""


class TaughtServer(Written):
    """What a server is for, and its tools by name."""

    purpose: str = ""
    tools: dict[str, TaughtTool] = Field(default_factory=dict)


class Taught(Written):
    """The whole file."""

    format: Literal[1] = 1
    servers: dict[str, TaughtServer] = Field(default_factory=dict)

    def examples(self, tools: Iterable[ToolProfile]) -> dict[str, tuple[str, ...]]:
        """Each tool's examples, by tool id. An id need not be of the form `server/name`."""
        examples = {}
        for tool in tools:
            if tool.server in self.servers:
                known = self.tool(tool.server, tool.name)
                examples[tool.id] = known.by_hand + known.examples
        return examples

    def tool(self, server: str, name: str) -> TaughtTool:
        """A tool's entry, which is empty if the tool has not been taught."""
        return self.servers.get(server, TaughtServer()).tools.get(name, TaughtTool())

    def updated(self, server: str, tools: dict[str, TaughtTool], purpose: str = "") -> "Taught":
        """A copy with these tools added to a server. `purpose` is set only if it was empty."""
        old = self.servers.get(server, TaughtServer())
        new = TaughtServer(purpose=old.purpose or purpose, tools=old.tools | tools)
        return Taught(servers=self.servers | {server: new})


def taught_file(config: Path) -> Path:
    """The file that goes with a config: `config.taught.json` for `config.json`."""
    return config.absolute().with_suffix(".taught.json")


def read_taught(file: Path) -> Taught:
    """Read the file, which need not exist. A fault in it is an `InputError`."""
    if not has_content(file):
        return Taught()
    document = read_document(file)
    with located(file):
        return parse(Taught, document)


def change_taught(file: Path, change: Callable[[Taught], Taught]) -> None:
    """Read, change and replace the file under a lock, so that no other writer's work is lost."""
    real = file.resolve()  # Two links to one file must share its lock.
    make_folder(real.parent)
    with folder_lock(real.with_name(f"{real.name}.lock")):
        taught = change(read_taught(file))
        document = {"format": taught.format} | taught.model_dump(exclude_defaults=True)
        write_whole(real, f"{to_json(document, indent=2)}\n".encode())
