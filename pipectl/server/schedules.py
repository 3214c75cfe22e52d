"""Puts a schedule's runs in the queue, one at a time."""

from pipectl.server.catalog import Pipeline, is_deployment
from pipectl.server.cron import day_of, due_time, next_time, pause_after
from pipectl.server.ledger import Job, Ledger, Progress
from pipectl.server.versions import Deployment
from pipectl.spec.model import Schedule

_CONTINUOUS = "continuous"


def fire_due(ledger: Ledger, pipeline: Pipeline, now: float) -> None:
    """Inside a transaction, which makes the job and the schedule's progress one fact."""
    known = ledger.progress(pipeline.source)
    for name in known.keys() - pipeline.schedules.keys() if pipeline.setting else ():
        ledger.set_progress(pipeline.source, name, None)
    for name, schedule in pipeline.schedules.items():
        progress = known.get(name)
        if progress is None or progress.rule != _rule(schedule):
            ledger.set_progress(pipeline.source, name, progress := Progress(_rule(schedule), now))
        if not ledger.is_busy(pipeline.source, name) and (due := _due(schedule, progress, now)) is not None:
            today = day_of(schedule, due).isoformat()
            ledger.save(Job(None, pipeline.source, ledger.unused_run_id(), now, schedule=name, due=due, today=today))
            ledger.set_progress(pipeline.source, name, progress._replace(handled=due))


def note_end(ledger: Ledger, job: Job, now: float) -> None:
    progress = ledger.progress(job.source).get(job.schedule or "")
    if job.schedule and progress and progress.rule == _CONTINUOUS:
        failures = 0 if job.status == "succeeded" else progress.failures + 1
        ledger.set_progress(job.source, job.schedule, Progress(_CONTINUOUS, now, failures))


def forget_removed(ledger: Ledger) -> None:
    """So that a deployment which comes back does not catch up on the time that it was gone."""
    for source in ledger.scheduled_sources():
        if is_deployment(source) and not Deployment(source).exists():
            for name in ledger.progress(source):
                ledger.set_progress(source, name, None)


def coming_time(ledger: Ledger, source: str, schedule: Schedule, now: float) -> float | None:
    """For showing. A continuous schedule has none while it runs."""
    if schedule.cron:
        return next_time(schedule, now)
    progress = ledger.progress(source).get(schedule.name)
    if not progress or ledger.is_busy(source, schedule.name):
        return None
    return progress.handled + pause_after(progress.failures)


def _due(schedule: Schedule, progress: Progress, now: float) -> float | None:
    if schedule.cron:
        return due_time(schedule, progress.handled, now)
    # If the clock was set back, the pause is over rather than longer.
    return None if progress.handled <= now < progress.handled + pause_after(progress.failures) else now


def _rule(schedule: Schedule) -> str:
    return f"{schedule.cron} {schedule.timezone or ''}" if schedule.cron else _CONTINUOUS
