"""A spec file to a Spec, with every problem that can be seen without parameters or the user's code."""

import os
from collections.abc import Iterable, Iterator, Sequence

from pipectl.code.functions import Finder
from pipectl.core.problem import Problem, ProblemError
from pipectl.spec.checker import BROKEN, Checker, sound
from pipectl.spec.compose import Composition
from pipectl.spec.declarations import read_param
from pipectl.spec.defaults import order_defaults
from pipectl.spec.document import read_document, unreadable
from pipectl.spec.flags import OWN_FLAGS, flag_of
from pipectl.spec.keys import ACTIONS, EDGE
from pipectl.spec.model import DeclaredEdge, Param, Schedule, Settings, Spec, Stage
from pipectl.spec.params import texts_of
from pipectl.spec.references import References
from pipectl.spec.source import Place, Source, masked
from pipectl.spec.stages import StageReader

DEFAULT_NAME = "pipeline.toml"
MAX_EDGES = 1_000_000


def spec_file(path: str) -> str:
    """The absolute file for a spec or its folder, with the links among its folders resolved: `..` starts from there."""
    folder, name = os.path.split(os.path.abspath(os.path.join(path, DEFAULT_NAME) if os.path.isdir(path) else path))
    return os.path.join(os.path.realpath(folder), name)


def unread_spec(file: str, problems: tuple[Problem, ...]) -> Spec:
    """Stands for a spec that `load_spec` could not read."""
    return Spec(_stem(file), file, os.path.dirname(file), Place(Source(file, "")), files=(file,), problems=problems)


def load_spec(path: str, finder: Finder, with_modules: Sequence[str] = ()) -> Spec:
    """Raises ProblemError only if the file cannot be read at all. Other problems are in the result."""
    file = spec_file(path)
    try:
        content, top = read_document(file)
    except OSError as error:
        raise ProblemError(unreadable(file, error, "spec", "`pipectl init` writes a starter pipeline.toml")) from None
    checker = Checker()
    reader = StageReader(checker)
    parts = Composition(checker, reader, finder)
    tables = parts.add(content, top, with_modules=with_modules)
    header = tables["pipeline"]
    params = _params(checker, parts)
    stages = {stage.name: stage for stage in _stages(parts, reader)}
    aliases = checker.aliases({name: stage.place for name, stage in stages.items()}, "stage")
    if not (stages or checker.problems):
        checker.report(top, "this spec has no stages", 'add one, such as [stages.hello] with `run = "echo hello"`')

    references = References(checker, params, stages, aliases, parts.complete)
    finally_ = tuple(name for name, place in parts.finally_.items() if references.is_stage(name, place))
    edges: list[DeclaredEdge] = []
    for written, place in parts.edges:
        edges += _edges(checker, references, written, place, MAX_EDGES - len(edges))
    value = checker.template(header["value"], top, "pipeline", "value") if "value" in header else None
    if value is BROKEN or (value and not references.check_value(value, top.at("pipeline", "value"))):
        value = None
    params = {name: references.checked_param(param) for name, param in params.items()}
    stages = {name: references.checked_stage(stage, name in finally_) for name, stage in stages.items()}
    default_order = order_defaults(checker, params)
    schedules = _schedules(checker, tables.get("schedules", {}), top, params)

    secrets = _written_secrets(parts, params, schedules.values()) if checker.problems else []
    return Spec(
        name=header.get("name") or _stem(file),
        file=file,
        root=os.path.dirname(file),
        place=top,
        description=header.get("description", ""),
        value=value,
        finally_=finally_,
        params=params,
        stages=stages,
        aliases=aliases,
        edges=tuple(edges),
        resources=parts.resources,
        schedules=schedules,
        files=tuple(parts.files),
        replaced=tuple(parts.replaced),
        problems=tuple(masked(problem, secrets) for problem in checker.sorted_problems()),
        default_order=default_order,
    )


def _stem(file: str) -> str:
    return os.path.splitext(os.path.basename(file))[0]


def _params(checker: Checker, parts: Composition) -> dict[str, Param]:
    declared = {name: read_param(checker, name, *entry) for name, entry in parts.params.items()}
    for param in declared.values():
        if (flag := flag_of(param))[2:] in OWN_FLAGS:
            message = f"parameter `{param.name}` takes over pipectl's own `{flag}`"
            checker.report(param.place, message, "rename it to have both", on_key=True, warning=True)
    aliases = checker.aliases({name: param.place for name, param in declared.items()}, "parameter")
    return {alias: declared[name] for alias, name in aliases.items()}


def _stages(parts: Composition, reader: StageReader) -> Iterator[Stage]:
    for name, (written, place, scope, _) in parts.stages.items():
        if parts.complete or not isinstance(written, dict) or not written.keys().isdisjoint(ACTIONS):
            stage = reader.stage(name, written, place, scope.root, scope.defaults)
            # What would fill its arguments may be in a module or a spec that could not be read.
            yield stage if parts.complete or stage.kind != "call" else stage._replace(broken=True)
        else:
            yield Stage(name, "run", place, scope.root, Settings(), broken=True)


def _edges(checker: Checker, references: References, written: object, place: Place, room: int) -> list[DeclaredEdge]:
    values = checker.table(written, EDGE, place, "an edge")
    ends = []
    for key in ("from", "to"):
        if key not in values:
            checker.report(place, f"this edge has no `{key}`", f'add `{key} = "STAGE"`')
        names = sound(values).get(key, ())
        ends.append([name for index, name in enumerate(names) if references.is_stage(name, place.at(key, index))])
    outcome = values.get("on", "success")
    if outcome is BROKEN:
        return []
    if len(ends[0]) * len(ends[1]) > room:
        hint = "put one stage between the two groups, which waits for the first and which the second waits for"
        checker.report(place, f"[[edges]] link more than {MAX_EDGES:,} pairs of stages", hint)
        return []
    return [DeclaredEdge(source, target, outcome, place) for source in ends[0] for target in ends[1]]


def _schedules(
    checker: Checker, tables: dict[str, object], top: Place, params: dict[str, Param]
) -> dict[str, Schedule]:
    if not tables:
        return {}
    from pipectl.spec.schedules import read_schedule

    places = {name: top.at("schedules", name) for name in tables}
    checker.aliases(places, "schedule")
    return {name: read_schedule(checker, name, tables[name], place, params) for name, place in places.items()}


def _written_secrets(parts: Composition, params: dict[str, Param], schedules: Iterable[Schedule]) -> list[str]:
    """The values that defaults and schedules give to secrets, which a quoted source line would show."""
    secret = {alias: parts.params[param.name][0] for alias, param in params.items() if param.secret}
    values = [declared["default"] for declared in secret.values() if "default" in declared]
    values += [value for schedule in schedules for name, value in schedule.params.items() if name in secret]
    return [text for value in values for text in texts_of(value) if "${{" not in text]
