"""The manual's examples for agents run as written, against the scripted APIs."""

import ast
import json
import re

import pytest

from mcp_router.turns.options import Options

from adapters.frameworks import PydanticAI
from support import ROOT
from vendors import TOOL_SEARCH

GUIDE = (ROOT / "docs" / "guides" / "your-own-agent.md").read_text(encoding="utf-8")
PAGE = (ROOT / "docs" / "reference" / "frameworks.md").read_text(encoding="utf-8")
CODE = re.compile(r"(?ms)^```python\n(.*?)^```$")
ONE_USER, _, MANY_USERS = GUIDE.partition("## One agent, many users")
PRELUDE, *EXAMPLES = CODE.findall(ONE_USER + PAGE)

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


@pytest.mark.anyio
async def test_neither_of_two_users_sees_or_runs_the_others_tool(api, capsys):
    [example] = CODE.findall(MANY_USERS)
    assert len(example.splitlines()) < 30
    refund, ship = ("refund_payment", {"order": 7}), ("ship_order", {"order": 8})
    api.script += [refund, "Refunded.", ship, "Shipped."]
    variables = {}
    await eval(compile(example, "guide", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), variables)
    assert capsys.readouterr().out == "Refunded.\nShipped.\n"
    assert "ship_order" not in json.dumps(api.requests[:2])
    assert "refund_payment" not in json.dumps(api.requests[2:])

    # The scripted API calls no tool that it was not shown, so a less obedient model tries both.
    chat = await PydanticAI().start(None)
    model, chat.agent = chat.agent.model, variables["agent"]
    for name, result in [("ann", "Refunded order 7."), ("bob", "Shipped order 8.")]:
        user = chat.as_user(name)
        with chat.agent.override(model=model):
            await user.say("Refund the payment, then ship the order.", refund, ship, "Done.")
        assert re.findall(r"\w+ed order \d\.", user.read) == [result]


def test_every_option_is_listed():
    listed = PAGE.partition("### Options")[2].partition("\n#")[0]
    starts = " ".join(re.findall(r"(?m)^- (`.*?)(?: \(|:)", listed))
    assert re.findall(r"\w+", starts) == list(Options.__annotations__)
