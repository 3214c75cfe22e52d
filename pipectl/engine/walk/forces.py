"""Which tasks `--force` and `--force-all` name."""

from collections.abc import Sequence

from pipectl.core.patterns import escape, touches
from pipectl.engine.context import Context
from pipectl.engine.tasks.task import Task
from pipectl.engine.walk.opening import PATH_PART


class Forces:
    def __init__(self, context: Context, targets: Sequence[str]) -> None:
        """`targets` holds names of tasks and stages, and "path:" with an absolute output."""
        self._context = context
        self._all = context.setting.request.force_all
        self._targets = targets
        self._matched: set[str] = set()

    def cover(self, task: Task) -> bool:
        if self._all:
            return True
        node = task.node
        for target in self._targets:
            if target.startswith(PATH_PART):
                full = self._context.project.full
                if any(touches(escape(full(path)), target[len(PATH_PART) :]) for path in task.outputs):
                    return True
            elif any(f"{name}/".startswith((f"{target}/", f"{target}[")) for name in (node.name, node.label)):
                self._matched.add(target)
                return True
        return False

    def unmatched(self) -> list[str]:
        """The items that were named, and turned out not to exist."""
        if self._all:  # no task was compared with them
            return []
        left = [target for target in self._targets if "[" in target and target not in self._matched]
        skipped = self._context.unsuccessful  # these were not compared either, and nor was anything inside them
        return [target for target in left if not any(f"{target}/".startswith(f"{name}/") for name in skipped)]
