"""The config files that apply to a spec, merged key by key."""

import os
from collections.abc import Mapping
from typing import Any

from pipectl.core.problem import Problem, ProblemError, did_you_mean
from pipectl.spec.model import Spec
from pipectl.spec.source import Place, shown_path

Given = tuple[Any, str, Place]  # a value, the folder that a relative path in it starts from, and where it was written


class Config:
    """The settings are None where no file sets them."""

    def __init__(self, holds_secrets: bool = False) -> None:
        self.jobs: int | None = None
        self.state_dir: str | None = None
        self.executor: str | None = None
        self.log_level: str | None = None
        self.keep_runs: int | None = None
        self.resources: dict[str, float] = {}
        self.executors: dict[str, dict[str, Any]] = {}
        self.files: tuple[str, ...] = ()
        # Lowest first, each for one pipeline or for any.
        self.layers: list[tuple[str | None, dict[str, Given]]] = []
        self._holds_secrets = holds_secrets
        self._merged: dict[str, tuple[dict[str, Given], tuple[Problem, ...]]] = {}

    def params_for(self, spec: Spec) -> tuple[Mapping[str, Given], tuple[Problem, ...]]:
        """What the files give to a pipeline, and the names meant for it alone that it does not have."""
        if spec.file not in self._merged:
            self._holds_secrets |= has_secrets(spec)
            merged: dict[str, Given] = {}
            problems = []
            for pipeline, params in self.layers:
                if pipeline in (None, spec.name):
                    merged |= params
                if pipeline == spec.name:
                    for name in (name for name in params if name not in spec.params):
                        message = f"pipeline `{spec.name}` has no parameter `{name}`"
                        hint = did_you_mean(name, spec.params) or "remove it, or declare it in the spec's [params]"
                        problems.append(params[name][2].problem(message, hint, on_key=True))
            self._merged[spec.file] = merged, tuple(problems)
        return self._merged[spec.file]

    def discreet(self, problem: Problem) -> Problem:
        """`problem` without its source line, if that is in a config file and so might set a secret."""
        if self._holds_secrets and problem.file in {*map(shown_path, self.files)}:
            return problem._replace(source=None)
        return problem


def load_config(
    spec: Spec, environ: Mapping[str, str], config_file: str | None = None, profile: str | None = None
) -> Config:
    """Raises ProblemError. The arguments win over PIPECTL_CONFIG_PATH and PIPECTL_PROFILE."""
    # A called pipeline may have secrets too, and is read only later.
    config = Config(has_secrets(spec) or any(stage.kind == "pipeline" for stage in spec.stages.values()))
    folder = _absolute(environ.get("PIPECTL_CONFIG_DIR") or spec.root)
    files, problems = [], []
    if os.path.lexists(base := os.path.join(folder, "pipectl.toml")) and base != spec.file:
        files.append(base)
    elif folder != spec.root and not os.path.isdir(folder):
        problems.append(Problem(f"there is no folder `{shown_path(folder)}`", "correct or unset PIPECTL_CONFIG_DIR"))
    if profile := profile or environ.get("PIPECTL_PROFILE"):
        if os.path.exists(file := os.path.join(folder, f"pipectl.{profile}.toml")):
            files.append(file)
        else:
            problems.append(_missing_profile(profile, file, folder))
    if file := config_file or environ.get("PIPECTL_CONFIG_PATH", ""):
        files.append(_absolute(file))
    if files:
        from pipectl.spec.config_files import read_config_files

        config.files = tuple(files)
        problems += read_config_files(config)
    if problems:
        raise ProblemError(*map(config.discreet, problems))
    return config


def has_secrets(spec: Spec) -> bool:
    return any(param.secret for param in spec.params.values())


def profiles(folder: str) -> list[str]:
    """The names of the profiles in `folder`."""
    from glob import glob

    names = glob("pipectl.?*.toml", root_dir=folder)
    return sorted(name.removeprefix("pipectl.").removesuffix(".toml") for name in names)


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _missing_profile(profile: str, file: str, folder: str) -> Problem:
    names = profiles(folder)
    hint = did_you_mean(profile, names) or (f"the profiles are {', '.join(names)}" if names else "create that file")
    return Problem(f"there is no profile `{profile}`: `{shown_path(file)}` does not exist", hint)
