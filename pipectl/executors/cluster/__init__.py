"""Running tasks on a Dask cluster, and on Slurm through one.

    pipectl (executor) - link process (dispatcher, host) - Dask scheduler - Dask worker (relay) - agent - workers

Dask decides where there is room: pipectl submits *seats*, Dask tasks that each hold one thread and carry no work,
so that Dask's habit of running a lost task again repeats nothing. Batches travel through Dask's queues to an *agent*
beside the seat, which hands them to the same executor as pipectl uses locally.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipectl.executors.base import Executor, Site
    from pipectl.workspace.paths import Project


def open_executor(
    name: str, settings: Mapping[str, Any], site: "Site", project: "Project", note: Callable[[str, bool], None]
) -> "Executor":
    """The executor for [executors.NAME]. Raises TaskError."""
    from pipectl.executors.cluster.executor import ClusterExecutor

    return ClusterExecutor(name, settings, site, project.root, note)
