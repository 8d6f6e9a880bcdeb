import os

import pytest

from mcp_router import InputError
from mcp_router.files.storage import config_folder, write_whole


def test_a_user_without_a_home_has_no_stored_files(monkeypatch):
    pwd = pytest.importorskip("pwd")
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.delenv("XDG_CONFIG_HOME")
    monkeypatch.delenv("HOME", raising=False)
    assert not config_folder().exists()


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(write, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    file = write("a.json", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"a\.json: cannot be written: No space"):
        write_whole(file, b"new")
    assert (file.read_text(), list(file.parent.iterdir())) == ("old", [file])
