from pathlib import Path

import pytest

from mcp_router import Catalog, InputError, select_tools
from mcp_router.files.snapshots import save_snapshot

from live import unruly
from support import ids, run_here


def test_snapshots_are_catalogs_and_a_failed_server_keeps_its_file(write):
    earlier = write("out/dead.json", {"tools": [{"name": "old"}]})
    servers = {"sums": unruly("paged"), "../Odd Name": unruly("+fax"), "dead": unruly("doomed")}
    result = run_here(
        "snapshot", "--config", write("mcp.json", {"mcpServers": servers}), "--out", earlier.parent
    )
    assert result.returncode == 1
    catalog = Catalog.load(earlier.parent)
    assert len(list(earlier.parent.iterdir())) == 3
    assert "dead/old" in catalog
    assert ids(select_tools("fax", catalog))[0] == "../Odd Name/fax"
    cost = sum(tool.tokens for tool in catalog if tool.server == "sums")
    table = " ".join(result.stdout.split())
    assert f"sums 8 {cost} saved" in table
    assert "dead - - unavailable" in table


def test_a_failed_write_leaves_the_earlier_file_whole(write, monkeypatch):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    earlier = write("out/s.json", "earlier")
    monkeypatch.setattr(Path, "replace", disk_full)
    with pytest.raises(InputError, match="No space left"):
        save_snapshot(earlier.parent, "s", [])
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]


def test_it_honours_the_files_exclusions_and_tells_of_a_server_that_has_left(write):
    gone = write("gone.json", {"tools": [{"name": "old"}]})
    section = {"exclude_tools": ["office/fax"], "lazy": True}
    listed = {"mcpServers": {"office": unruly("+fax", "+telex")}, "tool-router": section}
    result = run_here("snapshot", "--config", write("mcp.json", listed), "--out", gone.parent)
    assert result.returncode == 0
    catalog = Catalog.load(gone.with_name("office.json"))
    assert ("office/telex" in catalog, "office/fax" in catalog) == (True, False)
    [row] = [line for line in result.stdout.splitlines() if "no longer in the list" in line]
    assert row.startswith("gone")
    assert gone.exists()


def test_it_never_writes_over_the_list(write):
    config = write("mcp.json", {"mcpServers": {"mcp": unruly()}})
    before = config.read_bytes()
    result = run_here("snapshot", "--config", config, "--out", config.parent)
    assert (result.returncode, config.read_bytes()) == (2, before)
    assert "is a server list" in result.stderr


def test_select_does_not_answer_for_a_server_list_from_the_demo(write):
    config = write("mcp.json", {"mcpServers": {"office": unruly()}})
    result = run_here("select", "--config", config, "read a file")
    assert (result.returncode, result.stdout) == (2, "")
    assert "lists servers, but names no catalog" in result.stderr
    catalog = write("tools.json", [{"name": "read_file"}])
    assert (
        "read_file" in run_here("select", "--config", config, "--catalog", catalog, "read").stdout
    )
