"""What a run stores of its request, and how `resume` makes the same request again."""

import os
from typing import Any

from pipectl.core.problem import Problem, ProblemError
from pipectl.core.secrets import Secrets
from pipectl.engine.request import Request
from pipectl.engine.setting import Checked, Setting
from pipectl.engine.values import spell
from pipectl.spec.model import Spec
from pipectl.store.database import pack, unpack
from pipectl.store.runs import Run


def stored_request(setting: Setting, checked: Checked, secrets: Secrets) -> dict[str, Any]:
    """Parameters are stored as they were settled, since variables, config files and the day may change."""
    request, declared = setting.request, setting.spec.params
    config_file = request.config_file or setting.environ.get("PIPECTL_CONFIG_PATH")
    return request._asdict() | {
        "params": {
            name: value
            for name, value in setting.project.portable(checked.params, setting.spec.root).items()
            if not declared[name].secret and not secrets.found_in(spell(value))
        },
        "replaced": {name: value for name, value in request.replaced.items() if not secrets.found_in(spell(value))},
        "targets": secrets.mask_data(list(request.targets)),
        "config_file": config_file and setting.project.canonical(setting.cwd, config_file),
        "profile": request.profile or setting.environ.get("PIPECTL_PROFILE"),
        "state_dir": None,
        "today": setting.today,
        "cwd": os.path.relpath(setting.cwd, setting.spec.root),
    }


def has_same_params(run: Run, stored: dict[str, Any]) -> bool:
    return repr(run.request["params"]) == repr(unpack(pack(stored["params"])))


def joined_request(run: Run, stored: dict[str, Any]) -> dict[str, Any]:
    """For `run --resume`, which may name other targets: a later `resume` continues with those of both."""
    asked = [[*request["targets"], *request["printed"]] for request in (run.request, stored)]
    if not all(asked):
        return stored | {"targets": [], "printed": []}
    return stored | {
        "targets": list(dict.fromkeys([*run.request["targets"], *run.request["printed"], *stored["targets"]]))
    }


def leaves_out_work(run: Run, setting: Setting, checked: Checked) -> bool:
    """Whether a run that is resumed with other targets stays unfinished, however those end."""
    request, selection = setting.request, checked.selection
    before = [*run.request["targets"], *run.request["printed"]]
    if selection.whole or (before and set(before) <= {*request.targets, *request.printed}):
        return False
    stages = {name for name in run.summary.get("edges", ()) if name in setting.spec.stages}
    return bool(selection.only) or not stages <= selection.steps.keys()


def forces_alike(run: Run, request: Request) -> bool:
    return (list(run.request["force"]), run.request["force_all"]) == (list(request.force), request.force_all)


def repeated_setting(spec: Spec, run: Run, given: Request, state_dir: str) -> Setting:
    """`given` may add secrets, and options that change no result."""
    stored = run.request
    config_file = stored["config_file"] and os.path.join(spec.root, stored["config_file"])
    request = Request(**{name: stored[name] for name in Request._fields if name in stored})._replace(
        params=given.params,
        fail_fast=given.fail_fast or stored["fail_fast"],
        jobs=given.jobs or stored["jobs"],
        executor=given.executor or stored["executor"],
        config_file=given.config_file or config_file,
        profile=given.profile or stored["profile"],
        state_dir=state_dir,
        owns_state=True,
        run_id=run.id,
        shows_objects=given.shows_objects,
    )
    setting = Setting(spec, request)
    kept = {name: value for name, value in stored["params"].items() if name in setting.spec.params}
    if repeated := [name for name in (name.replace("-", "_") for name in given.params) if name in kept]:
        now = unpack(pack(setting.project.portable(setting.bind(), spec.root)))
        if changed := [name for name in repeated if repr(now[name]) != repr(kept[name])]:
            message = f"run {run.id} had another value for `{changed[0]}`, and a resumed run keeps its parameters"
            raise ProblemError(Problem(message, "leave it out, or start afresh with `pipectl run`"))
    setting.request = request._replace(params={**{n.replace("-", "_"): v for n, v in given.params.items()}, **kept})
    setting.cwd = os.path.normpath(os.path.join(spec.root, stored["cwd"]))
    setting.params_root = spec.root
    return setting
