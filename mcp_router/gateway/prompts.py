"""Merging the prompts of many servers into one list. Prompts are named the same way as tools."""

from mcp import MCPError, types

from mcp_router.common.errors import did_you_mean, quoted
from mcp_router.common.names import exposed_name, spellings
from mcp_router.gateway.resources import open_servers
from mcp_router.router.client.server import Server
from mcp_router.router.dispatcher import Dispatcher


async def list_prompts(dispatcher: Dispatcher) -> list[types.Prompt]:
    """Every prompt, under its exposed name."""
    prompts = []
    for server in await open_servers(dispatcher, refreshed="prompts"):
        for prompt in server.listing.prompts:
            name = exposed_name(server.name, prompt.name)
            prompts.append(prompt.model_copy(update={"name": name}))
    return prompts


async def find_prompt(dispatcher: Dispatcher, name: str) -> tuple[Server, str]:
    """The server that has the named prompt, and the server's own name for the prompt.

    Raises `MCPError` if the name matches no prompt, or the prompts of several servers.
    """
    known = {}
    for server in await open_servers(dispatcher):
        for prompt in server.listing.prompts:
            known[exposed_name(server.name, prompt.name)] = server, prompt.name
    if name in known:
        return known[name]
    found = [key for key, (server, own) in known.items() if name in spellings(server.name, own)]
    if len(found) == 1:
        return known[found[0]]
    if found:
        message = f"{len(found)} servers have that prompt. Use one of: {', '.join(found)}"
    else:
        message = f"There is no prompt {quoted(name)}.{did_you_mean(name, known)}"
    raise MCPError(types.INVALID_PARAMS, message)
