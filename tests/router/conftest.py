import sys
from pathlib import Path

import pytest

from mcp_router.router import MultiSessionClient


@pytest.fixture
def office():
    """The entry of the server in office.py."""
    return {"command": sys.executable, "args": [str(Path(__file__).with_name("office.py"))]}


@pytest.fixture
async def office_client(office):
    async with MultiSessionClient({"office": office}) as client:
        yield client
