"""What the commands share: their options, the way to a spec, and the way to say what is wrong.

A command prints results with `print`. It raises ProblemError for exit status 2, and Exit or `typer.Exit` for another.
"""

import json
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

from pipectl.cli.options import Argument, Option
from pipectl.cli.streams import OutputError
from pipectl.code.functions import Finder
from pipectl.core.problem import Problem, ProblemError
from pipectl.engine.request import Request
from pipectl.spec.flags import split_assignment
from pipectl.spec.load import DEFAULT_NAME, load_spec
from pipectl.spec.model import Spec
from pipectl.views.terminal import wants_colour

DEFAULT_SPEC = DEFAULT_NAME

Text = str | None
Texts = list[str] | None

# A command with `spec: SpecArgument = DEFAULT_SPEC` and `params: Params = None` also takes the spec's own flags.
SpecArgument = Annotated[
    str, Argument(metavar="SPEC", help="A spec file, its folder, or a deployment's NAME[:VERSION].")
]
Params = Annotated[Texts, Option("--param", "-p", metavar="NAME=VALUE", help="Set a parameter; also --NAME VALUE.")]
Targets = Annotated[
    Texts, Option("--target", "-t", metavar="TARGET", help="Only this stage, item or output path, and what it needs.")
]
Printed = Annotated[Texts, Option("--print", metavar="STAGE", help="A target whose value is printed.")]
Force = Annotated[Texts, Option("--force", "-f", metavar="TARGET", help="Run this even if it is up to date.")]
ForceAll = Annotated[bool, Option("--force-all", help="Reuse no earlier result.")]
Replaced = Annotated[
    Texts,
    Option("--set", metavar="STAGE=JSON", help="Use this value, and run neither the stage nor what only it needs."),
]
FailFast = Annotated[bool, Option("--fail-fast", help="Stop all work at the first failure.")]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", metavar="N", min=1, help="How many tasks run at once. Default: the usable CPUs.")
]
Executor = Annotated[Text, Option("--executor", metavar="NAME", help="Where tasks run: local, or one of [executors].")]
Modules = Annotated[Texts, Option("--with-module", metavar="NAME", help="Add this module's functions as stages.")]
ConfigFile = Annotated[Text, Option("--config", metavar="FILE", help="A config file that wins over the others.")]
Profile = Annotated[Text, Option("--profile", metavar="NAME", help="Also read the config file pipectl.NAME.toml.")]
StateDir = Annotated[
    Text, Option("--state-dir", metavar="DIR", help="Where state is kept. Default: .pipectl beside the spec.")
]
RunId = Annotated[Text, Option("--run", metavar="ID", help="This run, and not the latest.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show only results, warnings and failures.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]

_preloaded: dict[str, Spec] = {}


class Exit(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


def open_spec(
    name: str, params: Sequence[str] | None = None, replaced: Sequence[str] | None = None, **fields: Any
) -> tuple[Spec, Request]:
    """The spec file or deployment `name` as it is now, and a Request made of a command's options.

    `params` and `replaced` are the words of `-p` and `--set`. `fields` are other fields of Request, or None.
    """
    given = {field: value for field, value in fields.items() if value is not None}
    given["params"] = given_params(params)
    request = Request(replaced=dict(map(_replacement, replaced or ())), **given)
    spec = _preloaded.pop(name, None) or (load_spec(name, Finder()) if os.path.isfile(name) else None)
    return (spec, request) if spec else _locate(name, request)


def given_params(words: Sequence[str] | None) -> dict[str, str]:
    return dict(split_assignment("-p", word) for word in words or ())


def open_options(options: Mapping[str, Any]) -> tuple[Spec, Request]:
    """`open_spec` for a command's `locals()`: its `spec`, and its options that are named like fields of Request."""
    return open_spec(options["spec"], **{field: options[field] for field in Request._fields if field in options})


def preload_spec(name: str) -> Spec:
    """The spec, to learn its flags from. The next `open_spec` does not read the file again."""
    spec, _ = open_spec(name)
    if os.path.isfile(name):
        _preloaded[name] = spec
    return spec


def _locate(name: str, request: Request) -> tuple[Spec, Request]:
    is_path = "/" in name or name.endswith(".toml") or os.path.isfile(os.path.join(name, DEFAULT_SPEC))
    if "=" in name and not name.endswith(".toml") and not os.path.exists(name):  # the value may be a secret
        word = f"{name.partition('=')[0]}=..."
        raise ProblemError(Problem(f"there is no spec `{word}`", f"for a parameter, write `-p {word}`"))
    if not is_path:
        from pipectl.server.deployments import open_deployment

        if deployed := open_deployment(name, request):
            return deployed
        if name in _default_stages():  # as one would type it for make
            raise ProblemError(Problem(f"there is no spec `{name}`", f"for the stage of that name, write `-t {name}`"))
    return load_spec(name, Finder()), request


def _default_stages() -> Collection[str]:
    try:
        return load_spec(DEFAULT_SPEC, Finder()).stages
    except ProblemError:
        return ()


def _replacement(word: str) -> tuple[str, Any]:
    stage, equals, text = word.partition("=")
    if not (stage and equals):
        raise ProblemError(Problem("`--set` takes STAGE=JSON as one word", "as in `--set count=3`"))
    try:
        return stage, json.loads(text)
    except (ValueError, RecursionError) as error:
        message = f"the value that `--set` gives to `{stage}` is not JSON: {getattr(error, 'msg', 'it is too large')}"
        raise ProblemError(Problem(message, f"text needs its own quotes, as in --set '{stage}=\"text\"'")) from None


def option_words(options: Mapping[str, Text]) -> list[str]:
    """Those that have a value, for a command that the user is told to type."""
    return [word for flag, value in options.items() if value for word in (flag, value)]


def print_value(value: Any) -> None:
    try:
        print(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    except UnicodeEncodeError as error:  # half of a surrogate pair
        sys.stdout.write(error.object.encode("utf-8", "backslashreplace").decode() + "\n")


def print_json(document: Any) -> None:
    print(json.dumps(document))


@contextmanager
def exiting_with(status: int) -> Iterator[None]:
    """Around the printing of results: a reader that stops early, such as `head`, must not hide a failure."""
    try:
        yield
        sys.stdout.flush()
    except OutputError as error:
        if not error.reader_left:
            raise
    if status:
        raise Exit(status)


def report_problems(problems: Iterable[Problem], as_json: bool = False) -> None:
    """To standard error; with `as_json`, also as the document on standard output."""
    from pipectl.views.annotations import annotate_problem, defuse, wants_annotations
    from pipectl.views.problems import problem_record, render_problems

    problems = list(problems)
    text = render_problems(problems, colour=wants_colour(sys.stderr))
    sys.stderr.write("".join([defuse(text), *map(annotate_problem, problems)]) if wants_annotations() else text)
    if as_json:
        print_json({"problems": [problem_record(problem) for problem in problems]})
