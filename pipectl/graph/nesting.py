"""What holds for a graph together with the pipelines that it calls, as far as those are known before the run."""

from pipectl.core.problem import TaskError
from pipectl.graph.model import Graph
from pipectl.spec.model import params_in

MOST_TASKS = 5_000_000


def too_many(count: int) -> TaskError:
    message = f"this makes {count:,} tasks, and a run may have {MOST_TASKS:,}"
    return TaskError(message, "give each task more of the work")


def stage_count(graph: Graph, known: dict[int, int] | None = None) -> int:
    known = {} if known is None else known
    if id(graph) not in known:
        known[id(graph)] = sum(stage_count(step.called, known) if step.called else 1 for step in graph.steps.values())
    return known[id(graph)]


def secret_names(graph: Graph, known: dict[int, set[str]] | None = None) -> set[str]:
    """The parameters that are secret, or that become a secret of a called pipeline."""
    known = {} if known is None else known
    if id(graph) not in known:
        names = known[id(graph)] = {name for name, param in graph.spec.params.items() if param.secret}
        for step in graph.steps.values() if graph.spec.params else ():
            given = {name.replace("-", "_"): template for name, template in step.stage.params.items()}
            for name in secret_names(step.called, known) if step.called else ():
                if name not in given:
                    names.update([name] if step.stage.settings.pass_params else ())
                elif (only := given[name].only) and only.path:
                    names |= params_in([only])
    return known[id(graph)]
