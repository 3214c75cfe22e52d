"""One run as the documents that assets/run.js draws, for `report` and for the daemon's page."""

import json
import math
import os
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from pipectl.core.events import CACHED, FAILED, Activity, Record
from pipectl.store.database import Database
from pipectl.store.runs import Run, read_history, read_live
from pipectl.store.task_logs import RunLogs
from pipectl.views.edges import Edges, critical_path, join_called
from pipectl.views.terminal import without_escapes

FORMAT_VERSION = 1
MOST_STAGES = 300
_MOST_ENTRIES = 200  # of parameters, metrics and running tasks
_LONGEST_TEXT = 4000
_LOG_TAIL = 200_000


def overview(database: Database, run: Run, most_stages: int | None = MOST_STAGES) -> dict[str, Any]:
    """Reads no history, so neither its cost nor its size depends on the number of tasks."""
    facts = run_facts(database, run)
    edges = join_called(facts.get("edges", {}), [*facts.get("stage_counts", {}), *facts["expected"]])
    spans = {name: span for name, span in facts.get("stage_spans", {}).items() if span[0]}
    running = [Activity._make(activity) for activity in facts["running"]] if run.status == "running" else []
    now = time.time()
    for activity in running:
        spans[activity.stage] = (min(activity.started, spans.get(activity.stage, (now,))[0]), now)
    path = critical_path(edges, spans)
    stages = _stages(edges, facts, spans, Counter(activity.stage for activity in running), set(path))
    counts: Counter[str] = Counter()
    for stage in stages:
        counts.update(stage["counts"])
    shown = stages if most_stages is None else _most_telling(stages, most_stages)
    names = {stage["name"] for stage in shown}
    return {
        "version": FORMAT_VERSION,
        "run": run.id,
        "pipeline": run.pipeline,
        "status": run.status,
        "sitting": run.sitting,
        "started": run.started,
        "seconds": run_seconds(run, facts),
        "params": {name: as_text(value) for name, value in list(facts.get("params", {}).items())[:_MOST_ENTRIES]},
        "metrics": finite(dict(list((facts.get("metrics") or {}).items())[:_MOST_ENTRIES])),
        "value": as_text(facts["value"]) if facts.get("has_value") else None,
        "error": facts.get("error"),
        "counts": dict(counts),
        "total": sum(stage["total"] for stage in stages),
        "stages": shown,
        "omitted_stages": len(stages) - len(shown),
        "edges": [
            [source, name, on] for name in edges if name in names for source, on in edges[name] if source in names
        ],
        "critical_path": [name for name in path if name in names],
        "running": [
            {
                **activity._asdict(),
                **finite({"done": activity.done, "total": activity.total}),
                "seconds": now - activity.started,
            }
            for activity in running[:_MOST_ENTRIES]
        ],
        "failures": [task_entry(Record._make(record)) for record in facts.get("failures", ())],
    }


def task_page(
    database: Database, run: Run, stage: str = "", status: str = "", text: str = "", offset: int = 0, limit: int = 100
) -> dict[str, Any]:
    """The answer to run.js's `tasks` query. This one reads the run's history."""
    text = text.lower()
    matches = [
        record
        for record in read_history(database, run).values()
        if record.listed
        and (not stage or record.stage == stage or record.stage.startswith(f"{stage}/"))
        and (not status or record.status == status)
        and text in record.name.lower()
    ]
    return {"total": len(matches), "tasks": [task_entry(record) for record in matches[offset : offset + limit]]}


def task_log(database: Database, run: Run, task: str, status: str = "") -> dict[str, Any] | None:
    """The answer to run.js's `log` query: the end of a task's log, or None if there is none."""
    found = RunLogs(database, run).find(task, status == CACHED)
    return log_entry(*found, _LOG_TAIL) if found else None


def log_entry(path: str, run_id: str, most_bytes: int) -> dict[str, Any]:
    with open(path, "rb") as file:
        omitted = file.seek(max(0, file.seek(0, os.SEEK_END) - most_bytes))
        text = file.read(most_bytes).decode(errors="replace")
    return {"run": run_id, "text": without_escapes(text), "omitted": omitted}


def task_entry(record: Record) -> dict[str, Any]:
    return record._asdict() | {"metrics": finite(record.metrics or {}), "error": record.error and as_text(record.error)}


def run_facts(database: Database, run: Run) -> dict[str, Any]:
    """The run's summary; for one that has not ended, with how far it got."""
    live = read_live(database, run) if run.ended is None else {}
    return {"expected": {}, "running": []} | run.summary | live


def run_seconds(run: Run, facts: Mapping[str, Any]) -> float:
    """How long the latest sitting took, or has taken so far."""
    spans = [span for span in facts.get("stage_spans", {}).values() if span[0]]
    start = run.started if run.sitting == 1 else min((span[0] for span in spans), default=None)
    end = time.time() if run.status == "running" else run.ended or max((span[1] for span in spans), default=None)
    return max(0.0, end - start) if start and end else 0.0


def as_text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def finite(numbers: Mapping[str, float | None]) -> dict[str, float | None]:
    """JSON has no spelling for NaN and infinity."""
    return {name: None if isinstance(n, float) and not math.isfinite(n) else n for name, n in numbers.items()}


def _stages(
    edges: Edges,
    facts: Mapping[str, Any],
    spans: Mapping[str, tuple[float, float]],
    running: Counter[str],
    path: set[str],
) -> list[dict[str, Any]]:
    holders = {name.rpartition("/")[0] for name in edges}
    stage_counts, seconds = facts.get("stage_counts", {}), facts.get("stage_seconds", {})
    stages = []
    for name in edges:
        counts = {status: count for status, count in stage_counts.get(name, {}).items() if count}
        if running[name]:
            counts["running"] = running[name]
        start, end = spans.get(name, (None, None))
        stages.append(
            {
                "name": name,
                "counts": counts,
                "total": max(facts["expected"].get(name, 0), sum(counts.values())),
                "start": start,
                "end": end,
                "mean_seconds": seconds.get(name) if "ran" in counts else None,
                "critical": name in path,
                "calls": name in holders,
            }
        )
    return stages


def _most_telling(stages: list[dict[str, Any]], most: int) -> list[dict[str, Any]]:
    def interest(stage: dict[str, Any]) -> tuple[bool, bool, float]:
        return FAILED in stage["counts"], "running" in stage["counts"], (stage["end"] or 0) - (stage["start"] or 0)

    chosen = {stage["name"] for stage in sorted(stages, key=interest, reverse=True)[:most]}
    return [stage for stage in stages if stage["name"] in chosen]
