"""The history as records and as a table."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from pipectl.store.database import Database
from pipectl.store.runs import CRASHED, Run
from pipectl.views.overview import finite, run_facts, run_seconds
from pipectl.views.plain import STYLES
from pipectl.views.table import Cell, assignments, columns, terminal_width
from pipectl.views.tally import counted
from pipectl.views.terminal import BOLD, DIM, RED, Paint, duration

RUN_STYLES = STYLES | {CRASHED: RED}


def run_entry(database: Database, run: Run) -> dict[str, Any]:
    facts = run_facts(database, run)
    return {
        "run": run.id,
        "pipeline": run.pipeline,
        "status": run.status,
        **run_times(run, facts),
        "params": facts.get("params", {}),
        "metrics": finite(facts.get("metrics") or {}),
        "counts": facts.get("counts") or dict(sum(map(Counter, facts.get("stage_counts", {}).values()), Counter())),
        "error": facts.get("error"),
    }


def run_times(run: Run, facts: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "started": timestamp(run.started),
        "ended": run.ended and timestamp(run.ended),
        "seconds": round(run_seconds(run, facts), 6),
        "resumed": run.sitting - 1,
    }


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).astimezone().isoformat(timespec="seconds")


def ago(seconds: float) -> str:
    age = max(time.time() - seconds, 0)
    size, unit = next((each for each in ((86400, "d"), (3600, "h"), (60, "m")) if age >= each[0]), (1, "s"))
    return f"{int(age // size)}{unit} ago"


def runs_table(entries: Sequence[Mapping[str, Any]], paint: Paint) -> Iterator[str]:
    titles = ["run", "status", "started", "took", "tasks", "parameters", "metrics"]
    rows: list[list[Cell]] = [
        [
            ("", entry["run"]),
            (RUN_STYLES.get(entry["status"], ""), entry["status"]),
            (DIM, ago(datetime.fromisoformat(entry["started"]).timestamp())),
            (DIM, duration(entry["seconds"])),
            ("", counted(entry["counts"])),
            ("", assignments(entry["params"], 30)),
            ("", assignments(entry["metrics"])),
        ]
        for entry in entries
    ]
    rows.insert(0, [(BOLD, title if any(row[at][1] for row in rows) else "") for at, title in enumerate(titles)])
    needed = sum(max(len(text) for _, text in column) + 2 for column in zip(*rows, strict=True))
    if needed <= (terminal_width() or needed):
        yield from columns(rows, paint, right=(2, 3), widest=needed)
        return
    # There is no room for a column each, so parameters and metrics go below their run.
    lines = list(columns([[*row[:5], ("", "")] for row in rows], paint, right=(2, 3)))
    yield lines[0]
    for line, row in zip(lines[1:], rows[1:], strict=True):
        yield line
        yield from columns([[("", " "), (DIM, text)] for _, text in row[5:] if text], paint)
