"""Against the real Hermes, which pins its own dependencies: `.ci/run` gives it a venv."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

pytestmark = pytest.mark.skipif(
    not find_spec("hermes_cli") and not os.environ.get("MCP_ROUTER_HERMES"),
    reason="needs hermes-agent, in a venv of its own",
)

# Hermes reads its home and loads its plugins once, so each test is a process.
PRELUDE = """
import json, sys
import model_tools
from hermes_cli import plugins
from tools.registry import registry

plugins.discover_plugins()
manager = plugins.get_plugin_manager()

def call(name, /, **arguments):
    return json.loads(model_tools.handle_function_call(name, arguments))

def offered():
    return [
        registry.get_entry("mcp_select") is not None,
        plugins.get_plugin_command_handler("mcp-router") is not None,
        manager.find_plugin_skill("mcp-router:help") is not None,
        any("mcp_select" in str(hint) for hint in plugins.invoke_hook("pre_llm_call")),
    ]
"""


@pytest.fixture
def hermes(write):
    def hermes(expression, section=None, setup="", **config):
        config |= {"plugins": {"enabled": ["mcp-router"]}, "mcp-router": section}
        config["security"] = {"allow_lazy_installs": False}  # or Hermes runs pip for its tools
        home = write("home/config.yaml", config).parent  # JSON is YAML
        code = f"{PRELUDE}\n{setup}\nprint(json.dumps({expression}))"
        environment = os.environ | {"HERMES_HOME": str(home)}
        output = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=home)
        return json.loads(output.splitlines()[-1])

    return hermes


def test_the_tool_the_command_and_the_help_work(hermes):
    offered, listed, own, bad, reply, page = hermes(
        """[
            offered(),
            [t["function"]["name"] for t in model_tools.get_tool_definitions(quiet_mode=True)],
            call("mcp_select", query="read a text file", budget_tokens=5000),
            call("mcp_select", query="x", max_tool=1),
            plugins.get_plugin_command_handler("mcp-router")("search GitHub issues"),
            call("skill_view", name="mcp-router:help"),
        ]""",
        {"max_tools": 1},
    )
    assert offered == [True] * 4
    assert "mcp_select" in listed
    [choice] = own["selected"]
    assert choice["id"] == "read_file"
    assert "path" in choice["input_schema"]["properties"]
    assert "Did you mean 'max_tools'?" in bad["error"]
    assert "1. github_search" in reply
    assert "# mcp-router" in page["content"]


def test_a_toolset_that_hermes_turns_off_is_not_chosen_from(hermes):
    answer = hermes('call("mcp_select", query="read_file")', agent={"disabled_toolsets": ["file"]})
    assert "read_file" not in [tool["id"] for tool in answer["selected"] + answer["rejected"]]


PLATFORMS = """
from concurrent.futures import ThreadPoolExecutor
from hermes_cli.tools_config import _get_platform_tools

def in_thread(work, *args):
    with ThreadPoolExecutor() as pool:
        return pool.submit(work, *args).result()

def considered(session="unknown"):
    everything = dict(query="read_file", max_tools=1000, budget_tokens=10**6, min_relevance=0)
    said = model_tools.handle_function_call("mcp_select", everything, session_id=session)
    answer = json.loads(said)
    return sorted(tool["id"] for tool in answer["selected"] + answer["rejected"])

def turn(platform, session="s", others=()):
    plugins.invoke_hook("pre_llm_call", platform=platform, session_id=session)
    for other in others:
        in_thread(turn, other, "another")
    return in_thread(considered, session)

def delegated(platform):
    turn(platform)
    plugins.invoke_hook("subagent_start", parent_session_id="s", child_session_id="child")
    return in_thread(turn, "subagent", "child")

def given(platform):
    from hermes_cli.config import load_config
    toolsets = sorted(_get_platform_tools(load_config(), platform))
    tools = model_tools.get_tool_definitions(toolsets, quiet_mode=True)
    return sorted({tool["function"]["name"] for tool in tools} - {"mcp_select"})
"""


def test_each_platform_chooses_among_its_own_toolsets(hermes):
    found = hermes(
        """{
            "given": [given("cli"), given("telegram"), given("slack")],
            "considered": [considered(), turn("telegram", others=["cli"]), turn("slack")],
            "tui": turn("tui"),
            "subagent": delegated("telegram"),
        }""",
        setup=PLATFORMS,
        platform_toolsets={"cli": ["file"], "telegram": ["terminal"]},
    )
    cli, telegram, slack = found["considered"]
    assert found["considered"] == found["given"]
    assert [{"read_file", "terminal"} & set(names) for names in (cli, telegram, slack)] == [
        {"read_file"},
        {"terminal"},
        {"read_file", "terminal"},
    ]
    assert (found["tui"], found["subagent"]) == (cli, telegram)


def test_a_turn_begins_with_the_tools_that_its_message_needs_on_its_platform(hermes):
    setup = """
def begin(platform, message, *history):
    history = [*history, {"role": "user", "content": message}]
    given = dict(platform=platform, session_id=platform, conversation_history=history)
    [context] = plugins.invoke_hook("pre_llm_call", user_message=message, **given)
    return context
offer = {"role": "assistant", "content": "Shall I read the file notes.txt?"}
"""
    asked, agreed, elsewhere, thanked = hermes(
        """[
            begin("cli", "read notes.txt"),
            begin("cli", "yes please", offer),
            begin("telegram", "read notes.txt"),
            begin("cli", "thanks"),
        ]""",
        setup=setup,
        platform_toolsets={"cli": ["file"], "telegram": ["terminal"]},
    )
    assert "\nread_file(path" in asked
    assert "\nread_file(path" in agreed
    assert "read_file" not in elsewhere
    assert ("mcp_select" in thanked, "Suggested" in thanked) == (True, False)


def test_a_refused_start_registers_nothing_and_hermes_says_why(hermes):
    offered, listed = hermes("[offered(), manager.list_plugins()]", {"min_relevance": 2})
    assert offered == [False] * 4
    [plugin] = [plugin for plugin in listed if plugin["name"] == "mcp-router"]
    assert "min_relevance" in plugin["error"]


def test_stop_is_complete(hermes):
    setup = """
from mcp_router.cell import Cell
from mcp_router.cell import hermes
manager._hooks.clear()
context = plugins.PluginContext(plugins.PluginManifest(name="mcp-router"), manager)
cell = Cell(hermes.HermesHost(context))
"""
    states = hermes("[step() or offered() for step in (cell.start, cell.stop) * 2]", setup=setup)
    assert states == [[True] * 4, [False] * 4] * 2


def test_disabled_registers_nothing_and_the_sdk_is_not_imported(hermes):
    found = hermes("[offered(), 'mcp' in sys.modules]", {"enabled": False})
    assert found == [[False] * 4, False]
