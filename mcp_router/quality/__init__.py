"""Measuring and improving how well a catalog can be searched: `eval`, `check` and `teach`."""
