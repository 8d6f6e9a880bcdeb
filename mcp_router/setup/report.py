"""What setup tells the user about a list. No line of it holds a secret."""

from collections.abc import Iterator, Sequence

from mcp_router.common.text import inert
from mcp_router.core.phrasebook import recognised
from mcp_router.core.profile import profiles
from mcp_router.router.meta import meta_tools
from mcp_router.setup.plan import Plan, Server, gateways_in, served_with
from mcp_router.setup.syntax import nested, syntax_of

_HEADINGS = ("server", "tools", "tokens", "state", "phrasebook", "place")


def table(plan: Plan, plans: Sequence[Plan]) -> Iterator[str]:
    """A heading, a row for each server, and what the move comes to. `plans` are its file's."""
    saved = plan.saved
    yield f"{saved.assistant}: {saved.file}" + (f", in {saved.project}" if saved.project else "")
    rows = [_HEADINGS, *([inert(cell) for cell in _row(server)] for server in plan.servers)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{c:{align}{w}}" for c, align, w in zip(row, "<>><<<", widths, strict=True))
        yield f"  {'  '.join(cells)}".rstrip()
    if saved.exclude_tools:
        yield f"  Excluded, as its own rules say: {', '.join(saved.exclude_tools)}"
    earlier = plan.earlier.servers if plan.earlier else {}
    if gone := earlier.keys() - {server.name for server in plan.servers}:
        yield f"  No longer in the list, and so dropped: {', '.join(sorted(gone))}"
    if plan.moving:
        yield _saving(served_with(plan, plans))


def changes(plans: Sequence[Plan]) -> Iterator[str]:
    """How to make the moves by hand. Nothing, for a list that is as planned."""
    for plan in plans:
        listed = plan.listed
        taken = [server.name for server in plan.moving if server.name in listed.entries]
        if back := [s.name for s in plan.servers if s.stays and s.name in plan.held]:
            yield f"Copy {', '.join(back)} from the config back into {listed.file}."
        if plan.gateway and (taken or not gateways_in(listed)):
            out = f"take out {', '.join(taken)}, and " if taken else ""
            yield f"In {listed.file}, {out}put in:"
            document = nested(listed.key, {plan.gateway_name: plan.gateway})
            yield from syntax_of(listed.file.suffix).write(document).split("\n")


def _saving(servers: Sequence[Server]) -> str:
    direct = sum(tool.tokens for server in servers for tool in server.tools or ())
    meta = meta_tools([server.name for server in servers], read_only_executor=True).values()
    routed = sum(t.tokens for t in profiles([t.model_dump(by_alias=True) for t in meta]))
    verdict = f"saves {direct - routed:,}" if direct > routed else "saves nothing yet"
    return f"  The gateway's tools cost {routed:,} tokens in place of {direct:,}: it {verdict}."


def _row(server: Server) -> list[str]:
    place = f"stays: {server.stays}" if server.stays else "gateway"
    if server.fault and not server.stays:
        place += f", though {server.fault}"
    if server.tools is None:
        return [server.name, "-", "-", server.state, "-", place]
    known = sum(line is not None for line in recognised(server.tools))
    tokens = sum(tool.tokens for tool in server.tools)
    knows = f"knows {known}" if known else "no"
    return [server.name, str(len(server.tools)), f"{tokens:,}", server.state, knows, place]
