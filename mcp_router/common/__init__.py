"""Errors, validation, limits and escaping: pure, and not about tools."""
