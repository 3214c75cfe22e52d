"""From words to a command's call, and from its faults to an exit status."""

import os
import sys

from pipectl.cli import load_command, start_collecting
from pipectl.cli.common import Exit, report_problems
from pipectl.cli.shortcut import Shortcut
from pipectl.cli.spec_flags import spell_out_params
from pipectl.cli.streams import OutputError, take_over_streams
from pipectl.core.problem import Problem, ProblemError

_WITH_SHORTCUT = ("run", "resume", "plan")


def execute(args: list[str]) -> int:
    take_over_streams()
    try:
        status = _status_of(args)
        sys.stdout.flush()
    except OutputError as error:
        status = 0 if error.reader_left else 1
        if status:
            report_problems([Problem(str(error))])
    sys.stderr.flush()
    return status


def _status_of(args: list[str]) -> int:
    words = list(args)  # a spec's own flags get spelled out in these, and one of them may be `--json`
    try:
        _check_working_folder()
        if args and args[0] in _WITH_SHORTCUT:
            command = load_command(args[0])
            shortcut = Shortcut(command)
            _, words[1:] = spell_out_params(args[1:], shortcut.takes_value)
            if (given := shortcut.read(words[1:])) is not None:
                start_collecting(args[0])
                command(**given)
                return 0
        from pipectl.cli.parsing import invoke

        return invoke(args, words)
    except Exit as exit:
        return exit.status
    except ProblemError as error:
        report_problems(error.problems, as_json="--json" in words)
        return 2


def _check_working_folder() -> None:
    try:
        os.getcwd()
    except FileNotFoundError:
        raise ProblemError(Problem("the working folder has been removed", "`cd` to one that exists")) from None
