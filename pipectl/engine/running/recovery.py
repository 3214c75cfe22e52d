"""Cleaning up after a run that crashed: its previous outputs return, and its partial ones are kept aside."""

import os
from collections.abc import Callable
from contextlib import suppress

from pipectl.store.claims import take_claims
from pipectl.store.database import Database
from pipectl.store.runs import CRASHED, Run, mark_crashed, open_runs, remove_locks, tasks_may_be_running
from pipectl.workspace.outputs import OutputKeeper
from pipectl.workspace.paths import Project


def recover(database: Database, say: Callable[[str], None]) -> list[Run]:
    """Gives the crashed runs that cannot be cleaned up after yet, because their tasks are still being ended."""
    lingering: list[Run] = []

    def clean_up() -> None:
        for run in open_runs(database):
            if run.status != CRASHED:
                continue
            if tasks_may_be_running(database.folder, run.id):
                lingering.append(run)
                continue
            keeper = OutputKeeper(Project(run.root, database.folder), run.id, say)
            for _, _, outputs in take_claims(database, run.number):
                for path, aside in outputs:
                    keeper.restore(path, aside)
            keeper.sweep()
            remove_scratch(os.path.join(database.folder, "scratch", run.id))
            mark_crashed(database, run)
            remove_locks(database.folder, run.id)

    if any(run.status == CRASHED for run in open_runs(database)):
        database.commit(clean_up)  # inside the transaction, so that two runs do not both do it
    _sweep_forgotten(database, say)
    return lingering


def _sweep_forgotten(database: Database, say: Callable[[str], None]) -> None:
    """Previous outputs of a run that the state knows nothing of, because it was lost or damaged since."""
    folder = database.folder
    with suppress(FileNotFoundError):
        for run_id in os.listdir(os.path.join(folder, "aside")):
            if not tasks_may_be_running(folder, run_id) and all(run.id != run_id for run in open_runs(database)):
                OutputKeeper(Project(os.path.dirname(folder), folder), run_id, say).sweep()


def remove_scratch(folder: str) -> None:
    if os.path.isdir(folder):
        from shutil import rmtree

        rmtree(folder, ignore_errors=True)
