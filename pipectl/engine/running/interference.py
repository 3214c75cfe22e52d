"""Notices an input or code that changed while a task ran, so that its result passes for neither version's."""

import os
from contextlib import suppress

from pipectl.core.data import Pending
from pipectl.engine.context import Context
from pipectl.engine.tasks.recipe import Recipe
from pipectl.engine.tasks.task import Task


class Interference:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._verdicts: dict[Recipe, str | None] = {}

    def forget(self) -> None:
        """More tasks have ended, so the disk has to be looked at again."""
        self._verdicts.clear()

    def check(self, task: Task) -> None:
        """Raises SlowDigest before it has changed anything."""
        changed = self._changed_file(task, task) if task.files else None
        for layer in task.layers:
            if layer not in self._verdicts:
                self._verdicts[layer] = self._changed_file(layer, task) or (
                    "its code" if layer.code and layer.code.changed() else None
                )
            changed = changed or self._verdicts[layer]
        if not changed:
            return
        context = self._context
        context.code_is_stale = True
        task.blueprint.forget_values()
        if not task.reusable and changed != "its code" and changed not in task.inputs and not task.node.call:
            # It was handed the path and may well have written there, which must not make `resume` repeat it.
            again = Task(context, task.node, task.blueprint)
            with suppress(Pending):  # the files are changing still
                again.find_outputs()
                again.settle_settings()
                again.write_recipe()
                task.parts, task.layers, task.identity = again.parts, again.layers, again.identity
                return
        what = changed if changed == "its code" else f"input {changed}"
        context.warn(f"{what} changed while {task.node.name} ran, so its result will not be reused")
        task.identity = os.urandom(17)

    def _changed_file(self, recipe: Recipe, task: Task) -> str | None:
        digests = self._context.digests
        for path, digest in (recipe.files or {}).items():
            if not digests.is_untouched(path, digest, task.started_ns, task.outputs):
                return path
        return None
