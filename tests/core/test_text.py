import json

from hypothesis import given
from hypothesis import strategies as st

from mcp_router.common.text import fenced, inert, to_json


def test_escape_codes_and_reordering_marks_are_spelled_out():
    assert inert("a\x1b[2J\n\x9b\u202eé") == r"a\x1b[2J\n\x9b\u202eé"


def test_nothing_can_close_the_fence():
    assert fenced("a ```` b") == "`````text\na ```` b\n`````"


@given(st.text() | st.sampled_from(["\x9b2J", "\ud800", "\u202e"]))
def test_json_is_inert_and_keeps_its_value(text):
    written = to_json({"text": text})
    assert inert(written) == written
    assert json.loads(written) == {"text": text}
