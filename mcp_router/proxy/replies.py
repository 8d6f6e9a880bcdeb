"""Joining the upstream's rounds into one reply, in which the client never sees a search.

A round is one request to the upstream. Another round follows only if the model's every call was a
search. A `Reply` takes each round, whole or as chunks, and returns what the client is to see.
"""

from dataclasses import dataclass, field
from typing import Any

from mcp_router.common.json_values import copied, value_at
from mcp_router.turns import search

Json = dict[str, Any]

_TEXTS = ("content", "reasoning", "reasoning_content")
_SIGNATURE = "extra_content"  # Gemini signs a message's first call, and wants the signature back
_CUT_SHORT = ("length", "content_filter")
_SAID_ONCE = ("format", "id", "role", "type")  # a stream may repeat these in every chunk


@dataclass
class _Call:
    """One tool call of a round, as much of it as has come."""

    whole: Json = field(default_factory=dict)
    upstream_index: int | None = None
    index: int | None = None
    """Its index as the client knows it, once the client has been told of it."""

    @property
    def name(self) -> str:
        return str(value_at(self.whole, ["function", "name"]) or "")

    @property
    def is_search(self) -> bool:
        return self.name == search.NAME

    @property
    def may_be_search(self) -> bool:
        """Whether this may yet be a search. A streamed name is whole once arguments begin."""
        has_arguments = value_at(self.whole, ["function", "arguments"])
        return self.is_search or (search.NAME.startswith(self.name) and not has_arguments)


class Reply:
    """What the client gets for one request."""

    def __init__(self) -> None:
        self._id: object = None
        self._earlier_usage: Json = {}
        self._earlier_texts: Json = {}
        self._earlier_details = 0
        self._is_first_round = True
        self._may_go_on = True
        self._message: Json = {}
        self._calls: list[_Call] = []
        self._usage: Json = {}
        self._finish_reason: object = None

    @property
    def has_search(self) -> bool:
        """Whether the model searched in this round."""
        return any(call.is_search for call in self._calls)

    @property
    def goes_on(self) -> bool:
        """Whether the model is to be asked again, because it only searched."""
        only_searched = self.has_search and all(call.is_search for call in self._calls)
        return only_searched and self._may_go_on and self._finish_reason not in _CUT_SHORT

    def message(self) -> Json:
        """The model's own message of this round, whole, with its reasoning and its signatures."""
        calls = []
        for number, call in enumerate(self._calls):
            defaults = {"id": f"search_{number}", "type": "function"}
            calls.append(defaults | {key: value for key, value in call.whole.items() if value})
        return {"role": "assistant", "content": None} | self._message | {"tool_calls": calls}

    def next_round(self, *, is_last: bool) -> None:
        """Keep the finished round's usage and text, and start a new round."""
        self._earlier_usage = _sum(self._earlier_usage, self._usage)
        _merge(self._earlier_texts, {key: self._message.get(key) for key in _TEXTS})
        self._earlier_details += len(self._message.get("reasoning_details") or ())
        self._is_first_round = False
        self._may_go_on = not is_last
        self._message = {}
        self._calls = []
        self._usage = {}
        self._finish_reason = None

    def take_whole(self, completion: Json) -> Json:
        """Note a round that was not streamed, and return the reply as it now stands."""
        [choice] = completion["choices"]
        self._message = dict(choice["message"])
        self._calls = [_Call(call) for call in self._message.pop("tool_calls", None) or ()]
        self._finish_reason = choice.get("finish_reason")
        self._usage = completion.get("usage") or {}
        if self._is_first_round and not self.has_search:
            return completion

        message = dict(self._message)
        for key, text in self._earlier_texts.items():
            empty = type(text)()  # content is a string or a list of parts
            message[key] = text + (message.get(key) or empty)
        self._hand_over_signature()
        if calls := [call.whole for call in self._calls if not call.is_search]:
            message["tool_calls"] = calls
        else:
            message["content"] = message.get("content") or ""
        choice = choice | {"message": message, "finish_reason": self._reason_for_the_client()}
        usage = _sum(self._earlier_usage, self._usage)
        joined = completion | {"choices": [choice]}
        if usage:
            joined["usage"] = usage
        return joined

    def take_chunk(self, chunk: Json) -> Json | None:
        """Note one chunk of a streamed round, and return what the client is to get of it."""
        self._id = self._id or chunk.get("id")
        self._usage = chunk.get("usage") or self._usage
        if chunk.get("error"):
            self._may_go_on = False
        passed = dict(chunk)
        if chunk.get("choices"):
            passed["choices"] = [self._take_choice(chunk["choices"][0])]
        if not self._is_first_round and self._id:
            passed["id"] = self._id
        if self.goes_on:
            passed.pop("usage", None)
            has_news = any(choice["delta"] for choice in passed.get("choices") or ())
            return passed if has_news else None
        if self._earlier_usage and chunk.get("usage"):
            passed["usage"] = _sum(self._earlier_usage, self._usage)
        return passed

    def _take_choice(self, choice: Json) -> Json:
        delta = dict(choice.get("delta") or {})
        pieces = delta.pop("tool_calls", None) or []
        _merge(self._message, delta)
        calls = [passed for piece in pieces if (passed := self._take_piece(piece))]
        if not self._is_first_round:
            delta.pop("role", None)
            self._renumber_details(delta)
        finish_reason = None
        if choice.get("finish_reason"):
            self._finish_reason = choice["finish_reason"]
            calls += self._last_pieces()
            finish_reason = None if self.goes_on else self._reason_for_the_client()
        if calls:
            delta["tool_calls"] = calls
        return choice | {"delta": delta, "finish_reason": finish_reason}

    def _take_piece(self, piece: Json) -> Json | None:
        """Note a piece of a tool call, and return it unless it is, or may be, a search's."""
        call = self._call_of(piece)
        news = {key: value for key, value in piece.items() if key != "index"}
        # Some upstreams repeat the whole name in every piece.
        if call.name and value_at(news, ["function", "name"]) == call.name:
            news["function"] = news["function"] | {"name": None}
        _merge(call.whole, news)
        if call.index is not None:
            return _piece(call.index, piece)
        return None if call.may_be_search else self._announce(call)

    def _call_of(self, piece: Json) -> _Call:
        """The call that a streamed piece belongs to, which may be a new call.

        The index alone does not tell: some upstreams give every call the index 0, and some give a
        last piece no index.
        """
        index, call_id = piece.get("index"), piece.get("id")
        # With neither an index nor an id, only a name shows that another call has begun.
        is_new = index is None and not call_id and value_at(piece, ["function", "name"])
        for call in reversed(self._calls):
            is_same_id = not call_id or call.whole.get("id", call_id) == call_id
            if index in (None, call.upstream_index) and is_same_id and not is_new:
                return call
        self._calls.append(_Call(upstream_index=index))
        return self._calls[-1]

    def _announce(self, call: _Call) -> Json:
        """Give a call its index for the client, and return all of it so far as one piece."""
        call.index = sum(each.index is not None for each in self._calls)
        if call.index == 0:  # some clients read a signature only from a call's first piece
            self._hand_over_signature()
        return _piece(call.index, copied(call.whole))

    def _last_pieces(self) -> list[Json]:
        held_back = [call for call in self._calls if call.index is None and not call.is_search]
        pieces = [self._announce(call) for call in held_back]
        if signature := self._hand_over_signature():
            pieces.append(_piece(0, signature))
        return pieces

    def _hand_over_signature(self) -> Json:
        """Give a search's signature to the first real call, and return what that call gained."""
        real = [call for call in self._calls if not call.is_search]
        signed = [call for call in self._calls if call.is_search and _SIGNATURE in call.whole]
        if real and signed and _SIGNATURE not in real[0].whole:
            real[0].whole[_SIGNATURE] = signed[0].whole[_SIGNATURE]
            return {_SIGNATURE: real[0].whole[_SIGNATURE]}
        return {}

    def _renumber_details(self, delta: Json) -> None:
        """A client joins reasoning details by their index, which starts at 0 in each round."""
        if delta.get("reasoning_details"):
            delta["reasoning_details"] = copied(delta["reasoning_details"])
            for detail in delta["reasoning_details"]:
                if isinstance(detail.get("index"), int):
                    detail["index"] += self._earlier_details

    def _reason_for_the_client(self) -> object:
        has_calls = not all(call.is_search for call in self._calls)
        is_stale = self._finish_reason == "tool_calls" and not has_calls
        return "stop" if is_stale else self._finish_reason


def _piece(index: int, news: Json) -> Json:
    """A piece of a call, for the client. The OpenAI SDK fails on one that has no `function`."""
    return news | {"index": index, "function": news.get("function") or {"arguments": ""}}


def _merge(whole: Json, delta: Json) -> None:
    """Add a streamed delta to what has come so far."""
    for key, value in delta.items():
        old = whole.get(key)
        if isinstance(old, str) and isinstance(value, str):
            whole[key] = (old or value) if key in _SAID_ONCE else old + value
        elif isinstance(old, dict) and isinstance(value, dict):
            _merge(old, value)
        elif isinstance(old, list) and isinstance(value, list):
            for item in value:
                _merge_item(old, item)
        elif value is not None:
            whole[key] = copied(value)


def _merge_item(items: list[Any], item: Any) -> None:
    """Append a streamed item, or merge it into the last item if both have one index and type."""
    last = items[-1] if items else None
    index, kind = value_at(item, ["index"]), value_at(item, ["type"])
    continues = index == value_at(last, ["index"]) and kind in (None, value_at(last, ["type"]))
    if index is not None and continues:
        _merge(items[-1], item)
    else:
        items.append(copied(item))


def _sum(usage: Json, more: Json) -> Json:
    """Two reports of usage, with their numbers added at every depth."""
    total = dict(usage)
    for key, value in more.items():
        old = total.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            total[key] = _sum(old, value)
        elif type(old) in (int, float) and type(value) in (int, float):
            total[key] = old + value
        elif value is not None or key not in total:
            total[key] = value
    return total
