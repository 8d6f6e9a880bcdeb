"""Errors, validation, limits, names, caches and text escaping that every layer shares."""
