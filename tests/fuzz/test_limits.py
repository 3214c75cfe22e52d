"""Input past a stated limit gets an error, under a cap on memory and CPU time that the work itself would break."""

import json
import resource
import sys
from itertools import pairwise

import pytest


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


def chain(depth, link, last):
    """Specs of which each leads to the next, which `link` calls NEXT."""
    names = ["pipeline.toml", *(f"p{level}.toml" for level in range(depth))]
    return {name: link.replace("NEXT", after) for name, after in pairwise(names)} | {names[-1]: last}


def all_pairs(count):
    sources, targets = ([f"{letter}{number}" for number in range(count)] for letter in "ab")
    stages = "".join(f'stages.{name}.run = "true"\n' for name in sources + targets)
    return f"{stages}[[edges]]\nfrom = {json.dumps(sources)}\nto = {json.dumps(targets)}"


def doubling(template):
    params = (f"params.p{n + 1} = {template.replace('LAST', f'${{{{ params.p{n} }}}}')}\n" for n in range(60))
    return 'stages.a.run = "true"\nparams.p0 = "x"\n' + "".join(params)


LEAF = 'params.p = "x"\nstages.a = { run = "true", inputs = "${{ params.p }}" }'
FORK = "".join(f'stages.{n} = {{ pipeline = "NEXT", params.p = "${{{{ params.p }}}}{n}" }}\n' for n in "ab")
TOO_MUCH = {
    "larger than 32 MB": lambda: "#" * (33 << 20),
    "nested more than 40 deep": lambda: "a = " + "[" * 100_000,
    "more than 1,000,000 pairs": lambda: all_pairs(5000),
    "call each other more than 50 deep": lambda: chain(300, 'stages.a.pipeline = "NEXT"', LEAF),
    "more than 10,000 different ways": lambda: chain(30, f'params.p = "x"\n{FORK}', LEAF),
    "is larger than 10 MB": lambda: doubling('"LASTLAST"'),
    "larger than 10 MB": lambda: doubling('["LAST", "LAST"]'),
    "5,000,000 elements": lambda: 'stages.a.run = "true"\nparams.p = "${{ range(10**12) }}"',
    "4,096 bits": lambda: 'stages.a.run = "true"\nparams.p = "${{ 9**9**9 }}"',
}


def validate(project, files, status):
    for name, text in ({"pipeline.toml": files} if isinstance(files, str) else files).items():
        (project.root / name).write_text(text)
    return project.cli("validate", status=status, preexec_fn=capped).stderr


@pytest.mark.parametrize("limit", TOO_MUCH)
def test_the_limit_is_named(project, limit):
    assert limit in validate(project, TOO_MUCH[limit](), status=2)


def test_a_spec_that_is_reached_in_a_billion_ways_is_checked_once(project):
    files = chain(30, 'stages.a.pipeline = "NEXT"\nstages.b.pipeline = "NEXT"', LEAF)
    assert "1,073,741,824 tasks" in validate(project, files, status=2)


def test_thousands_of_globs_beside_thousands_of_outputs(project):
    stages = (
        f'stages.s{n} = {{ run = "true", inputs = "*_{n}.txt", outputs = "o_{n + 1}.txt" }}\n' for n in range(5000)
    )
    assert "valid, 5,000 stages" in validate(project, "".join(stages), status=0)
