"""A spec's parameters and stages, for `pipectl run SPEC --help`."""

import json
from collections.abc import Iterator

from pipectl.lang.template import to_text
from pipectl.spec.flags import flag_of
from pipectl.spec.model import Param, Spec, Stage
from pipectl.views.terminal import one_line

Rows = list[tuple[str, str]]


def help_sections(spec: Spec) -> Iterator[tuple[str, Rows]]:
    name = one_line(spec.name)
    if spec.description:
        yield "Pipeline", [(name, _flat(spec.description))]
    if spec.params:
        yield f"Parameters of {name}", [(_usage(param), _about_param(param)) for param in spec.params.values()]
    if spec.stages:
        yield f"Stages of {name}", [(stage.name, _about_stage(spec, stage)) for stage in spec.stages.values()]
    if not all(problem.warning for problem in spec.problems):
        yield "Problems", [("pipectl validate", "The spec has errors, so these lists may be incomplete.")]


def _usage(param: Param) -> str:
    flag = flag_of(param)
    return f"{flag} / --no-{flag[2:]}" if param.type == "bool" else f"{flag} {param.type.upper() or 'VALUE'}"


def _about_param(param: Param) -> str:
    facts = []
    if param.choices and not param.secret:
        facts.append(f"one of: {', '.join(map(to_text, param.choices))}")
    facts += [
        f"{word} {to_text(limit)}"
        for word, limit in (("at least", param.min), ("at most", param.max))
        if limit is not None
    ]
    if param.env:
        facts.append(f"env: {param.env}")
    if param.default is None:
        facts.append("required")
    elif not param.secret:
        facts.append(f"default: {_as_typed(param.default.raw) or '(empty)'}")
    if param.secret:
        facts.append("secret")
    return _flat(f"{param.help} [{'; '.join(facts)}]")


def _as_typed(value: object) -> str:
    """A list in a form that the command line takes."""
    if not isinstance(value, list):
        return to_text(value)
    is_plain = all(isinstance(entry, str | int | float) and "," not in str(entry) for entry in value)
    return ",".join(map(to_text, value)) if is_plain else json.dumps(value, default=str)


def _about_stage(spec: Spec, stage: Stage) -> str:
    if stage.description:
        about = str(stage.description.raw)
    elif stage.kind == "run":
        about = "Runs a command"
    else:
        about = f"Calls {getattr(stage.settings, stage.kind) or f'a {stage.kind} chosen at run time'}"
    traits = {
        "loop": stage.foreach,
        f"follows {stage.follows}": stage.follows,
        "manual": stage.settings.manual,
        "finally": stage.name in spec.finally_,
    }
    facts = "; ".join(trait for trait, holds in traits.items() if holds)
    return _flat(f"{about} [{facts}]" if facts else about)


def _flat(text: str) -> str:
    return one_line(" ".join(text.split()))
