"""`pipectl validate`"""

import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from pipectl.cli import common
from pipectl.cli.common import DEFAULT_SPEC, open_spec, report_problems
from pipectl.core.problem import Problem, ProblemError
from pipectl.views.plain import PlainView
from pipectl.views.terminal import one_line, plural


def validate(
    specs: Annotated[
        common.Texts, typer.Argument(metavar="SPEC...", help=f"Spec files or deployments. Default: {DEFAULT_SPEC}.")
    ] = None,
    params: common.Params = None,
    targets: common.Targets = None,
    replaced: common.Replaced = None,
    executor: common.Executor = None,
    modules: common.Modules = None,
    config_file: common.ConfigFile = None,
    profile: common.Profile = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show only errors and warnings.")] = False,
    as_json: common.Json = False,
) -> None:
    """Check specs, and show every problem at once.

    It runs none of your code. Errors give exit status 2; warnings alone give 0.
    """
    from pipectl.engine.setting import Setting

    common.given_params(params)  # after `-p name value`, the value would be listed as a spec
    notes = PlainView(sys.stderr, quiet)
    found: dict[Problem, None] = {}  # specs that include the same file share its problems
    verdicts = []
    for name in specs or [DEFAULT_SPEC]:
        stages = 0
        try:
            options = {"executor": executor, "modules": modules, "config_file": config_file, "profile": profile}
            setting = Setting(*open_spec(name, params, replaced, targets=targets, **options))
            problems, stages = list(setting.problems()), len(setting.spec.stages)
            for sentence in setting.spec.replaced:
                notes.note(sentence)
        except ProblemError as error:
            problems = list(error.problems)
        found |= dict.fromkeys(problems)
        shown = name if os.path.exists(name) else name.partition("=")[0]  # the rest may be a secret
        verdicts.append(f"{one_line(shown)}: {_verdict(problems, stages)}\n")
    with common.exiting_with(0 if all(problem.warning for problem in found) else 2):
        report_problems(found, as_json)
        if not quiet:
            sys.stderr.writelines(["\n", *verdicts] if found else verdicts)


def _verdict(problems: Sequence[Problem], stages: int) -> str:
    warnings = sum(problem.warning for problem in problems)
    errors = len(problems) - warnings
    verdict = plural(errors, "error") if errors else f"valid, {plural(stages, 'stage')}"
    return f"{verdict}, {plural(warnings, 'warning')}" if warnings else verdict
