import asyncio
import json
import stat

import pytest

from mcp_router import InputError
from mcp_router.common import names as meta
from mcp_router.files.usage import MAX_LOG_BYTES, Use, add_use, read_usage
from mcp_router.router import ToolRouter

from live import value
from support import run, run_here

pytestmark = pytest.mark.anyio

LINE = '{"query":"zorp é","relevant":["office/brew"]}'


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs" / "usage.jsonl"


@pytest.fixture
def learning(office_client, log):
    return lambda: ToolRouter(office_client, strategy="search", usage_log=log)


async def search(router, query):
    found = value(await router.call_tool(meta.SEARCH, {"query": query}))
    return [tool["name"] for tool in found["tools"]]


async def call(router, name, **args):
    return await router.call_tool(meta.EXECUTE, {"tool_name": name, "args": args})


def logged(log):
    return [tuple(json.loads(line).values()) for line in log.read_text("utf-8").splitlines()]


@pytest.mark.parametrize("query", ["I am falling asleep", "shred a letter", "so sleepy, " * 9])
async def test_a_miss_is_not_repeated_by_any_gateway(learning, query):
    router, other = learning(), learning()
    assert "office__brew" not in await search(router, query) + await search(other, query)
    await router.call_tool(meta.SEARCH, {"query": "", "server": "office"})
    await call(router, "brew")
    assert await search(router, query) == await search(other, query) == ["office__brew"]


async def test_one_line_for_each_search_that_led_to_a_success(learning, log):
    router = learning()
    await call(router, "brew")
    await search(router, "hotels in Lisbon")
    await search(router, "read a letter, then send one")
    await search(router, "book a room")
    await call(router, "shred_letter", refuse="jammed")
    assert not log.exists()
    await call(router, "read_letter")
    await call(router, "book_room", room="private")
    for name in ("send_letter", "read_letter", "brew"):
        await call(router, name, to="private")
    assert logged(log) == [
        ("book a room", ["office/book_room"]),
        ("read a letter, then send one", ["office/read_letter", "office/send_letter"]),
    ]
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


async def test_eval_scores_the_log_on_a_snapshot(learning, log, office, write, tmp_path):
    router = learning()
    await search(router, "brew coffee")
    await router.call_tool(meta.GET_SCHEMA, {"tool_name": "book_room"})
    await call(router, "office__book_room", room="R")
    config = write("servers.json", {"mcpServers": {"office": office}})
    assert run("snapshot", "--config", config, "--out", tmp_path / "saved").returncode == 0
    scored = run_here("eval", "--catalog", tmp_path / "saved", "--queries", log)
    assert (scored.returncode, "needed  office/book_room" in scored.stdout) == (0, True)


async def test_gateways_that_write_at_once_lose_nothing(learning, log):
    routers = [learning() for _ in range(8)]
    for number, router in enumerate(routers):
        await search(router, f"coffee {number}")
    await asyncio.gather(*(call(router, "brew") for router in routers))
    assert sorted(logged(log)) == [(f"coffee {n}", ["office/brew"]) for n in range(8)]


async def test_a_log_that_cannot_be_written_fails_no_call(learning, log, caplog):
    router = learning()
    log.mkdir(parents=True)
    assert await search(router, "coffee") == ["office__brew"]
    assert value(await call(router, "brew"))["tool"] == "brew"
    assert "is not a usage log" in caplog.text


@pytest.mark.parametrize("torn", ['{"qu', '{"query":"cut', '{"query":"cut","relevant":["a"]'])
def test_a_torn_line_loses_only_itself(write, torn):
    file = write("usage.jsonl", f"{LINE}\n{torn}")
    assert read_usage(file) == {"office/brew": ("zorp é",)}
    add_use(file, Use(query="next", relevant=["a"]))
    assert logged(file) == [("zorp é", ["office/brew"]), ("next", ["a"])]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_that_was_edited_by_hand_keeps_its_lines(write, encoding):
    file = write("usage.jsonl", f"// mine\r\n\r\n{LINE[:-1]},}},\r\n".encode(encoding))
    add_use(file, Use(query="next", relevant=["a"]))
    assert read_usage(file) == {"office/brew": ("zorp é",), "a": ("next",)}
    assert file.read_text("utf-8").startswith("// mine\n")


@pytest.mark.parametrize("content", ['{\n "mcpServers": {}\n}', f"[\n{LINE}\n]", "notes"])
def test_some_other_file_is_refused_and_left_alone(write, content):
    file = write("other.json", content)
    with pytest.raises(InputError, match="is not a usage log"):
        add_use(file, Use(query="next", relevant=["a"]))
    assert file.read_text("utf-8") == content


def test_the_oldest_lines_go_and_the_latest_word_on_a_query_counts(write):
    old = "".join(Use(query=f"q{n:099}", relevant=["a"]).line() + "\n" for n in range(9_000))
    file = write("usage.jsonl", old)
    add_use(file, Use(query=f"Q{8_999:099}", relevant=["b"]))
    assert MAX_LOG_BYTES - 200 < file.stat().st_size <= MAX_LOG_BYTES
    assert len(logged(file)) < 9_000
    assert read_usage(file) == {
        "a": tuple(f"q{8_998 - n:099}" for n in range(len(logged(file)) - 2)),
        "b": (f"Q{8_999:099}",),
    }
