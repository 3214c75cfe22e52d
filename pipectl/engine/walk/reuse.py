"""Whether a task's earlier result still holds, and if not, why not."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pipectl.core.events import FAILED, SUCCEEDED
from pipectl.core.reasons import OUTPUT_LIST, differences
from pipectl.engine.context import Context
from pipectl.engine.tasks.task import Task
from pipectl.engine.values import NOT_MADE, hashed
from pipectl.store.checkpoints import LOOKUP_SIZE, Checkpoint, how_made
from pipectl.store.database import is_intact, pack, unpack, with_checksum
from pipectl.workspace.digests import EXECUTABLE

if TYPE_CHECKING:
    from pipectl.store.checkpoints import Product
    from pipectl.worker.protocol import Saved

_FIRST_TIME = ("no earlier result",)
_FORCED = ("forced",)
_UNDECLARED = ("not cached: it runs every time",)
_UNCACHED = ("`cache = false`: it runs every time",)


def unmade_value(task: Task, digest: str) -> "Saved | None":
    """For a task whose outputs are taken as they are found: whoever needs its value has it made."""
    stage = task.node.step.stage
    has_value = not stage.command or stage.settings.capture or "capture" in stage.computed
    return (digest, NOT_MADE, (), False) if has_value else None


class Reuse:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._checkpoints = context.checkpoints
        self._fetched: dict[str, Checkpoint] = {}
        self._last_layers: object = None
        self._last_digests: list[str] = []

    def find(self, task: Task, forced: bool, anew: str | None, again: bool = False) -> "Product | None":
        """The result to reuse. Without one, the task is given its reasons. `again` trusts no earlier lookup."""
        context = self._context
        if anew or (forced and not context.was_forced_alike):
            task.reasons = (anew or "forced",)
            return None
        if not task.reusable and context.earlier is None:
            handled = task.node.cause
            task.reasons = (handled,) if handled else _UNDECLARED if task.settings.cache is None else _UNCACHED
            return None
        found = latest = self._latest(task, again)
        recipe = None  # of a result from before the latest
        if latest and latest[0] != task.identity:
            found, recipe = self._checkpoints.earlier(task.filed_as, task.identity) or (None, None)
        if found is None:
            is_new = not (latest or context.earlier or task.node.call)
            task.reasons = _FORCED if forced else _FIRST_TIME if is_new else self._changes(task, latest)
            return None
        _, run, packed = found
        if forced and run != context.run_number:
            task.reasons = _FORCED
            return None
        if not is_intact(packed):
            task.reasons = ("its record was damaged",)
            return None
        if context.earlier is not None:
            task.node.ran_before = run == context.run_number
        product: Product = unpack(packed)
        value, digests, _, expansion, _, secret = product
        is_self_contained = not (digests or expansion or secret or task.secret or (value and value[1] is None))
        if not is_self_contained and (flaws := self._flaws(task, product)):
            task.reasons = (self._changes(task, latest) if recipe else ()) or flaws
            return None
        if recipe and not context.previewing:  # so that the next reason compares with what is in use
            self._checkpoints.save(task.filed_as, *found, recipe)
        return product

    def existing(self, task: Task) -> "Product | None":
        """For `cache = "exists"`."""
        context = self._context
        digests = []
        for path in task.outputs:
            made = how_made(context.database, path)
            if not (digest := context.digests.of(path, False)) or (made and made.digest is None):
                task.reasons = (f"output {path} {'was left unfinished' if digest else 'is missing'}",)
                return None
            digests.append(digest)
        for packed, recipe in self._checkpoints.all_of(task.filed_as):
            if is_intact(packed) and unpack(recipe)[1].get(OUTPUT_LIST) == task.parts.get(OUTPUT_LIST):
                value, _, metrics, *_ = unpack(packed)
                return value, tuple(digests), metrics, None, None, None
        return unmade_value(task, hashed(" ".join(digests))), tuple(digests), None, None, None, None

    def previous(self, task: Task) -> "Product | None":
        latest = self._latest(task, again=True)
        return unpack(latest[2]) if latest and is_intact(latest[2]) else None

    def save(self, task: Task, product: "Product") -> None:
        checkpoints = self._checkpoints
        if task.layers is not self._last_layers:  # a loop's items have the same
            self._last_layers, self._last_digests = task.layers, [layer.digest for layer in task.layers]
            for layer in task.layers:
                checkpoints.save_layer(layer.digest, layer.parts)
        recipe = pack((self._last_digests, task.parts))
        checkpoints.save(task.filed_as, task.identity, self._context.run_number, with_checksum(pack(product)), recipe)

    def _latest(self, task: Task, again: bool) -> Checkpoint | None:
        node, name = task.node, task.filed_as
        if again or name is not node.name or node.looked_up:
            return self._checkpoints.latest([name]).get(name)
        node.looked_up = True
        group, first = node.parent, node.position - node.position % LOOKUP_SIZE
        if first not in group.fetched:
            group.fetched[first] = self._context.version
            self._fetched |= self._checkpoints.latest(
                [near.name for near in group.children[first : first + LOOKUP_SIZE]]
            )
        task.version = group.fetched[first]
        return self._fetched.pop(name, None)

    def _changes(self, task: Task, latest: Checkpoint | None) -> Sequence[str]:
        earlier, node = self._context.earlier, task.node
        if earlier is not None and not self._finished_before(task):
            record = earlier.get(node.name)
            if not task.reusable or (record and record.status == FAILED and not latest):
                return (f"{record.status} before" if record else "not finished before",)
        if latest is None:  # a call is filed by its content, so what changed that is known only to its generator
            return (node.call and node.parent.task.reasons) or _FIRST_TIME
        changes = differences(self._checkpoints.latest_recipe(task.filed_as), task.flat(), not task.waits_for)
        if changes or task.waits_for:
            return changes
        return ("its last result was not kept for reuse",)

    def _finished_before(self, task: Task) -> bool:
        record = self._context.earlier.get(task.node.name) if self._context.earlier else None
        return task.node.ran_before or (record is not None and record.status in SUCCEEDED)

    def _flaws(self, task: Task, product: "Product") -> list[str]:
        context = self._context
        value, digests, _, expansion, _, secret = product
        flaws = []
        for path, digest in zip(task.outputs, digests, strict=True):
            if (now := context.digests.of(path, False)) != digest and now != digest + EXECUTABLE:
                flaws.append(f"output {path} {'was changed' if now else 'is missing'}")
        if secret != task.secret and not self._finished_before(task):
            flaws += differences(secret or {}, task.secret or {})
        stored = [value] if value else []
        if expansion:
            stored += [work for _, work, _, _ in expansion[0]]
        for saved in stored:
            digest, data, _, is_secret = saved
            if data is None:
                if not is_secret and not os.path.exists(context.shelf.path(digest)):
                    return [*flaws, "its stored value is missing"]
                if is_secret and not (saved is value and self._finished_before(task)):
                    return [*flaws, "its value held a secret, so it was not stored"]
        return flaws[:10]
