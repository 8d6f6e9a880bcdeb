import json

import pytest

from support import OFFICE, run, run_here, tool

WEAK = [
    tool("nameless", server=None, examples=["find the nameless thing"]),
    tool("twin", "Polish a zorb.", "one", examples=["polish my zorb"]),
    tool("twin", "Polish a zorb.", "two", examples=["shine a zorb"], tokens=801),
    tool("vague", "Frob a quux.", None, examples=["do it for me"]),
    tool("nap", 'Rest a while.\n} */ "x" \u2028\x1b[31m', None),
    tool("off", enabled=False),
]


def findings(*flags):
    result = run("check", "--json", *flags)
    assert result.returncode == 0, result.stderr
    return {tuple(each.values()) for each in json.loads(result.stdout)["findings"]}


def test_each_kind_of_weak_tool_is_found(write):
    assert findings("--catalog", write("t.json", WEAK)) == {
        ("t/nameless", "no_description", ""),
        ("one/twin", "look_alike", "two/twin"),
        ("two/twin", "look_alike", "one/twin"),
        ("two/twin", "over_budget", "801 tokens"),
        ("t/vague", "not_found", "do it for me"),
        ("t/nap", "no_examples", ""),
    }


def test_the_template_is_an_overrides_file_to_fill_in(write, tmp_path):
    catalog, template = write("t.json", [WEAK[-2], WEAK[1]]), tmp_path / "examples.jsonc"
    result = run("check", "--catalog", catalog, "--template", template)
    assert "No examples." in result.stdout
    assert "1 of 2 tools may be hard to find." in result.stdout
    filled = template.read_text().replace("[]", '["I am sleepy"]')
    template.write_text(filled)
    config = write("c.json", {"mcp-router": {"catalog": "t.json", "overrides": template.name}})
    assert findings("--config", config) == set()
    assert "sleepy (example)" in run("select", "so sleepy", "--config", config).stdout

    again = run("check", "--catalog", catalog, "--template", template)
    assert (again.returncode, template.read_text()) == (2, filled)


def test_it_needs_a_catalog(write):
    assert "check needs --catalog" in run("check").stderr
    assert run("check", "--catalog", write("t.json", OFFICE)).returncode == 0


def test_it_takes_a_servers_name(write):
    catalog = write("t.json", WEAK)
    assert "1 of 1 tools" in run_here("check", "one", "--catalog", catalog).stdout
    assert "Did you mean 'one'?" in run_here("check", "ones", "--catalog", catalog).stderr


def test_the_template_is_written_where_the_config_will_look(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("sub/t.json", [WEAK[-2]])
    write("sub/c.json", {"mcp-router": {"catalog": "t.json"}})
    done = run_here("check", "--config", "sub/c.json", "--template", "mine.jsonc")
    assert '"overrides": "mine.jsonc"' in done.stdout
    assert "t/nap" in (tmp_path / "sub" / "mine.jsonc").read_text()


def test_overrides_for_another_catalog_get_one_warning(write):
    write("t.json", WEAK)
    overrides = {f"other/tool{number}": {"tags": ["x"]} for number in range(50)}
    config = write("c.json", {"mcp-router": {"catalog": "t.json", "overrides": overrides}})
    with pytest.warns(UserWarning, match="none of the 50 keys") as warned:
        run_here("check", "--config", config)
    assert len(warned) == 1
