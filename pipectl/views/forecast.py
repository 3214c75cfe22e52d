"""How long a run may still take. Each figure is None where there is nothing to go by."""

from collections.abc import Iterable, Mapping, Sequence

from pipectl.core.events import RAN, Activity
from pipectl.views.tally import StageTally

_FEWEST_FOR_A_PACE = 10  # tasks that have run


def stage_time_left(stage: StageTally, running: Sequence[Activity], earlier: float | None, now: float) -> float | None:
    """`running` are this stage's tasks, and `earlier` is what one of them took in earlier runs."""
    left, ran = stage.total - stage.done, stage.counts.get(RAN, 0)
    if ran >= _FEWEST_FOR_A_PACE:  # unlike the tasks' own times, the pace includes what happens between them
        return (now - stage.first_start) / ran * left
    usual = stage.seconds / ran if ran else earlier
    rests = [_task_time_left(task, usual, now) for task in running]
    known = [rest for rest in rests if rest is not None]
    waiting = max(left - len(running), 0)
    if len(known) < len(rests) or (waiting and usual is None):
        return None
    return max([*known, (sum(known) + waiting * (usual or 0)) / max(len(running), 1)])


def run_time_left(
    stages: Iterable[StageTally], running: Mapping[str, Sequence[Activity]], earlier: Mapping[str, float], now: float
) -> float | None:
    """Assumes that as many tasks will run at once as do now."""
    longest = work = 0.0
    for stage in stages:
        tasks = running.get(stage.name, ())
        if (left := stage_time_left(stage, tasks, earlier.get(stage.name), now)) is None:
            if stage.name in running or not earlier:
                return None
            continue  # earlier runs have not run it, as with a failure handler
        work += left * max(len(tasks), 1)
        longest = max(longest, left if tasks else 0)
    return max(longest, work / max(sum(map(len, running.values())), 1))


def _task_time_left(task: Activity, usual: float | None, now: float) -> float | None:
    spent = now - task.started
    if share := share_done(task):
        return spent / share - spent
    return None if usual is None else max(usual - spent, 0)


def share_done(task: Activity) -> float | None:
    """From 0 to 1, if the task has reported progress that makes sense."""
    if task.done is None or not task.total or not (share := task.done / task.total) >= 0:
        return None
    return min(round(share, 6), 1)
