"""Editing a file changes what was asked, and nothing else."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_router import InputError
from mcp_router.files.reader import parse_document
from mcp_router.gateway.setup.file_edit import FileEdit
from mcp_router.gateway.setup.syntax import syntax_of

JSONC = """\
// above
{
\t"servers": {
\t\t// about a
\t\t"a": {
\t\t\t"command": "x // y", // inside a
\t\t\t"args": ["}"]
\t\t},
\t\t"kept": {"command": "k"}, /* beside */
\t\t"b": {"command": "z"}
\t},
\t"n": 1.50,
}
"""
JSONC_AFTER = """\
// above
{
\t"servers": {
\t\t// about a
\t\t\t// inside a
\t\t"kept": {"command": "k"}, /* beside */
\t\t"new": {
\t\t\t"on": "yes"
\t\t}
\t},
\t"n": 1.50,
}
"""
TOML = '''\
n = 1.50 # above
[servers]
b = {command = "z"}
kept.command = "k"

# about a
[servers."a"]
command = """x # y
[other]"""
args = [
  "1", # inside a
]

[servers.a.env]
K = 'v'

# about other
[other]
a = 1'''
TOML_AFTER = """\
n = 1.50 # above
[servers]
kept.command = "k"

# about a
  # inside a
# about other
[other]
a = 1

[servers.new]
on = "yes"
"""
YAML = """\
n: 1.50 # above
servers:
    # about a
    a:
        command: "x # y"  # inside a

        args:
        - |
          # text
    kept: {command: k}
    b:
        command: z

# about other
other: [a]
"""
YAML_AFTER = """\
n: 1.50 # above
servers:
    # about a
        # inside a
    kept: {command: k}
    new:
      "on": "yes"

# about other
other: [a]
"""


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]
)
@pytest.mark.parametrize(
    ("name", "before", "after"),
    [("a.json", JSONC, JSONC_AFTER), ("a.toml", TOML, TOML_AFTER), ("a.yaml", YAML, YAML_AFTER)],
    ids=["JSONC", "TOML", "YAML"],
)
def test_comments_layout_and_encoding_are_kept(write, name, before, after, encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    file = write(name, saved(before))
    edit = FileEdit(file)
    original = edit.document["servers"]
    edit.change(["servers"], {"a": None, "b": None, "new": {"on": "yes"}})
    backup = edit.save()
    assert (file.read_bytes(), backup.read_bytes()) == (saved(after), saved(before))
    edit = FileEdit(file)
    edit.change(["servers"], original | {"new": None})
    edit.save()
    assert file.read_bytes() == saved(before)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "servers: {a: {command: x}}"),
        ("a.yaml", "servers:\n  a: &shared\n    command: x\nother: *shared\n"),
        ("a.toml", "servers = {a = {command = 'x'}, b = {}}"),
    ],
)
def test_a_layout_that_would_suffer_is_refused(write, name, text):
    with pytest.raises(InputError, match="cannot edit without loss"):
        FileEdit(write(name, text)).change(["servers"], {"a": None, "new": {"command": "y"}})


def test_another_programs_write_is_not_overwritten(write):
    edit = FileEdit(write("a.json", {"a": 1}))
    edit.change([], {"b": 2})
    file = write("a.json", {"a": 3})
    with pytest.raises(InputError, match="another program"):
        edit.save()
    assert json.loads(file.read_text()) == {"a": 3}


awkward = st.text("ab \"'#/*\\{}[],:=.-\né", max_size=6)
entries = st.dictionaries(
    awkward,
    st.dictionaries(awkward, awkward | st.lists(awkward, max_size=2), min_size=1, max_size=2),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize("suffix", [".json", ".toml", ".yaml"])
@given(servers=entries, added=entries, data=st.data())
def test_any_names_and_values(suffix, servers, added, data):
    syntax = syntax_of(suffix)
    taken = data.draw(st.sets(st.sampled_from(sorted(servers)))) | added.keys()
    text = syntax.write({"servers": servers, "other": {"servers": servers}})
    expected = {name: entry for name, entry in servers.items() if name not in taken} | added
    edited = parse_document(syntax.edit(text, ["servers"], taken, added), suffix)
    assert edited == {"servers": expected, "other": {"servers": servers}}
