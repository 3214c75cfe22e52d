"""From a spec in a working folder to a stored version."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any

from pipectl.core.patterns import lies_in, split_fixed
from pipectl.core.problem import Problem, ProblemError
from pipectl.engine.request import Request
from pipectl.engine.setting import Setting
from pipectl.graph.model import Graph
from pipectl.server.home import file_faults, home_folder, home_path
from pipectl.server.leaks import find_leaks, refuse_secrets_in
from pipectl.server.sources import IGNORE_FILE, source_files
from pipectl.server.versions import Deployment, Manifest, fingerprint, is_name
from pipectl.spec.load import load_spec
from pipectl.spec.model import Spec
from pipectl.spec.source import shown_path
from pipectl.store.checkpoints import how_made
from pipectl.store.database import open_for_reading

Warn = Callable[[Problem], object]
_BRING_BACK = f"add `!PATH` to {IGNORE_FILE} if it is source, or bring it in through a `path` parameter"


def deploy_spec(spec: Spec, request: Request, name: str, warn: Warn) -> Manifest:
    """Store the project as the current version of `name`."""
    if not is_name(name):
        hint = "choose one with `--name`: up to 100 letters, digits, `_`, `-` and `.`"
        raise ProblemError(Problem(f"`{name}` cannot be a deployment's name", hint))
    setting = Setting(spec, request)
    for problem in _warnings(setting):
        warn(problem)
    params = setting.bind()
    graphs = list(_with_called(setting.wire(params)))
    spec_files = {file for graph in graphs for file in graph.spec.files}
    base = os.path.commonpath([os.path.dirname(file) for file in spec_files])
    with file_faults(f"deploy `{name}`"), tempfile.TemporaryDirectory(dir=home_folder("staging")) as folder:
        staged = os.path.join(folder, "version")
        files = _choose(setting, graphs, params, base, spec_files, warn)
        manifest = Manifest(
            os.path.relpath(spec.file, base),
            _kept_params(spec, request.params, params, warn),
            request.profile,
            {path: _copy(base, path, os.path.join(staged, "files", path), warn) for path in files},
        )
        _check_copy(setting, os.path.join(staged, "files"), manifest)
        _warn_if_moved(deployment := Deployment(name), manifest, warn)
        deployment.add(staged, manifest)
    return manifest


def _warn_if_moved(deployment: Deployment, manifest: Manifest, warn: Warn) -> None:
    """The copy begins higher up once the spec includes or calls one outside its folder, so its outputs move."""
    with suppress(ProblemError):  # there is no sound version before this one
        before, now = map(deployment.task_folder, (deployment.manifest(deployment.resolve("")), manifest))
        if before != now:
            message = f"this version runs in {now}, so it will not see the files that earlier runs left in {before}"
            warn(Problem(message, "move those that cannot be made again before it runs", warning=True))


def _warnings(setting: Setting) -> list[Problem]:
    """Raises ProblemError if there are errors too."""
    problems = setting.problems()
    if not all(problem.warning for problem in problems):
        raise ProblemError(*problems)
    return problems


def _with_called(graph: Graph) -> Iterator[Graph]:
    yield graph
    for step in graph.steps.values():
        if step.called:
            yield from _with_called(step.called)


def _choose(
    setting: Setting, graphs: list[Graph], params: Mapping[str, Any], base: str, spec_files: set[str], warn: Warn
) -> list[str]:
    steps = [step for graph in graphs for step in graph.steps.values()]
    products = {setting.state_dir, home_path(), *(path for step in steps for path in _plain(step.writes))}
    with closing(open_for_reading(setting.state_dir)) as database:
        canonical = setting.project.canonical
        files = source_files(base, lambda path: path in products or bool(how_made(database, canonical("/", path))))
    chosen = {os.path.join(base, path): path for path in files}
    for file in sorted(spec_files - chosen.keys()):
        raise ProblemError(Problem(f"the spec `{shown_path(file)}` is ignored, so it cannot be deployed", _BRING_BACK))
    for path, leak in find_leaks([graph.spec for graph in graphs], params, list(chosen)).items():
        if path in spec_files or path in setting.config.files:
            raise ProblemError(leak)
        warn(leak._replace(warning=True))
        del chosen[path]
    needed = {*setting.config.files, *(path for step in steps for path in _plain(step.reads))}
    for path in sorted(needed - chosen.keys()):
        if lies_in(path, base) and os.path.isfile(path) and not any(lies_in(path, made) for made in products):
            warn(Problem(f"`{shown_path(path)}` is used, but is not deployed", _BRING_BACK, warning=True))
    return list(chosen.values())


def _plain(patterns: tuple[str, ...]) -> Iterator[str]:
    return (fixed.rstrip("/") for fixed, rest in map(split_fixed, patterns) if not rest)


def _kept_params(spec: Spec, given: Mapping[str, str], bound: Mapping[str, Any], warn: Warn) -> dict[str, str]:
    """As they were typed, so that `today` is the day of each run. Only paths are settled now."""
    kept = {}
    for name, text in given.items():
        param = spec.params[name]
        if param.secret:
            hint = f"set PIPECTL_PARAM_{name.upper()} where the pipeline runs, or give it with each run"
            warn(Problem(f"the secret `{param.name}` is not stored with the deployment", hint, warning=True))
        elif param.items == "path":
            kept[name] = json.dumps(list(map(str, bound[name])))
        else:
            kept[name] = str(bound[name]) if param.type == "path" else text
    refuse_secrets_in(kept, spec, bound)
    return kept


def _copy(base: str, path: str, target: str, warn: Warn) -> str:
    """The fingerprint is the copy's, in case the file is being edited."""
    source = os.path.join(base, path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if not os.path.islink(source):
        shutil.copyfile(source, target)
        os.chmod(target, 0o555 if os.stat(source).st_mode & 0o100 else 0o444)
    elif lies_in(real := os.path.realpath(source), os.path.realpath(base)):
        os.symlink(os.path.relpath(real, os.path.realpath(os.path.dirname(source))), target)
    else:
        os.symlink(real, target)
        warn(Problem(f"`{path}` is deployed as a link to {real}, which is outside the project", warning=True))
    return fingerprint(target)


def _check_copy(setting: Setting, files: str, manifest: Manifest) -> None:
    """What was left out may be something that the spec cannot do without."""
    try:
        copy = load_spec(os.path.join(files, manifest.spec), setting.finder)
        _warnings(Setting(copy, setting.request))
    except ProblemError as error:
        lead = Problem("the pipeline needs a file that is ignored, or is outside the project", _BRING_BACK)
        prefix = os.path.join(shown_path(files), "")
        faults = (each._replace(file=each.file and each.file.removeprefix(prefix)) for each in error.problems)
        raise ProblemError(lead, *faults) from None
