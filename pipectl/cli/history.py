"""What the commands that look at past runs share: the way to the state, to a run, and to an output file."""

import os
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from pipectl.cli.common import Text, open_spec
from pipectl.core.problem import Problem, ProblemError
from pipectl.engine.request import Request
from pipectl.engine.setting import Setting
from pipectl.spec.load import spec_file, unread_spec
from pipectl.spec.source import shown_path
from pipectl.store.database import Database, is_damage, open_for_reading
from pipectl.store.runs import Run, find_run, list_runs


def find_setting(name: str, config_file: Text, profile: Text, state_dir: Text) -> Setting:
    """The history does not depend on the spec's text, so a spec in the middle of an edit will do."""
    try:
        return Setting(*open_spec(name, config_file=config_file, profile=profile, state_dir=state_dir))
    except ProblemError as error:
        if not os.path.isfile(file := spec_file(name)):
            raise
        request = Request(config_file=config_file, profile=profile, state_dir=state_dir)
        try:
            return Setting(unread_spec(file, error.problems), request)
        except ProblemError:
            raise error from None


@contextmanager
def state_faults(setting: Setting) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        hint = (
            "the next `pipectl run` sets damaged state aside" if is_damage(error) else "check its permissions and space"
        )
        raise ProblemError(Problem(f"cannot use the state in {shown_path(setting.state_dir)}: {error}", hint)) from None


@contextmanager
def reading(setting: Setting) -> Iterator[Database]:
    with state_faults(setting), closing(open_for_reading(setting.state_dir)) as database:
        if database.damage:
            from pipectl.views.plain import PlainView

            PlainView(sys.stderr, quiet=False).note(database.damage, warning=True)
        yield database


def latest_or_named(database: Database, setting: Setting, run_id: Text) -> Run | None:
    """None if nothing has run. An ID may be shortened to its start or its end."""
    if run_id is None:
        return next(list_runs(database, setting.key), None)
    rows = database.query("SELECT id FROM runs WHERE spec = ? ORDER BY number DESC", (setting.key,))
    known = [each for (each,) in rows]
    matches = (
        [run_id] if run_id in known else [each for each in known if each.startswith(run_id) or each.endswith(run_id)]
    )
    if run_id and len(matches) == 1 and (run := find_run(database, matches[0])):
        return run
    if run_id and len(matches) > 1:
        raise ProblemError(
            Problem(f"`{run_id}` fits {len(matches):,} runs", f"give more of the ID, as in `{matches[0]}`")
        )
    raise ProblemError(Problem(f"{setting.key} has no run `{run_id}`", "`pipectl runs` lists those that are kept"))


def required_run(database: Database, setting: Setting, run_id: Text) -> Run:
    if run := latest_or_named(database, setting, run_id):
        return run
    raise ProblemError(Problem(no_runs(setting), "start one with `pipectl run`, or name the folder with --state-dir"))


def no_runs(setting: Setting) -> str:
    return f"no run of {setting.key} is recorded in {shown_path(setting.state_dir)}"


def write_output(path: str, content: Iterable[bytes], setting: Setting) -> None:
    """To the file `path`, or for `-` to standard output."""
    if path == "-":
        sys.stdout.buffer.writelines(content)
        return
    if os.path.realpath(path) in map(os.path.realpath, (*setting.spec.files, *setting.config.files)):
        raise ProblemError(Problem(f"`-o {path}` would write over the pipeline's own file", "choose another name"))
    pieces = list(content)  # a fault in making them must leave an earlier file as it was
    try:
        if folder := os.path.dirname(path):
            os.makedirs(folder, exist_ok=True)
        with open(path, "wb") as file:
            file.writelines(pieces)
    except OSError as error:
        raise ProblemError(Problem(f"cannot write `{path}`: {error.strerror}", "give `-o` another file")) from None
