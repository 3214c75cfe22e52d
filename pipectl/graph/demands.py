"""Checks that what a stage asks for can be had: its resources, its executor and its items."""

from collections.abc import Iterator

from pipectl.core.problem import Problem, TaskError, did_you_mean
from pipectl.graph.draft import Draft
from pipectl.graph.known import Names, is_known
from pipectl.graph.nesting import too_many
from pipectl.spec.config import Config
from pipectl.spec.model import Spec


def check_demands(draft: Draft, spec: Spec, config: Config) -> Iterator[Problem]:
    place, executor = draft.stage.place, draft.settings.executor
    capacities = {**spec.resources, **config.resources}
    for name, amount in draft.settings.resources.items():
        if name not in capacities:
            hint = did_you_mean(name, capacities) or f"declare it under [resources], as in `{name} = {amount:g}`"
            yield place.at("resources", name).problem(f"no resource is named `{name}`", hint, on_key=True)
        elif amount > capacities[name]:
            where = "the config file" if name in config.resources else "the spec"
            yield place.at("resources", name).problem(
                f"this asks for {amount:g} of the resource `{name}`, whose capacity is {capacities[name]:g}",
                f"ask for less, or raise the capacity under [resources] in {where}",
            )
    if executor and executor != "local" and executor not in config.executors:
        hint = did_you_mean(executor, ["local", *config.executors]) or f"add [executors.{executor}] to pipectl.toml"
        yield place.at("executor").problem(f"no executor is named `{executor}`", hint)


def check_items(draft: Draft, names: Names) -> Iterator[Problem]:
    """For a `foreach` whose items could not be counted, or are too many.

    A fault that depends on parameters is only a warning, since a run with those may never come to the stage.
    """
    place, foreach = draft.stage.place.at("foreach"), draft.stage.foreach
    assert foreach
    if not all(is_known(each, {"params": names["params"]}) for each in foreach.expressions):
        return
    varies = any(each.refs for each in foreach.expressions)
    try:
        foreach.render(names)
    except TaskError as error:
        yield place.problem(error.message, error.hint, warning=varies)
    if draft.count:
        excess = too_many(draft.count)
        yield place.problem(excess.message, excess.hint, warning=varies)
