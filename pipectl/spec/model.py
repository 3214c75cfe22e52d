"""A checked spec: what was written, with its expressions parsed."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from pipectl.core.problem import Problem
from pipectl.lang.command import Command
from pipectl.lang.expression import Expression
from pipectl.lang.template import Template
from pipectl.spec.source import Place

Outcome = Literal["success", "failure", "always"]

WHOLE = "**"  # in `args`, `params` or `env`: the key of an expression that gives the whole table


class Settings(NamedTuple):
    """The stage keys that hold one checked value. Durations are in seconds."""

    call: str | None = None
    pipeline: str | None = None
    pass_params: bool = True
    capture: str | None = None
    cache: bool | Literal["exists"] | None = None
    in_place: bool = False
    when: bool = True
    manual: bool = False
    allow_failure: bool = False
    allow_skipped: bool = False
    wait: bool = True
    max_parallel: int | None = None
    cwd: str | None = None
    retries: int = 0
    retry_delay: float = 1.0
    timeout: float | None = None
    cpus: int = 1
    resources: Mapping[str, float] = {}
    priority: int = 0
    python: str | None = None
    store: bool = True
    executor: str | None = None


class Stage(NamedTuple):
    name: str
    kind: Literal["run", "call", "pipeline"]
    place: Place  # the stage's table
    root: str  # the absolute folder of the file that holds it
    settings: Settings  # with [defaults] applied; a key in `computed` holds its default here
    computed: Mapping[str, Template] = {}  # the Settings keys that were written with an expression
    description: Template | None = None
    command: Command | None = None
    args: Mapping[str, Template] = {}
    params: Mapping[str, Template] = {}  # for a called pipeline
    env: Mapping[str, Template] = {}
    inputs: Template | None = None  # gives a path, a list or a table
    outputs: Template | None = None
    foreach: Template | None = None
    key: Template | None = None
    # Other stages, by their declared names, which are known to exist.
    follows: str | None = None
    needs: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    broken: bool = False  # its action or what feeds it has a reported problem, so further checks would only add noise

    @property
    def loops(self) -> bool:
        return bool(self.foreach or self.follows)


def followed(stage: Stage, stages: Mapping[str, Stage]) -> list[str]:
    """The stages that `stage` follows, nearest first."""
    chain: dict[str, None] = {}
    while stage.follows and stage.follows not in chain and stage.follows in stages:
        chain[stage.follows] = None
        stage = stages[stage.follows]
    return list(chain)


def params_in(expressions: Iterable[Expression]) -> set[str]:
    return {ref[1] for expression in expressions for ref in expression.refs if ref[0] == "params" and len(ref) > 1}


class DeclaredEdge(NamedTuple):
    """One pair from an [[edges]] entry."""

    source: str
    target: str
    on: Outcome
    place: Place


class Param(NamedTuple):
    name: str
    type: str
    place: Place
    default: Template | None = None  # None makes it required
    help: str = ""
    choices: tuple[Any, ...] | None = None
    min: Any = None
    max: Any = None
    items: str | None = None
    env: str | None = None
    secret: bool = False
    significant: bool = True
    root: str = ""  # the absolute folder of the file that holds it

    @property
    def holds_paths(self) -> bool:
        return "path" in (self.type, self.items)


class Schedule(NamedTuple):
    name: str
    place: Place
    cron: str | None = None
    continuous: bool = False
    timezone: str | None = None
    params: Mapping[str, Any] = {}
    catch_up: Literal["none", "latest", "all"] = "none"


class Spec(NamedTuple):
    name: str
    file: str  # absolute
    root: str  # the folder of `file`
    place: Place  # the top of the file
    description: str = ""
    value: Template | None = None
    finally_: tuple[str, ...] = ()
    params: Mapping[str, Param] = {}  # by the name that expressions use: `-` is spelled `_`
    stages: Mapping[str, Stage] = {}  # by declared name, in the order written
    aliases: Mapping[str, str] = {}  # every stage's name as expressions and arguments spell it, to its declared name
    edges: tuple[DeclaredEdge, ...] = ()
    resources: Mapping[str, float] = {}
    schedules: Mapping[str, Schedule] = {}
    files: tuple[str, ...] = ()  # absolute: this spec and what it includes
    replaced: tuple[str, ...] = ()  # a sentence for each definition that a later one replaced
    problems: tuple[Problem, ...] = ()  # errors and warnings; what is broken was left out, so that checking can go on
    # Every parameter, after those that its default uses; empty if the written order will do.
    default_order: tuple[tuple[str, Param], ...] = ()
