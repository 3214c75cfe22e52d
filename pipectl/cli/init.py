"""`pipectl init`"""

import sys

from pipectl.cli.common import DEFAULT_SPEC
from pipectl.core.problem import Problem, ProblemError

STARTER = """\
# Try `pipectl run`, run it again, then add `--name Ada`.

[pipeline]
value = "${{ stages.shout.value }}"  # what `pipectl run` prints

[params]
name = { default = "world", help = "Who to greet" }

[stages.greet]
run = "echo Hello, ${{ params.name }} > ${{ outputs }}"
outputs = ["build/greeting.txt"]
cache = true  # reuse the result until something that it depends on changes

[stages.shout]
run = "tr a-z A-Z < ${{ inputs }}"
inputs = ["build/greeting.txt"]  # `greet` writes this, so it runs first
capture = "text"
cache = true
"""


def init() -> None:
    """Write a starter pipeline.toml in the working folder.

    It never replaces a file that is there.
    """
    try:
        with open(DEFAULT_SPEC, "x", encoding="utf-8") as file:
            file.write(STARTER)
    except FileExistsError:
        hint = "it was left as it is; to start afresh, move it away or use another folder"
        raise ProblemError(Problem(f"`{DEFAULT_SPEC}` already exists", hint)) from None
    except OSError as error:
        message = f"cannot write `{DEFAULT_SPEC}`: {(error.strerror or str(error)).lower()}"
        raise ProblemError(Problem(message, "use a folder that you can write to")) from None
    print(f"Wrote {DEFAULT_SPEC}. Next: pipectl run", file=sys.stderr)
