"""`pipectl report`"""

import sys
from typing import Annotated, Literal

import typer

from pipectl.cli import common
from pipectl.cli.history import find_setting, reading, required_run, write_output
from pipectl.views.terminal import one_line


def report(
    spec: common.SpecArgument = common.DEFAULT_SPEC,
    *,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The file to write, or - for standard output.")
    ],
    kind: Annotated[
        Literal["html", "junit"] | None, typer.Option("--format", help="Default: junit for a .xml file, else html.")
    ] = None,
    run_id: common.RunId = None,
    config_file: common.ConfigFile = None,
    profile: common.Profile = None,
    state_dir: common.StateDir = None,
) -> None:
    """Write one run as a self-contained HTML page, or as JUnit XML.

    The page has the graph, a timeline, the critical path, parameters, metrics, reasons and logs, and needs no network.
    """
    setting = find_setting(spec, config_file, profile, state_dir)
    if kind == "junit" or (kind is None and output.lower().endswith(".xml")):
        from pipectl.views.junit import junit_report as render
    else:
        from pipectl.views.page import html_report as render
    with reading(setting) as database:
        run = required_run(database, setting, run_id)
        write_output(output, (text.encode(errors="backslashreplace") for text in render(database, run)), setting)
    if output != "-":
        print(f"wrote {one_line(output)}: run {run.id}, {run.status}", file=sys.stderr)
