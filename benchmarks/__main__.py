"""Time pipectl and its peers on the same work, and print a Markdown table."""

import argparse
import shlex
import sys
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks import table, tools
from benchmarks.measure import measure
from benchmarks.model import Row, Sample
from benchmarks.rows import all_rows

TOOLS = ("pipectl", *tools.PEERS)


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if options.repeat < 1:
        parser.error("--repeat must be at least 1")
    rows = all_rows(shrink=10 if options.quick else 1)
    patterns = options.prepare[:1] if options.prepare else options.only
    for pattern in patterns:
        if not any(fnmatchcase(row.name, pattern) for row in rows):
            parser.error(f"no row matches {pattern!r}; --list shows their names")
    rows = [row for row in rows if any(fnmatchcase(row.name, pattern) for pattern in patterns)]

    if options.list:
        print("\n".join(f"{row.name:22} {row.title}" for row in rows))
        return 0
    if options.prepare:
        folder = Path(options.prepare[1])
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            parser.error(f"{folder} is in use; name a new or empty folder")
        _prepare(rows[0], folder)
        return 0
    rows = [_doit_modes(row) if options.doit_modes else _limited_to(row, options.tools) for row in rows]
    return _report([row for row in rows if row.sides], options.repeat)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", default=["*"], metavar="ROW", help="names or patterns of rows, such as 'calls-*'")
    add("--tools", nargs="+", default=TOOLS, choices=TOOLS, help="run only these tools")
    add("--repeat", type=int, default=3, metavar="N", help="timed runs of each side (default: 3)")
    add("--quick", action="store_true", help="a tenth of the work; the targets are meant for the full size")
    add("--list", action="store_true", help="list the rows")
    add("--prepare", nargs=2, metavar=("ROW", "DIR"), help="only write a row's pipectl project, for profiling")
    add("--doit-modes", action="store_true", help="time doit with each of its runners and backends instead")
    return parser


def _limited_to(row: Row, wanted: list[str]) -> Row:
    # A plain Python side is a yardstick for pipectl, so it comes along with it.
    wanted = [*wanted, "python"] if "pipectl" in wanted else wanted
    return replace(row, sides=[side for side in row.sides if side.tool in wanted])


def _doit_modes(row: Row) -> Row:
    doit = [side for side in row.sides if side.tool == "doit"]
    sides = [replace(side, name=mode, args=args) for side in doit for mode, args in tools.DOIT_MODES.items()]
    return replace(row, sides=sides, targets=[])


def _prepare(row: Row, folder: Path) -> None:
    """Write the project, in a subfolder for each side if pipectl has several, and print how to run it."""
    sides = [side for side in row.sides if side.tool == "pipectl"]
    for side in sides:
        place = folder / side.name.replace(" ", "-").replace(",", "") if len(sides) > 1 else folder
        place.mkdir(parents=True, exist_ok=True)
        side.write(place)
        history = f"  # after {side.history} x pipectl {shlex.join(side.history_args or side.args)}"
        print(f"cd {shlex.quote(str(place))} && pipectl {shlex.join(side.args)}{history if side.history else ''}")


def _report(rows: list[Row], repeat: int) -> int:
    used_tools, short = set(), False
    print(table.HEADER, flush=True)
    for row in rows:
        outcomes = measure(row, repeat)
        print("\n".join(table.lines(row, outcomes)), flush=True)
        used_tools |= {side.tool for side in row.sides if isinstance(outcomes[side.name], Sample)}
        short |= table.falls_short(row, outcomes)
    print(f"\n{table.conditions(used_tools, repeat)}")
    return int(short)


if __name__ == "__main__":
    sys.exit(main())
