"""Logging what each request saved. No line holds a word of the conversation."""

import logging

from mcp_router.common.text import counted, inert, shortened
from mcp_router.proxy.routing import Route

logger = logging.getLogger(__name__)


class Savings:
    """Logs a line for each request, and keeps the totals."""

    def __init__(self) -> None:
        self._requests = self._searches = self._tokens = 0

    def note(self, route: Route | None) -> None:
        """Count one request. A `route` of None means that it was passed on untouched."""
        self._requests += 1
        if route is None:
            logger.info("passed on untouched")
            return
        sent, shown, tokens = route.sizes()
        self._searches += len(route.searches)
        self._tokens += tokens
        line = f"{counted(sent, 'tool')} -> {shown}, about {_rounded(tokens)} tokens saved"
        for names in route.searches:
            line += f"; a search found {shortened(', '.join(names), 120) or 'nothing'}"
        logger.info("%s", inert(line))

    def totals(self) -> str:
        """One line on all the requests so far."""
        requests = counted(self._requests, "request")
        searches = "1 search" if self._searches == 1 else f"{self._searches} searches"
        return f"In total: {requests}, {searches}, about {_rounded(self._tokens)} tokens saved."


def _rounded(tokens: int) -> str:
    """The count to three significant digits, since it is an estimate."""
    return f"{round(tokens, 3 - len(str(tokens))):,}"
