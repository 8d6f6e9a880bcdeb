"""OpenAPI and Swagger documents as catalogs."""

import copy
import json

import pytest

from mcp_router import Catalog, InputError, select_tools

from support import ids, run

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
SERIAL = NUMBER | {"readOnly": True}


def ref(reference, **beside):
    return {"$ref": reference, **beside}


def api(paths, **parts):
    return {"openapi": "3.0.3", "paths": paths, **parts}


def posting(operation, **parts):
    return api({"/pets": {"post": operation}}, **parts)


def taking(schema, **operation):
    return {"requestBody": {"content": {"application/json": {"schema": schema}}}, **operation}


def parameter(name, place, schema=TEXT, **fields):
    return {"name": name, "in": place, "schema": schema, **fields}


def schema_of(document):
    [tool] = Catalog(document)
    return tool.input_schema


@pytest.mark.parametrize(
    ("methods", "hints"),
    [
        ("get head options", {"readOnlyHint": True}),
        ("post put patch trace query", {"readOnlyHint": False}),
        ("delete", {"readOnlyHint": False, "destructiveHint": True}),
    ],
)
def test_hints_say_only_what_the_method_tells(methods, hints):
    for method in methods.split():
        [tool] = Catalog(api({"/pets": {method: {}}}))
        assert tool.annotations == hints


def test_no_operation_is_lost_to_anothers_name():
    paths = {
        "/pets": {"get": {}, "additionalOperations": {"COPY": {}}},
        "/pets/": {"get": {}},
        "/a": {"get": {"operationId": "get_pets_2"}, "put": {"operationId": "same"}},
        "/b": {"put": {"operationId": "same"}},
        "x-notes": {"get": {}},
    }
    assert {tool.description: tool.name for tool in Catalog(api(paths))} == {
        "GET /pets": "get_pets",
        "COPY /pets": "copy_pets",
        "GET /pets/": "get_pets_3",
        "GET /a": "get_pets_2",
        "PUT /a": "same",
        "PUT /b": "same_2",
    }


def test_a_parameter_is_known_by_its_name_and_its_place():
    shared = [parameter("id", "query"), parameter("page", "query", required=True)]
    own = [parameter("id", "path", NUMBER), parameter("page", "query", NUMBER)]
    schema = schema_of(api({"/pets/{id}": {"parameters": shared, "get": {"parameters": own}}}))
    assert schema["properties"] == {"id": NUMBER, "query_id": TEXT, "page": NUMBER}
    assert schema["required"] == ["id"]


def test_a_body_replaces_no_parameter():
    operation = taking(NUMBER, parameters=[parameter("body", "query")])
    assert schema_of(posting(operation))["properties"] == {"body": TEXT, "body_2": NUMBER}
    pet = {"properties": {"id": NUMBER}}
    operation = taking(pet, parameters=[parameter("id", "path")])
    assert schema_of(posting(operation))["properties"] == {"id": TEXT, "body": pet}


def test_a_body_stays_whole_if_its_alternatives_have_other_members():
    pet = {"properties": {"name": TEXT}, "oneOf": [{"properties": {"fins": NUMBER}}]}
    assert schema_of(posting(taking(pet)))["properties"] == {"body": pet}
    pet["oneOf"] = [{"required": ["name"]}]
    assert schema_of(posting(taking(pet)))["properties"] == {"name": TEXT}


def test_a_parameter_may_have_content_and_three_headers_are_ignored():
    content = {"text/plain": {"schema": TEXT}, "application/ld+json": {"schema": NUMBER}}
    parameters = [{"name": "near", "in": "query", "content": content}]
    parameters += [parameter(name, "header") for name in ("Accept", "authorization")]
    assert schema_of(posting({"parameters": parameters}))["properties"] == {"near": NUMBER}


@pytest.mark.parametrize(
    "pet",
    [
        {"properties": {"id": SERIAL, "name": TEXT}, "required": ["id", "name"]},
        {"properties": {"id": ref("#/id"), "name": TEXT}, "required": ["id", "name"]},
        {"properties": {"id": {"allOf": [ref("#/id")]}, "name": TEXT}, "required": ["id", "name"]},
        {"allOf": [ref("#/named"), {"required": ["id", "name"]}]},
    ],
)
@pytest.mark.parametrize("body", [ref("#/pet"), {"properties": {"data": ref("#/pet")}}])
def test_a_read_only_member_is_not_asked_for(pet, body):
    named = {"properties": {"id": SERIAL, "name": TEXT}}
    document = posting(taking(body), pet=pet, id=SERIAL, named=named)
    before = copy.deepcopy(document)
    written = json.dumps(schema_of(document))
    assert '"id"' not in written
    assert '"required": ["name"]' in written
    assert document == before


def test_a_chain_of_references_is_followed_and_the_nearest_description_holds():
    operation = {"parameters": [ref("#/a", description="Near.")], "requestBody": ref("#/c")}
    parts = {"a": ref("#/b"), "b": parameter("page", "query", description="Far.")}
    parts |= {"c": ref("#/d"), "d": taking(NUMBER)["requestBody"]}
    assert schema_of(posting(operation, **parts))["properties"] == {
        "page": TEXT | {"description": "Near."},
        "body": NUMBER,
    }


def test_definitions_of_one_name_stay_apart():
    body = {"properties": {"a": ref("#/old/Id"), "b": ref("#/new/Id"), "c": ref("#/old/Id")}}
    schema = schema_of(posting(taking(body), old={"Id": NUMBER}, new={"Id": TEXT}))
    assert schema["$defs"] == {"Id": NUMBER, "Id_2": TEXT}
    assert schema["properties"]["c"] == ref("#/$defs/Id")


def test_a_tool_has_at_most_50_definitions():
    links = [{"items": ref(f"#/links/{(number + 1) % 60}")} for number in range(60)]
    assert len(schema_of(posting(taking(ref("#/links/0")), links=links))["$defs"]) == 50


def test_swagger_2():
    tags = {"type": "array", "items": TEXT, "description": "Its tags."}
    form = [
        {"name": "tags", "in": "query", "collectionFormat": "csv", **tags},
        {"name": "photo", "in": "formData", "type": "file", "required": True},
    ]
    body = [parameter("pet", "body", ref("#/definitions/Pet"))]
    item = {
        "parameters": [ref("#/parameters/id")],
        "put": {"parameters": body},
        "post": {"parameters": form, "security": [{"oauth": ["photos:write"]}]},
    }
    pet = {"properties": {"mother": ref("#/definitions/Pet")}}
    post, put = Catalog(
        {
            "swagger": "2.0",
            "paths": {"/pets/{id}": item},
            "parameters": {"id": {"name": "id", "in": "path", "required": True, **NUMBER}},
            "definitions": {"Pet": pet},
        }
    )
    assert put.input_schema["properties"] == {"id": NUMBER, "mother": ref("#/$defs/Pet")}
    assert post.input_schema == {
        "type": "object",
        "properties": {"id": NUMBER, "tags": tags, "photo": TEXT | {"format": "binary"}},
        "required": ["id", "photo"],
    }
    assert post.permissions == ("photos:write",)


@pytest.mark.parametrize("version", [{"swagger": "1.2"}, {"openapi": "4.0"}, {"openapi": None}])
def test_another_version_is_refused(version):
    with pytest.raises(InputError, match="neither OpenAPI 3 nor Swagger 2"):
        Catalog(version | {"paths": {}})


def test_each_reference_starts_from_its_own_file(write):
    create = taking(ref("models/a%20pet.json"), summary=ref("../texts.yaml#/create"))
    create |= {"security": [{"oauth": ["write"]}], "responses": {"200": ref("never-read.json")}}
    write("pets/create.json", create)
    write("pets/delete.yaml", "summary: Delete a pet")
    write("texts.yaml", "create: Create a pet")
    members = {"age": ref("#/age"), "owner": ref("../../api.json#/Owner")}
    write("pets/models/a pet.json", {"properties": members, "age": NUMBER})
    item = {"post": ref("pets/create.json"), "delete": ref("./pets/delete.yaml")}
    catalog = Catalog.load(write("api.json", api({"/pets": item}, Owner=TEXT)))
    tool = catalog["api/post_pets"]
    assert (tool.description, tool.permissions) == ("Create a pet", ("write",))
    assert tool.input_schema["$defs"] == {"age": NUMBER, "Owner": TEXT}
    assert ids(select_tools("create a pet", catalog))[0] == tool.id


@pytest.mark.parametrize("place", [lambda reference: reference, taking])
@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("https://example.invalid/pet.json", "nothing is fetched"),
        ("//example.invalid/pet.json", "nothing is fetched"),
        ("../outside.json", "outside the document's folder"),
        ("%2E%2E/outside.json", "outside the document's folder"),
        ("link.json", "outside the document's folder"),
        ("gone.json", "no such file"),
        ("a%00b.json", "no such file"),
        ("broken.json", "not valid JSON"),
        ("pet.json#/gone", "points at nothing"),
        ("#/gone", "points at nothing"),
        ("#anchor", "points at nothing"),
    ],
)
def test_any_other_reference_is_refused_by_name(write, place, reference, cause):
    write("api/pet.json", {})
    write("api/broken.json", "{")
    file = write("api/api.json", posting(place(ref(reference))))
    file.with_name("link.json").symlink_to(write("outside.json", {}))
    with pytest.raises(InputError, match=cause) as caught:
        Catalog.load(file)
    assert f"POST /pets: $ref '{reference}'" in str(caught.value)


def test_a_circle_of_references_is_refused():
    with pytest.raises(InputError, match="'#/a': leads back to itself"):
        Catalog(posting(ref("#/a"), a=ref("#/b"), b=ref("#/a")))


def test_a_document_that_is_no_file_can_refer_to_none(write, monkeypatch):
    monkeypatch.chdir(write("pet.json", {}).parent)
    document = posting(ref("pet.json"))
    with pytest.raises(InputError, match=r"'pet\.json': .* by its path"):
        Catalog(document)
    done = run("select", "pets", "--catalog", "-", stdin=json.dumps(document))
    assert (done.returncode, "by its path" in done.stderr) == (2, True)


@pytest.mark.parametrize("junk", [None, 7, "text", [7], [{}], {"$ref": 7}, {"a": 7}])
def test_a_malformed_part_gives_no_traceback(junk):
    body = {"properties": junk, "required": junk, "allOf": junk}
    fields = ["operationId", "summary", "tags", "security", "parameters", "requestBody"]
    odd = [{"name": "a", "in": junk, "schema": junk}, {"name": "b", "content": junk}]
    for operation in (dict.fromkeys(fields, junk), taking(body, parameters=odd), taking(junk)):
        assert len(Catalog(posting(operation))) == 1
