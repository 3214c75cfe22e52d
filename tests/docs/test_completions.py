"""The scripts in completions/, tried by pressing Tab in the real shells."""

import os
import pty
import select
import shutil
import subprocess
from pathlib import Path

import pytest

COMPLETIONS = Path(__file__).parents[2] / "completions"
SPEC = """
    [params]
    max_age = 40
    dry = false
    table = { type = "path" }
    region = { choices = ["eu:north", "us west", "it's $(touch ran)"], help = "Where: the `shops` are" }

    [stages]
    clean = { run = "true", description = "Drop $(touch ran): all comments" }
    summary.run = "true"
"""
# What is typed, and the words on the line after one Tab.
CASES = [
    ("val", ["validate"]),
    ("--vers", ["--version"]),
    ("run --fail", ["run", "--fail-fast"]),
    ("run oth", ["run", "other spec.toml"]),
    ("run -t cl", ["run", "-t", "clean"]),
    ("run -qt cl", ["run", "-qt", "clean"]),
    ("run --target=su", ["run", "--target=summary"]),
    ("run 'other spec.toml' --print el", ["run", "other spec.toml", "--print", "elsewhere"]),
    ("logs pipeline.toml su", ["logs", "pipeline.toml", "summary"]),
    ("run --max", ["run", "--max-age"]),
    ("run --no-d", ["run", "--no-dry"]),
    ("run -p max", ["run", "-p", "max_age="]),
    ("run -p region=eu:n", ["run", "-p", "region=eu:north"]),
    ("run --region u", ["run", "--region", "us west"]),
    ("run --region 'us ", ["run", "--region", "us west"]),
    ("run --region i", ["run", "--region", "it's $(touch ran)"]),
    ("run --table row", ["run", "--table", "rows.csv"]),
    ("run -p table=row", ["run", "-p", "table=rows.csv"]),
    ("plan --profile pr", ["plan", "--profile", "prod"]),
    ("run --executor lo", ["run", "--executor", "local"]),
    ("graph --format mer", ["graph", "--format", "mermaid"]),
    ("run broken.toml -t cl", ["run", "broken.toml", "-t", "cl"]),
]
RECORD = "words() { printf '%s\\t' \"$@\" >> typed; echo >> typed; }"
SHELLS = {
    "bash": (["--norc", "-i"], f'{RECORD}; source "$COMPLETIONS/pipectl.bash"'),
    "zsh": (["-f", "-i"], f'{RECORD}; bindkey -e; fpath=("$COMPLETIONS" $fpath); autoload compinit; compinit -uD'),
    "fish": (
        ["--no-config", "-i"],
        "function words; printf '%s\\t' $argv >> typed; echo >> typed; end; source $COMPLETIONS/pipectl.fish",
    ),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(project, tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    project.spec(SPEC)
    project.write("other spec.toml", 'stages.elsewhere.run = "true"')
    project.write("broken.toml", "[stages")
    for name in ("pipectl.prod.toml", "rows.csv", "others.txt", "typed"):
        project.write(name, "")
    options, setup = SHELLS[shell]
    path = os.pathsep.join([os.path.dirname(project.command[0]), os.environ["PATH"]])
    environment = {"PATH": path, "HOME": str(tmp_path), "TERM": "dumb", "COMPLETIONS": str(COMPLETIONS)}
    keyboard, terminal = pty.openpty()
    child = subprocess.Popen(
        [shell, *options],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        cwd=project.root,
        env=environment | {"LANG": "C.UTF-8"},
        preexec_fn=lambda: os.login_tty(0),
    )
    project.children.append(child)

    def press(keys):
        """The words that the shell then recorded."""
        before = project.read("typed").count("\n")
        os.write(keyboard, keys.encode())

        def recorded():
            while select.select([keyboard], [], [], 0)[0]:
                print(os.read(keyboard, 1 << 16).decode(errors="replace"), end="")
            return project.read("typed").split("\n")[before:-1]

        return project.until(recorded, seconds=20)[0].split("\t")[1:-1]

    press(f"{setup}; words ready\n")
    # Ctrl-A goes to the start of the line.
    assert [(typed, press(f"pipectl {typed}\t\x01words \n")) for typed, _ in CASES] == CASES
    assert not project.exists("ran")
    os.close(keyboard)
    os.close(terminal)
