"""The manual's examples for agents run as written, against the scripted APIs."""

import ast
import json
import re

import pytest

from mcp_router.turns.options import Options

from support import ROOT
from vendors import TOOL_SEARCH

GUIDE = (ROOT / "docs" / "guides" / "your-own-agent.md").read_text(encoding="utf-8")
PAGE = (ROOT / "docs" / "reference" / "frameworks.md").read_text(encoding="utf-8")
PRELUDE, *EXAMPLES = re.findall(r"(?ms)^```python\n(.*?)^```$", GUIDE + PAGE)

QUERY = {"query": "post a message"}
FORECAST = ("get_forecast", {"city": "Oslo"})
FIRST_STEPS = {
    "pydantic-ai": [FORECAST],
    "LangChain": [FORECAST],
    "OpenAI Agents SDK": [FORECAST],
    "Anthropic Messages": [("mcp_find_tools", QUERY)],
    "OpenAI Responses": [(TOOL_SEARCH, QUERY)],
    "OpenAI Chat Completions": [],
}


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("steps", "example"), list(zip(FIRST_STEPS.values(), EXAMPLES, strict=True)), ids=FIRST_STEPS
)
async def test_an_example(steps, example, api, office, write, monkeypatch, capsys):
    monkeypatch.chdir(write("servers.json", {"mcpServers": {"office": office}}).parent)
    api.script += [*steps, ("office__post_message", {"text": "Rain."}), "Posted."]
    code = compile(PRELUDE + example, "frameworks.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    await eval(code, {})
    assert capsys.readouterr().out == "Posted.\n"
    assert "post_message is done" in json.dumps(api.requests[-1])
    loaded = [tool for tool in api.requests[-1]["tools"] if not tool.get("defer_loading")]
    assert "book_flight" not in json.dumps(loaded)


def test_every_option_is_listed():
    listed = PAGE.partition("### Options")[2].partition("\n#")[0]
    starts = " ".join(re.findall(r"(?m)^- (`.*?)(?: \(|:)", listed))
    assert re.findall(r"\w+", starts) == list(Options.__annotations__)
