"""`python -m tools.generate` rewrites the completions, the manual pages and the command reference.

With `--check` it only names those that are out of date.
"""

import sys
from pathlib import Path
from shlex import quote

from tools import commands, roff, spec_page

REPOSITORY = Path(__file__).parent.parent
_NOTICE = "Made by `python -m tools.generate`. Do not edit."


def generated() -> dict[str, str]:
    """Each file's path in the repository, and its content."""
    summaries = {name: commands.summary(command) for name, command in commands.commands().items()}
    for_zsh = [f"        {quote(f'{name}:{text}')}" for name, text in summaries.items()]
    for_fish = [f"complete -c pipectl -n __pipectl_wants_command -a {n} -d {quote(t)}" for n, t in summaries.items()]
    purpose = "validate, plan, run and resume pipelines described in TOML"
    command_manual = roff.manual("pipectl", 1, purpose, commands.manual_page())
    spec_manual = roff.manual("pipectl-spec", 5, "pipectl's specs and config files", spec_page.manual_page())
    return {
        "completions/pipectl.bash": _script("pipectl.bash", " ".join(summaries)),
        "completions/_pipectl": "#compdef pipectl\n" + _script("_pipectl", "\n".join(for_zsh)),
        "completions/pipectl.fish": _script("pipectl.fish", "\n".join(for_fish)),
        "man/pipectl.1": f'.\\" {_NOTICE}\n{command_manual}',
        "man/pipectl-spec.5": f'.\\" {_NOTICE}\n{spec_manual}',
        "docs/commands.md": f"<!-- {_NOTICE} -->\n\n{commands.docs_page()}",
    }


def _script(name: str, listed_commands: str) -> str:
    """The commands are listed in the script, so that the first word is completed without starting Python."""
    template = (REPOSITORY / "tools" / "shells" / name).read_text()
    return f"# {_NOTICE}\n\n{template.replace('@COMMANDS@', listed_commands)}"


def _present(file: Path) -> str | None:
    return file.read_text(encoding="utf-8") if file.exists() else None


if __name__ == "__main__":
    stale = {path: text for path, text in generated().items() if text != _present(REPOSITORY / path)}
    if stale and "--check" in sys.argv:
        sys.exit(f"out of date: {', '.join(stale)}\nrun `python -m tools.generate`")
    for path, text in stale.items():
        (REPOSITORY / path).write_text(text, encoding="utf-8")
