"""`pipectl status`"""

import sys

from pipectl.cli import common
from pipectl.cli.history import find_setting, latest_or_named, no_runs, reading
from pipectl.views.documents import run_document, write_document
from pipectl.views.status import status_document, status_lines
from pipectl.views.table import print_lines
from pipectl.views.terminal import painter


def status(
    spec: common.SpecArgument = common.DEFAULT_SPEC,
    run_id: common.RunId = None,
    config_file: common.ConfigFile = None,
    profile: common.Profile = None,
    state_dir: common.StateDir = None,
    as_json: common.Json = False,
) -> None:
    """Show how a run went, or how far it has come.

    It works from a second terminal during a run, and exits with status 0 whatever the run's outcome.
    """
    setting = find_setting(spec, config_file, profile, state_dir)
    with reading(setting) as database:
        if not (run := latest_or_named(database, setting, run_id)):
            print(no_runs(setting), file=sys.stderr)
            if as_json:
                write_document(run_document(None, setting.spec.name, "none", {}, ()), sys.stdout)
        elif as_json:
            write_document(status_document(database, run), sys.stdout)
        else:
            options = {
                "--run": run_id and run.id,
                "--config": config_file,
                "--profile": profile,
                "--state-dir": state_dir,
            }
            print_lines(status_lines(database, run, painter(sys.stdout), [spec, *common.option_words(options)]))
