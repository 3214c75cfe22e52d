"""`pipectl gc`"""

import os
import sys
from contextlib import closing
from typing import Annotated

import typer

from pipectl.cli import common
from pipectl.cli.history import find_setting, reading, state_faults
from pipectl.core.problem import Problem
from pipectl.engine.setting import Setting
from pipectl.spec.source import shown_path
from pipectl.store.cleanup import Cleanup, files_in
from pipectl.store.database import open_for_writing
from pipectl.views.plain import PlainView
from pipectl.views.terminal import one_line, plural
from pipectl.workspace.outputs import remove_tree

_KEEP_RUNS = 10
_NOUNS = {"runs": "run", "checkpoints": "checkpoint", "values": "large value", "kept": "kept file"}


def gc(
    spec: common.SpecArgument = common.DEFAULT_SPEC,
    keep_runs: Annotated[
        int | None,
        typer.Option(
            "--keep-runs", metavar="N", min=0, help=f"How many runs stay. Default: `keep_runs`, else {_KEEP_RUNS}."
        ),
    ] = None,
    kept: Annotated[bool, typer.Option("--kept", help="Also delete the files that were set aside in kept/.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="Say what would go, and delete nothing.")] = False,
    config_file: common.ConfigFile = None,
    profile: common.Profile = None,
    state_dir: common.StateDir = None,
    as_json: common.Json = False,
) -> None:
    """Drop old runs, with their logs and the results that later runs replaced.

    What is up to date stays up to date, and a live or resumable run loses nothing. Outputs are never touched.
    """
    setting = find_setting(spec, config_file, profile, state_dir)
    keep_runs = setting.config.keep_runs or _KEEP_RUNS if keep_runs is None else keep_runs
    notes = PlainView(sys.stderr)
    cleanup = _clean(setting, keep_runs, kept, dry_run, notes)

    if cleanup.live:
        notes.note(f"run {min(cleanup.live)} is live, so checkpoints and values were left for a later gc")
    kept_folder = os.path.join(setting.state_dir, "kept")
    if not kept and (sizes := list(files_in(kept_folder))):
        held = f"{plural(len(sizes), 'file')} ({_size(sum(sizes))})"
        notes.note(f"{one_line(shown_path(kept_folder))} holds {held}; `pipectl gc --kept` deletes what is there")
    common.report_problems(Problem(f"cannot remove {fault.filename}: {fault.strerror}") for fault in cleanup.faults)
    with common.exiting_with(1 if cleanup.faults else 0):
        if as_json:
            dropped = {kind: cleanup.dropped[kind] for kind in _NOUNS}
            common.print_json({"freed_bytes": cleanup.freed, "dropped": dropped, "dry_run": dry_run})
        else:
            what = ", ".join(
                plural(cleanup.dropped[kind], noun) for kind, noun in _NOUNS.items() if cleanup.dropped[kind]
            )
            if what and not cleanup.freed:  # the rows were too few to empty a page of the database
                print(f"{'would drop' if dry_run else 'dropped'} {what}")
            else:
                print(f"{'would free' if dry_run else 'freed'} {_size(cleanup.freed)}: {what or 'nothing old to drop'}")


def _clean(setting: Setting, keep_runs: int, kept: bool, dry_run: bool, notes: PlainView) -> Cleanup:
    with reading(setting) as database:
        # Opening for writing would make state where there is none.
        has_run = database.query("SELECT 1 FROM sqlite_sequence").fetchone()
        if not (has_run or (kept and os.path.isdir(os.path.join(setting.state_dir, "kept")))):
            return Cleanup(database, setting.key)

    def decide() -> None:
        cleanup.drop_runs(keep_runs)
        if all(problem.warning for problem in setting.spec.problems):
            cleanup.drop_stages_but(setting.spec.stages)
        else:
            notes.note("the spec has errors, so no stage was taken to be gone")
        cleanup.drop_leftovers()
        if kept:
            cleanup.drop_kept()

    with state_faults(setting), closing(open_for_writing(setting.state_dir, notes.note)) as database:
        cleanup = Cleanup(database, setting.key, dry_run, remove_tree)
        cleanup.apply(decide)
        cleanup.compact()
    return cleanup


def _size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.{0 if unit == 'B' else 1}f} {unit}"
        count /= 1024
    return f"{count:,.1f} TiB"
