"""Something wrong with what the user wrote, as data. `views.problems` words it."""

from collections.abc import Iterable
from typing import NamedTuple


class Problem(NamedTuple):
    message: str
    hint: str | None = None
    file: str | None = None
    line: int | None = None
    column: int | None = None
    width: int = 1  # how many characters to underline
    source: str | None = None  # the text of `line`
    warning: bool = False


class ProblemError(Exception):
    """A bad spec, parameter or command line. Nothing ran; the exit status is 2."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("; ".join(problem.message for problem in problems))
        self.problems = problems


class TaskError(Exception):
    """A fault that fails one task, worded for the user."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(f"{message}; {hint}" if hint else message)
        self.message = message
        self.hint = hint


def did_you_mean(word: str, candidates: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    matches = get_close_matches(word.casefold(), by_folded, n=1)
    return f"did you mean `{by_folded[matches[0]]}`?" if matches else None
