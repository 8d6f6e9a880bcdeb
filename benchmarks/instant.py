"""`instant.py PORT`: a Chat Completions API that takes no time to think.

It streams a chunk every 50 ms to a request that asks for a stream, for three seconds.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

CHUNKS, CHUNK_SECONDS = 60, 0.05
HEAD = {"id": "reply", "created": 0, "model": "instant"}


async def models(request: Request) -> Response:
    return JSONResponse({"object": "list", "data": []})


async def complete(request: Request) -> Response:
    # Parsing the body would hold up the streams, and that would be blamed on the proxy.
    if b'"stream":true' in await request.body():
        return StreamingResponse(chunks(), media_type="text/event-stream")
    message = {"role": "assistant", "content": "Done."}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return JSONResponse(HEAD | {"object": "chat.completion", "choices": [choice]})


async def chunks() -> AsyncIterator[str]:
    choice = {"index": 0, "delta": {"content": "word "}, "finish_reason": None}
    chunk = json.dumps(HEAD | {"object": "chat.completion.chunk", "choices": [choice]})
    for _ in range(CHUNKS):
        yield f"data: {chunk}\n\n"
        await asyncio.sleep(CHUNK_SECONDS)
    yield "data: [DONE]\n\n"


routes = [Route("/v1/models", models), Route("/v1/chat/completions", complete, methods=["POST"])]
uvicorn.run(Starlette(routes=routes), port=int(sys.argv[1]), log_level="error")
