"""Moved to `files/settings.py`."""

from mcp_router.files.settings import Settings, read_settings

__all__ = ["Settings", "read_settings"]
