"""Words, their stems and their relatives. Nothing here knows of a catalog."""
