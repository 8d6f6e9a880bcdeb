"""A proxy for Chat Completions that shows the model only the tools that a conversation needs.

The client still sends every tool, and runs every call under its own rules. On the way to the model:

1. `naming` tells the client's own tools, which always stay, from its servers' tools.
2. `routing` replays the conversation, as the adapters do, and rewrites the request's `tools`.
3. `app` sends the request on. If the model only searches, `app` asks again with the tools found.
4. `replies` joins those rounds into one reply, in which the client never sees the search.

It needs the `[proxy]` extra, and not the MCP SDK.
"""
