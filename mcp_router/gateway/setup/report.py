"""The text that setup prints: its tables, advice and instructions. No line holds a secret."""

import re
import shlex
from collections.abc import Iterator, Sequence

from mcp_router.common.names import EXECUTE
from mcp_router.common.text import as_table
from mcp_router.core.phrasebook import recognised
from mcp_router.gateway.setup.mentions import Mention
from mcp_router.gateway.setup.plan import Placement, Plan
from mcp_router.gateway.setup.syntax import nested, syntax_of

_HEADINGS = ("server", "tools", "tokens", "state", "phrasebook", "place")
_LITTLE_TO_GAIN = 2_000  # tokens, about what one or two tool searches cost

WHAT_A_MOVE_MEANS = (
    f"The assistant will see one executor, {EXECUTE}, in place of the moved servers' tools.",
    "Its own rules, hooks and approvals for these servers stop applying.",
    "In their place the gateway has exclude_tools, pinned and a read-only executor, in its config.",
)


def table(plan: Plan) -> Iterator[str]:
    """A heading, a row for each server of a list, and remarks on some of the servers."""
    saved = plan.saved
    yield f"{saved.assistant}: {saved.file}" + (f", in {saved.project}" if saved.project else "")
    rows = [_row(plan, server) for server in plan.servers]
    for line in (*as_table([_HEADINGS, *rows], align="<>><<<"), *_remarks(plan)):
        yield f"  {line}"


def advice(plans: Sequence[Plan]) -> str:
    """One piece of advice on reducing the cost of tool definitions, given the plans for a file."""
    assistant = plans[0].listed.assistant
    direct = [server for plan in plans for server in plan.servers if not server.is_behind_gateway]
    tokens = sum(map(_tokens, direct))
    if assistant.has_tool_search:
        return f"Advice: leave things as they are. {assistant.name} has its own tool search."
    cost = f"Advice: the definitions that {assistant.name} sends cost {tokens:,} tokens a request"
    if tokens < _LITTLE_TO_GAIN:
        return f"{cost}, so there is little to gain. Leave things as they are."
    if assistant.speaks_chat_completions:
        return f"{cost}. `mcp-router proxy --upstream URL` saves most of that, and moves nothing."
    return (
        f"{cost}. If it can use a Chat Completions API, `mcp-router proxy` saves most of that. "
        "If not, `setup --apply --move NAME` puts a server behind the gateway."
    )


def mentions(found: Sequence[Mention]) -> Iterator[str]:
    """The lines that tell the user where the servers that are to move are mentioned."""
    yield "These lines mention a server that is to move. A rule there would stop applying:"
    for file, line, server in found:
        yield f"  {file}:{line}: {server}" if line else f"  {file}: cannot be searched for {server}"


def changes(plans: Sequence[Plan]) -> Iterator[str]:
    """Instructions for carrying out the plans by hand. A list that needs no change gets none."""
    for plan in plans:
        listed = plan.listed
        taken = [server.name for server in plan.moving if server.name in listed.entries]
        if back := [server.name for server in plan.returning]:
            yield f"Copy {', '.join(back)} from the config back into {listed.file}, and rerun this."
        elif listed.gateways() and not plan.gateway:
            yield f"In {listed.file}, take out {', '.join(listed.gateways())}."
        if plan.gateway and (taken or not listed.gateways()):
            out = f"take out {', '.join(taken)}, and " if taken else ""
            yield f"In {listed.file}, {out}put in:"
            document = nested(listed.key, {plan.saved.gateway: plan.gateway})
            yield from syntax_of(listed.file.suffix).write(document).split("\n")


def _remarks(plan: Plan) -> Iterator[str]:
    if plan.saved.exclude_tools:
        yield f"Excluded, as its own file says: {', '.join(plan.saved.exclude_tools)}"
    for server in plan.moving:
        for loss in server.losses:
            yield f"Behind the gateway, {server.name} changes: {loss}."
    if plan.moving and plan.listed.assistant.hides_switches:
        yield "A tool that you turned off in the assistant's window needs to be in exclude_tools."
    if stranded := ", ".join(plan.stranded):
        if plan.gateway:
            yield f"No longer in the list, and so kept only in the config's backups: {stranded}"
        else:
            yield f"The gateway's entry is gone. `setup --undo` puts these back: {stranded}"
    names = [server.name for server in plan.servers if server.tools and not _known_tools(server)]
    if names:
        yield f"The phrasebook does not know {', '.join(names)}: run `mcp-router teach`."


def _row(plan: Plan, server: Placement) -> list[str]:
    place = _place(plan, server)
    if server.tools is None:
        return [server.name, "-", "-", server.state, "-", place]
    knows = f"knows {_known_tools(server)}" if _known_tools(server) else "no"
    return [server.name, str(len(server.tools)), f"{_tokens(server):,}", server.state, knows, place]


def _place(plan: Plan, server: Placement) -> str:
    """The table's `place` cell: where the server will be, and any reason or fault to report."""
    why = server.obstacle or server.why_not_started or server.fault
    if server.is_behind_gateway:
        return f"gateway, though {why}" if why else "gateway"
    place = "stays" if server.name in plan.listed.entries else "goes back"
    if server.name in plan.saved.kept:
        why = "you have kept it"
    return f"{place}: {_with_login_advice(why, plan)}" if why else place


def _with_login_advice(fault: str, plan: Plan) -> str:
    """Add `--config FILE` to a fault's login command, since our config lacks an unmoved server."""
    where = f" in {plan.listed.project}" if plan.listed.project else ""
    advice = f" --config {shlex.quote(str(plan.listed.file))}`{where}, and then setup again"
    return re.sub("(`mcp-router login [^`]*)`", lambda found: found[1] + advice, fault)


def _tokens(server: Placement) -> int:
    return sum(tool.tokens for tool in server.tools or ())


def _known_tools(server: Placement) -> int:
    """How many of the server's tools the phrasebook knows."""
    return sum(line is not None for line in recognised(server.tools or []))
