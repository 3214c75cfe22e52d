"""Guesses the folders that code adds to `sys.path`. A wrong guess only makes a digest cover more."""

import os

from pipectl.code.importer import Module
from pipectl.code.outline import Statement
from pipectl.code.reach import Reach
from pipectl.code.references import CLIMB

_MOST_FOLDERS = 200  # for one statement


def added_folders(reach: Reach) -> set[str]:
    """Folders that the strings around each edit can spell, and those of the project that hold a missing module."""
    if not reach.edits_path:
        return set()
    importer = reach.importer
    folders: set[str] = set()
    for module, statement in reach.statements():
        if any(chain[0] != "os" and {"path", "addsitedir"} & set(chain[:2]) for chain, _, _ in statement.uses):
            folders |= _spelled_folders(reach, module, _strings_behind(module, statement))
    root = importer.roots[0]
    for file in importer.sources(root) if importer.missing else ():
        steps = file[len(root) + 1 : -len(".py")].split("/")
        folders.update(os.path.join(root, *steps[:at]) for at, step in enumerate(steps) if step in importer.missing)
    return folders


def _strings_behind(module: Module, statement: Statement) -> list[str]:
    """The strings in `statement` and in the statements of its module that it depends on."""
    found = [statement]
    seen: set[int] = set()
    for current in found:
        positions = {at for chain, _, _ in current.uses for at in module.outline.bindings.get(chain[0], ())} - seen
        seen |= positions
        found += [module.outline.statements[at] for at in sorted(positions)]
    return [text for current in reversed(found) for text in current.strings]


def _spelled_folders(reach: Reach, module: Module, strings: list[str]) -> set[str]:
    folder = os.path.dirname(module.file or "")
    folders = {folder, *reach.importer.roots}
    for _ in range(strings.count(CLIMB) - 1):  # the first climb leads from the file to its folder
        folder = os.path.dirname(folder)
        folders.add(folder)
    pieces = [os.path.expanduser(text) for text in strings if text.isprintable() and text.strip("/") not in ("", CLIMB)]
    # Source order is not always the order of joining, hence a second round for the pieces that lead down.
    for piece in [*pieces, *(piece for piece in pieces if not piece.startswith(".."))]:
        for start in sorted(folders)[:_MOST_FOLDERS]:
            for path in {os.path.normpath(os.path.join(start, piece)), os.path.normpath(f"{start}/{piece}")}:
                if reach.importer.evidence.guesses.setdefault(path, os.path.isdir(path)):
                    folders.add(path)
    return folders
