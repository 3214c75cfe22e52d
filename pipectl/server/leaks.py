"""Finds the files of a project, and the other parameters, that hold the value of a secret parameter."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from typing import Any

from pipectl.core.problem import Problem, ProblemError
from pipectl.spec.document import read_document
from pipectl.spec.model import Spec
from pipectl.spec.params import secret_texts
from pipectl.spec.source import shown_path

_SHORTEST_SEARCHED = 8  # a shorter text turns up in files by chance


def find_leaks(specs: Sequence[Spec], params: Mapping[str, Any], files: Sequence[str]) -> dict[str, Problem]:
    """By absolute path. `specs` begins with the pipeline that `params` belong to, and goes on with those it calls."""
    secrets = {name for spec in specs for name, param in spec.params.items() if param.secret}
    if not secrets:
        return {}
    leaks = {}
    texts = list(map(os.fsencode, _searched(specs[0], params)))
    for path in files:
        if fnmatch(os.path.basename(path), "pipectl*.toml") and (names := secrets & _configured(path)):
            leaks[path] = _leak(path, min(names))
        elif texts and not os.path.islink(path):
            with open(path, "rb") as file:
                if any(map(file.read().__contains__, texts)):
                    leaks[path] = _leak(path, None)
    return leaks | {path: _leak(path, name) for spec in specs for path, name in _written(spec)}


def refuse_secrets_in(to_store: Mapping[str, str], spec: Spec, params: Mapping[str, Any]) -> None:
    secrets = _searched(spec, params)
    for name, text in to_store.items():
        if any(secret in text for secret in secrets):
            message = f"parameter `{name}` holds the value of a secret, and would be stored"
            raise ProblemError(Problem(message, "give it `secret = true` too, or put the two together in the spec"))


def _searched(spec: Spec, params: Mapping[str, Any]) -> list[str]:
    return [text for text in secret_texts(spec, params) if len(text) >= _SHORTEST_SEARCHED]


def _configured(path: str) -> set[str]:
    """The parameters that a config file sets. One that cannot be read sets none."""
    names: set[str] = set()
    with suppress(OSError, ProblemError, AttributeError, TypeError):
        content, _ = read_document(path)
        for table in (content, *content.get("pipelines", {}).values()):
            names.update(name.replace("-", "_") for name in table.get("params", {}))
    return names


def _written(spec: Spec) -> Iterator[tuple[str, str]]:
    for name, param in spec.params.items():
        if param.secret and param.default and not param.default.expressions and param.default.render({}):
            yield param.place.file, name
        if param.secret and any(name in schedule.params for schedule in spec.schedules.values()):
            yield spec.file, name


def _leak(path: str, name: str | None) -> Problem:
    what = f"the secret `{name}`" if name else "a secret parameter"
    hint = "give secrets where the pipeline runs: in its environment, or in a config file outside the project"
    return Problem(f"this file holds the value of {what}, so it cannot be deployed", hint, shown_path(path))
