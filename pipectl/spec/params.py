"""Gives each parameter its value: from the caller, the environment, a config file or its default."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import date
from typing import Any

from pipectl.core.data import FilePath
from pipectl.core.problem import Problem, ProblemError, TaskError, did_you_mean
from pipectl.lang.template import to_text
from pipectl.spec.checker import listed
from pipectl.spec.config import Config, has_secrets
from pipectl.spec.defaults import render_default
from pipectl.spec.flags import flag_of
from pipectl.spec.model import Param, Spec
from pipectl.spec.paramtypes import UNTYPED, convert, type_of
from pipectl.spec.shapes import Misfit
from pipectl.spec.source import Place, masked


def bind_params(
    spec: Spec,
    given: Mapping[str, Any],
    config: Config,
    environ: Mapping[str, str],
    *,
    given_root: str,
    today: date,
    passed: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The value of each parameter that has one. Raises ProblemError.

    `passed` holds a calling pipeline's values. They rank under `given`, and may have names that `spec` does not.
    """
    is_called, passed = passed is not None, passed or {}
    configured, problems = config.params_for(spec)
    if not given.keys() <= spec.params.keys():
        given = {name.replace("-", "_"): value for name, value in given.items()}
        problems += tuple(_unknown(spec, name) for name in given if name not in spec.params)
    values: dict[str, Any] = {}
    for name, param in spec.default_order or spec.params.items():
        root, origin = given_root, None
        if (value := given.get(name)) is None and (value := passed.get(name)) is None:
            if (origin := _variable(name, param, environ)) is not None:
                value = environ[origin]
            elif name in configured:
                value, root, origin = configured[name]
        try:
            if value is None:
                if param.default is None or (value := render_default(param, values, environ)) is None:
                    continue
                root, origin = param.root, param.place
                if spec.default_order and param.default.expressions and has_secrets(spec):
                    param = param._replace(secret=True)  # it may be made from one, which a message must not show
            elif param.type == UNTYPED and isinstance(value, str):
                param = param._replace(type=_type_of_default(param, values, environ))
            values[name] = convert(param, value, root, today)
        except Misfit as misfit:
            problems += (_misfit(param, misfit, origin, is_called),)
        except TaskError as error:
            message = f"the default of parameter `{param.name}` cannot be worked out: {error.message}"
            problems += (param.place.at("default").problem(message, error.hint),)
    if problems:
        secrets = secret_texts(spec, values)
        raise ProblemError(*(masked(config.discreet(problem), secrets) for problem in problems))
    return {name: values[name] for name in spec.params if name in values} if spec.default_order else values


def outside_values(spec: Spec, config: Config, environ: Mapping[str, str], today: date) -> dict[str, Any]:
    """The values that variables and config files give, less secrets and those that do not fit."""
    configured, values = config.params_for(spec)[0], {}
    for name, param in spec.params.items():
        variable = _variable(name, param, environ)
        if (variable or name in configured) and not param.secret and param.type != UNTYPED:
            value, root = (environ[variable], os.getcwd()) if variable else configured[name][:2]
            with suppress(Misfit):
                value = convert(param, value, root, today)
                values[name] = FilePath(os.path.join(spec.root, value)) if param.type == "path" else value
    return values


def missing_param(param: Param) -> Problem:
    flag = flag_of(param)
    flags = f"`{flag}` or `--no-{flag[2:]}`" if param.type == "bool" else f"`{flag} VALUE`"
    variables = " or ".join(filter(None, [_own_variable(param.name.replace("-", "_")), param.env]))
    hint = f"give {flags} or `-p {param.name}=VALUE`, set {variables}, or put it under [params] in pipectl.toml"
    message = f"parameter `{param.name}` has no value"
    if param.default:
        refs = sorted({".".join(ref[:2]) for each in param.default.expressions for ref in each.refs if len(ref) > 1})
        message += f", and its default has none without {listed(refs, 'or')}" if refs else ""
    return param.place.problem(message, hint, on_key=True)


def secret_texts(spec: Spec, values: Mapping[str, Any], also: Collection[str] = ()) -> list[str]:
    """The texts to mask, longest first, so that a secret that holds another is masked whole."""
    secrets = (values[name] for name, param in spec.params.items() if (param.secret or name in also) and name in values)
    texts = dict.fromkeys(text for secret in secrets for text in texts_of(secret) if text.strip())
    return sorted(texts, key=len, reverse=True)


def texts_of(value: Any) -> Iterator[str]:
    """A list or a table is mostly used entry by entry, so the text in it is secret too."""
    yield str(to_text(value))
    if isinstance(value, list | dict):
        for entry in value.values() if isinstance(value, dict) else value:
            if isinstance(entry, str | list | dict):
                yield from texts_of(entry)


def _own_variable(name: str) -> str:
    return "PIPECTL_PARAM_" + name.upper()


def _variable(name: str, param: Param, environ: Mapping[str, str]) -> Any:
    """The environment variable that gives the parameter, if one does."""
    if (own := _own_variable(name)) in environ:
        return own
    return param.env if param.env and param.env in environ else None


def _type_of_default(param: Param, values: Mapping[str, Any], environ: Mapping[str, str]) -> str:
    try:
        return type_of(render_default(param, values, environ)) if param.default else UNTYPED
    except TaskError:
        return UNTYPED


def _unknown(spec: Spec, name: str) -> Problem:
    known = f"its parameters are {listed(spec.params)}" if spec.params else "declare it under [params]"
    return Problem(f"pipeline `{spec.name}` has no parameter `{name}`", did_you_mean(name, spec.params) or known)


def _misfit(param: Param, misfit: Misfit, origin: Place | str | None, is_called: bool) -> Problem:
    message = f"parameter `{param.name}` {misfit.complaint}"
    if origin is param.place:
        problem = param.place.at("default").problem(f"the `default` of {message}", misfit.hint)
    elif isinstance(origin, Place):
        problem = origin.problem(message, misfit.hint)
    else:
        giver = (
            "the stage that calls this pipeline" if is_called else f"the `{flag_of(param)}` or `-p` given to the run"
        )
        source = f"the environment variable {origin}" if origin else giver
        hint = "; ".join(filter(None, [f"the value comes from {source}", None if origin else misfit.hint]))
        problem = param.place.problem(message, hint, on_key=True)
    return problem._replace(source=None) if param.secret else problem
