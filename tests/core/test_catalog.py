import copy
import pickle

import pytest
from pydantic import ValidationError

from mcp_router import Catalog, InputError, ToolProfile, select_tools
from mcp_router.core.index import CatalogIndex
from mcp_router.core.overrides import with_usage
from mcp_router.core.profile import profiles

from support import OFFICE, causes, ids, tool


def test_a_bad_profile_raises_both_errors():
    with pytest.raises(InputError, match=r"^id: should be text that is not blank") as error:
        ToolProfile(id=" ")
    assert isinstance(error.value, ValidationError)
    assert error.value.errors()[0]["loc"] == ("id",)
    with pytest.raises(InputError, match="permisions"):
        ToolProfile(id="a", permisions="net")


@pytest.mark.parametrize("copier", [lambda c: pickle.loads(pickle.dumps(c)), copy.deepcopy])
@pytest.mark.parametrize("phrasebook", [True, False])
def test_a_catalog_can_be_pickled(copier, phrasebook):
    overrides = {"diff": {"enabled": False}}
    catalog = Catalog([*OFFICE, OFFICE[0]], phrasebook=phrasebook, overrides=overrides)
    answer = select_tools("save the changes", catalog)
    assert select_tools("save the changes", copier(catalog)) == answer
    assert list(copier(catalog)) == list(catalog)


@pytest.mark.parametrize("make", [dict, ToolProfile])
def test_a_catalog_shares_no_schema_with_its_caller(make):
    given = make(id="a", input_schema={"properties": {"path": {}}})
    catalog = Catalog([given])
    for holder in (given, catalog["a"], *catalog):
        dict(holder)["input_schema"]["properties"].clear()
    assert catalog["a"].input_schema == {"properties": {"path": {}}}


@pytest.mark.parametrize("make", [dict, ToolProfile])
def test_a_list_is_indexed_again_only_if_it_has_changed(make, monkeypatch):
    indexed = []

    def index(tools, **options):
        indexed.append(tools)
        return CatalogIndex(tools, **options)

    monkeypatch.setattr("mcp_router.catalog.CatalogIndex", index)
    tools = [make(id=f"only_for_{make.__name__}", input_schema={"description": "zorbs"})]
    assert [len(ids(select_tools(query, tools))) for query in ("zorbs", "quux")] == [1, 0]
    assert len(indexed) == 1
    dict(tools[0])["input_schema"]["description"] = "quux"
    assert ids(select_tools("quux", tools))


class TestExamples:
    @pytest.mark.parametrize(
        "fields",
        [
            {"examples": ["I am sleepy"]},
            {"_meta": {"mcp-router/examples": ["I am sleepy"]}},
            {"_meta": {"anthropic/searchHint": "I am sleepy"}},
        ],
    )
    def test_they_find_a_tool_and_say_so(self, fields):
        [choice] = select_tools("so sleepy", [*OFFICE, tool("nap", **fields)]).selected
        assert (choice.id, choice.matched) == ("nap", {"sleepy": "sleepy (example)"})

    @pytest.mark.parametrize("examples", [[{"hours": 1}], "sleepy", {"a": "b"}, ["a", 1], 7])
    def test_those_of_another_shape_are_ignored(self, examples):
        assert ToolProfile(id="a", examples=examples, _meta=examples, title=7.5).examples == ()

    def test_a_query_that_was_used_wins_when_it_is_repeated(self):
        query = "send an email about the weather forecast to the whole team before it is too late"
        tools = with_usage(profiles(OFFICE), {"git/diff": [query]})
        assert ids(select_tools(query.upper(), Catalog(tools)))[0] == "git/diff"
        assert "git/diff" not in ids(select_tools("the whole team", Catalog(tools)))


class TestOverrides:
    def test_lists_add_and_other_fields_replace(self):
        given = tool("a", server="s", tags="x", permissions="net", examples=["one"], tokens=5)
        override = {"tags": "y", "permissions": "disk", "examples": "two, three", "tokens": 0}
        [found] = Catalog([given], overrides={"s/*": override, "A": {"fallback_id": "b"}})
        assert (found.tags, found.permissions) == (("x", "y"), ("net", "disk"))
        assert (found.examples, found.tokens, found.fallback_id) == (("one", "two, three"), 0, "b")

    def test_only_a_tools_own_name_undoes_a_pattern_that_turns_it_off(self):
        overrides = {
            "files/read_file": {"enabled": True},
            "*_file": {"disabled": True},
            "files/*": {"enabled": True},
        }
        off = [each.id for each in Catalog(OFFICE, overrides=overrides) if not each.enabled]
        assert off == ["files/delete_file", "files/write_file"]

    def test_one_that_matches_nothing_is_reported(self, write):
        file = write("overrides.json", {"gone/*": {"enabled": False}, "diff": {"tokens": 1}})
        with pytest.warns(UserWarning, match=r"'gone/\*' matches no tool") as caught:
            catalog = Catalog.load(write("t.json", OFFICE), overrides=file)
        assert (len(caught), catalog["git/diff"].tokens) == (1, 1)

    @pytest.mark.parametrize(
        ("overrides", "message"),
        [
            ({"a": {"exmples": []}}, "overrides: 'a': 'exmples' is unknown. Did you mean"),
            ({"a": {"enabled": "nah"}}, "overrides: 'a': .*enabled"),
            ({"a": False}, "overrides: 'a': should be an object"),
            (["a"], "overrides: should be an object"),
            ("gone.json", "gone.json: cannot be read"),
        ],
    )
    def test_a_bad_one_is_refused(self, overrides, message):
        with pytest.raises(InputError, match=message):
            Catalog([tool("a")], overrides=overrides)


@pytest.mark.parametrize(
    ("fields", "forbidden"),
    [
        ({"annotations": {"destructiveHint": True}}, "destructive"),
        ({"permissions": "write; destructive"}, "destructive"),
        ({"permissions": "read/write"}, "write"),
        ({"permissions": "destructive"}, "write; Destructive"),
        ({"permissions": "destructive"}, "write\tdestructive"),
    ],
)
def test_policy_never_fails_open(fields, forbidden):
    answer = select_tools("wipe", [tool("wipe", **fields)], forbidden_permissions=forbidden)
    assert causes(answer) == {"wipe": "forbidden_permissions"}


def test_a_list_that_is_not_json_is_indexed_or_refused_all_the_same():
    assert ids(select_tools("zorb", [{"id": "a", "description": "zorb", "note": "\ud83d"}])) == [
        "a"
    ]
    endless = {}
    endless["properties"] = endless
    with pytest.raises(InputError, match="nested deeper"):
        select_tools("zorb", [{"id": "a", "input_schema": endless}])


def test_a_list_in_place_of_a_path_is_refused():
    with pytest.raises(InputError, match="each path should be"):
        Catalog.load(["a.json", "b.json"])
