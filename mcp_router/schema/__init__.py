"""A tool's JSON Schema, however odd. `structure` reads one, and the other modules build on it."""
