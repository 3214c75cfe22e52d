"""Problems and failures as GitHub Actions annotations."""

import os
import re

from pipectl.core.events import FailureReport
from pipectl.core.problem import Problem
from pipectl.views.terminal import clean_output

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def wants_annotations() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def annotate_problem(problem: Problem) -> str:
    message = f"{problem.message}\nhint: {problem.hint}" if problem.hint else problem.message
    return _command(problem.warning, message, file=_in_checkout(problem.file), line=problem.line, col=problem.column)


def annotate_failure(report: FailureReport) -> str:
    message = "\n".join([report.error, *report.last_lines])
    file = _in_checkout(report.file)
    return _command(report.tolerated, message, file=file, line=report.line, title=f"{report.name} failed")


def defuse(text: str) -> str:
    """`text` with nothing that the runner would obey: `::` at the start of a line, or the older `##[` anywhere."""
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text).replace("##[", "## [")


def _in_checkout(file: str | None) -> str | None:
    return file and os.path.relpath(file, os.environ.get("GITHUB_WORKSPACE") or None)


def _command(warning: bool, message: str, **properties: object) -> str:
    listed = ",".join(
        f"{key}={clean_output(str(value)).translate(_IN_PROPERTY)}" for key, value in properties.items() if value
    )
    head = f"{'warning' if warning else 'error'} {listed}".rstrip()
    return f"::{head}::{clean_output(message).translate(_IN_MESSAGE)}\n"
