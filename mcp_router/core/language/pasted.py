"""Telling what a person asks for from what they pasted beside it."""

import re

from mcp_router.core.language.vocabulary import vocabulary

_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
# A trace, a log, code, data, a table, a quoted mail or one of its headers.
_MACHINE_LINE = re.compile(
    r"""(?:\ {2}|\t) \s* (?![-*•\s]|\d+[.)])
      | \s* (?: [>{}\[\]<$|] | "\w+": | Traceback | at\ \S+[.(] | \d{4}-\d\d-\d\d[T\ ]\d
              | \d\d:\d\d | [\w.]{0,80}(?:Error|Exception)\b: | (?:From|To|Cc|Date|Subject):
              | (?:ERROR|WARN|WARNING|INFO|DEBUG|FATAL|FAIL|FAILED)\b | (?:error|fatal|panic):
              | \S{200} )
      | .* (?: [{};] \s* $ | \S\ {3,}\S )""",
    re.VERBOSE,
)
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+")
_POINTS_AT = re.compile(r"(?i)\b(?:this|these|those|above|below|following)\b")
_LONGEST_INSTRUCTION = 200


def without_pasted(text: str) -> str:
    """The text's instruction. A text that is all instruction, or all pasted, is returned whole.

    >>> without_pasted("KeyError: 'sum'\\n  at add (math.js:3)\\nOpen an issue for this.")
    'Open an issue for this.'
    """
    if "\n" not in text and "```" not in text:
        return text
    lines = _FENCED.sub("\n\n>\n\n", text).strip("\n").splitlines()
    said = _instruction_lines(lines) if len(lines) > 1 else []
    filled_lines = sum(1 for line in lines if line.strip())
    if not said or len(said) == filled_lines:
        return text
    return "\n".join(said)


def _instruction_lines(lines: list[str]) -> list[str]:
    """The lines that the person wrote. An instruction stands before a paste, or after it."""
    first, *middle, last = lines
    is_set_apart = not lines[-2].strip() or bool(_MACHINE_LINE.match(lines[-2]))
    last_may_instruct = _may_instruct(last) and is_set_apart
    if _may_instruct(first) and (first.rstrip().endswith(":") or _POINTS_AT.search(first)):
        said = [first]
        if not _POINTS_AT.search(first) or "following" in first:  # it may head a list of tasks
            said += [line for line in lines[1:] if _BULLET.match(line) and _is_request(line)]
        if (
            last_may_instruct
            and _is_request(last)
            and any(map(str.strip, middle))
            and last not in said
        ):
            said.append(last)
        return said
    is_long = sum(map(len, lines)) - len(last) > _LONGEST_INSTRUCTION
    if last_may_instruct and (_POINTS_AT.search(last) or (is_long and _is_request(last))):
        return [first, last] if _may_instruct(first) and _is_request(first) else [last]
    prose = [line for line in lines if line.strip() and not _MACHINE_LINE.match(line)]
    if any(map(_MACHINE_LINE.match, filter(str.strip, lines))):
        # Prose amid a machine's output was probably pasted with it, unless it is a request.
        return [line for line in prose if line in (first, last) or _is_request(line)]
    return prose


def _may_instruct(line: str) -> bool:
    return 0 < len(line.strip()) <= _LONGEST_INSTRUCTION and not _MACHINE_LINE.match(line)


def _is_request(line: str) -> bool:
    opening = re.findall("[a-z]+", _BULLET.sub("", line[:40], count=1).lower())[:2]
    return line.rstrip().endswith("?") or not vocabulary().step_openers.isdisjoint(opening)
