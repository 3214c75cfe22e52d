"""One run as an HTML page that needs nothing else."""

import json
import os
from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from html import escape

from pipectl.core.events import SUCCEEDED, Record
from pipectl.store.database import Database
from pipectl.store.history import final_records
from pipectl.store.runs import RUNNING, Run
from pipectl.views.excerpts import log_excerpts
from pipectl.views.overview import as_text, finite, overview
from pipectl.views.tally import counted

MOST_TASKS = 200_000  # of those that succeeded; and as many again of the others


def html_report(database: Database, run: Run) -> Iterator[str]:
    summary = overview(database, run)
    records, omitted = _records(database, run)
    running = [
        Record(task["name"], task["stage"], RUNNING, (), 0, 0, 0, None, None, True) for task in summary["running"]
    ]
    logs, every_log = log_excerpts(database, run, [*running, *records])
    # Stages, statuses and reasons repeat, so each combination is written once.
    kinds: dict[tuple[object, ...], int] = {}
    rows = [
        (
            name,
            kinds.setdefault((stage, status, tuple(reasons), attempts), len(kinds)),
            round((started - run.started) * 1e6) if started else None,
            round(seconds * 1e6),
            *((finite(metrics or {}), error and as_text(error)) if metrics or error else ()),
        )
        for name, stage, status, reasons, attempts, started, seconds, metrics, error, _ in records
    ]
    data = {"run": summary, "kinds": list(kinds), "rows": rows, "omitted": omitted}
    data |= {"logs": list(logs.items()), "everyLog": every_log}

    style, script = _asset("run.css"), _asset("run.js") + _asset("report.js")
    policy = f"default-src 'none'; img-src data:; style-src '{_digest(style)}'; script-src '{_digest(script)}'"
    title = escape(f"{run.pipeline} {run.status}, run {run.id}")
    yield f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
<main id="run"><p>{title}: {counted(summary["counts"])}. The rest of this page needs JavaScript.</p></main>
<script type="application/json" id="data">"""
    yield json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    yield f"</script>\n<script>{script}</script>\n</html>\n"


def _records(database: Database, run: Run) -> tuple[list[Record], int]:
    """Those that the page lists, and how many it leaves out."""
    records = []
    counts = [0, 0]
    for record in final_records(database, run):
        if record.listed:
            counts[kind := record.status in SUCCEEDED] += 1
            if counts[kind] <= MOST_TASKS:
                records.append(record)
    return records, sum(counts) - len(records)


def _asset(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), "assets", name), encoding="utf-8") as file:
        return file.read()


def _digest(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
