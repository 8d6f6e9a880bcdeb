"""Every wait of the live half that is not the user's to set, in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Timings:
    """A client's, and its gateway's. A test replaces `Pool.timings`."""

    # Starting.
    straggler: float = 5.0
    """Once a server is ready, how long the rest have before work begins. They join later."""
    stdio_probe: float = 1.0
    http_probe: float = 3.0
    """A probe that is only late does no harm: the SDK returns to it if the handshake is refused."""
    first_retry: float = 0.5
    slowest_retry: float = 30.0
    reconnect: float = 10.0
    """How long a call waits for a server that is down."""
    poll: float = 0.5
    """How often a file is looked at: the config, and the marker of a login."""

    # Listing.
    relist_pause: float = 0.1
    """A server may announce a change with every listing."""
    relist_retry: float = 5.0
    resubscribe: float = 5.0
    extras: float = 2.0
    """How long prompts and resources may hold up a server's tools."""
    refresh: float = 5.0
    """How long a client waits for those lists when it asks for them."""
    listing_age: float = 86_400
    """After this, a lazy client starts a server to check its saved listing."""

    # Questions.
    doubt: float = 5.0
    """How long a question waits for it to become clear whose it is."""
    late_question: float = 1.0
    """How long after its answer a call may still be the one that asks."""
    linger: float = 30.0
    """The same for a call that we gave up, with which the server may go on."""
    parked: float = 600.0
    """How long a call waits for its client to come back with an answer."""

    # The gateway.
    greeting: float = 3.0
    """How long a handshake waits to learn what the servers are for."""
