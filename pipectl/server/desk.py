"""Where clients' wishes become jobs: start, cancel and resume. Each is safe to repeat."""

import time
from collections.abc import Mapping
from typing import Any

from pipectl.core.problem import Problem, ProblemError, did_you_mean
from pipectl.server.catalog import Pipeline, is_deployment, load_setting
from pipectl.server.dispatcher import SECRETS_LOST, Dispatcher
from pipectl.server.ledger import QUEUED, Job
from pipectl.server.readings import stored_run
from pipectl.server.schedules import as_typed
from pipectl.spec.model import Spec
from pipectl.store.runs import RUNNING, UNFINISHED, new_run_id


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
        texts = _texts(given)
        if not (job := self._with_key(pipeline, key)):
            setting, version = load_setting(pipeline.source, version, texts)
            setting.check()
            params = {name: text for name, text in texts.items() if not setting.spec.params[name].secret}
            with self.ledger.transaction():
                if not (job := self._with_key(pipeline, key)):
                    job = Job(None, pipeline.source, new_run_id(), 0, version=version, params=params, key=key)
                    return self._enqueue(job, {name: texts[name] for name in texts.keys() - params.keys()}), True
        secrets = {name: text for name, text in texts.items() if name in job.secrets}
        is_same = texts == {**job.params, **secrets} and len(secrets) == len(job.secrets)
        if not job.sitting and not (is_same and job.version.startswith(version)):
            raise Refusal(409, f"that Idempotency-Key started run {job.run}, which is different", "use a new key")
        with self.ledger.transaction():
            job = self.ledger.find(job.source, job.run) or job
            if secrets and not job.sitting and (job.status == QUEUED or job.error == SECRETS_LOST):
                job = self._enqueue(job, secrets)  # the daemon that had them may be gone
        return job, False

    def cancel(self, pipeline: Pipeline, run_id: str, force: bool) -> None:
        with self.ledger.transaction():
            job = self.ledger.find(pipeline.source, run_id)
            if job and job.status == QUEUED:
                self._dispatcher.end(job, "cancelled")
            elif job and job.is_open:
                self.ledger.save(job._replace(stops_asked=max(job.stops_asked, 2 if force else 1)))
        self._dispatcher.wake()
        if not (job and job.is_open):
            with stored_run(pipeline, run_id) as found:
                if not (job or found):
                    raise no_such_run(pipeline, run_id)
                if found and found[1].status == RUNNING:
                    raise Refusal(409, f"run {run_id} was not started by a daemon", "stop it where it was started")

    def resume(self, pipeline: Pipeline, run_id: str, given: Mapping[str, Any], sitting: int | None) -> None:
        """With the version that is current, so that a fix can be deployed first."""
        secrets = _texts(given)
        _check_secrets(load_setting(pipeline.source)[0].spec, secrets)
        with self.ledger.transaction(), stored_run(pipeline, run_id) as found:
            job = self.ledger.find(pipeline.source, run_id)
            if job and job.is_open:
                return
            if not found:
                never_began = Refusal(409, f"nothing of run {run_id} is stored to go on from", "start a new run")
                raise never_began if job else no_such_run(pipeline, run_id)
            run = found[1]
            if sitting is not None and run.sitting > sitting:
                return
            if run.status not in UNFINISHED:
                raise Refusal(409, f"run {run_id} {'is running' if run.status == RUNNING else 'has succeeded'}")
            job = job or Job(None, pipeline.source, run_id, 0)
            self._enqueue(job._replace(sitting=run.sitting, version=""), secrets)

    def _with_key(self, pipeline: Pipeline, key: str | None) -> Job | None:
        return next(iter(self.ledger.jobs("source = ? AND key = ?", pipeline.source, key)), None)

    def _enqueue(self, job: Job, secrets: Mapping[str, str]) -> Job:
        """Inside a transaction."""
        if job.number is None or job.status != QUEUED:
            if self.ledger.count(QUEUED) >= self._most_queued:
                hint = "try again later, or start the daemon with a larger `--max-queue`"
                raise Refusal(429, f"the queue is full, with {self._most_queued:,} waiting", hint)
            job = job._replace(status=QUEUED, queued=time.time(), ended=None, error=None)
            job = job._replace(launches=0, stops_asked=0, stops_sent=0)
        job = self.ledger.save(job._replace(secrets=tuple(secrets), holder=self._dispatcher.name))
        if secrets:
            self._dispatcher.secrets[job.number] = secrets
        self._dispatcher.wake()
        return job


def _texts(given: Mapping[str, Any]) -> dict[str, str]:
    texts = {name.replace("-", "_"): as_typed(value) for name, value in given.items() if value is not None}
    for name, text in texts.items():
        if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in name + text):
            raise Refusal(422, f"parameter {name!a} holds a NUL character, or text that is not valid Unicode")
    return texts


def _check_secrets(spec: Spec, given: Mapping[str, str]) -> None:
    for name in given:
        if name not in spec.params or not spec.params[name].secret:
            raise Refusal(422, f"`{name}` is no secret, and a resumed run keeps its parameters", "start a new run")
