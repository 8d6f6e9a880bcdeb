"""Listening on stdio and HTTP, for `serve`, the gateway and the proxy.

`endpoint` needs only Starlette and uvicorn. The other modules serve MCP, and need the MCP SDK.
"""
