"""`pipectl plan` and `pipectl accept`, which look at every task and run none."""

import sys
from collections.abc import Callable, Sequence
from typing import Annotated

from pipectl.cli import common
from pipectl.cli.common import DEFAULT_SPEC, open_options
from pipectl.cli.options import Option
from pipectl.core.events import Listener, Record
from pipectl.core.problem import Problem
from pipectl.engine.request import RunResult
from pipectl.views.documents import action_of, plan_document, run_document, write_document
from pipectl.views.plain import PlainView
from pipectl.views.plan import TaskTable, acceptance_of, plan_summary


class _Collector(Listener):
    def __init__(self, word_for: Callable[[Record], str], quiet: bool, keeps_records: bool) -> None:
        self.table = TaskTable(word_for)
        self.records: list[Record] = []
        self._keeps_records = keeps_records
        self._notes = PlainView(sys.stderr, quiet)

    def finished(self, records: Sequence[Record]) -> None:
        self.table.add(records)
        if self._keeps_records:
            self.records += records

    def note(self, text: str, warning: bool = False) -> None:
        self._notes.note(text, warning)


def plan(
    spec: common.SpecArgument = DEFAULT_SPEC,
    check: Annotated[bool, Option("--check", help="Exit with status 3 if anything would or may run.")] = False,
    params: common.Params = None,
    targets: common.Targets = None,
    printed: common.Printed = None,
    force: common.Force = None,
    force_all: common.ForceAll = False,
    replaced: common.Replaced = None,
    fail_fast: common.FailFast = False,
    jobs: common.Jobs = None,
    executor: common.Executor = None,
    modules: common.Modules = None,
    config_file: common.ConfigFile = None,
    profile: common.Profile = None,
    state_dir: common.StateDir = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="List only what would or may run.")] = False,
    as_json: common.Json = False,
) -> None:
    """Show what `run` would do, and why.

    It runs none of your code and changes no file. `maybe` marks a task that depends on a result that is not there yet.
    """
    from pipectl.engine import session
    from pipectl.engine.setting import Setting

    opened, request = open_options(locals())
    heard = _Collector(action_of, quiet, as_json)
    result = session.plan(opened, request, heard)
    for sentence in (Setting(opened, request).spec if modules else opened).replaced:
        heard.note(sentence)
    counts = heard.table.counts()
    with common.exiting_with(_fault(result) or (3 if check and counts.keys() & {"run", "maybe"} else 0)):
        if as_json:
            write_document(plan_document(result.pipeline, result.params, heard.records), sys.stdout)
        elif quiet:
            heard.table.write(sys.stdout, without=("cached", "skip"))
        else:
            heard.table.write(sys.stdout)
            print(f"\n{plan_summary(counts)}" if counts else plan_summary(counts))
    if heard.table.has_undeclared():
        heard.note("a stage is cached if it has both `inputs` and `outputs`, or `cache = true`")


def accept(
    spec: common.SpecArgument = DEFAULT_SPEC,
    params: common.Params = None,
    targets: common.Targets = None,
    replaced: common.Replaced = None,
    modules: common.Modules = None,
    config_file: common.ConfigFile = None,
    profile: common.Profile = None,
    state_dir: common.StateDir = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="List only what could not be accepted.")] = False,
    as_json: common.Json = False,
) -> None:
    """Record the present outputs as up to date, without running anything.

    Use it after an edit that you know changes no result, or for outputs that were made some other way.
    """
    from pipectl.engine import session

    opened, request = open_options(locals())
    heard = _Collector(acceptance_of, quiet, as_json)
    result = session.accept(opened, request, heard)
    with common.exiting_with(_fault(result)):
        if as_json:
            document = run_document(result.run, result.pipeline, result.status, result._asdict(), heard.records)
            write_document(document, sys.stdout)
        elif quiet:
            heard.table.write(sys.stdout, without=("accepted", "cached"))
        else:
            heard.table.write(sys.stdout)
            counts = {"accepted": 0} | heard.table.counts()
            print("\n" + ", ".join(f"{count:,} {word}" for word, count in counts.items()))


def _fault(result: RunResult) -> int:
    """Tell of what stopped the walk, if anything did, and give the exit status."""
    if result.error:
        common.report_problems([Problem(result.error)])
    return 1 if result.error else 0
