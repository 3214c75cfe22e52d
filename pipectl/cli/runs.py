"""`pipectl runs`"""

import sys
from itertools import islice
from typing import Annotated

import typer

from pipectl.cli import common
from pipectl.cli.history import find_setting, no_runs, reading
from pipectl.store.runs import list_runs
from pipectl.views.runs import run_entry, runs_table
from pipectl.views.table import print_lines
from pipectl.views.terminal import painter

_SHOWN = 20


def runs(
    spec: common.SpecArgument = common.DEFAULT_SPEC,
    limit: Annotated[
        int | None,
        typer.Option(
            "--limit", "-n", metavar="N", min=1, help=f"How many to list. Default: {_SHOWN}; with --json, all."
        ),
    ] = None,
    config_file: common.ConfigFile = None,
    profile: common.Profile = None,
    state_dir: common.StateDir = None,
    as_json: common.Json = False,
) -> None:
    """List a pipeline's runs, newest first, with their parameters and metrics."""
    setting = find_setting(spec, config_file, profile, state_dir)
    with reading(setting) as database:
        total = database.query("SELECT count(*) FROM runs WHERE spec = ?", (setting.key,)).fetchone()[0]
        listed = islice(list_runs(database, setting.key), min(total, limit or (total if as_json else _SHOWN)))
        entries = [run_entry(database, run) for run in listed]
    if as_json:
        common.print_json({"pipeline": entries[0]["pipeline"] if entries else setting.spec.name, "runs": entries})
    elif not entries:
        print(no_runs(setting), file=sys.stderr)
    else:
        print_lines(runs_table(entries, painter(sys.stdout)))
        if total > len(entries) and not limit:
            print(f"and {total - len(entries):,} older; `--limit {total}` lists them all", file=sys.stderr)
