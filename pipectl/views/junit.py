"""One run as JUnit XML: a test case for each task."""

import re
from collections import Counter
from collections.abc import Iterator

from pipectl.core.events import FAILED, SUCCEEDED, Record
from pipectl.store.database import Database
from pipectl.store.history import final_records
from pipectl.store.runs import Run
from pipectl.views.excerpts import log_excerpts
from pipectl.views.overview import as_text, run_facts, run_seconds
from pipectl.views.runs import timestamp

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
# The control characters, surrogates and the last two are not allowed in XML, even as references.
_IN_TEXT = re.compile("[&<>\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_IN_ATTRIBUTE = re.compile('[&<>"\x00-\x1f\ud800-\udfff\ufffe\uffff]')


def junit_report(database: Database, run: Run) -> Iterator[str]:
    facts = run_facts(database, run)
    records = [record for record in final_records(database, run) if record.listed]
    logs, _ = log_excerpts(database, run, records)
    counts = Counter(record.status for record in records)
    # A run that did not succeed must not look green, though none of its tasks failed.
    fault = facts.get("error")
    if not fault and run.status != "succeeded" and not (run.status == FAILED and counts[FAILED]):
        fault = f"the run's status is `{run.status}`"
    skipped = sum(count for status, count in counts.items() if status != FAILED and status not in SUCCEEDED)
    pipeline = _attribute(run.pipeline)
    totals = (
        f'name="{pipeline}" tests="{len(records) + bool(fault)}" failures="{counts[FAILED]}"'
        f' errors="{int(bool(fault))}" time="{run_seconds(run, facts):.3f}"'
    )
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n'
    yield f'<testsuite {totals} skipped="{skipped}" timestamp="{timestamp(run.started)}">\n<properties>\n'
    params = {f"params.{name}": value for name, value in facts.get("params", {}).items()}
    for name, value in ({"run": run.id, "status": run.status} | params).items():
        yield f'<property name="{_attribute(name)}" value="{_attribute(as_text(value))}"/>\n'
    yield "</properties>\n"
    for record in records:
        inside = "" if record.status in SUCCEEDED else _outcome(record)
        if log := logs.get(record.name):
            cut = f"[{log['omitted']:,} earlier bytes left out]\n" if log["omitted"] else ""
            inside += f"<system-out>{cut}{_text(log['text'])}</system-out>"
        names = f'classname="{pipeline}.{_attribute(record.stage)}" name="{_attribute(record.name)}"'
        yield f'<testcase {names} time="{record.seconds:.3f}">{inside}</testcase>\n'
    if fault:
        yield f'<testcase classname="{pipeline}" name="(the run)"><error message="{_attribute(fault)}"/></testcase>\n'
    yield "</testsuite>\n</testsuites>\n"


def _outcome(record: Record) -> str:
    if record.status == FAILED:
        error = record.error or FAILED
        headline = error.partition("\n")[0]
        return f'<failure message="{_attribute(headline)}">{_text(error)}</failure>'
    why = "; ".join(record.reasons) or record.error
    message = f"{record.status}: {why}" if why else record.status
    return f'<skipped message="{_attribute(message)}"/>'


def _escape(found: re.Match[str]) -> str:
    return _ENTITIES.get(found[0]) or ascii(found[0])[1:-1]


def _attribute(text: str) -> str:
    return _IN_ATTRIBUTE.sub(_escape, text)


def _text(text: str) -> str:
    return _IN_TEXT.sub(_escape, text)
