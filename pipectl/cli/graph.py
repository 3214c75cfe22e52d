"""`pipectl graph`"""

import json
import os
import sys
from collections.abc import Iterable
from typing import Annotated, Literal

import typer

from pipectl.cli import common
from pipectl.cli.common import Text, open_spec
from pipectl.cli.history import write_output
from pipectl.core.problem import Problem, ProblemError
from pipectl.engine.setting import Setting
from pipectl.graph.selection import missing_params, select
from pipectl.views.diagram.lanes import terminal_lines
from pipectl.views.diagram.languages import dot_lines, mermaid_lines
from pipectl.views.diagram.model import Diagram, Outlook, make_diagram
from pipectl.views.plain import PlainView
from pipectl.views.table import print_lines, terminal_width
from pipectl.views.terminal import painter, uncoloured

_PICTURES = ("svg", "png")
_SUFFIXES = {"txt": "text", "dot": "dot", "gv": "dot", "mmd": "mermaid", "mermaid": "mermaid", "json": "json"}
_SUFFIXES |= {kind: kind for kind in _PICTURES}


def graph(
    spec: common.SpecArgument = common.DEFAULT_SPEC,
    kind: Annotated[
        Literal["text", "dot", "mermaid", "json", "svg", "png"] | None,
        typer.Option("--format", help="Default: what the suffix of --output says, else text."),
    ] = None,
    output: Annotated[Text, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")] = None,
    show: Annotated[bool, typer.Option("--show", help="Open a picture of it.")] = False,
    no_plan: Annotated[
        bool, typer.Option("--no-plan", help="Leave out what is out of date, so that only the spec matters.")
    ] = False,
    params: common.Params = None,
    targets: common.Targets = None,
    force: common.Force = None,
    force_all: common.ForceAll = False,
    replaced: common.Replaced = None,
    modules: common.Modules = None,
    config_file: common.ConfigFile = None,
    profile: common.Profile = None,
    state_dir: common.StateDir = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Draw the stages and their edges, and mark what is out of date.

    It runs none of your code. Pictures (svg, png, --show) need Graphviz.
    """
    chosen = _format(kind or ("json" if as_json else None), output, show)
    options = {"modules": modules, "config_file": config_file, "profile": profile, "state_dir": state_dir}
    setting = Setting(*open_spec(spec, params, replaced, targets=targets, force=force, force_all=force_all, **options))
    notes = PlainView(sys.stderr)
    diagram = _diagram(setting, not no_plan, notes)
    if chosen in _PICTURES:
        from pipectl.views.diagram import pictures

        picture = pictures.draw(diagram, chosen)
        output = output or (pictures.temporary_file(chosen) if show else "-")
        write_output(output, [picture], setting)
        if show:
            opened = pictures.show(output)
            notes.note(f"the picture is in {output}" + ("" if opened else "; no viewer was found to open it"))
    elif output and output != "-":
        write_output(output, (f"{line}\n".encode() for line in _lines(diagram, chosen, False)), setting)
    elif chosen == "json":
        common.print_json(diagram.document())
    else:
        print_lines(_lines(diagram, chosen, True))


def _format(kind: Text, output: Text, show: bool) -> str:
    if kind is None and output and output != "-":
        kind = _SUFFIXES.get(os.path.splitext(output)[1][1:].lower())
        if kind is None:
            hint = f"add `--format`, or end the name in one of .{', .'.join(_SUFFIXES)}"
            raise ProblemError(Problem(f"the name `{output}` does not tell which format to write", hint))
    kind = kind or ("svg" if show else "text")
    if show and (kind not in _PICTURES or output == "-"):
        raise ProblemError(Problem("`--show` opens an svg or png file", "leave out `--format` and `-o`"))
    if kind == "png" and not show and output in (None, "-") and sys.stdout.isatty():
        raise ProblemError(Problem("a png cannot be printed on a terminal", "add `-o graph.png` or `--show`"))
    return kind


def _diagram(setting: Setting, planned: bool, notes: PlainView) -> Diagram:
    problems = setting.problems()
    if not all(problem.warning for problem in problems):
        raise ProblemError(*problems)
    request, params = setting.request, setting.bind()
    wired = setting.wire(params)
    selection = select(wired, request.targets, request.replaced, params, os.getcwd())
    outlook = Outlook()
    if planned and (missing := missing_params(wired, selection, params)):
        notes.note(f"to see what is out of date, give a value to `{'`, `'.join(missing)}`")
    elif planned:
        from pipectl.engine import session

        if error := session.plan(setting.spec, request, outlook).error:
            notes.note(f"what is out of date is not fully known: {error}", warning=True)
    return make_diagram(wired, selection.steps if request.targets else wired.steps, outlook)


def _lines(diagram: Diagram, kind: str, to_stdout: bool) -> Iterable[str]:
    if kind == "json":
        return [json.dumps(diagram.document())]
    if kind != "text":
        return dot_lines(diagram) if kind == "dot" else mermaid_lines(diagram)
    if to_stdout:
        return terminal_lines(diagram, painter(sys.stdout), terminal_width())
    return terminal_lines(diagram, uncoloured, None)
