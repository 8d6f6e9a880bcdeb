"""An agent in each real framework, with a scripted model, behind one interface."""

import asyncio
from contextvars import ContextVar
from copy import copy
from itertools import count

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.function import FunctionModel

from mcp_router.adapters import langchain, openai_agents
from mcp_router.adapters.pydantic_ai import RouterToolset, ToolSelection

SEARCH = "search"  # as a step's name: the framework's search tool, given a query
CALL_IDS = (f"call_{number}" for number in count())

# An agent has one model, which must know whose script to follow when two users run at once.
_speaking = ContextVar("speaking")


def get_forecast(city: str = "") -> str:
    """Get the weather forecast for a city."""
    return f"rain in {city}"


def send_email(to: str = "") -> str:
    """Send an email."""
    return "sent"


def resize_image(width: int = 0) -> str:
    """Resize an image."""
    return "resized"


FUNCTIONS = [get_forecast, send_email, resize_image]


class Framework:
    """One agent. A step of its model is the text to answer with, or a call's name and arguments."""

    search = "mcp_find_tools"
    user = None

    def __init__(self):
        self.steps, self.requests, self.read = [], [], ""

    def as_user(self, user):
        """The same agent, run with `user` as its context, and with a script of its own."""
        chat = copy(self)
        chat.user, chat.steps, chat.requests, chat.read = user, [], [], ""
        return chat

    @staticmethod
    def user_in(context):
        return context.context

    async def say(self, text, *steps, after=()):
        """The conversation, after one more user message."""
        self.steps += steps or ["Done."]
        token = _speaking.set(self)
        try:
            return await self.run(text, list(after))
        finally:
            _speaking.reset(token)

    def answer(self, names):
        chat = _speaking.get(self)
        chat.requests.append(names)
        return chat.steps.pop(0)

    def note(self, results):
        """Keep what the model is told by its tools and by the framework, in its latest request."""
        _speaking.get(self).read = "\n".join(map(str, results))

    @property
    def shown(self):
        search, *names = self.requests[-1]
        assert search == self.search
        return names

    @property
    def ever_shown(self):
        return {name for names in self.requests for name in names}


class PydanticAI(Framework):
    search = "search_tools"

    @staticmethod
    def user_in(context):
        return context.deps

    @staticmethod
    def tool(function, metadata):
        return pydantic_ai.Tool(function, metadata=metadata)

    async def start(self, router, functions=FUNCTIONS, **options):
        def model(messages, info):
            parts = [part for each in messages if each.kind == "request" for part in each.parts]
            self.note(getattr(part, "content", part) for part in parts)
            step = self.answer([tool.name for tool in info.function_tools])
            if isinstance(step, str):
                return pydantic_ai.ModelResponse([pydantic_ai.TextPart(step)])
            call = (self.search, {"queries": [step[1]]}) if step[0] == SEARCH else step
            return pydantic_ai.ModelResponse([pydantic_ai.ToolCallPart(*call)])

        self.agent = pydantic_ai.Agent(
            FunctionModel(model),
            tools=functions,
            toolsets=[RouterToolset(router)] if router else [],
            capabilities=[ToolSelection(**options)],
            retries=5,
        )
        return self

    async def run(self, text, messages):
        result = await self.agent.run(text, message_history=messages, deps=self.user)
        return ModelMessagesTypeAdapter.validate_json(result.all_messages_json())


class LangChain(Framework):
    @staticmethod
    def tool(function, metadata):
        return StructuredTool.from_function(function, metadata=metadata)

    async def start(self, router, functions=FUNCTIONS, outer=(), extra=(), **options):
        class Model(GenericFakeChatModel):
            def bind_tools(model, tools, **_):
                step = self.answer([getattr(tool, "name", tool) for tool in tools])
                if not isinstance(step, str):
                    name, args = (self.search, {"query": step[1]}) if step[0] == SEARCH else step
                    step = AIMessage(
                        "", tool_calls=[{"id": next(CALL_IDS), "name": name, "args": args}]
                    )
                return Model(messages=iter([step]))

            def _generate(model, messages, *args, **kwargs):
                self.last_read = messages[-1].text
                self.note(message.text for message in messages if message.type == "tool")
                return super()._generate(messages, *args, **kwargs)

        tools = [*functions, *(await langchain.tools(router) if router else []), *extra]
        middleware = [*outer, langchain.ToolSelection(**options)]
        self.agent = create_agent(Model(messages=iter([])), tools, middleware=middleware)
        return self

    async def run(self, text, messages):
        state = {"messages": [*messages, ("user", text)]}
        return (await self.agent.ainvoke(state, context=self.user))["messages"]


class SyncLangChain(LangChain):
    """It cannot call live tools, which are async."""

    async def run(self, text, messages):
        state = {"messages": [*messages, ("user", text)]}
        return (await asyncio.to_thread(self.agent.invoke, state, context=self.user))["messages"]


class AgentsSDK(Framework):
    async def start(self, router, functions=FUNCTIONS, **options):
        def respond(call):
            self.note(item["output"] for item in call.input if "output" in item)
            step = self.answer([tool.name for tool in call.tools])
            if isinstance(step, str):
                return [assistant_message(step, item_id=next(CALL_IDS))]
            call = (self.search, {"query": step[1]}) if step[0] == SEARCH else step
            return [function_call(*call, call_id=next(CALL_IDS))]

        live = await openai_agents.tools(router) if router else []
        self.agent = openai_agents.SelectingAgent(
            name="assistant",
            model=ScriptedModel([{"responder": respond}] * 50),
            tools=[*map(agents.function_tool, functions), *live],
            selection=options,
        )
        return self

    async def run(self, text, items):
        asked = [*items, {"role": "user", "content": text}]
        config = agents.RunConfig(tool_not_found_behavior="return_error_to_model")
        result = await agents.Runner.run(self.agent, asked, context=self.user, run_config=config)
        return result.to_input_list()
