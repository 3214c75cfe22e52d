"""Problems, worded as a compiler would."""

from collections.abc import Iterable
from typing import Any

from pipectl.core.problem import Problem
from pipectl.views.terminal import Paint, cells, coloured, one_line, uncoloured

_WINDOW = 100  # characters of a source line
_RED, _YELLOW, _BLUE, _CYAN, _BOLD = "1;31", "1;33", "1;34", "1;36", "1"


def render_problems(problems: Iterable[Problem], *, colour: bool) -> str:
    """The problems with a blank line between them, ending in a newline unless there are none."""
    return "\n".join(_render(problem, coloured if colour else uncoloured) for problem in problems)


def problem_record(problem: Problem) -> dict[str, Any]:
    return {
        "file": problem.file,
        "line": problem.line,
        "column": problem.column,
        "message": problem.message,
        "hint": problem.hint,
        "severity": _severity(problem),
    }


def _severity(problem: Problem) -> str:
    return "warning" if problem.warning else "error"


def _render(problem: Problem, paint: Paint) -> str:
    accent = _YELLOW if problem.warning else _RED
    margin = " " * len(str(problem.line or 1))
    lines = [f"{paint(accent, _severity(problem))}: {paint(_BOLD, _paragraph(problem.message))}"]
    if problem.file:
        place = ":".join(str(part) for part in (problem.file, problem.line, problem.column) if part)
        lines.append(f"{margin}{paint(_BLUE, '-->')} {_harmless(place)}")
    if problem.line and problem.source is not None:
        before, marked, after = _excerpt(problem.source, (problem.column or 1) - 1, problem.width)
        bar = paint(_BLUE, f"{margin} |")
        lines += [bar, f"{paint(_BLUE, f'{problem.line} |')} {before}{marked}{after}".rstrip()]
        lines.append(f"{bar} {' ' * cells(before)}{paint(accent, '^' * max(1, cells(marked)))}")
    if problem.hint:
        lines.append(f"  {paint(_CYAN, 'hint')}: {_paragraph(problem.hint)}")
    return "\n".join(lines) + "\n"


def _excerpt(line: str, start: int, width: int) -> tuple[str, str, str]:
    """What to show of `line` before, in and after the marked part."""
    left = max(0, min(start - _WINDOW // 3, len(line) - _WINDOW))
    right = left + _WINDOW
    end = min(start + width, right)
    before = ("..." if left else "") + line[left:start]
    after = line[end:right] + ("..." if right < len(line) else "")
    return _harmless(before), _harmless(line[start:end]), _harmless(after)


def _paragraph(text: str) -> str:
    return "\n        ".join(_harmless(line) for line in text.split("\n"))


def _harmless(text: str) -> str:
    """`text` with all that could steer a terminal, or cannot be seen or encoded, spelled as an escape."""
    return one_line(text.replace("\t", "    "))
