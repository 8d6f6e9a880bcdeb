"""A span for each selection and search, where OpenTelemetry is installed."""

from collections.abc import Iterator
from contextlib import contextmanager

try:
    from opentelemetry.trace import get_tracer
except ImportError:
    _tracer = None
else:
    _tracer = get_tracer("mcp_router")


@contextmanager
def traced(name: str, offered: int) -> Iterator[list[str]]:
    """Trace the block as a span. The block adds the chosen tools' names to the yielded list.

    Only those names and the number of tools offered are recorded. An error's message is left out,
    since it may quote the user's words.
    """
    chosen: list[str] = []
    if _tracer is None:
        yield chosen
        return
    with _tracer.start_as_current_span(
        f"mcp_router.{name}", record_exception=False, set_status_on_exception=False
    ) as span:
        yield chosen
        span.set_attributes({"mcp_router.offered": offered, "mcp_router.tools": chosen})
