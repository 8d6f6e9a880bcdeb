"""What the cell is loaded into. Each host imports only what it needs, so none is imported here."""
