import sys
from pathlib import Path

import pytest
from agents import set_tracing_disabled

from mcp_router.router import MultiSessionClient, ToolRouter

from adapters.frameworks import AgentsSDK, LangChain, PydanticAI, SyncLangChain
from vendors import scripted_apis


@pytest.fixture(autouse=True)
def _no_tracing(monkeypatch):
    set_tracing_disabled(True)
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    for name in ("LANGSMITH", "LANGCHAIN"):
        monkeypatch.setenv(f"{name}_TRACING", "false")
        monkeypatch.setenv(f"{name}_TRACING_V2", "false")


@pytest.fixture
def api(monkeypatch):
    with scripted_apis() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def office():
    return {"command": sys.executable, "args": [str(Path(__file__).with_name("office.py"))]}


@pytest.fixture(scope="module")
async def client(anyio_backend, office):
    async with MultiSessionClient({"office": office}) as client:
        yield client


@pytest.fixture
def router(client):
    return ToolRouter(client)


@pytest.fixture(params=[PydanticAI, LangChain, AgentsSDK])
def start(request, router):
    """Starts an agent that has functions and a router's tools."""
    return lambda router=router, **options: request.param().start(router, **options)


@pytest.fixture(params=[PydanticAI, LangChain, SyncLangChain, AgentsSDK])
def framework(request):
    """For an agent that has functions alone."""
    return request.param()
