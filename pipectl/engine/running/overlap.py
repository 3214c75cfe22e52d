"""Keeps runs that overlap in time off each other's tasks and files."""

from collections.abc import Iterable, Iterator, Sequence

from pipectl.core.patterns import escape, touches
from pipectl.core.problem import TaskError
from pipectl.engine.context import Context
from pipectl.engine.running.recovery import recover
from pipectl.engine.tasks.task import Task
from pipectl.store.checkpoints import how_made
from pipectl.store.claims import Claim, Claims
from pipectl.store.runs import find_run
from pipectl.workspace.paths import ancestors, holds


class Overlap:
    def __init__(self, context: Context) -> None:
        self.claims = Claims(context.database, context.run_number)
        self._context = context
        self._version: int | None = None
        self._others: list[tuple[int, Claim]] = []
        self._takeovers = 0
        self._told: set[int] = set()

    def refresh(self) -> bool:
        """Whether other runs have claims."""
        context = self._context
        context.version = context.database.outside_changes() + (self._takeovers << 32)
        if context.version != self._version:
            self._others = self.claims.of_others()
            context.is_contended |= self._version is not None or bool(self._others)
            self._version = context.version
        return bool(self._others)

    def rival(self, task: Task) -> int | None:
        """The number of a run that is working on the same task, or on its files."""
        reads = reads_of(task)
        for run, (keys, their_reads, their_outputs) in self._others:
            if task.reusable and claim_key(task) in keys:
                return run
            if any(touches(pattern, path) for pattern in their_reads for path in task.outputs):
                return run
            if their_outputs and _meet([*reads, *map(escape, task.outputs)], (path for path, _ in their_outputs)):
                return run
        return None

    def writer(self, patterns: Sequence[str]) -> int | None:
        """The number of a run that is writing something that the canonical patterns touch."""
        self.refresh()
        writers = (run for run, (_, _, outputs) in self._others if _meet(patterns, (path for path, _ in outputs)))
        return next(writers, None)

    def announce_wait(self, name: str, run: int) -> None:
        if run not in self._told:
            self._told.add(run)
            self._context.note(f"{name} is waiting for run {self._id(run)}, which is working on the same task or files")

    def take_over(self) -> None:
        """Free the claims of runs that have crashed."""
        recover(self._context.database, self._context.warn)
        self._takeovers += 1  # SQLite does not count this process's own changes

    def check_inputs(self, task: Task) -> None:
        """Raises TaskError if another run has replaced a file that this run made for the task."""
        context, ledger = self._context, self._context.ledger
        for path in _files_of(task):
            inside = [owned for owned in ledger.owners if holds(path, owned)] if path in ledger.folders else ()
            for owned in (path, *ancestors(path), *inside):
                maker = ledger.owners.get(owned)
                if not (maker and maker.digests and (made := how_made(context.database, owned))):
                    continue
                by_other = made.run not in (0, context.run_number) and made.digest not in maker.digests
                if by_other and context.digests.of(owned, False, patient=True) not in maker.digests:
                    message = f"run {self._id(made.run)} has replaced {owned} since {maker.name} made it for this run"
                    raise TaskError(message, "run again, or give each set of parameters outputs of its own")

    def _id(self, number: int) -> str:
        run = find_run(self._context.database, number)
        return run.id if run else str(number)


def claim_key(task: Task) -> bytes:
    return task.identity + task.filed_as.encode()


def reads_of(task: Task) -> list[str]:
    files = list(_files_of(task))
    joined = "".join(files)
    is_plain = not ("*" in joined or "?" in joined or "[" in joined)
    return [*(files if is_plain else map(escape, files)), *task.names.patterns]


def _files_of(task: Task) -> Iterator[str]:
    for recipe in (task, *task.layers):
        yield from recipe.files or ()


def _meet(patterns: Sequence[str], paths: Iterable[str]) -> bool:
    return any(pattern == "." or touches(pattern, path) for path in paths for pattern in patterns)
