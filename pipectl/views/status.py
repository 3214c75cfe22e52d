"""One run, live or past, as lines of text and as a document."""

import shlex
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from pipectl.core.events import CACHED, FAILED, Activity, Record
from pipectl.store.database import Database
from pipectl.store.history import final_records
from pipectl.store.runs import CRASHED, RUNNING, UNFINISHED, Run
from pipectl.views.documents import run_document, task_entry
from pipectl.views.edges import join_called
from pipectl.views.overview import as_text, finite, run_facts, run_seconds
from pipectl.views.runs import RUN_STYLES, ago, run_times
from pipectl.views.table import Cell, assignments, columns
from pipectl.views.tally import MOST_ITEMS, StageTally, Tally, counted
from pipectl.views.terminal import BOLD, DIM, RED, Paint, clean_output, duration, number, one_line, plural, shortened

_MOST_FAILURES = 10  # named for each large stage
_LONGEST_DETAIL = 300


def status_document(database: Database, run: Run) -> dict[str, Any]:
    facts = run_facts(database, run)
    running = _running(facts) if run.status == RUNNING else {}

    def finished() -> Iterator[Record]:
        for record in final_records(database, run):
            running.pop(record.name, None)
            yield record

    def unfinished() -> Iterator[dict[str, Any]]:
        for name, stage, started, done, total in running.values():
            entry = task_entry(Record(name, stage, RUNNING, (), 1, started, time.time() - started, None, None, True))
            yield entry | {"progress": None if done is None else finite({"done": done, "total": total})}

    document = run_document(run.id, run.pipeline, run.status, facts, finished()) | run_times(run, facts)
    return document | {"tasks": chain(document["tasks"], unfinished())}


def status_lines(database: Database, run: Run, paint: Paint, place: Sequence[str]) -> Iterator[str]:
    """`place` is the words that lead another command to this run: the spec, then options."""
    facts = run_facts(database, run)
    running = _running(facts) if run.ended is None else {}
    tally, told = _gather(database, run, facts, running)
    counts = sum((Counter(stage.counts) for stage in tally.values()), Counter[str]())
    active: dict[str, list[Activity]] = {}
    for activity in running.values():
        active.setdefault(activity.stage, []).append(activity)

    took = {RUNNING: "for", CRASHED: "after at least"}.get(run.status, "in")
    verdict = f"{paint(RUN_STYLES.get(run.status, ''), run.status)} {took} {duration(run_seconds(run, facts))}"
    told_counts = [counted(counts)]
    if run.ended is None:
        left = sum(stage.total - stage.done for stage in tally.values()) - len(running)
        words = (RUNNING, "waiting") if run.status == RUNNING else (CRASHED, "unfinished")
        told_counts += [
            f"{count:,} {word}" for count, word in zip((len(running), left), words, strict=True) if count > 0
        ]
    yield f"{paint(BOLD, one_line(run.pipeline))} {verdict}: {', '.join(filter(None, told_counts)) or 'no tasks'}"
    yield from columns([[(DIM, f"  {label}"), ("", text)] for label, text in _about(run, facts) if text], paint)
    if facts.get("error"):
        yield f"{paint(RED, 'error')}: {clean_output(facts['error'])}"
    order = dict.fromkeys([*join_called(facts.get("edges", {}), list(tally)), *active])
    rows = [row for name in order for row in _stage_rows(run, tally[name], told.get(name, ()), active.get(name, ()))]
    if rows:
        yield ""
        yield from columns(rows, paint, right=(0, 2))
    if run.status in UNFINISHED:
        yield ""
        # One that never started has no log, and its line above says it all.
        failed = [each.name for records in told.values() for each in records if each.status == FAILED and each.attempts]
        if failed:
            yield f"to see why:  {one_line(shlex.join(['pipectl', 'logs', place[0], failed[0], *place[1:]]))}"
        yield f"to continue: {one_line(shlex.join(['pipectl', 'resume', *place]))}"


def _running(facts: Mapping[str, Any]) -> dict[str, Activity]:
    return {activity[0]: Activity._make(activity) for activity in facts["running"]}


def _gather(
    database: Database, run: Run, facts: Mapping[str, Any], running: dict[str, Activity]
) -> tuple[Tally, dict[str, list[Record]]]:
    """Each stage's counts, and the few of its records that may get a line. What has finished leaves `running`."""
    tally = Tally()
    told: dict[str, list[Record]] = {}
    for name, count in facts["expected"].items():
        tally[name].expected = count
    for record in final_records(database, run):
        name, stage_name, status, _, attempts, started, seconds, _, _, listed = record
        if running:
            running.pop(name, None)
        if not listed:
            continue
        stage = tally[stage_name]
        stage.done += 1
        count = stage.counts[status] = stage.counts.get(status, 0) + 1
        if attempts and status != CACHED:
            stage.first_start = min(stage.first_start or started, started)
            stage.last_end = max(stage.last_end, started + seconds)
        if stage.done <= MOST_ITEMS or (status == FAILED and count <= _MOST_FAILURES):
            told.setdefault(stage_name, []).append(record)
    return tally, told


def _about(run: Run, facts: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield "run", run.id + (f", resumed {plural(run.sitting - 1, 'time')}" if run.sitting > 1 else "")
    yield "started", f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(run.started))} ({ago(run.started)})"
    yield "targets", " ".join(run.request.get("targets", ()))
    yield "params", assignments(facts.get("params", {}))
    yield "metrics", assignments(facts.get("metrics") or {})
    yield "value", _first_line(as_text(facts["value"])) if facts.get("has_value") else ""


def _first_line(text: str) -> str:
    line, _, rest = text.strip().partition("\n")
    return shortened(f"{line} …" if rest else line, _LONGEST_DETAIL)


def _stage_rows(
    run: Run, stage: StageTally, records: Sequence[Record], active: Sequence[Activity]
) -> Iterator[list[Cell]]:
    live = run.status == RUNNING
    left = stage.total - stage.done if run.ended is None else 0
    if stage.is_large:
        word = (RUNNING if active or stage.done else "waiting") if live and left else "unfinished" if left else None
        detail = counted(stage.counts)
        if left:
            detail = f"{stage.done:,} of {stage.total:,} done" + (detail and f": {detail}")
        seconds = stage.last_end - stage.first_start if stage.first_start else None
        yield _row(word or stage.status, stage.name, seconds, detail)
        records = [record for record in records if record.status == FAILED][:_MOST_FAILURES]
    yield from map(_task_row, records)
    for activity in active[:MOST_ITEMS]:
        progress = "" if activity.done is None else f"done={number(activity.done)}"
        if activity.done is not None and activity.total:
            progress = f"{activity.done:,.0f} of {activity.total:,.0f} ({activity.done / activity.total:.0%})"
        if live:
            yield _row(RUNNING, activity.name, time.time() - activity.started, progress)
        else:
            yield _row(CRASHED, activity.name, None, "it was running when pipectl died")
    if not stage.is_large and (left := left - len(active)) > 0:
        yield _row(
            "waiting" if live else "unfinished", stage.name, None, plural(left, "task") if stage.total > 1 else ""
        )


def _task_row(record: Record) -> list[Cell]:
    executed = record.attempts and record.status != CACHED
    details = [record.error.partition("\n")[0]] if record.error else list(record.reasons)
    if executed and record.attempts > 1:
        details.append(plural(record.attempts, "attempt"))
    if record.metrics:
        details.append(assignments(record.metrics))
    return _row(record.status, record.name, record.seconds if executed else None, "; ".join(details))


def _row(status: str, name: str, seconds: float | None, detail: str) -> list[Cell]:
    return [
        (RUN_STYLES.get(status, DIM), f"{status:>9}"),
        ("", name),
        (DIM, "" if seconds is None else duration(seconds)),
        ("" if status == FAILED else DIM, shortened(detail, _LONGEST_DETAIL)),
    ]
