"""What setup tells the user about a list. No line of it holds a secret."""

from collections.abc import Iterator, Sequence

from mcp_router.common.names import EXECUTE
from mcp_router.common.text import as_table
from mcp_router.core.phrasebook import recognised
from mcp_router.core.profile import profiles, tokens_in
from mcp_router.menu.meta_tools import meta_tools
from mcp_router.menu.overview import About, search_instructions
from mcp_router.servers.assistants import Assistant
from mcp_router.servers.rules import Effect
from mcp_router.setup.hooks import hook_files
from mcp_router.setup.plan import Placement, Plan, served_with
from mcp_router.setup.syntax import nested, syntax_of

_HEADINGS = ("server", "tools", "tokens", "state", "phrasebook", "place")
_LITTLE_GAIN = 2_000  # tokens; a search or two cost as much
_INSTRUCTIONS_SHOWN = 2_048  # characters, in Claude Code


def table(plan: Plan, plans: Sequence[Plan]) -> Iterator[str]:
    """A heading, a row for each server, and what the move comes to. `plans` are its file's."""
    saved = plan.saved
    yield f"{saved.assistant}: {saved.file}" + (f", in {saved.project}" if saved.project else "")
    for line in as_table([_HEADINGS, *map(_row, plan.servers)], align="<>><<<"):
        yield f"  {line}"
    if saved.exclude_tools:
        yield f"  Excluded, as its own file says: {', '.join(saved.exclude_tools)}"
    earlier = plan.earlier.servers if plan.earlier else {}
    if gone := earlier.keys() - {server.name for server in plan.servers}:
        yield f"  No longer in the list, and so dropped: {', '.join(sorted(gone))}"
    if plan.moving:
        yield f"  {_gain(served_with(plan, plans), plan.listed.assistant)}"
    if any(server.may_be_overridden for server in plan.servers):
        names = [server.name for server in plan.servers if server.may_be_overridden]
        yield f"  --move NAME would move these all the same: {', '.join(names)}"
    if names := [server.name for server in plan.servers if server.tools and not _known(server)]:
        yield f"  The phrasebook does not know {', '.join(names)}: run `mcp-router teach`."
    if plan.moving and plan.rules.allows(saved.gateway, EXECUTE):
        yield f"  Warning: a rule allows {EXECUTE} as a whole, and so every tool behind it."


def consequences(plans: Sequence[Plan]) -> Iterator[str]:
    """What comes with the move, what the user gives up, and what setup cannot see."""
    moves = [plan for plan in plans if plan.moving]
    if not moves:
        return
    assistant, saved = moves[0].listed.assistant, moves[0].saved
    events = assistant.hooks(saved.gateway) if saved.hooks else {}
    if events:
        for file in hook_files(assistant, [plan.listed.project for plan in moves]):
            yield f"Hooks in {file}: {', '.join(events)}. --no-hooks leaves them out."
    for key, value in assistant.settings.items():
        yield f"Unless you have set it, {key} becomes {value}, for every server."
    yield "For the servers that move, you give up:"
    yield "  - managing them in the assistant. Use `mcp-router status`, or --keep NAME;"
    if "PreToolUse" not in events:
        yield "  - approval tool by tool. The assistant asks about the gateway's executors;"
    yield "  - sampling, and the assistant's own logins."
    yield "Setup cannot see rules that are given as flags, or those of a project unknown to it."
    if assistant.hides_switches:
        yield (
            f"Nor can it see what you turned off in the window of {assistant.name}. "
            'Add such tools, or "SERVER/*", to exclude_tools in the config.'
        )
    if any(rule.effect is Effect.WATCH for plan in moves for rule in plan.rules.rules):
        yield "A hook that runs after every tool will see the executor's name, and not the tool's."


def changes(plans: Sequence[Plan]) -> Iterator[str]:
    """How to make the moves by hand. Nothing, for a list that is as planned."""
    for plan in plans:
        listed = plan.listed
        taken = [server.name for server in plan.moving if server.name in listed.entries]
        if back := [s.name for s in plan.servers if s.reason_to_stay and s.name in plan.held]:
            yield f"Copy {', '.join(back)} from the config back into {listed.file}."
        if plan.gateway and (taken or not listed.gateways()):
            out = f"take out {', '.join(taken)}, and " if taken else ""
            yield f"In {listed.file}, {out}put in:"
            document = nested(listed.key, {plan.saved.gateway: plan.gateway})
            yield from syntax_of(listed.file.suffix).write(document).split("\n")


def _tokens_saved(servers: Sequence[Placement], assistant: Assistant) -> int:
    """How much smaller a request that names the tools becomes. It may be less than 0."""
    about = {server.name: About(server.tools or ()) for server in servers}
    own = meta_tools(list(about), read_only_executor=True).values()
    routed = sum(tool.tokens for tool in profiles(own)) + tokens_in(search_instructions(about))
    direct = 0
    for server in servers:
        direct += tokens_in(
            server.listing.instructions[:_INSTRUCTIONS_SHOWN] if server.listing else ""
        )
        if assistant.defers_schemas == "but_names":
            names = [assistant.own_name(server.name, tool.name) for tool in server.tools or ()]
            direct += tokens_in("\n".join(names))
        else:
            direct += sum(tool.tokens for tool in server.tools or ())
    return direct - routed


def _gain(servers: Sequence[Placement], assistant: Assistant) -> str:
    saved = _tokens_saved(servers, assistant)
    figure = "saves no tokens"
    if saved > 0:
        figure = f"saves about {round(saved, -1):,} tokens a request"
    hook = "What you gain is the hook, which has tools ready before the model searches."
    if assistant.defers_schemas == "but_names":
        return f"{assistant.name} already defers schemas, so the gateway {figure}. {hook}"
    if assistant.defers_schemas == "wholly":
        return (
            f"{assistant.name} already defers schemas for its maker's models, so the gateway saves "
            f"no tokens there. {hook} With any other model, it {figure}."
        )
    if saved < _LITTLE_GAIN:
        return f"The gateway {figure}. With so few tools there is little to gain."
    return f"The gateway {figure}."


def _known(server: Placement) -> int:
    return sum(line is not None for line in recognised(server.tools or []))


def _row(server: Placement) -> list[str]:
    place = "gateway"
    if server.reason_to_stay:
        place = f"stays: {server.reason_to_stay}"
    elif server.fault:
        place += f", though {server.fault}"
    if server.tools is None:
        return [server.name, "-", "-", server.state, "-", place]
    tokens = sum(tool.tokens for tool in server.tools)
    knows = f"knows {_known(server)}" if _known(server) else "no"
    return [server.name, str(len(server.tools)), f"{tokens:,}", server.state, knows, place]
