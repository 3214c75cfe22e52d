import textwrap
from datetime import date

import pytest

from pipectl.code.functions import Finder
from pipectl.core.problem import ProblemError
from pipectl.spec.config import load_config
from pipectl.spec.load import load_spec
from pipectl.spec.params import bind_params
from pipectl.views.problems import render_problems


class Folder:
    """The working folder, with the steps that a command takes before anything runs."""

    def __init__(self, root):
        self.root = root

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())

    def load(self, text, with_modules=()):
        self.write("spec.toml", text)
        return load_spec("spec.toml", Finder(), with_modules)

    def sound(self, text, with_modules=()):
        spec = self.load(text, with_modules)
        assert render_problems(spec.problems, colour=False) == ""
        return spec

    def problems(self, text):
        try:
            return self.load(text).problems
        except ProblemError as error:
            return error.problems

    def report(self, text):
        return render_problems(self.problems(text), colour=False)

    def bind(self, params, given=None, environ=None, passed=None, **files):
        spec = self.sound(f'stages.a.run = "true"\n[params]\n{textwrap.dedent(params)}')
        config = load_config(spec, environ or {}, **files)
        options = {"given_root": "/given", "today": date(2024, 3, 1), "passed": passed}
        return bind_params(spec, given or {}, config, environ or {}, **options)

    def refusal(self, *args, **options):
        with pytest.raises(ProblemError) as caught:
            self.bind(*args, **options)
        return render_problems(caught.value.problems, colour=False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Folder(tmp_path)
