"""`mcp-router check`: which tools will be hard to find, and what to do about them."""

from argparse import Namespace

from tqdm import tqdm

from mcp_router.catalog import index_of
from mcp_router.cell.catalogs import configured_catalog
from mcp_router.cli.settings import of_servers, settings_from
from mcp_router.common.errors import InputError
from mcp_router.common.text import inert, shortened, to_json
from mcp_router.files.storage import write_whole
from mcp_router.quality.check import Checker, Finding, template

_ADVICE = {
    "no_description": "No description. Only the name and any examples can be matched.",
    "no_examples": "No examples. Run `mcp-router teach`, or fill in the file of --template FILE.",
    "look_alike": "Looks like another tool. Turn one off, or give each its own examples.",
    "over_budget": 'Over the budget. Raise budget_tokens, or set "detail": "signature".',
    "not_found": "Not among the first five for these examples of its own. Make them more specific.",
}


def run_check(args: Namespace) -> int:
    """Print the findings, and write a template for overrides if `--template` asks for one."""
    settings = settings_from(args)
    if not settings.catalog:
        raise InputError("check needs --catalog, or a `catalog` in the config")
    file = args.template
    if file and args.config:  # a config's `"overrides": "FILE"` is relative to the config
        file = args.config.parent / file
    if file and file.exists():
        raise InputError(f"{file}: exists already, and may hold your work. Name a new file")
    index = index_of(configured_catalog(settings, learn=False))
    checker = Checker(index, settings, settings.phrasebook)
    checked = of_servers(checker.tools, args.servers)
    tools = tqdm(checked, unit=" tools", delay=2, leave=False, disable=None)
    findings = [finding for tool in tools for finding in checker.findings(tool)]
    lacking = [tool for tool in checked if not tool.examples]
    if file:
        write_whole(file, template(lacking).encode())
    if args.json:
        found = [finding._asdict() for finding in findings]
        print(to_json({"tools": len(checked), "findings": found}, indent=2))
        return 0
    _print(findings)
    print(f"{len({each.id for each in findings})} of {len(checked)} tools may be hard to find.")
    if file:
        path = args.template if args.config else file.absolute()
        setting = f'"overrides": {to_json(str(path))}'
        print(inert(f'Fill in {file}, and add {setting} to "mcp-router" in your config.'))
    return 0


def _print(findings: list[Finding]) -> None:
    for problem, advice in _ADVICE.items():
        if found := [finding for finding in findings if finding.problem == problem]:
            print(advice)
            for tool_id, _, detail in found:
                print(inert(f"  {tool_id}  {shortened(detail, 200)}".rstrip()))
            print()
