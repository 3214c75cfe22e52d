"""The keys of a config file, and the reading of them."""

import os
from typing import Any

from pydantic_core import core_schema as core

from pipectl.core.problem import Problem, ProblemError
from pipectl.spec.checker import Checker, listed, sound
from pipectl.spec.config import Config
from pipectl.spec.document import read_document, unreadable
from pipectl.spec.shapes import AMOUNTS, DURATION, TABLE, WORD, Key, Shape, Table, one_of, whole_number
from pipectl.spec.source import Place

_LEVELS = ["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"]
_LEVEL = Shape(
    '"debug", "info", "warning", "error" or "critical"',
    core.no_info_after_validator_function(str.upper, core.literal_schema([*map(str.lower, _LEVELS), *_LEVELS])),
)
_MEMORY = Shape('an amount with a unit, such as "8GB"', core.str_schema(pattern=r"^[0-9.]+ ?[kKMGT]i?B?$"))
_WALLTIME = Shape('a Slurm time such as "01:30:00"', core.str_schema(pattern=r"^([0-9]+-)?[0-9]+(:[0-9]+){0,2}$"))
_LINES = Shape("a list of text", core.list_schema(core.str_schema(pattern=r"^[^\n]+$")))

SETTINGS: Table = {
    "jobs": Key(whole_number(1), "How many tasks run at once. Default: the usable CPUs."),
    "state_dir": Key(WORD, "The state folder. Default: .pipectl beside the spec."),
    "executor": Key(WORD, "Where tasks run unless their stage says: `local`, or a name from [executors]."),
    "log_level": Key(_LEVEL, "The lowest level of Python logging that reaches a task's log. Default: info."),
    "keep_runs": Key(whole_number(1), "How many runs the history keeps."),
}
_CONTACT: Table = {
    "contact_timeout": Key(DURATION, "How long a scheduler or a worker may be silent before it is lost. Default: 30s.")
}
_KINDS: dict[str, Table] = {
    "dask": {
        **_CONTACT,
        "address": Key(WORD, "For dask: the scheduler. Without it, pipectl starts and stops a local cluster."),
        "workers": Key(
            whole_number(1), "For dask: how many tasks the local cluster runs at once. Default: the usable CPUs."
        ),
        "tls_ca_file": Key(WORD, "For dask: the certificate of the authority that signed the scheduler's."),
        "tls_cert": Key(WORD, "For dask: the client's certificate."),
        "tls_key": Key(WORD, "For dask: the client's private key."),
    },
    "slurm": {
        "queue": Key(WORD, "For slurm: the partition."),
        "account": Key(WORD, "For slurm: the account to charge."),
        "cores": Key(
            whole_number(1), "For slurm: the cores of each job, and so the tasks that it runs at once. Default: 1."
        ),
        "memory": Key(_MEMORY, "For slurm: the memory of each job."),
        "walltime": Key(_WALLTIME, "For slurm: the time limit of each job."),
        "max_jobs": Key(whole_number(1), "For slurm: the most jobs at once. Default: 1."),
        "directives": Key(_LINES, "For slurm: extra options for sbatch, such as `--gres=gpu:1`."),
        "interface": Key(WORD, "For slurm: the network interface on which the nodes reach this machine, such as ib0."),
        "idle_timeout": Key(DURATION, "For slurm: how long a job is kept with no work for it. Default: 60s."),
        **_CONTACT,
    },
}
EXECUTOR: Table = {"kind": Key(one_of(*_KINDS), "The kind of cluster."), **_KINDS["dask"], **_KINDS["slurm"]}
_FOR_PIPELINE: Table = {"params": Key(TABLE, "Values for this pipeline's parameters. An unknown name is an error.")}
CONFIG: Table = {
    "settings": Key(TABLE, "How pipectl itself behaves.", SETTINGS),
    "params": Key(TABLE, "Values for any pipeline that declares the name."),
    "pipelines": Key(
        TABLE, "For one pipeline, by name. Wins over [params] of the same file.", _FOR_PIPELINE, many=True
    ),
    "resources": Key(AMOUNTS, "The capacity of each resource. Wins over the spec's."),
    "executors": Key(TABLE, "Clusters that tasks can run on.", EXECUTOR, many=True),
}
_PATHS = ("state_dir", "tls_ca_file", "tls_cert", "tls_key")


def read_config_files(config: Config) -> tuple[Problem, ...]:
    """Fill `config` from its files, lowest first."""
    checker = Checker()
    tops: list[Place] = []
    for file in config.files:
        try:
            content, top = read_document(file)
        except OSError as error:
            checker.problems.append(unreadable(file, error, "config file"))
        except ProblemError as error:
            checker.problems += error.problems
        else:
            tops.insert(0, top)
            _merge(checker, config, sound(checker.table(content, CONFIG, top, "a config file")), top)
    if not checker.problems:  # otherwise what seems to be missing may be what was reported
        _check_executors(checker, config, Place(tops[0].source, (), tuple(tops[1:])))
    return checker.sorted_problems()


def _merge(checker: Checker, config: Config, tables: dict[str, Any], top: Place) -> None:
    folder = os.path.dirname(top.file)

    def read(written: object, keys: Table, *path: str) -> dict[str, Any]:
        values = sound(checker.table(written, keys, top.at(*path), f"[{'.'.join(path)}]"))
        for key in values.keys() & _PATHS:
            values[key] = os.path.normpath(os.path.join(folder, os.path.expanduser(values[key])))
        return values

    def add_layer(pipeline: str | None, table: dict[str, Any], place: Place) -> None:
        params = table.get("params", {}).items()
        given = {name.replace("-", "_"): (value, folder, place.at("params", name)) for name, value in params}
        config.layers.append((pipeline, given))

    for key, value in read(tables.get("settings", {}), SETTINGS, "settings").items():
        setattr(config, key, value)
    config.resources |= tables.get("resources", {})
    for name, written in tables.get("executors", {}).items():
        values, lower = read(written, EXECUTOR, "executors", name), config.executors.get(name, {})
        same_kind = values.get("kind", lower.get("kind")) == lower.get("kind", values.get("kind"))
        config.executors[name] = lower | values if same_kind else values
    add_layer(None, tables, top)
    for name, written in tables.get("pipelines", {}).items():
        add_layer(name, read(written, _FOR_PIPELINE, "pipelines", name), top.at("pipelines", name))


def _check_executors(checker: Checker, config: Config, top: Place) -> None:
    for name, values in config.executors.items():
        place = top.at("executors", name)
        if name == "local":
            checker.report(place, "the executor `local` is built in", "give this one another name", on_key=True)
        elif "kind" not in values:
            checker.report(place, f"executor `{name}` has no `kind`", 'add `kind = "dask"` or "slurm"', on_key=True)
        else:
            keys = _KINDS[values["kind"]]
            for key in values.keys() - keys.keys() - {"kind"}:
                message = f"`{key}` is not for a {values['kind']} executor"
                checker.report(place.at(key), message, f"its keys are {listed(keys)}", on_key=True)
            _check_cluster(checker, values, place)
    names = ["local", *config.executors]
    if config.executor and config.executor not in names:
        hint = checker.suggest(config.executor, names, f"define [executors.{config.executor}]")
        checker.report(top.at("settings", "executor"), f"no executor is named `{config.executor}`", hint)


def _check_cluster(checker: Checker, values: dict[str, Any], place: Place) -> None:
    address = values.get("address", "")
    if values.get("contact_timeout", 1) < 1:
        checker.report(place.at("contact_timeout"), "`contact_timeout` is under a second", 'use "1s" or more')
    if address.startswith("tcp://") and any(key.startswith("tls_") for key in values):
        checker.report(place.at("address"), "a tcp:// address does not use the `tls_` settings", "begin it with tls://")
    if values["kind"] == "dask" and not address and (keys := [key for key in values if key.startswith("tls_")]):
        checker.report(place.at(keys[0]), f"`{keys[0]}` needs an `address`", "add the scheduler's", on_key=True)
