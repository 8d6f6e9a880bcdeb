import asyncio
import json
import os
import stat
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, contextmanager
from hashlib import sha256
from pathlib import Path

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import OAuthError
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientInformationFull

from mcp_router import InputError
from mcp_router.files.storage import config_folder
from mcp_router.router import MultiSessionClient, ToolRouter
from mcp_router.router.client.oauth import Login, LoginNeededError
from mcp_router.servers.config import read_servers

from authority import guarded_server
from live import PATIENCE, free_port, gateway_process, names, routing, shorten, text, until
from support import COMMAND, run, run_here

pytestmark = pytest.mark.anyio


@pytest.fixture
def authority():
    with guarded_server() as authority:
        yield authority


def login_to(url, name="notes", **entry):
    return Login(name, read_servers({name: {"url": url, **entry}}, Path.cwd())[name])


def visit(url):
    httpx2.get(url, follow_redirects=True)


async def logged_in(url, **entry):
    login = login_to(url, **entry)
    with anyio.fail_after(PATIENCE):
        await login.log_in(lambda url: threading.Thread(target=visit, args=[url]).start())
    return login


@asynccontextmanager
async def connected(url, login):
    async with (
        httpx2.AsyncClient(auth=login.auth()) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def granted(url, login):
    async with connected(url, login) as client:
        return text(await client.call_tool("granted"))


async def test_without_a_login_a_401_says_what_to_run_and_nothing_is_stored(authority):
    with pytest.raises(LoginNeededError, match="run `mcp-router login 'my notes'`"):
        await granted(authority.url, login_to(authority.url, "my notes"))
    assert not config_folder().exists()


async def test_a_login_belongs_to_the_url_and_the_name(authority):
    await logged_in(authority.url)
    with pytest.raises(LoginNeededError):
        await granted(authority.url, login_to(authority.url, "another"))
    with guarded_server() as other:
        moved = login_to(other.url)
        with pytest.raises(LoginNeededError):
            await granted(other.url, moved)
    assert moved.secrets() == []


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX modes")
async def test_only_the_owner_can_read_what_is_stored(authority):
    await logged_in(authority.url)
    [folder] = (config_folder() / "logins").iterdir()
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}
    assert modes == {folder.name: 0o700, "oauth.sqlite3": 0o600, "logged-in": 0o600}


async def test_a_rejected_token_is_refreshed(authority):
    login = await logged_in(authority.url)
    stamp = login.stamp()
    authority.access.clear()
    assert await granted(authority.url, login) == "read write"
    assert (authority.refreshes, len(login.secrets()), login.stamp()) == (1, 2, stamp)


async def test_an_expired_token_is_refreshed_before_it_is_sent(authority):
    authority.lifetime = 1
    login = await logged_in(authority.url)
    [expired], authority.lifetime = authority.access, 3600
    await anyio.sleep(1)  # the token's lifetime
    assert await granted(authority.url, login) == "read write"
    assert expired not in login.secrets()


async def test_a_refused_refresh_needs_a_login(authority):
    login = await logged_in(authority.url)
    await authority.revoke_token(None)
    with pytest.raises(LoginNeededError, match="mcp-router login notes"):
        await granted(authority.url, login)
    stamp = login.stamp()
    await logged_in(authority.url)
    assert login.stamp() != stamp
    assert await granted(authority.url, login) == "read write"


async def test_an_outage_of_the_provider_loses_no_login(authority, monkeypatch):
    shorten(monkeypatch, refresh_backoff=(0.5,))
    login = await logged_in(authority.url)
    async with connected(authority.url, login) as client:
        authority.access.clear()
        authority.is_up = False
        with pytest.raises(OAuthError, match=r"its login cannot be used: .*HTTP 500") as outage:
            await client.call_tool("granted")
        authority.is_up = True
        with anyio.fail_after(PATIENCE):
            await anyio.sleep(outage.value.retry_after)
        assert text(await client.call_tool("granted")) == "read write"


async def test_a_declined_login_keeps_the_earlier_one(authority):
    login = await logged_in(authority.url)
    authority.consents = False
    with pytest.raises(InputError, match=r"the login failed: .*access_denied"):
        await logged_in(authority.url)
    assert await granted(authority.url, login) == "read write"


async def test_the_entrys_scopes_are_all_that_is_asked_for(authority):
    await logged_in(authority.url)
    narrowed = await logged_in(authority.url, oauth={"scopes": ["read"]})
    assert await granted(authority.url, narrowed) == "read"


async def test_a_missing_scope_is_named(authority):
    login = await logged_in(authority.url, oauth={"scopes": ["write"]})
    with pytest.raises(LoginNeededError, match=r"needs more scopes \(read write\)"):
        await granted(authority.url, login)


@pytest.mark.parametrize("redirect", ["callbackPort", "redirectUri"])
async def test_a_client_that_the_user_registered(redirect):
    port = free_port()
    uri = f"http://localhost:{port}/{'callback' if redirect == 'callbackPort' else 'o/back'}"
    settings = {"clientId": "mine", "clientSecret": "hush-hush"}
    settings[redirect] = port if redirect == "callbackPort" else uri
    with guarded_server(registers=False) as authority:
        with pytest.raises(InputError, match=r'does not register clients.*"clientId"'):
            await logged_in(authority.url)
        authority.clients["mine"] = OAuthClientInformationFull(
            client_id="mine",
            client_secret="hush-hush",
            redirect_uris=[uri],
            scope="read write",
            token_endpoint_auth_method="client_secret_post",
        )
        await logged_in(authority.url, oauth=settings)
        authority.access.clear()
        assert await granted(authority.url, login_to(authority.url, oauth=settings)) == "read write"
    assert authority.refreshes == 1
    [store] = config_folder().rglob("*.sqlite3")
    assert b"hush-hush" not in store.read_bytes()


@pytest.mark.parametrize(
    ("url", "entry", "cause"),
    [
        ("http://127.0.0.1:1/mcp", {"oauth": False}, "turns OAuth off"),
        ("http://127.0.0.1:1/mcp", {"headers": {"authorization": "k"}}, "credentials of its own"),
        ("http://me:word@127.0.0.1:1/mcp", {}, "credentials of its own"),
        (None, {"command": "server"}, "a local command"),
    ],
)
async def test_an_entry_that_rules_oauth_out(url, entry, cause):
    assert login_to(url, **entry).auth() is None
    with pytest.raises(InputError, match=cause):
        await logged_in(url, **entry)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"redirectUri": "http://localhost:1/{what}"}, "redirect URI are not valid"),
        ({"redirectUri": "myapp://callback"}, "redirect URI should be"),
        ({"redirectUri": "http://localhost:many/"}, "redirect URI"),
    ],
)
async def test_bad_settings_get_a_message(authority, settings, cause):
    with pytest.raises(InputError, match=cause):
        await logged_in(authority.url, oauth=settings)


async def test_logout_removes_a_damaged_store(authority):
    login = await logged_in(authority.url)
    [store] = config_folder().rglob("*.sqlite3")
    store.write_text("not a database" * 20)
    with pytest.raises(OAuthError, match="`mcp-router logout` deletes it"):
        await granted(authority.url, login)
    assert not await login.log_out()
    assert await granted(authority.url, await logged_in(authority.url)) == "read write"


@contextmanager
def logging_in(config):
    """Run `login --no-browser`, and give the address that it prints."""
    command = [*COMMAND, "login", "notes", "--config", config, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.strip() for line in process.stdout if line.startswith("http"))
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="a script as the browser")
def test_the_commands(authority, write):
    config = write("servers.json", {"mcpServers": {"notes": {"url": authority.url}}})
    script = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
    browser = write("browser", f"#!{sys.executable}\n{script}")
    os.chmod(browser, 0o700)
    done = run("login", "notes", "--config", config, BROWSER=str(browser))
    assert (done.returncode, done.stderr) == (0, "")
    assert "Logged in to notes" in done.stdout
    [token] = authority.access
    assert token not in done.stdout

    assert "revoked and deleted" in run_here("logout", "notes", "--config", config).stdout
    assert (authority.refresh, list((config_folder() / "logins").iterdir())) == ({}, [])
    assert "There was no login" in run_here("logout", "notes", "--config", config).stdout
    assert "Did you mean 'notes'?" in run_here("login", "note", "--config", config).stderr


async def test_logout_by_url_for_a_server_that_has_left_the_list(authority):
    login = await logged_in(authority.url)
    done = await asyncio.to_thread(run_here, "logout", authority.url)
    assert "revoked and deleted" in done.stdout
    assert (login.stamp(), authority.refresh) == (None, {})
    assert run_here("logout", "http://").stderr.startswith("mcp-router: url: should")


async def ready(client):
    await until(lambda: client.servers["notes"].state == "ready")


@pytest.mark.parametrize("transport", ["mcp", "sse"])
async def test_a_server_joins_after_a_login_and_leaves_after_a_logout(transport):
    with guarded_server(transport=transport) as authority:
        async with MultiSessionClient({"notes": {"url": authority.url}}) as client:
            router = ToolRouter(client, strategy="all")
            assert await names(router) == []
            assert "run `mcp-router login notes`" in client.servers["notes"].error

            login = await logged_in(authority.url)
            await ready(client)
            assert text(await router.call_tool("notes__granted", {})) == "read write"
            assert text(await router.call_tool("notes__blurt", {})).endswith("bad token ***")

            await login.log_out()
            refused = await router.call_tool("notes__granted", {})
            assert refused.is_error
            assert "run `mcp-router login notes`" in text(refused)
            await until(lambda: client.servers["notes"].state == "unavailable")

            await logged_in(authority.url)
            await ready(client)
            assert text(await router.call_tool("notes__granted", {})) == "read write"


@pytest.mark.parametrize("transport", ["mcp", "sse"])
async def test_a_new_login_gets_a_new_session_at_once(transport):
    with guarded_server(transport=transport) as authority:
        login = await logged_in(authority.url)
        async with routing({"notes": {"url": authority.url}}) as router:
            assert text(await router.call_tool("granted")) == "read write"
            await login.log_out()
            await logged_in(authority.url, oauth={"scopes": ["read"]})
            results = await asyncio.gather(*(router.call_tool("granted") for _ in range(3)))
            assert list(map(text, results)) == ["read"] * 3


async def test_two_entries_with_one_url_are_two_accounts(authority):
    work = await logged_in(authority.url, name="work", oauth={"scopes": ["read"]})
    home = await logged_in(authority.url, name="home")
    assert await granted(authority.url, work) == "read"
    assert await granted(authority.url, home) == "read write"
    await home.log_out()
    assert (home.stamp(), bool(work.stamp())) == (None, True)


async def test_a_login_from_when_a_url_had_one_folder_works_until_the_entry_has_its_own(authority):
    [folder] = (await logged_in(authority.url, oauth={"scopes": ["read"]})).folders()
    folder.rename(folder.with_name(sha256(authority.url.encode()).hexdigest()[:32]))
    authority.access.clear()
    assert await granted(authority.url, login_to(authority.url)) == "read"
    assert await granted(authority.url, await logged_in(authority.url)) == "read write"
    assert await granted(authority.url, login_to(authority.url, "other")) == "read"


@pytest.mark.parametrize("is_older", [False, True])
async def test_after_a_403_a_login_asks_for_the_old_scopes_and_the_new(authority, is_older):
    entry = {"oauth": {"scopes": ["write"]}}
    login = await logged_in(authority.url, **entry)
    if is_older:
        [folder] = login.folders()
        folder.rename(folder.with_name(folder.name.partition("-")[0]))
    with pytest.raises(LoginNeededError, match="needs more scopes"):
        await granted(authority.url, login)
    scopes = await granted(authority.url, await logged_in(authority.url, **entry))
    assert sorted(scopes.split()) == ["read", "write"]
    modes = {stat.S_IMODE(folder.stat().st_mode) for folder in login.folders()}
    assert sys.platform == "win32" or modes == {0o700}


def alter_metadata(monkeypatch, document, **changes):
    """Change what the servers publish at one of their well-known addresses."""
    send = httpx2.AsyncHTTPTransport.handle_async_request

    async def altered(transport, request):
        response = await send(transport, request)
        if document not in request.url.path or response.status_code != 200:
            return response
        published = json.loads(await response.aread()) | changes
        return httpx2.Response(200, json={k: v for k, v in published.items() if v is not None})

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", altered)


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"code_challenge_methods_supported": None}, "assumePkceSupport"),
        ({"issuer": "http://127.0.0.1:1"}, "skipIssuerMetadataValidation"),
    ],
)
async def test_an_entry_can_opt_in_to_a_providers_quirk(authority, monkeypatch, changes, key):
    alter_metadata(monkeypatch, "oauth-authorization-server", **changes)
    with pytest.raises(InputError, match=key):
        await logged_in(authority.url)
    login = await logged_in(authority.url, oauth={key: True})
    authority.access.clear()
    assert await granted(authority.url, login) == "read write"


async def test_a_registered_secret_goes_to_no_second_issuer(authority, monkeypatch):
    port = free_port()
    settings = {"clientId": "mine", "clientSecret": "hush-hush", "callbackPort": port}
    with guarded_server() as second:
        authority.clients["mine"] = second.clients["mine"] = OAuthClientInformationFull(
            client_id="mine",
            client_secret="hush-hush",
            redirect_uris=[f"http://localhost:{port}/callback"],
            scope="read write",
            token_endpoint_auth_method="client_secret_post",
        )
        login = await logged_in(authority.url, oauth=settings)
        published = second.url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")
        [issuer] = httpx2.get(published).json()["authorization_servers"]
        alter_metadata(monkeypatch, "protected-resource", authorization_servers=[issuer])
        with pytest.raises(InputError, match="its client belongs to"):
            await logged_in(authority.url, oauth=settings)
        await login.log_out()
        for name in ("notes", "renamed"):
            with pytest.raises(InputError, match="its client belongs to"):
                await logged_in(authority.url, name=name, oauth=settings)
        assert second.authorizations == 0
        await logged_in(authority.url, oauth=settings | {"issuer": issuer})
        assert second.authorizations == 1


@pytest.mark.skipif(sys.platform == "win32", reason="a POSIX shell")
async def test_a_headers_helper_signs_in_and_what_it_prints_is_secret(authority, write):
    await logged_in(authority.url, name="elsewhere")
    [token] = authority.access
    headers = write("notes", {"Authorization": f"Bearer {token}"})
    helpers = {
        "notes": f'cat "{headers.parent}/$CLAUDE_CODE_MCP_SERVER_NAME"',
        "failing": "echo hush-hush; exit 3",
        "garbled": "echo hush-hush",
    }
    servers = {name: {"url": authority.url, "headersHelper": one} for name, one in helpers.items()}
    async with MultiSessionClient(servers) as client:
        router = ToolRouter(client)
        assert text(await router.call_tool("granted")) == "read write"
        assert text(await router.call_tool("blurt")).endswith("bad token ***")
        assert [server.error for server in client.servers.values()] == [
            "its headersHelper exited with status 3",
            "its headersHelper should print a JSON object of names and values",
            "",
        ]


async def test_two_gateways_wait_out_a_slow_login_and_share_each_refresh(authority, write):
    servers = {"notes": {"url": authority.url}}
    config = write("servers.json", {"mcpServers": servers, "tool-router": {"start_timeout": 2}})
    flags = "--strategy", "all"
    async with gateway_process(config, *flags) as first, gateway_process(config, *flags) as second:
        with logging_in(config) as url:
            assert await names(first) == await names(second) == []
            await anyio.sleep(2.5)  # to outlast the start timeout
            visit(url)
        await until(lambda: names(first))
        await until(lambda: names(second))

        authority.refresh_delay = 0.3  # so that each asks while the other's refresh is under way
        for _ in range(3):
            authority.access.clear()
            calls = [each.call_tool("notes__granted") for each in (first, second) * 3]
            assert {text(result) for result in await asyncio.gather(*calls)} == {"read write"}
    assert (authority.authorizations, authority.refreshes, authority.stale_refreshes) == (1, 3, 0)
