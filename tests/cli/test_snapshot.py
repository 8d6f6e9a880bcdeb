from pathlib import Path

import pytest

from mcp_router import Catalog, InputError, select_tools
from mcp_router.files.snapshots import save_snapshot

from live import unruly
from support import ids, run


def test_snapshots_are_catalogs_and_a_failed_server_keeps_its_file(write):
    earlier = write("out/dead.json", {"tools": [{"name": "old"}]})
    servers = {"sums": unruly("paged"), "../Odd Name": unruly("+fax"), "dead": unruly("doomed")}
    result = run(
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
