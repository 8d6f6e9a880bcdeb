"""The public types of a selection's result: `Selection` and its parts.

The classes' docstrings are also the descriptions in `mcp_select`'s output schema.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Cause = Literal[
    "duplicate_input",
    "out_of_scope",
    "disabled",
    "already_failed",
    "not_granted",
    "missing_permissions",
    "forbidden_permissions",
    "low_relevance",
    "max_tools",
    "budget",
    "other_job",
]
Decision = Literal["select", "fallback", "abstain"]
AbstainReason = Literal["no_candidate", "no_fallback", "fallback_disabled"]

_REJECTIONS_IN_REPR = 3


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Choice(Value):
    """A selected tool.

    Attributes:
        id: The tool's id.
        name: Its name on its server.
        server: Its server, or "".
        score: From 0 to 1. It orders the tools, and `explain` shows its parts.
        relevance: From 0 to 1. A tool under `min_relevance` is rejected.
        tokens: What it costs. This counts against `budget_tokens`.
        reasons: Its figures as text, such as `relevance=0.87`; `pinned` if it is; and
            `look_up_for:ID` if it is there to find an id that another tool requires.
        matched: The query's words, each with the tool's word that it met. A word that the tool has
            only in an example ends in " (example)".
        permissions: What the tool declares.
        max_calls: The tool's own limit, for the caller to enforce.
        signature: The tool as one line. Only with `detail="signature"`.
        description: Only from `mcp_select`, for a caller that did not pass the tools.
        input_schema: Given in the same case as `description`.

    >>> from mcp_router import select_tools
    >>> [choice] = select_tools("send a mail", [{"name": "send_email"}]).selected
    >>> choice.id, choice.matched
    ('send_email', {'send': 'send', 'mail': 'email'})
    """

    id: str
    name: str = Field(repr=False)
    server: str = Field(repr=False)
    score: float
    relevance: float = Field(default=0.0, repr=False)
    tokens: int
    reasons: tuple[str, ...] = Field(repr=False)
    matched: dict[str, str]
    permissions: tuple[str, ...] = Field(repr=False)
    max_calls: int = Field(repr=False)
    signature: str | None = Field(default=None, repr=False)
    description: str | None = Field(default=None, repr=False)
    input_schema: dict[str, Any] | None = Field(default=None, repr=False)


class Rejection(Value):
    """A tool that was not selected.

    Attributes:
        id: The tool's id.
        reason: The first cause that applies.

    >>> from mcp_router import select_tools
    >>> select_tools("send a mail", [{"name": "send_email", "enabled": False}]).rejected
    (Rejection(id='send_email', reason='disabled'),)
    """

    id: str
    reason: Cause


class Fallback(Value):
    """The tool to turn to if the best one fails.

    Attributes:
        id: The tool's id.
        reasons: One of `declared_fallback`, `next_best` and `not_in_catalog`.

    >>> from mcp_router import select_tools
    >>> select_tools("grep", [{"name": "grep", "fallback_id": "shell"}, {"name": "shell"}]).fallback
    Fallback(id='shell', reasons=('declared_fallback',))
    """

    id: str
    reasons: tuple[str, ...]


class Selection(Value):
    """The answer to a call.

    Attributes:
        decision: `select`, `abstain`, or `fallback` where it replaces a failed tool.
        selected: The tools kept: the pinned ones, and then the best first.
        fallback: What to turn to if the best tool fails, or None.
        total_tokens: What the selected tools cost.
        reasons: Why the answer is what it is, such as `best_match` or `unmatched:hotel`.
        abstain_reason: On an abstention, `no_candidate`, `no_fallback` or `fallback_disabled`.
        rejected: Every other tool, nearest miss first. Empty with `omit_rejected`.
        rejected_counts: Tools by cause. Only from `mcp_select`, which cuts `rejected` short for a
            caller that did not pass the tools.

    >>> from mcp_router import select_tools
    >>> answer = select_tools("book a hotel", [{"name": "send_email"}])
    >>> answer.decision, answer.reasons
    ('abstain', ('unmatched:book,hotel', 'no_candidate'))
    """

    decision: Decision
    selected: tuple[Choice, ...]
    fallback: Fallback | None
    total_tokens: int
    reasons: tuple[str, ...]
    abstain_reason: AbstainReason | None = None
    rejected: tuple[Rejection, ...] = ()
    rejected_counts: dict[Cause, int] | None = None

    def to_dict(self) -> dict[str, Any]:
        """The answer as `mcp_select` gives it.

        Returns:
            JSON values, without the members that do not apply.

        >>> from mcp_router import select_tools
        >>> list(select_tools("grep", [{"name": "grep"}], omit_rejected=True).to_dict())
        ['decision', 'selected', 'fallback', 'total_tokens', 'reasons']
        """
        return self.model_dump(mode="json", exclude_unset=True)

    def __repr_args__(self) -> list[tuple[str | None, Any]]:
        # A REPL would otherwise print a rejection for every tool of the catalog.
        shown: list[tuple[str | None, Any]] = []
        for name, value in self:
            if name == "rejected" and len(value) > _REJECTIONS_IN_REPR:
                shown.append((name, (*value[:_REJECTIONS_IN_REPR], ...)))
            elif name in self.model_fields_set:
                shown.append((name, value))
        return shown
