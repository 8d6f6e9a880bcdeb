import json
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_router import Catalog, InputError
from mcp_router.common.limits import MAX_FILE_BYTES
from mcp_router.files.reader import parse_document, parse_json, read_document
from mcp_router.quality.cases import read_cases

from support import json_values

TOOLS = [{"name": "météo", "description": "See http://example.com /* now */"}]
TEXT = json.dumps({"tools": TOOLS}, indent=1, ensure_ascii=False)


@pytest.mark.parametrize(
    "content",
    [
        TOOLS,
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": TOOLS}},
        *(TEXT.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")),
        TEXT.replace("\n", "\r\n\r\n"),
        "// mine\r" + TEXT.replace("}", ",/* last */}").replace("\n", "\r") + "// end",
    ],
)
def test_a_catalog_as_people_save_it(write, content):
    [tool] = Catalog.load(write("mes outils é/ciel.json", content))
    assert (tool.id, tool.description) == ("ciel/météo", TOOLS[0]["description"])


def aliases(line):
    return "a0: &a0 {k: v}\n" + "".join(line.format(n + 1, n) for n in range(40))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing", "is empty"),
        ("a:\n\t- b", "line 2: not valid YAML: found a tab"),
        ("```yaml\na: b\n```", "line 1: not valid YAML.*line 1 has a Markdown fence"),
        ("a:\xa0b\nc: d", "line 2: not valid YAML.*line 1 has a no-break space"),
        ("a: hush\na: hush", "line 2: a key appears twice"),
        ("a: *hush", "line 1: not valid YAML: found undefined alias"),
        ("a: !hush", "line 1: not valid YAML: could not determine a constructor"),
        ("a: !!int hush", "not valid YAML"),
        ("a: !!python/name:builtins.len", "line 1: not valid YAML"),
        ("a: 1\n---\nb: 2", "line 2: not valid YAML: .*another document"),
        ("&a [*a]", "nested deeper"),
        ("[" * 101 + "]" * 101, "nested deeper"),
        pytest.param(aliases("a{0}: &a{0} [*a{1}, *a{1}]\n"), "its aliases", id="aliases"),
        pytest.param(aliases("a{0}: &a{0} {{<<: [*a{1}, *a{1}]}}\n"), "its aliases", id="merges"),
    ],
)
def test_a_yaml_error_names_the_cause_and_quotes_no_value(write, content, message):
    with pytest.raises(InputError, match=rf"bad\.yaml: {message}") as error:
        read_document(write("bad.yaml", content))
    assert "hush" not in str(error.value).partition("bad.yaml")[2]


def test_without_its_library_yaml_is_refused_as_yaml(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "ruamel.yaml", None)
    monkeypatch.delitem(sys.modules, "mcp_router.files.yaml", raising=False)
    with pytest.raises(InputError, match=r"s\.yaml: is YAML, which needs the \[mcp\] extra"):
        Catalog.load(write("s.yaml", "- name: a"))


@given(
    st.lists(st.sampled_from([*"[]{},:-?|>#%'\"\n a1", "&a ", "*a ", "<<: ", "!!set ", "!!omap "]))
)
def test_any_yaml_is_json_values_or_a_clear_error(parts):
    with suppress(InputError):
        value = parse_document("".join(parts), ".yaml")
        assert json.loads(json.dumps(value)) == value


def test_a_folder_without_json_is_its_other_catalogs(write):
    write("a.jsonl", TOOLS[0])
    assert [tool.server for tool in Catalog.load(write("b.yaml", TOOLS).parent)] == ["a", "b"]


def test_a_folder_is_its_visible_files_of_known_formats(write):
    for name in ("a.json", "b.JSONC", "._a.json", "notes.txt"):
        folder = write(name, TOOLS).parent
    assert [tool.server for tool in Catalog.load(folder)] == ["a", "b"]


def test_a_tool_keeps_its_own_id_and_server(write):
    catalog = Catalog.load(write("a.json", [{"id": "x"}, {"name": "y", "server": "s"}]))
    assert [(tool.id, tool.server) for tool in catalog] == [("s/y", "s"), ("x", "a")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('[\n{"id": "a"}\n{"id": "b"}]', "line 3: not valid JSON: Expecting ',' delimiter"),
        ('/* one\n two\n */ [{"id": "a",\n\n},\n oops,\n{"id": "b",\n}]', "line 6: not valid JSON"),
        ('[\n{"id": "a"},\n', "line 2: not valid JSON: Expecting value"),
        ('// a\n[{"id": "b},\n]', "line 2: not valid JSON"),
        pytest.param("[" + "/* a " * 400_000, "line 1: not valid JSON", id="open comments"),
        pytest.param('//\n["' + '\\"' * 400_000, "line 2: not valid JSON", id="open string"),
        ('[{"id": "a"}]\n/* open', "line 2: not valid JSON: found a comment that is never closed"),
        ('// a\n[{"id": "a", "id": "b"}]', "the key 'id' appears twice"),
        ('{"id": "a"}\n\n{"id": "b"', "line 3: not valid JSON"),
        ("tools:\n- name: a", "line 1: not valid JSON: found YAML"),
        ({"name": "a package", "version": "1"}, "should be a list of tools"),
        ("```json\n[]\n```", "line 1: not valid JSON: found a Markdown fence"),
        ('[\n\xa0{"id": "a"}]', "line 2: not valid JSON: found a no-break space"),
        ("[{“id”: “a”}]", 'line 1: not valid JSON: found a quotation mark other than "'),
        ("[\n# mine\n]", "line 2: not valid JSON: found a # comment"),
        ('[\n{"id": "é"}]'.encode("cp1252"), "line 2: not UTF-8"),
        ('[{"id": "a", "enabled": false, "enabled": true}]', "the key 'enabled' appears twice"),
        ({"error": {"code": 1}}, "should be a list of tools"),
        ([{"name": "a", "tokens": "many"}], r"tool 1 \('bad/a'\): tokens: .*'many'"),
        ("[" * 101 + "]" * 101, "nested deeper than the limit of 100"),
        pytest.param("[" * 200_000, "nested deeper than the limit of 100", id="very deep"),
    ],
)
def test_an_error_names_the_file_the_place_and_the_cause(write, content, message):
    with pytest.raises(InputError, match=rf"bad\.json: {message}"):
        Catalog.load(write("bad.json", content))


def test_a_missing_file_and_an_empty_folder(tmp_path):
    with pytest.raises(InputError, match=r"gone\.json: cannot be read"):
        Catalog.load(tmp_path / "gone.json")
    with pytest.raises(InputError, match="has no catalog"):
        Catalog.load(tmp_path)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (path := tmp_path / "huge.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 128 MiB"):
        read_document(path)


def test_queries_as_people_save_them(write):
    text = '// mine\r\n{"query": "a\u2028b", "relevant": "x", "also": null},\r\n\r\n'
    [case] = read_cases(write("q.jsonl", text.encode("utf-16")), Catalog([{"id": "x"}]))
    assert (case.query, case.relevant) == ("a\u2028b", ("x",))


def test_queries_as_one_list(write):
    cases = [{"query": "a", "relevant": ["x"]}, {"query": "b", "relevant": ["y"]}]
    path = write("q.json", "// mine\n" + json.dumps(cases, indent=1))
    assert [case.query for case in read_cases(path, Catalog([{"id": "x"}, {"id": "y"}]))] == [*"ab"]
    with pytest.raises(InputError, match=r"q\.json: item 2: the catalog has no tool 'y'"):
        read_cases(path, Catalog([{"id": "x"}]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            '{"query": "a", "relevant": ["reed"]}',
            "the catalog has no tool 'reed'. Did you mean 'read'",
        ),
        ('{"query": "a", "relevent": []}', "relevant is required"),
        ('{"query": "a" "relevant": []}', "not valid JSON"),
    ],
)
def test_a_bad_query_names_its_line(write, line, message):
    with pytest.raises(InputError, match=rf"q\.jsonl: line 2: {message}"):
        read_cases(write("q.jsonl", f"\n{line}"), Catalog([{"id": "read"}]))


@given(json_values)
def test_comments_change_no_value(value):
    text = json.dumps([value], indent=1)
    commented = "/* a\n */" + text.replace("\n", " // b\n")
    assert json.dumps(parse_json(commented), indent=1) == text


FIELDS = st.sampled_from(["id", "name", "server", "tags", "tokens", "function", "inputSchema"])


@given(
    content=st.binary()
    | st.text('[]{}",:/*\n\\ a1').map(str.encode)
    | st.lists(st.dictionaries(FIELDS, json_values)).map(lambda tools: json.dumps(tools).encode())
)
def test_any_file_is_a_catalog_or_a_clear_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_bytes(content)
    with suppress(InputError):
        assert all(tool.id.strip() for tool in Catalog.load(path))
