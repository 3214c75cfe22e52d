from datetime import timedelta

import pytest

from pipectl.core.data import Pending, View
from pipectl.core.problem import TaskError
from pipectl.spec.model import Settings
from pipectl.spec.settings import resolve_settings


def stage(folder, keys):
    return folder.sound(f'params.x = ""\nstages.a = {{ run = "true", cpus = 2, {keys} }}').stages["a"]


@pytest.mark.parametrize(
    "key, value, expected",
    [
        ("retries", 3, 3),
        ("timeout", "2m", 120),
        ("timeout", timedelta(seconds=5), 5),
        ("timeout", None, None),
        ("when", [], False),
        ("when", None, False),
        ("resources", {"gpu": 1}, {"gpu": 1}),
    ],
)
def test_a_computed_setting(folder, key, value, expected):
    settings = resolve_settings(stage(folder, key + ' = "${{ params.x }}"'), {"params": {"x": value}})
    assert settings == Settings(cpus=2, **{key: expected})


def test_a_computed_setting_obeys_the_rules_of_a_constant(folder):
    with pytest.raises(TaskError) as caught:
        resolve_settings(stage(folder, 'retries = "${{ env.N }}"'), {"env": {"N": "3"}})
    assert str(caught.value) == (
        '`retries` must be a whole number, 0 or more, but it is the text "3"; '
        "convert the text, as with `int(x)` or `x == 'true'`"
    )


def test_only_the_keys_asked_for_need_their_values(folder):
    class Later(View):
        def lookup(self, key):
            raise Pending

    both = stage(folder, 'resources.gpu = "${{ 1 + 1 }}", retries = "${{ task.attempt }}"')
    assert resolve_settings(both, {"task": Later()}, ["resources", "cwd"]).resources == {"gpu": 2}
    with pytest.raises(Pending):
        resolve_settings(both, {"task": Later()})
