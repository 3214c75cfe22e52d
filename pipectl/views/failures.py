"""A failed task, with what it takes to see why."""

from pipectl.core.events import FailureReport
from pipectl.spec.source import shown_path
from pipectl.views.terminal import BOLD, DIM, RED, YELLOW, Paint, clean_output, one_line

_MOST_COMMAND_LINES = 15
_LONGEST_LINE = 1000


def failure_headline(report: FailureReport, paint: Paint) -> str:
    severity = paint(YELLOW, "warning") if report.tolerated else paint(RED, "error")
    allowed = ", which is allowed" if report.tolerated else ""
    error = "\n  ".join(_lines(report.error))
    return f"{severity}: {paint(BOLD, f'`{one_line(report.name)}` failed{allowed}')}: {error}\n"


def render_failure(report: FailureReport, paint: Paint) -> str:
    place = one_line(shown_path(report.file)) + (f":{report.line}" if report.line else "")
    command = _lines(report.command or "")
    if len(command) > _MOST_COMMAND_LINES:
        command[_MOST_COMMAND_LINES - 1 :] = [f"... and {len(command) - _MOST_COMMAND_LINES + 1:,} more lines"]
    sections = {
        "command": command,
        "traceback": _lines(report.traceback or ""),
        "last lines": _lines("\n".join(report.last_lines)),
    }
    lines = [f"  {paint(DIM, '-->')} {place}"]
    for title, body in sections.items():
        if body:
            lines += [paint(DIM, f"  {title}:"), *(f"    {line}".rstrip() for line in body)]
    if report.log:
        lines.append(f"{paint(DIM, '  log:')} {one_line(shown_path(report.log))}")
    return failure_headline(report, paint) + "\n".join(lines) + "\n"


def _lines(text: str) -> list[str]:
    text = clean_output(text).strip("\n")
    return [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..." for line in text.split("\n") if text]
