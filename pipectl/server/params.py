"""Parameters on their way from a client or a schedule to a run, as the texts that `-p` takes."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import Any

from pipectl.core.problem import Problem, ProblemError
from pipectl.lang.text import to_text
from pipectl.server.catalog import is_deployment
from pipectl.server.ledger import Job
from pipectl.server.versions import Deployment
from pipectl.spec.model import Spec
from pipectl.spec.paramtypes import convert
from pipectl.spec.shapes import Misfit

Texts = Mapping[str, str]


def as_typed(value: object) -> str:
    return json.dumps(value, default=to_text) if isinstance(value, list | dict) else to_text(value)


def as_texts(given: Mapping[str, Any]) -> Texts:
    texts = {name.replace("-", "_"): as_typed(value) for name, value in given.items() if value is not None}
    for name, text in texts.items():
        if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in name + text):
            raise ProblemError(Problem(f"parameter {name!a} holds a NUL character, or text that is not valid Unicode"))
    return texts


def split_secrets(spec: Spec, texts: Texts) -> tuple[Texts, Texts]:
    """Those that may be stored, and the secrets. One that `spec` has lost through a bad edit may be a secret."""
    plain = {name: text for name, text in texts.items() if name in spec.params and not spec.params[name].secret}
    return plain, {name: text for name, text in texts.items() if name not in plain}


def with_whole_paths(spec: Spec, job: Job, texts: Texts) -> Texts:
    """A relative path starts from the spec's folder, which for a deployment is the one in its work folder."""
    root, whole = spec.root, dict(texts)
    if is_deployment(job.source):
        deployment = Deployment(job.source)
        root = deployment.task_folder(deployment.manifest(job.version))
    for name, text in texts.items():
        if (param := spec.params.get(name)) and param.holds_paths:
            with suppress(Misfit):  # the run says what is wrong
                whole[name] = as_typed(convert(param, text, root, date.today()))
    return whole
