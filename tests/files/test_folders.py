"""Which files of a folder are its catalogs."""

import json

import pytest

from mcp_router import Catalog, InputError

pytestmark = pytest.mark.filterwarnings("error")

TOOL = {"name": "t", "description": "A tool."}


@pytest.fixture
def folder(write):
    return write("a.json", [TOOL]).parent


def servers(folder):
    return [tool.server for tool in Catalog.load(folder)]


def test_every_format_is_loaded(folder, write):
    write("b.yaml", "- {name: t, disabled: true}")
    write("c.jsonl", TOOL)
    write("d.yml", "tools: [{name: t}]")
    write("e.snap", TOOL | {"server": "e"})
    write("f.yaml", "name: t\ndescription: A tool.\nserver: f")
    write("g.ndjson", {"jsonrpc": "2.0", "id": 1, "result": {"tools": [TOOL]}})
    write("h.yaml", "swagger: 2.0\npaths: {/pets: {get: {}}}")
    write("i.yaml", [{"type": "function", "function": TOOL}])
    assert servers(folder) == list("abcdefghi")


@pytest.mark.parametrize(
    "content",
    [
        '{"id": 1, "relevant": ["a/t"], "query": "a", "description": "b"}\n' * 2,
        '{"query":"a","relevant":["a/t"]}\n{"query":"to',
        '{"at":"2025-01-31T00:00:00Z","kind":"call","tools":["a/t"]}\n{"at":"20',
    ],
)
def test_labelled_queries_and_our_logs_are_passed_over_in_silence(folder, write, content):
    write("b.jsonl", content)
    assert servers(folder) == ["a"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.yaml", "mcp-router: {max_tools: 3}"),
        ("b.yaml", "name: CI\njobs: {}"),
        ("b.yaml", "name: chart\ndescription: A chart.\nversion: 1"),
        ("b.yaml", "swagger: {enabled: true}"),
        ("b.yaml", "- one\n- two"),
        ("b.yaml", "# nothing yet"),
        ("b.jsonl", '{"id": 1, "function": "main", "result": "ok"}\n' * 2),
        ("b.jsonl", ""),
        ("b.snap", "// Jest Snapshot v1\n\nexports[`a`] = `b`;"),
    ],
)
def test_what_is_plainly_no_catalog_is_passed_over_by_name(folder, write, name, content):
    write(name, content)
    with pytest.warns(UserWarning, match=f"{name}: passed over"):
        assert servers(folder) == ["a"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.yaml", "tools: ["),
        ("b.yaml", "tools: {t: {description: A tool.}}"),
        ("b.yaml", "- {nmae: t, description: A tool.}"),
        ("b.yaml", "- {name: t, enabled: perhaps}"),
        ("b.yaml", "openapi: 4.0.0"),
        ("b.jsonl", json.dumps(TOOL) + "\n{"),
        ("b.json", {"max_tools": 3}),
    ],
)
def test_a_faulty_file_is_an_error(folder, write, name, content):
    write(name, content)
    with pytest.raises(InputError, match=name):
        Catalog.load(folder)


def test_a_folder_with_no_catalog_is_an_error(write):
    with pytest.raises(InputError, match="has no catalog"):
        Catalog.load(write("queries.jsonl", {"query": "a", "relevant": []}).parent)


@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_the_parts_of_an_openapi_document_are_no_catalogs(folder, write, suffix):
    paths = {"/pets": {"$ref": f"pets.{suffix}"}}
    write(f"api.{suffix}", {"openapi": "3.1.0", "tags": {"$ref": f"tags.{suffix}"}, "paths": paths})
    write(f"pets.{suffix}", {"get": {"parameters": [{"$ref": f"page.{suffix}"}]}})
    write(f"page.{suffix}", {"name": "page", "in": "query"})
    write(f"tags.{suffix}", [{"name": "pets", "description": "About pets."}])
    assert servers(folder) == ["a", "api"]
    write(f"unused.{suffix}", {"name": "size", "in": "query", "description": "How many."})
    with pytest.warns(UserWarning, match=f"unused.{suffix}: passed over"):
        assert servers(folder) == ["a", "api"]


def test_our_config_and_taught_examples_are_passed_over(folder, write):
    write("config.json", {"mcp-router": {"max_tools": 3}})
    write("config.taught.json", {"format": 1, "servers": {}})
    assert servers(folder) == ["a"]
