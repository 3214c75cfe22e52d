"""The outputs of one attempt, from the claim on them to their record or their return."""

import os
from collections.abc import Iterator

from pipectl.core.problem import TaskError
from pipectl.engine.context import Context
from pipectl.engine.running.overlap import claim_key, reads_of
from pipectl.engine.tasks.task import Task
from pipectl.store.checkpoints import NOT_OURS, how_made, record_made
from pipectl.store.claims import Claims
from pipectl.workspace.digests import EXECUTABLE, FOLDER, LINK
from pipectl.workspace.listing import walk_without_following
from pipectl.workspace.outputs import OutputKeeper
from pipectl.workspace.paths import holds


class Outputs:
    """Each step on the disk follows the commit that lets a later run undo it."""

    def __init__(self, context: Context, claims: Claims) -> None:
        self._context = context
        self._claims = claims
        self._keeper = OutputKeeper(context.project, context.run_id, context.warn)
        self._superseded: list[tuple[str, str, bool]] = []

    def claim(self, task: Task) -> None:
        context, outputs = self._context, task.outputs
        if task.settings.in_place:
            task.asides = [None] * len(outputs)
            for path in outputs:
                record_made(context.database, path, None, task.node.name, context.run_number)
        else:
            task.asides = [self._name_aside(path, outputs) for path in outputs]
        keys = [claim_key(task)] if task.reusable else []
        task.claim = self._claims.add((keys, reads_of(task), list(zip(outputs, task.asides, strict=True))))

    def clear(self, task: Task) -> None:
        """Raises OSError."""
        asides = zip(task.outputs, task.asides, strict=True)
        task.previous = [self._found_at(path) if aside else (None, False) for path, aside in asides]
        # Outermost first, so that one that lies in another goes aside with it.
        for path, aside, written in sorted(zip(task.outputs, task.asides, task.node.outputs, strict=True), key=_depth):
            self._keeper.clear(path, aside, written[-1] == "/")

    def read(self, task: Task) -> tuple[str, ...]:
        """Raises TaskError, OSError and SlowDigest."""
        digests = []
        for path, written in zip(task.outputs, task.node.outputs, strict=True):
            digest = self._context.digests.of(path, False)
            if digest is None:
                raise TaskError(f"it did not make its output {path}")
            if written[-1] == "/" and not digest.startswith((FOLDER, LINK)):
                raise TaskError(f"its output {written} is not a folder")
            digests.append(digest)
        return tuple(digests)

    def record(self, task: Task, digests: tuple[str, ...]) -> None:
        context = self._context
        for path, digest, aside, (before, made) in zip(task.outputs, digests, task.asides, task.previous, strict=True):
            # What was updated in place may have begun as someone's own file.
            mark = NOT_OURS if task.settings.in_place else digest
            record_made(context.database, path, mark, task.node.name, context.run_number)
            if aside:
                self._superseded.append((path, aside, made or before == digest))
            if digest != before:
                context.ledger.note_change(task.node, self._files_in(path, digest))
        context.code_is_stale = True

    def restore(self, task: Task) -> None:
        if task.claim is not None:
            for path, aside in sorted(zip(task.outputs, task.asides, strict=True), key=_depth):
                self._keeper.restore(path, aside, is_own=True)
            self.release(task)

    def release(self, task: Task) -> None:
        if task.claim is not None:
            self._claims.remove(task.claim)
            task.claim = None

    def drop_superseded(self) -> None:
        """Call after a commit."""
        while self._superseded:
            self._keeper.drop(*self._superseded.pop())

    def sweep(self) -> None:
        self._keeper.sweep()

    def _name_aside(self, path: str, outputs: tuple[str, ...]) -> str | None:
        context = self._context
        if context.ledger.has_nested and any(holds(other, path) for other in outputs if other != path):
            return None  # it moves with the folder that holds it
        exists = os.access(context.project.full(path), os.F_OK, follow_symlinks=False)
        return self._keeper.name_aside(path) if exists else ""

    def _found_at(self, path: str) -> tuple[str | None, bool]:
        """The digest of a previous output, and whether pipectl made that."""
        digest = self._context.digests.of(path, False, patient=True)
        recorded = (made := how_made(self._context.database, path)) and made.digest
        return digest, bool(
            digest and recorded and recorded.removesuffix(EXECUTABLE) == digest.removesuffix(EXECUTABLE)
        )

    def _files_in(self, path: str, digest: str) -> Iterator[str]:
        yield path
        if digest.startswith(FOLDER):
            for name in walk_without_following(self._context.project.full(path)):
                yield f"{path}/{name.rstrip('/')}"


def _depth(entry: tuple[str, *tuple[object, ...]]) -> int:
    return len(entry[0])
