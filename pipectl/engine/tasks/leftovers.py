"""Files that look like a source's results and are not: those of items that are gone, and of tasks that failed."""

import os

from pipectl.core.events import SUCCEEDED
from pipectl.core.patterns import UNKNOWN, covers
from pipectl.engine.context import Context
from pipectl.engine.node import Node, Scope
from pipectl.store.checkpoints import Made, how_made
from pipectl.store.database import Database
from pipectl.store.runs import spec_of
from pipectl.workspace.paths import ancestors


def is_leftover(context: Context, node: Node, path: str, by_name: bool = False) -> bool:
    """Whether the path is the output of a source of the node that did not make or confirm it in this run.

    What a gone item made is left out of globs. A path that is asked for `by_name`, such as yesterday's file, is not.
    """
    ledger = context.ledger
    if path in ledger.owners:
        return False
    has_file_edges = any(edge.files for edge in node.step.edges)
    if ledger.unmade and (by_name or has_file_edges) and ledger.is_unmade(path):
        return True
    if not has_file_edges or ledger.owner_above(path):
        return False
    scope, full = node.scope, context.project.full(path)
    made = who_made(context.database, path)
    maker = f"{made.task}/" if made and made.task.startswith(scope.prefix) else ""
    is_gone = "[" in maker and not by_name and stage_of(maker, scope) not in scope.spec.stages
    is_orphan = made and is_gone and not _is_of_other_spec(context, made.run)
    for edge in node.step.edges:
        source = node.source(edge.source)
        if not (edge.files and source and source.status) or (edge.source in scope.only and not edge.twin):
            continue
        if source.unknown and not source.group:
            continue
        is_its = maker.startswith((f"{source.name}/", f"{source.name}["))
        if is_its and (("[" in maker[len(scope.prefix) :] and not by_name) or _was_let_down(context, maker)):
            return True
        let_down = source.status not in SUCCEEDED and not (source.group or edge.twin)
        for pattern in source.step.writes:
            if (is_orphan or (let_down and UNKNOWN not in pattern)) and covers(pattern, full):
                return True
    return False


def who_made(database: Database, path: str) -> Made | None:
    """The record of the path, or of a folder that holds it."""
    return next(filter(None, (how_made(database, place) for place in (path, *ancestors(path)))), None)


def stage_of(task: str, scope: Scope) -> str:
    """The stage of the scope that the task belongs to. Nothing if it lies outside."""
    return task[len(scope.prefix) :].partition("/")[0].partition("[")[0] if task.startswith(scope.prefix) else ""


def _is_of_other_spec(context: Context, run: int) -> bool:
    """A spec that is gone is taken for this one under its former name."""
    spec = spec_of(context.database, run)
    return spec is not None and spec != context.setting.key and os.path.exists(context.project.full(spec))


def _was_let_down(context: Context, maker: str) -> bool:
    """Whether the task, or something that holds it and could not be opened, did not succeed in this run."""
    return any(maker[:end] in context.unsuccessful for end, letter in enumerate(maker) if letter in "/[")
