import pkgutil
import tomllib
from importlib.metadata import version

import pytest

from mcp_router import InputError
from mcp_router.cell import Cell, manifest
from mcp_router.cell.standalone import StandaloneHost

from support import OFFICE, ROOT


@pytest.fixture
def load(write):
    def load(section):
        host = StandaloneHost(write("config.jsonc", {"other": {"x": 1}, "mcp-router": section}))
        return host, Cell(host)

    return load


def test_the_cell_registers_what_its_manifest_says():
    declared = tomllib.loads((ROOT / "cell.toml").read_text(encoding="utf-8"))
    host = StandaloneHost(None)
    pkgutil.resolve_name(declared["entry"])(host).start()
    assert (host.registration.tool_name, host.registration.command_name) == (
        "mcp_select",
        "mcp-router",
    )
    assert host.registration.help_page.read_text(encoding="utf-8").startswith("# mcp-router")
    assert "mcp_select" in host.registration.hint
    assert "\n" not in host.registration.hint
    assert version("mcp-router-cell") == declared["version"] == manifest.VERSION


def test_start_and_stop_can_be_repeated(load):
    host, cell = load(None)
    for _ in range(2):
        cell.start()
        cell.start()
        assert (cell.state, bool(host.registration)) == ("running", True)
        cell.stop()
        cell.stop()
        assert (cell.state, host.registration) == ("stopped", None)


def test_disabled_registers_nothing(load):
    host, cell = load({"enabled": False, "catalog": ["not read.json"]})
    cell.start()
    assert (cell.state, host.registration) == ("disabled", None)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        *(
            (
                {"min_relevance": bad},
                f"min_relevance: should be a number from 0.0 to 1.0 (got {bad!r})",
            )
            for bad in (2, -0.1, "warm", float("nan"), True, "0,15")
        ),
        ({"max_tools": 0}, "max_tools: should be a whole number, 1 or more (got 0)"),
        ({"enabled": "maybe"}, "enabled: should be true or false"),
        ({"min_relevence": None}, "'min_relevence' is unknown. Did you mean 'min_relevance'?"),
        ({"aliases": ["deal"]}, "aliases: should be an object"),
        ({"catalog": ["gone.json"]}, "gone.json: cannot be read"),
        ([], "mcp-router: should be an object"),
    ],
)
def test_a_bad_setting_refuses_the_start(load, section, message):
    host, cell = load(section)
    with pytest.raises(InputError):
        cell.start()
    assert (cell.state, host.registration) == ("refused", None)
    assert message in cell.cause


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"mcp_router": {"enabled": False}}, "Did you mean 'mcp-router'"),
        ({"max_tools": 2}, 'belongs inside a "mcp-router" section'),
    ],
)
def test_settings_in_the_wrong_place_are_not_ignored(write, document, message):
    with pytest.raises(InputError, match=message):
        Cell(StandaloneHost(write("config.json", document))).start()


def test_a_host_that_fails_halfway_is_left_clean():
    class Faulty(StandaloneHost):
        def register(self, registration):
            super().register(registration)
            raise RuntimeError("no room")

    cell = Cell(host := Faulty(None))
    with pytest.raises(RuntimeError):
        cell.start()
    assert (cell.state, host.registration) == ("refused", None)


def test_the_command_alone_shows_the_settings_in_force(load):
    host, cell = load({"min_relevance": "0.25", "max_tools": "3", "budget_tokens": None})
    cell.start()
    reply = " ".join(host.registration.run_command(" ").split())
    assert "max_tools 3 budget_tokens 800 min_relevance 0.25" in reply
    assert "the demo catalog (7 tools)" in reply


def test_the_command_shows_ranking_budget_and_rejections(load):
    host, cell = load({"max_tools": 2})
    cell.start()
    reply = host.registration.run_command("read a local file, then search GitHub issues")
    for part in ("1. filesystem_read", "2. github_search", "200 of 800 tokens", "low_relevance ("):
        assert part in reply


def test_the_command_uses_and_names_a_catalog_relative_to_the_config(load, write):
    path = write("tools/office.json", OFFICE)
    host, cell = load({"catalog": "tools"})
    cell.start()
    reply = host.registration.run_command("send an email")
    assert f"{path.parent} ({len(OFFICE)} tools)" in reply
    assert "1. mail/send_email" in reply


def test_a_tools_text_stays_text_in_the_reply(load, write):
    write(
        "t.json", [{"id": "read\x1b[2J\n# file", "fallback_id": "\x9b0m"}, {"id": "\x1b]0;x\x07"}]
    )
    host, cell = load({"catalog": ["t.json"]})
    cell.start()
    reply = host.registration.run_command("read \x1b file")
    assert r"1. read\x1b[2J\n# file" in reply
    assert all(line.isprintable() for line in reply.split("\n"))
