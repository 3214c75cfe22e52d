"""What follows an attempt: its result is recorded, or its outputs return and it is retried or fails."""

import os
from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING

from pipectl.core.data import Pending
from pipectl.core.events import RAN, SUCCEEDED, FailureReport
from pipectl.core.problem import TaskError
from pipectl.engine.node import GeneratedCall, Node
from pipectl.engine.running.batch import Attempt
from pipectl.engine.running.dispatch import STOPPED
from pipectl.engine.running.interference import Interference
from pipectl.engine.running.outputs import Outputs
from pipectl.engine.running.sleepers import Sleepers
from pipectl.engine.tasks.task import Task
from pipectl.engine.values import NONE, Gathered, Stored
from pipectl.engine.walk.decide import Decider
from pipectl.engine.walk.gather import generator_value, summed_metrics
from pipectl.engine.walk.opening import SET_UP_AGAIN
from pipectl.executors.reactor import Reactor
from pipectl.store.logs import last_lines, log_path
from pipectl.worker.protocol import ABORT, ERROR, LOST, MAKING
from pipectl.workspace.digests import SlowDigest

if TYPE_CHECKING:
    from pipectl.store.checkpoints import Product
    from pipectl.worker.protocol import Expansion, Failure, Saved

_LONGEST_RETRY_DELAY = 300
_LONGEST_ERROR = 2000
_LONGEST_TRACEBACK = 20_000  # the log has all of it


class Settler:
    def __init__(
        self, decider: Decider, attempts: list[Attempt], outputs: Outputs, sleepers: Sleepers, reactor: Reactor
    ) -> None:
        self.attempts = attempts  # that have ended
        self.hashing = 0  # attempts whose outputs are being read in other threads
        self._decider = decider
        self._context = decider.context
        self._flow = decider.flow
        self._outputs = outputs
        self._sleepers = sleepers
        self._reactor = reactor
        self._interference = Interference(decider.context)
        self._nonces = map(f"#{os.urandom(6).hex()}{{:x}}".format, count())

    def settle(self) -> None:
        attempts = self.attempts[:]
        self.attempts.clear()
        self._interference.forget()
        self._context.forget_tables()
        for attempt in attempts:
            task, outcome, started, log_start = attempt
            seconds, _, metrics, failure, _ = outcome
            if self._decider.unused and not (failure and (failure == STOPPED or failure[1].startswith(MAKING))):
                self._decider.use_shared(task.taken)
            if not failure:
                try:
                    self._succeed(attempt)
                    continue
                except SlowDigest as slow:
                    self._read_then_settle(slow, attempt)
                    continue
                except TaskError as error:
                    failure = ERROR, str(error), ""
                except OSError as error:
                    failure = ERROR, self._context.describe(error), ""
            task.node.metrics = self._context.secrets.mask_data(metrics)
            self._fail(task, failure, started, seconds, log_start)

    def settle_generator(self, node: Node, status: str) -> bool:
        """For one with outputs, which are whole only now that its calls are done. False if that fails it."""
        assert node.group
        task = node.group.task
        _, _, started, seconds = task.body
        try:
            if status in SUCCEEDED:
                value = generator_value(node)
                saved = value.saved if isinstance(value, Stored) and value is not NONE else None
                self._interference.forget()
                node.digests = self._record(task, saved, summed_metrics([node, *node.group.children]), None)[1]
        except (TaskError, OSError) as error:
            self._outputs.restore(task)
            cause = self._context.describe(error) if isinstance(error, OSError) else str(error)
            self._flow.fail(node, cause, started=started, seconds=seconds)
            return False
        self._outputs.restore(task)  # unless they were recorded
        return True

    def _succeed(self, attempt: Attempt) -> None:
        task, (seconds, saved, metrics, _, expansion), started, _ = attempt
        context, node, blueprint = self._context, task.node, task.blueprint
        if metrics:
            metrics = context.secrets.mask_data(metrics)
        if saved:
            if task.settings.capture:
                from pipectl.lang.tables import parse_capture

                saved = context.shelf.save(parse_capture(Stored(saved).data or b"", task.settings.capture))
            if context.secrets.texts:
                saved = context.with_safe_digest(saved)
        if expansion and task.outputs:  # its calls write them, so it has not succeeded yet
            product: Product = saved, (), metrics, expansion, None, None
        else:
            product = self._record(task, saved, metrics, expansion)
        blueprint.pace.count += 1
        blueprint.pace.seconds += seconds
        if node.original and node.original.group:
            for child, call in zip(node.original.group.children, expansion[0] if expansion else (), strict=False):
                child.call = GeneratedCall(*call)
            if saved and type(node.original.value) is Stored and node.original.value is not NONE:
                self._replace_value(node.original, node.original.value, saved)
            self._flow.pass_on(node, RAN)
            return
        if node.remake and type(node.value) is Stored and node.value is not NONE and not expansion:
            self._replace_value(node, node.value, saved or NONE.saved)
            product = None, *product[1:]
        self._decider.adopt(task, product, RAN, started, seconds)

    def _record(
        self, task: Task, saved: "Saved | None", metrics: "dict[str, float] | None", expansion: "Expansion | None"
    ) -> "Product":
        """Raises SlowDigest before it has changed anything."""
        digests = self._outputs.read(task) if task.outputs else ()
        self._interference.check(task)
        nonce = None
        if not (saved or digests):
            # Setting up again is no news to the tasks that have finished with it.
            previous = self._decider.reuse.previous(task) if (task.node.anew or "").startswith(SET_UP_AGAIN) else None
            nonce = previous[4] if previous else next(self._nonces)
        product: Product = saved, digests, metrics, expansion, nonce, task.secret
        self._decider.reuse.save(task, _without_secrets(product) if self._context.secrets.texts else product)
        if digests:
            self._outputs.record(task, digests)
        if task.claim:
            self._outputs.release(task)
        return product

    def _replace_value(self, node: Node, value: Stored, saved: "Saved") -> None:
        """In place, because lists of a loop's values hold it."""
        files = value.files
        Stored.__init__(value, saved, node)
        value.files = files
        above = node.parent.owner
        while above:
            if type(above.value) is Gathered:
                above.value.summarise()
            above = above.parent.owner

    def _fail(self, task: Task, failure: "Failure", started: float, seconds: float, log_start: int | None) -> None:
        context, node, settings = self._context, task.node, task.settings
        kind, error, detail = failure
        error = _cut(context.secrets.mask(error), _LONGEST_ERROR)  # in this order, or a secret's start would stay
        self._outputs.restore(task)
        if failure == STOPPED:
            self._flow.cancel(node, started=started, seconds=seconds)
            return
        if kind == LOST:
            lost = next((value for value in task.taken if type(value) is Stored and value.digest == detail), None)
            node.attempts -= 1
            self._flow.remake(node, lost.maker if lost else node.parent.owner if node.call else None, error)
            return
        if kind != ABORT and node.attempts <= settings.retries and self._flow.may_run(node):
            delay = min(settings.retry_delay * 2 ** min(node.attempts - 1, 30), _LONGEST_RETRY_DELAY)
            context.warn(
                f"{node.name} failed: {error}; attempt {node.attempts + 1} of {settings.retries + 1} in {delay:g}s"
            )
            node.metrics = None
            self._reactor.later(delay, self._sleepers.add(node))
            return
        log = None if log_start is None else log_path(context.setting.state_dir, context.run_id, node.name)
        lines = last_lines(log, log_start) if log and log_start is not None and not detail else ()
        traceback = _cut(context.secrets.mask(detail), _LONGEST_TRACEBACK) or None
        node.tolerated = settings.allow_failure
        report = FailureReport(node.name, error, self._shown_command(task), traceback, lines, log, False, "", None)
        is_bare_status = error.startswith("the command exited") and error[-1].isdigit()
        if is_bare_status and (said := _last_words(lines)):
            error += f": {said[:200]}"  # an alert has nothing else to quote
        self._flow.fail(node, error, report, reasons=task.reasons, started=started, seconds=seconds)

    def _shown_command(self, task: Task) -> str | None:
        command, mask = task.node.step.stage.command, self._context.secrets.mask
        try:
            return mask(command.display(task.names, mask)) if command else None
        except (TaskError, Pending):  # it reads a file that has changed since
            return None

    def _read_then_settle(self, slow: SlowDigest, attempt: Attempt) -> None:
        def settle_again() -> None:
            self.hashing -= 1
            self.attempts.append(attempt)

        self.hashing += 1
        self._reactor.in_thread(lambda: self._context.digests.prepare(slow), settle_again)


def _last_words(lines: Sequence[str]) -> str:
    """The last line that speaks of an error, as a compiler's closing lines do not; else the last with a letter."""
    worded = [line.strip() for line in reversed(lines) if any(map(str.isalpha, line))]
    return next((line for line in worded if "error" in line.lower()), worded[0] if worded else "")


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}..."


def _without_secrets(product: "Product") -> "Product":
    def stored(saved: "Saved") -> "Saved":
        return ("#secret", None, (), True) if Stored(saved).secret else saved

    value, digests, metrics, expansion, nonce, secret = product
    if expansion:
        expansion = [(label, stored(work), taken, after) for label, work, taken, after in expansion[0]], expansion[1]
    return value and Stored(value).saved, digests, metrics, expansion, nonce, secret
