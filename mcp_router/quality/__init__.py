"""How well a catalog can be searched: `eval` scores it, and `check` finds its weak tools."""
