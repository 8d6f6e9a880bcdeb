"""The waits and retry intervals of the client and the gateway, which users cannot configure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Timings:
    """Durations in seconds. Tests shorten them by replacing `Pool.timings`."""

    # Starting.
    straggler: float = 5.0
    """How long to wait for the other servers once the first is ready.

    Work then begins, so that one slow server cannot hold up the rest. Slow servers join later.
    """
    stdio_probe: float = 1.0
    """How long to wait for an answer to `server/discover` before trying the older handshake.

    Some older servers never answer the probe. A short wait does a slow new server no harm: the SDK
    probes again if the handshake is refused.
    """
    http_probe: float = 3.0
    """The same wait over HTTP, where the network adds its own delay."""
    first_retry: float = 0.5
    """The delay before a failed server is restarted. It doubles with each further failure."""
    slowest_retry: float = 30.0
    """The limit of that doubling."""
    reconnect: float = 10.0
    """How long a call waits for a server that is down. The call triggers a restart at once."""
    poll: float = 0.5
    """How often to check for a changed config, a new login or an idle server."""

    # Listing.
    relist_pause: float = 0.1
    """The pause before listing again, since a server may announce a change with every listing."""
    relist_retry: float = 5.0
    """The delay before a failed listing is tried again."""
    resubscribe: float = 5.0
    """The delay before a lost subscription to a server's changes is opened again."""
    extras: float = 2.0
    """How long prompts and resources may hold up a server's tools."""
    refresh: float = 5.0
    """How long a client that asks for prompts or resources waits for a fresh list."""
    listing_age: float = 86_400
    """The age at which a saved listing is checked, by starting its server despite `lazy`."""

    # Questions from servers. `calls.py` explains how they are routed.
    doubt: float = 5.0
    """How long a question that may belong to several clients waits before it is refused."""
    late_question: float = 1.0
    """How long after a call is answered the server may still ask a question about it."""
    linger: float = 30.0
    """The same for a call that was cancelled or timed out, which the server may still be running.
    """
    parked: float = 600.0
    """How long the gateway keeps a call open for its client to return with an answer.

    The open call lives in this process, so the answer must reach the same replica.
    """

    # The gateway.
    greeting: float = 3.0
    """How long a client's handshake waits for the servers, so that the reply can describe them."""
