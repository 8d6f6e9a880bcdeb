"""The members of a call. Their descriptions are what a model reads in the tool's schema."""

from pydantic import Field

from mcp_router.common.limits import MAX_QUERY_CHARACTERS
from mcp_router.common.validation import Ceiling, Names, Share, Written

DEFAULT_MAX_TOOLS = 8
DEFAULT_BUDGET_TOKENS = 800
DEFAULT_MIN_RELEVANCE = 0.15


class Preferences(Written):
    """The members that a config can set too."""

    max_tools: Ceiling = Field(DEFAULT_MAX_TOOLS, description="Most tools to keep.")
    budget_tokens: Ceiling = Field(DEFAULT_BUDGET_TOKENS, description="Most tokens they may cost.")
    min_relevance: Share = Field(DEFAULT_MIN_RELEVANCE, description="Relevance floor.")
    omit_rejected: bool = Field(False, description="Leave out the rejected tools.")
    extra_stopwords: Names = Field((), description="Query words to ignore.")
    aliases: dict[str, Names] = Field(default_factory=dict, description="Word to like words.")


class Call(Preferences):
    """Everything that a selection depends on, but the tools."""

    query: str = Field(max_length=MAX_QUERY_CHARACTERS, description="What you are about to do.")
    required_permissions: Names = Field((), description="Keep only tools with all of these.")
    forbidden_permissions: Names = Field((), description="Reject tools with any of these.")
    failed_tool_id: str = Field("", description="A tool that failed: get one replacement.")
    no_fallback: bool = Field(False, description="No fallback preview or replacement.")
    scope: str = Field("default", description="Only tools of this scope compete.")
