"""The JSON documents of a run and of a plan."""

import json
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, TextIO

from pipectl.core.events import CACHED, MAYBE, RAN, Record
from pipectl.lang.text import json_ready

_ACTIONS = {RAN: "run", CACHED: "cached", MAYBE: "maybe"}


def run_document(
    run: str | None, pipeline: str, status: str, summary: Mapping[str, Any], records: Iterable[Record]
) -> dict[str, Any]:
    """`summary` is a stored `Run.summary`, or a RunResult as a dict. `tasks` is an iterator: see `write_document`."""
    return {
        "run": run,
        "pipeline": pipeline,
        "status": status,
        "params": summary.get("params", {}),
        "value": summary.get("value"),
        "values": summary.get("values", {}),
        "error": summary.get("error"),
        "tasks": (task_entry(record) for record in records if record.listed),
    }


def task_entry(record: Record) -> dict[str, Any]:
    return {
        "name": record.name,
        "status": record.status,
        "reasons": record.reasons,
        "attempts": record.attempts,
        "seconds": round(record.seconds, 6),
        "metrics": json_ready(record.metrics, strict=True) if record.metrics else {},
        "error": record.error,
    }


def plan_document(pipeline: str, params: Mapping[str, Any], records: Iterable[Record]) -> dict[str, Any]:
    tasks = (
        {"name": record.name, "action": action_of(record), "reasons": reasons_of(record)}
        for record in records
        if record.listed
    )
    return {"pipeline": pipeline, "params": params, "tasks": tasks}


def action_of(record: Record) -> str:
    """What a plan's record says would be done."""
    return _ACTIONS.get(record.status, "run" if record.error else "skip")


def reasons_of(record: Record) -> list[str]:
    return [*record.reasons, record.error] if record.error else list(record.reasons)


def write_document(document: Mapping[str, Any], stream: TextIO) -> None:
    """One line of JSON. The tasks are encoded in batches, so that a million of them are never held as text."""
    head = json.dumps({key: value for key, value in document.items() if key != "tasks"})
    stream.write(f'{head[:-1]}, "tasks": [')
    tasks, separator = iter(document["tasks"]), ""
    while batch := list(islice(tasks, 1000)):
        stream.write(separator + json.dumps(batch)[1:-1])
        separator = ", "
    stream.write("]}\n")
