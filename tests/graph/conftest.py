"""Wires a spec that is written inline."""

from datetime import date

import pytest

from pipectl.code.functions import Finder
from pipectl.graph.selection import required_params, select
from pipectl.graph.wiring import Wiring
from pipectl.spec.config import load_config
from pipectl.spec.load import load_spec
from pipectl.spec.params import bind_params


class Wired:
    def __init__(self, project, text, given, made):
        self.root, finder, today = str(project.root), Finder(), date(2024, 2, 29)
        self.spec = load_spec(str(project.spec(text)), finder)
        config = load_config(self.spec, {})
        self.params = bind_params(self.spec, given, config, {}, given_root=self.root, today=today)
        self.wiring = Wiring(finder, config, {}, self.root, f"{self.root}/.pipectl", today, made)
        self.graph = self.wiring.wire(self.spec, self.params)
        self.steps = self.graph.steps
        self.errors = [problem for problem in self.graph.problems if not problem.warning]

    def edges(self, name):
        return {edge.source: edge for edge in self.steps[name].edges}

    @property
    def sources(self):
        """The sources of each stage that has any."""
        return {name: set(self.edges(name)) for name, step in self.steps.items() if step.edges}

    def select(self, *targets, replaced=(), cwd=""):
        return select(self.graph, targets, replaced, self.params, f"{self.root}/{cwd}")

    def selected(self, *targets, **options):
        return list(self.select(*targets, **options).steps)

    def required(self, *targets, **options):
        problems = required_params(self.graph, self.select(*targets, **options), self.params)
        return [problem.message.split("`")[1] for problem in problems]


@pytest.fixture
def wire(project):
    def wire(text, made=lambda file: False, **given):
        wired = Wired(project, text, given, made)
        assert not wired.errors
        return wired

    return wire


@pytest.fixture
def refuse(project):
    """The one error in a spec."""

    def refuse(text, **given):
        [error] = Wired(project, text, given, lambda file: False).errors
        return error

    return refuse
