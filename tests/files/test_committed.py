"""Catalogs as people commit them."""

import json

import pytest

from mcp_router import Catalog, InputError, select_tools

from support import ids, run_here

ONE = {"name": "get_issue", "description": "Get an issue.", "inputSchema": {"type": "object"}}
API = """\
openapi: 3.0.3
security: [{oauth: [read]}]
paths:
  /pets/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get: {summary: Show a pet, responses: {200: {description: It}}}
    put:
      operationId: renamePet
      summary: Rename a pet
      security: [{oauth: [write]}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}
    post:
      operationId: tagPet
      requestBody: {required: true, content: {text/plain: {schema: {type: string}}}}
components:
  parameters:
    id: {name: id, in: path, required: true, schema: {type: integer}}
  schemas:
    Pet:
      required: [name]
      properties: {name: {type: string}, mother: {$ref: "#/components/schemas/Pet"}}
"""


@pytest.mark.parametrize("suffix", ["json", "snap"])
def test_a_file_of_one_tool_is_that_tool_and_a_folder_of_them_one_server(write, suffix):
    file = write(f"forge/__toolsnaps__/get_issue.{suffix}", json.dumps(ONE, indent=2))
    write(f"forge/__toolsnaps__/other.{suffix}", ONE | {"name": "close_issue"})
    assert [tool.id for tool in Catalog.load(file)] == ["forge/get_issue"]
    assert [t.id for t in Catalog.load(file.parent)] == ["forge/close_issue", "forge/get_issue"]


def test_a_package_json_is_no_tool(write):
    with pytest.raises(InputError, match="should be a list of tools"):
        Catalog.load(write("package.json", {"name": "a", "description": "b", "version": "1"}))


def test_openapi_has_a_tool_for_each_operation(write):
    catalog = Catalog.load(write("pets.yaml", API))
    show, rename, tag = catalog
    assert (show.id, show.permissions) == ("pets/get_pets_id", ("read",))
    assert (rename.id, rename.permissions) == ("pets/renamePet", ("write",))
    assert rename.input_schema["required"] == ["id", "name"]
    assert rename.input_schema["properties"]["mother"] == {"$ref": "#/$defs/Pet"}
    assert "name" in rename.input_schema["$defs"]["Pet"]["properties"]
    assert tag.input_schema["properties"] == {"id": {"type": "integer"}, "body": {"type": "string"}}
    assert ids(select_tools("rename a pet", catalog))[0] == rename.id


def test_required_scopes_are_permissions(write):
    file = write("t.json", [ONE | {"requiredScopes": ["event:write"]}])
    flags = "--catalog", file, "--json", "--forbidden-permissions"
    for forbidden, count in (("event:write", 0), ("event:read", 1)):
        answer = json.loads(run_here("select", "get an issue", *flags, forbidden).stdout)
        assert len(answer["selected"]) == count


def test_a_list_under_scopes_points_to_permissions(write):
    with pytest.raises(InputError, match="permissions"):
        Catalog.load(write("t.json", [ONE | {"scopes": ["event:write"]}]))
