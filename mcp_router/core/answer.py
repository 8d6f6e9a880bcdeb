"""The answer to a call."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Cause = Literal[
    "duplicate_input",
    "out_of_scope",
    "disabled",
    "already_failed",
    "missing_permissions",
    "forbidden_permissions",
    "low_relevance",
    "max_tools",
    "budget",
]
AbstainReason = Literal["no_candidate", "no_fallback", "fallback_disabled"]

_REJECTIONS_IN_REPR = 3


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Choice(_Value):
    """A selected tool. `matched` maps the query's words to the tool's words that they met."""

    id: str
    name: str = Field(repr=False)
    server: str = Field(repr=False)
    score: float
    tokens: int
    reasons: tuple[str, ...] = Field(repr=False)
    matched: dict[str, str]
    permissions: tuple[str, ...] = Field(repr=False)
    max_calls: int = Field(repr=False)
    # Only for a caller that did not pass the catalog, and so has not seen them.
    description: str | None = Field(default=None, repr=False)
    input_schema: dict[str, Any] | None = Field(default=None, repr=False)


class Rejection(_Value):
    """A tool that was not selected, and the first cause that applies."""

    id: str
    reason: Cause


class Fallback(_Value):
    """The tool to turn to if the best one fails."""

    id: str
    reasons: tuple[str, ...]


class Selection(_Value):
    """The tools kept, best first, and the tools rejected, nearest miss first."""

    decision: Literal["select", "fallback", "abstain"]
    selected: tuple[Choice, ...]
    fallback: Fallback | None
    total_tokens: int
    reasons: tuple[str, ...]
    abstain_reason: AbstainReason | None = None
    rejected: tuple[Rejection, ...] = ()
    rejected_counts: dict[Cause, int] | None = None

    def to_dict(self) -> dict[str, Any]:
        """The answer as JSON values, without the members that do not apply."""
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
