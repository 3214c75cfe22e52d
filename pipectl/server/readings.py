"""Pipelines and runs as the API shows them, from the ledger and from each pipeline's own state."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from typing import Any

from pipectl.core.events import RAN, Activity
from pipectl.core.problem import Problem, ProblemError
from pipectl.core.secrets import MASK, Secrets
from pipectl.engine.setting import Setting
from pipectl.lang.template import to_text
from pipectl.server.catalog import Pipeline, is_deployment
from pipectl.server.cron import zone_of
from pipectl.server.ledger import REJECTED, Job, Ledger
from pipectl.server.models import ParamInfo, PipelineInfo, ProblemInfo, RunInfo, ScheduleInfo
from pipectl.server.params import as_typed
from pipectl.server.schedules import coming_time
from pipectl.spec.params import secret_texts
from pipectl.store.database import Database, open_for_reading
from pipectl.store.runs import CRASHED, RUNNING, UNFINISHED, Run, find_run, list_runs
from pipectl.views.forecast import run_time_left
from pipectl.views.overview import as_text, finite, overview, run_facts, run_seconds
from pipectl.views.problems import problem_record
from pipectl.views.tally import StageTally

EXIT_STATUS = {"succeeded": 0, "failed": 1, CRASHED: 1, REJECTED: 2, "cancelled": 143}
_RUNS_FOR_A_FORECAST = 10


@contextmanager
def open_state(folder: str) -> Iterator[Database]:
    try:
        with closing(open_for_reading(folder)) as database:
            yield database
    except (sqlite3.Error, OSError) as error:
        raise ProblemError(Problem(f"the state in {folder} cannot be read: {error}")) from None


@contextmanager
def stored_run(pipeline: Pipeline, run_id: str) -> Iterator[tuple[Database, Run] | None]:
    if not pipeline.setting:
        yield None
        return
    with open_state(pipeline.setting.state_dir) as database:
        run = find_run(database, run_id)
        # Specs in one folder share their state. A deployment's is its own, whatever each version's spec is called.
        yield (database, run) if run and (run.spec == pipeline.setting.key or is_deployment(pipeline.source)) else None


def run_record(pipeline: Pipeline, run_id: str) -> Run | None:
    with stored_run(pipeline, run_id) as found:
        return found[1] if found else None


def describe_run(ledger: Ledger, pipeline: Pipeline, run_id: str) -> RunInfo | None:
    job = ledger.find(pipeline.source, run_id)  # first: once a job has ended, its run is sure to be stored
    try:
        run = run_record(pipeline, run_id)
    except ProblemError:
        if not job:
            raise
        run = None  # its submitter must still hear how it ends
    return _run_info(pipeline, job, run) if job or run else None


def history(ledger: Ledger, pipeline: Pipeline, limit: int) -> list[RunInfo]:
    """Newest first, however they were started."""
    jobs = {job.run: job for job in ledger.latest(pipeline.source, limit)}
    infos = []
    if setting := pipeline.setting:
        with open_state(setting.state_dir) as database:
            for run in islice(list_runs(database, setting.key), limit):
                infos.append(_run_info(pipeline, jobs.pop(run.id, None) or ledger.find(pipeline.source, run.id), run))
            infos += [_run_info(pipeline, job, find_run(database, job.run)) for job in jobs.values()]
    return sorted(infos, key=lambda info: max(info.queued or 0, info.started or 0), reverse=True)[:limit]


def _run_info(pipeline: Pipeline, job: Job | None, run: Run | None) -> RunInfo:
    info: dict[str, Any] = {"pipeline": pipeline.name}
    if job:
        info |= {"run": job.run, "status": job.status, "error": job.error, "version": job.version or None}
        info |= {"schedule": job.schedule, "due": job.due, "queued": job.queued}
        info |= {"params": {**job.params, **dict.fromkeys(job.secrets, MASK)}}
        info |= {"can_cancel": job.is_open, "stopping": job.is_open and job.stops_asked > 0}
    if run:
        summary = run.summary
        info |= {"run": run.id, "started": run.started, "sitting": run.sitting, "counts": summary.get("counts", {})}
        info |= {"params": {name: as_text(value) for name, value in summary.get("params", {}).items()}}
        info |= {"metrics": finite(summary.get("metrics") or {})}
        info |= {"seconds": run_seconds(run, summary) if run.ended or run.status == RUNNING else None}
        if not (job and job.is_open):
            refusal = job.error if job and run.sitting <= job.sitting else None
            info |= {"status": run.status, "error": refusal or summary.get("error")}
            info |= {"can_resume": run.status in UNFINISHED}
    return RunInfo(**info, exit_status=EXIT_STATUS.get(info["status"]))


def drawing(database: Database, run: Run) -> dict[str, Any]:
    """What run.js draws, with the time that is left."""
    return overview(database, run) | {"seconds_left": _time_left(database, run) if run.status == RUNNING else None}


def _time_left(database: Database, run: Run) -> float | None:
    facts = run_facts(database, run)
    earlier: dict[str, float] = {}
    for each in islice(list_runs(database, run.spec), _RUNS_FOR_A_FORECAST):
        earlier = each.summary.get("stage_seconds", {}) | earlier
    running: dict[str, list[Activity]] = {}
    for activity in map(Activity._make, facts["running"]):
        running.setdefault(activity.stage, []).append(activity)
    stages = []
    for name, expected in facts["expected"].items():
        stage = StageTally(name)
        stage.expected, stage.counts = expected, facts.get("stage_counts", {}).get(name, {})
        stage.done = sum(stage.counts.values())
        stage.seconds = facts.get("stage_seconds", {}).get(name, 0) * stage.counts.get(RAN, 0)
        stage.first_start = facts.get("stage_spans", {}).get(name, (0,))[0]
        if stage.done < expected:
            stages.append(stage)
    return run_time_left(stages, running, earlier, time.time()) if stages else None


def describe_pipeline(ledger: Ledger, pipeline: Pipeline) -> PipelineInfo:
    problems, latest = list(pipeline.problems), None
    try:
        latest = next(iter(history(ledger, pipeline, 1)), None)
    except ProblemError as error:  # one pipeline's state must not hide the others
        problems += error.problems
    return PipelineInfo(
        name=pipeline.name,
        description=pipeline.setting.spec.description if pipeline.setting else "",
        version=pipeline.version or None,
        schedules=[
            ScheduleInfo(
                name=name,
                cron=schedule.cron,
                timezone=str(zone_of(schedule)),
                catch_up=schedule.catch_up,
                next=coming_time(ledger, pipeline.source, schedule, time.time()),
            )
            for name, schedule in pipeline.schedules.items()
        ],
        params=list(_params(pipeline.setting)) if pipeline.setting else [],
        latest=latest,
        problems=[ProblemInfo(**problem_record(problem)) for problem in problems],
    )


def _params(loaded: Setting) -> Iterator[ParamInfo]:
    values, secrets = {}, Secrets()
    with suppress(ProblemError):  # starting a run says what is wrong
        values = Setting(loaded.spec, loaded.request).bind()  # anew, as `today` moves on
    secrets.add(secret_texts(loaded.spec, values))
    for name, param in loaded.spec.params.items():
        yield ParamInfo(
            name=name,
            type=param.type,
            help=param.help,
            required=name not in values and param.default is None,
            secret=param.secret,
            default=as_typed(secrets.mask_data(values[name])) if name in values and not param.secret else None,
            choices=list(map(to_text, param.choices)) if param.choices and not param.secret else None,
            min=None if param.min is None else to_text(param.min),
            max=None if param.max is None else to_text(param.max),
        )
