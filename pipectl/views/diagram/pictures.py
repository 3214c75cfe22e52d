"""Pictures, by way of Graphviz."""

import shutil
import subprocess
import tempfile
import webbrowser
from pathlib import Path

from pipectl.core.problem import Problem, ProblemError
from pipectl.views.diagram.languages import dot_lines
from pipectl.views.diagram.model import Diagram

_MOST_STAGES = 2000
_MOST_SECONDS = 60
_SMALLER = "draw a part of it with `--target`, or use `--format dot` with a layout program of your choice"


def find_graphviz() -> str:
    if program := shutil.which("dot"):
        return program
    hint = "install it with `apt install graphviz` or `brew install graphviz`; the other formats need nothing"
    raise ProblemError(Problem("a picture needs Graphviz, and its `dot` is not on the PATH", hint))


def draw(diagram: Diagram, kind: str) -> bytes:
    """`kind` is svg or png."""
    if len(diagram.nodes) > _MOST_STAGES:
        raise ProblemError(Problem(f"a picture holds {_MOST_STAGES:,} stages, not {len(diagram.nodes):,}", _SMALLER))
    command = [find_graphviz(), f"-T{kind}", *(["-Gdpi=144"] if kind == "png" else [])]
    try:
        done = subprocess.run(
            command, input="\n".join(dot_lines(diagram)).encode(), capture_output=True, timeout=_MOST_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ProblemError(Problem(f"Graphviz found no layout within {_MOST_SECONDS} seconds", _SMALLER)) from None
    except OSError as error:
        raise ProblemError(Problem(f"cannot start Graphviz: {error}", "install it again")) from None
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()[-500:]
        raise ProblemError(Problem(f"Graphviz failed: {complaint or f'exit status {done.returncode}'}", _SMALLER))
    return done.stdout


def temporary_file(kind: str) -> str:
    """It outlives pipectl, because a viewer reads it later."""
    with tempfile.NamedTemporaryFile(prefix="pipectl-graph-", suffix=f".{kind}", delete=False) as file:
        return file.name


def show(path: str) -> bool:
    """False if there is nothing to open it with."""
    return webbrowser.open(Path(path).absolute().as_uri())
