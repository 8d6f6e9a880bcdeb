"""The checks that stand before every HTTP server of ours."""

import socket
from contextlib import contextmanager

import httpx2
import pytest
from starlette.responses import PlainTextResponse

from mcp_router import InputError
from mcp_router.serving.endpoint import Endpoint, listen

from live import PATIENCE, in_a_thread

TOKEN = {"Authorization": "Bearer letmein"}


@contextmanager
def guarded(host, token):
    """Gives the status of a request. Whatever `host` says, the socket is on loopback."""

    async def app(scope, receive, send):
        if scope["type"] == "http":
            await PlainTextResponse("inside")(scope, receive, send)

    def status(headers, path="/any"):
        response = http.get(f"http://127.0.0.1:{listener.getsockname()[1]}{path}", headers=headers)
        assert (response.text == "inside") is (response.is_success and path != "/health")
        return response.status_code

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        in_a_thread(Endpoint(listener, host, token).serve(app, health_path="/health")),
        httpx2.Client(timeout=PATIENCE, trust_env=False) as http,
    ):
        yield status


def test_on_loopback_another_host_or_site_is_refused():
    with guarded("127.0.0.1", "") as status:
        for host in ("127.0.0.1:1", "LOCALHOST", "[::1]:8000"):
            assert status({"Host": host}) == 200
            assert status({"Origin": f"http://{host}"}) == 200
        for host in ("elsewhere.example", "localhost.example", "127.0.0.1.example:80"):
            assert status({"Host": host}) == 421
            assert status({"Origin": f"http://{host}"}) == 403
        assert status({"Origin": "null"}) == 403


def test_a_token_is_needed_on_every_path_but_that_of_health():
    with guarded("127.0.0.1", "letmein") as status:
        for wrong in (b"", b"Bearer", b"Bearer letmei", b"Basic letmein", b"Bearer \xe9"):
            assert status({"Authorization": wrong}) == 401
        assert status(TOKEN) == status({"Authorization": "bearer letmein"}) == 200
        assert status(TOKEN | {"Host": "elsewhere.example"}) == 421
        assert (status({}, "/health"), status({}, "/health/more")) == (200, 401)


def test_behind_a_load_balancer_any_host_passes_with_the_token():
    with guarded("gateway.example", "letmein") as status:
        assert status({"Host": "balancer.example"}) == 401
        assert status(TOKEN | {"Host": "balancer.example"}) == 200
        assert status(TOKEN | {"Origin": "http://elsewhere.example"}) == 403


def test_a_port_that_is_taken_is_named():
    endpoint = listen("0", "", "TOKEN")
    address = endpoint.url.removeprefix("http://")
    assert address.startswith("127.0.0.1:")
    with endpoint.listener, pytest.raises(InputError, match=f"cannot listen on {address}"):
        listen(address, "", "TOKEN")
