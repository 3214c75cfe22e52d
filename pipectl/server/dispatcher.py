"""The daemon's loop: fire what is due, start what fits, pass on requests to stop, and record what has ended."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pipectl.core.locks import is_locked
from pipectl.core.problem import Problem, ProblemError
from pipectl.server import launch, schedules
from pipectl.server.catalog import Catalog, Pipeline, is_deployment, load_setting
from pipectl.server.home import home_folder, home_path, take_lock
from pipectl.server.ledger import QUEUED, REJECTED, RUNNING, Job, Ledger
from pipectl.server.params import Texts, as_texts, split_secrets, with_whole_paths
from pipectl.server.readings import open_state
from pipectl.server.versions import Deployment
from pipectl.store.runs import CRASHED, find_run
from pipectl.views.problems import render_problems

log = logging.getLogger("pipectl")

SECRETS_LOST = "the daemon stopped while this run was queued, and secrets are never stored; submit it again"
_TICK = 0.25
_MOST_LAUNCHES = 3


class Dispatcher:
    def __init__(self, ledger: Ledger, catalog: Catalog, most_runs: int) -> None:
        self.ledger = ledger
        self.catalog = catalog
        self.secrets: dict[int | None, Texts] = {}  # by job number
        self.name = os.urandom(8).hex()
        self._most_runs = most_runs
        self._faults: dict[str, str] = {}
        self._woken = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._loop, daemon=True)
        home_folder("server", "jobs")
        with ledger.transaction():  # keeps another daemon's sweep from coming between making the lock and taking it
            for name in os.listdir(home_folder("server", "daemons")):
                if not is_locked(_presence(name)):
                    os.unlink(_presence(name))
            take_lock(_presence(self.name))

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        """Runs go on, and the next daemon takes them over."""
        self._stopping = True
        self.wake()
        self._thread.join()

    def end(self, job: Job, status: str, error: str | None = None) -> None:
        """Inside a transaction."""
        job = self.ledger.save(job._replace(status=status, ended=time.time(), error=error))
        schedules.note_end(self.ledger, job, time.time())
        self.secrets.pop(job.number, None)
        for old in self.ledger.drop_old(job.source, job.schedule):
            launch.remove_files(old)
        log.info("run %s of %s: %s", job.run, job.source, status)

    def _loop(self) -> None:
        while not self._stopping:
            self._woken.clear()
            self._try("carry on", self._step)
            self._woken.wait(_TICK)

    def _step(self) -> None:
        for job in self.ledger.with_status(RUNNING):
            if job.stops_sent < job.stops_asked or not launch.is_alive(job):
                self._try(f"look after a run of {job.source}", partial(self._attend, job))
        pipelines = self.catalog.pipelines()
        self._try("run the schedules", partial(self._fire, pipelines))
        sources = {pipeline.source for pipeline in pipelines}
        if self.ledger.count(RUNNING) < self._most_runs:
            for job in self.ledger.with_status(QUEUED):
                if self._stopping or self.ledger.count(RUNNING) >= self._most_runs:
                    break
                if job.source in sources or (is_deployment(job.source) and not Deployment(job.source).exists()):
                    self._try(f"start a run of {job.source}", partial(self._launch, job))

    def _try(self, doing: str, step: Callable[[], None]) -> None:
        """A full disk, say, must not end the daemon. The step comes again, and a fault that lasts is told once."""
        try:
            step()
            self._faults.pop(doing, None)
        except Exception as error:
            if self._faults.get(doing) != str(error):
                log.error("cannot %s: %s", doing, error)
            self._faults[doing] = str(error)

    def _fire(self, pipelines: list[Pipeline]) -> None:
        with self.ledger.transaction():
            schedules.forget_removed(self.ledger)
            for pipeline in pipelines:
                schedules.fire_due(self.ledger, pipeline, time.time())

    def _launch(self, job: Job) -> None:
        lock = None
        try:
            with self.ledger.transaction():
                if self.ledger.find(job.source, job.run) != job or not self._may_start(job):
                    return
                if job.secrets and job.holder != self.name:
                    self.end(job, REJECTED, SECRETS_LOST)
                    return
                try:
                    job, params, secrets = self._prepare(job)
                except ProblemError as error:
                    self.end(job, REJECTED, render_problems(error.problems, colour=False))
                    return
                lock = launch.hold(job)
                self.ledger.save(job)
            child = launch.spawn(job, lock, params, secrets)
        except OSError as error:
            with self.ledger.transaction():
                self.end(job, REJECTED, f"pipectl cannot be started: {error}")
            return
        finally:
            if lock is not None:
                os.close(lock)
        log.info("run %s of %s: started%s", job.run, job.source, f" for `{job.schedule}`" if job.schedule else "")

        def await_exit() -> None:
            child.wait()
            self.wake()

        threading.Thread(target=await_exit, daemon=True).start()

    def _may_start(self, job: Job) -> bool:
        running = self.ledger.with_status(RUNNING)
        overlaps = job.schedule and any((job.source, job.schedule) == (each.source, each.schedule) for each in running)
        is_anothers = job.secrets and job.holder != self.name and is_locked(_presence(job.holder))
        return len(running) < self._most_runs and not overlaps and not is_anothers

    def _prepare(self, job: Job) -> tuple[Job, Texts, Texts]:
        """The job as it is to run, with the parameters and the secrets to give to its process."""
        setting, version = load_setting(job.source, job.version)
        spec, secrets = setting.spec, self.secrets.get(job.number, {})
        job = job._replace(status=RUNNING, version=version, state_dir=setting.state_dir)
        job = job._replace(launches=job.launches + 1, output_start=launch.output_size(job))
        if schedule := spec.schedules.get(job.schedule or ""):
            params, scheduled_secrets = split_secrets(spec, as_texts(schedule.params))
            job, secrets = job._replace(params=params), {**scheduled_secrets, **secrets}
        elif job.schedule and not job.sitting:
            gone = Problem(f"the schedule `{job.schedule}` has gone from the spec since this run was queued")
            raise ProblemError(*spec.problems, gone)
        return job, with_whole_paths(spec, job, job.params), with_whole_paths(spec, job, secrets)

    def _attend(self, job: Job) -> None:
        with self.ledger.transaction():
            if self.ledger.find(job.source, job.run) != job:
                return
            if launch.is_alive(job):
                if job.stops_sent < job.stops_asked and launch.stop(job):
                    self.ledger.save(job._replace(stops_sent=job.stops_sent + 1))
            elif ending := _ending(job):
                self.end(job, *ending)
            else:
                self.ledger.save(job._replace(status=QUEUED))


def _ending(job: Job) -> tuple[str, str | None] | None:
    """The status and error of a job whose process has gone. None if it is to be launched again."""
    with suppress(ProblemError), open_state(job.state_dir) as database:
        if (run := find_run(database, job.run)) and run.sitting > job.sitting:
            return CRASHED if run.status == RUNNING else run.status, None  # if it runs, it has been resumed
    # It never began, or its history has been dropped already, or cannot be read.
    status, said = launch.exit_status(job), launch.last_words(job)
    if status == 0:
        return "succeeded", None
    if job.stops_asked:
        return "cancelled", None
    if status in (1, 2):
        return "failed" if status == 1 else REJECTED, said
    if not said and job.launches < _MOST_LAUNCHES:  # a run names itself before anything executes
        return None
    return CRASHED, f"{said}pipectl was killed, or could not start, and the state holds no record of this launch"


def _presence(daemon: str) -> str:
    """The file that a daemon keeps locked for as long as it lives."""
    return home_path("server", "daemons", daemon)
