"""Checks that the resources and the executor that a stage asks for exist."""

from collections.abc import Iterator

from pipectl.core.problem import Problem, did_you_mean
from pipectl.graph.draft import Draft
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
