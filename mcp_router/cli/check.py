"""`mcp-router check`: which tools will be hard to find, and what to do about them."""

from argparse import Namespace

from tqdm import tqdm

from mcp_router.cell.catalogs import configured_catalog
from mcp_router.cli.settings import settings_from
from mcp_router.common.errors import InputError
from mcp_router.common.text import inert, shortened, to_json
from mcp_router.files.storage import write_whole
from mcp_router.quality.check import Checker, Finding, template

_ADVICE = {
    "no_description": "No description. Only the name and any examples can be matched.",
    "no_examples": "No examples. --template FILE writes a file to fill in.",
    "look_alike": "Looks like another tool. Turn one off, or give each its own examples.",
    "over_budget": 'Over the budget. Raise budget_tokens, or set "detail": "signature".',
    "not_found": "Not among the first five for these examples of its own. Make them more specific.",
}


def run(args: Namespace) -> int:
    settings = settings_from(args)
    if not settings.catalog:
        raise InputError("check needs --catalog, or a `catalog` in the config")
    if args.template and args.template.exists():
        raise InputError(
            f"{args.template}: exists already, and may hold your work. Name a new file"
        )
    index = configured_catalog(settings, learn=False).index
    checker = Checker(index, settings, settings.phrasebook)
    tools = tqdm(checker.tools, unit=" tools", delay=2, leave=False, disable=None)
    findings = [finding for tool in tools for finding in checker.findings(tool)]
    lacking = [tool for tool in checker.tools if not tool.examples]
    if args.template:
        write_whole(args.template, template(lacking).encode())
    if args.json:
        found = [finding._asdict() for finding in findings]
        print(to_json({"tools": len(checker.tools), "findings": found}, indent=2))
        return 0
    _print(findings)
    print(
        f"{len({each.id for each in findings})} of {len(checker.tools)} tools may be hard to find."
    )
    if args.template:
        print(inert(f"Fill in {args.template}, and name it as `overrides` in your config."))
    return 0


def _print(findings: list[Finding]) -> None:
    for problem, advice in _ADVICE.items():
        if found := [finding for finding in findings if finding.problem == problem]:
            print(advice)
            for tool_id, _, detail in found:
                print(inert(f"  {tool_id}  {shortened(detail, 200)}".rstrip()))
            print()
