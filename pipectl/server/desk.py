"""Where clients' wishes become jobs: start, cancel and resume. Each is safe to repeat."""

import time
from collections.abc import Mapping
from typing import Any

from pipectl.core.problem import Problem, ProblemError, did_you_mean
from pipectl.server.catalog import Pipeline, is_deployment, load_setting
from pipectl.server.dispatcher import SECRETS_LOST, Dispatcher
from pipectl.server.leaks import refuse_secrets_in
from pipectl.server.ledger import QUEUED, Job
from pipectl.server.params import Texts, as_texts, split_secrets
from pipectl.server.readings import run_record
from pipectl.store.runs import RUNNING, UNFINISHED


class Refusal(ProblemError):
    def __init__(self, status: int, message: str, hint: str | None = None) -> None:
        super().__init__(Problem(message, hint))
        self.status = status  # of HTTP


def no_such_run(pipeline: Pipeline, run_id: str) -> Refusal:
    return Refusal(404, f"`{pipeline.name}` has no run `{run_id}`")


class Desk:
    def __init__(self, dispatcher: Dispatcher, most_queued: int) -> None:
        self.ledger = dispatcher.ledger
        self.catalog = dispatcher.catalog
        self._dispatcher = dispatcher
        self._most_queued = most_queued

    def pipeline(self, name: str) -> Pipeline:
        if pipeline := self.catalog.get(name):
            return pipeline
        hint = did_you_mean(name, [each.name for each in self.catalog.pipelines()])
        raise Refusal(404, f"this server has no pipeline named `{name}`", hint or "deploy it there first")

    def start(self, pipeline: Pipeline, version: str, given: Mapping[str, Any], key: str | None) -> tuple[Job, bool]:
        """The job, and whether it is new."""
        if version and not is_deployment(pipeline.source):
            raise Refusal(422, f"`{pipeline.name}` is not a deployment, so it has no versions")
        texts, source = as_texts(given), pipeline.source
        if job := self.ledger.with_key(source, key):
            return self._repeat(job, version, texts), False
        setting, whole_version = load_setting(source, version, texts)
        bound = setting.check().params
        params, secrets = split_secrets(setting.spec, texts)
        refuse_secrets_in(params, setting.spec, bound)
        with self.ledger.transaction():
            if not (job := self.ledger.with_key(source, key)):
                job = Job(None, source, self.ledger.unused_run_id(), 0, version=whole_version, params=params, key=key)
                return self._enqueue(job, secrets), True
        return self._repeat(job, version, texts), False

    def cancel(self, pipeline: Pipeline, run_id: str, force: bool) -> None:
        with self.ledger.transaction():
            job = self.ledger.find(pipeline.source, run_id)
            if job and job.status == QUEUED:
                self._dispatcher.end(job, "cancelled")
            elif job and job.is_open:
                self.ledger.save(job._replace(stops_asked=max(job.stops_asked, 2 if force else 1)))
        self._dispatcher.wake()
        if not (job and job.is_open) and (run := run_record(pipeline, run_id)) and run.status == RUNNING:
            raise Refusal(409, f"run {run_id} was not started by a daemon", "stop it where it was started")

    def resume(self, pipeline: Pipeline, run_id: str, given: Mapping[str, Any], sitting: int | None) -> None:
        """With the version that is current, so that a fix can be deployed first."""
        declared, secrets = load_setting(pipeline.source)[0].spec.params, as_texts(given)
        for name in secrets:
            if name not in declared or not declared[name].secret:
                raise Refusal(422, f"`{name}` is no secret, and a resumed run keeps its parameters", "start a new run")
        with self.ledger.transaction():
            job = self.ledger.find(pipeline.source, run_id)
            if job and job.is_open:
                return
            if not (run := run_record(pipeline, run_id)):
                never_began = Refusal(409, f"nothing of run {run_id} is stored to go on from", "start a new run")
                raise never_began if job else no_such_run(pipeline, run_id)
            if sitting is not None and run.sitting > sitting:
                return
            if run.status not in UNFINISHED:
                raise Refusal(409, f"run {run_id} {'is running' if run.status == RUNNING else 'has succeeded'}")
            job = job or Job(None, pipeline.source, run_id, 0)
            self._enqueue(job._replace(sitting=run.sitting, version=""), secrets)

    def _repeat(self, job: Job, version: str, texts: Texts) -> Job:
        """A request whose key has started `job`. Its secrets are taken again: the daemon that had them may be gone."""
        secrets = {name: text for name, text in texts.items() if name in job.secrets}
        is_same = texts == {**job.params, **secrets} and len(secrets) == len(job.secrets)
        if not job.sitting and not (is_same and job.version.startswith(version)):
            raise Refusal(409, f"that Idempotency-Key started run {job.run}, which is different", "use a new key")
        with self.ledger.transaction():
            job = self.ledger.find(job.source, job.run) or job
            if secrets and not job.sitting and (job.status == QUEUED or job.error == SECRETS_LOST):
                return self._enqueue(job, secrets)
        return job

    def _enqueue(self, job: Job, secrets: Texts) -> Job:
        """Inside a transaction."""
        if job.number is None or job.status != QUEUED:
            if self.ledger.count(QUEUED) >= self._most_queued:
                hint = "try again later, or start the daemon with a larger `--max-queue`"
                raise Refusal(429, f"the queue is full, with {self._most_queued:,} waiting", hint)
            job = job._replace(status=QUEUED, queued=time.time(), ended=None, error=None)
            job = job._replace(launches=0, stops_asked=0, stops_sent=0)
        job = self.ledger.save(job._replace(secrets=tuple(secrets), holder=self._dispatcher.name))
        self._dispatcher.secrets[job.number] = secrets
        self._dispatcher.wake()
        return job
