"""The pipelines that a daemon serves: the specs that it was given, and every deployment. Edits show at once."""

import logging
import os
import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipectl.code.functions import Finder
from pipectl.core.problem import Problem, ProblemError
from pipectl.engine.request import Request
from pipectl.engine.setting import Setting
from pipectl.server.deployments import load_version
from pipectl.server.home import file_faults
from pipectl.server.versions import Deployment, deployment_names, is_name
from pipectl.spec.load import load_spec
from pipectl.spec.model import Schedule
from pipectl.store.sharing import own_part
from pipectl.views.terminal import one_line

log = logging.getLogger("pipectl")


class Pipeline(NamedTuple):
    name: str
    source: str  # as in `Job`
    version: str
    setting: Setting | None  # the last that was sound, so that a bad edit shows as failed runs and not as silence
    problems: Sequence[Problem]

    @property
    def schedules(self) -> Mapping[str, Schedule]:
        return self.setting.spec.schedules if self.setting else {}


def is_deployment(source: str) -> bool:
    return not os.path.isabs(source)


def load_setting(source: str, version: str = "", params: Mapping[str, str] = {}) -> tuple[Setting, str]:
    """As it is now, and the version in full. Raises ProblemError."""
    request = Request(params=params)
    if is_deployment(source):
        with file_faults(f"open the deployment `{source}`"):
            version = (deployment := Deployment(source)).resolve(version)
            setting = Setting(*load_version(deployment, version, request))
    else:
        setting = Setting(load_spec(source, Finder()), request)
    setting.params_root = setting.spec.root
    return setting, version


class Catalog:
    def __init__(self, files: Sequence[str]) -> None:
        self._turn = threading.Lock()
        self._files: dict[str, str] = {}
        self._known: dict[str, tuple[Pipeline, object]] = {}
        for file in dict.fromkeys(files):
            setting, _ = load_setting(file)
            if errors := _errors(setting):
                raise ProblemError(*errors)
            name = setting.spec.name.replace("/", "-").replace(":", "-")  # it is part of addresses
            if name in self._files:
                message = f"{self._files[name]} and {file} are both named `{name}`"
                raise ProblemError(Problem(message, "give each its own `name` under [pipeline]"))
            self._files[name] = file
        for name in self._files.keys() & deployment_names():
            log.warning("the deployment `%s` is not served, because %s has that name", name, self._files[name])

    def pipelines(self) -> list[Pipeline]:
        return [pipeline for name in sorted({*self._files, *deployment_names()}) if (pipeline := self.get(name))]

    def get(self, name: str) -> Pipeline | None:
        with self._turn:
            known, stamp = self._known.pop(name, (None, None))
            if name not in self._files and not (is_name(name) and Deployment(name).exists()):
                return None
            source = self._files.get(name, name)
            # Taken before reading, so that an edit in between is seen next time.
            present = _stamp(source, known)
            pipeline = known if known and not known.problems and present == stamp else _load(name, source, known)
            self._known[name] = pipeline, present
            return pipeline


def _load(name: str, source: str, before: Pipeline | None) -> Pipeline:
    try:
        setting, version = load_setting(source)
        if not (errors := _errors(setting)):
            return Pipeline(name, source, version, setting, ())
    except ProblemError as error:
        errors = list(error.problems)
    if not before or before.problems != errors:
        log.warning("`%s` cannot run: %s", name, one_line(errors[0].message))
    return (before or Pipeline(name, source, "", None, ()))._replace(problems=errors)


def _errors(setting: Setting) -> list[Problem]:
    return [problem for problem in setting.spec.problems if not problem.warning]


def _stamp(source: str, known: Pipeline | None) -> object:
    if not (known and (setting := known.setting)):
        return None
    paths = [Deployment(source).index_file if is_deployment(source) else source]
    paths += [*setting.spec.files, *setting.config.files, os.path.join(setting.spec.root, "pipectl.toml")]
    # A state folder that several projects are told to use is the first one's to run, and then the others move.
    return [*map(_status, paths), own_part(setting.state_dir, setting.spec.root)]


def _status(path: str) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_ctime_ns
