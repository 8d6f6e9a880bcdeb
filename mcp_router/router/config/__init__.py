"""Server lists in their clients' dialects, and the router's options."""
