"""Works out a digest that the cache does not hold."""

from collections.abc import Callable
from typing import Any

from pipectl.code.importer import Importer
from pipectl.code.library import Library
from pipectl.code.parts import parts_of, variables_of
from pipectl.code.reach import Reach
from pipectl.code.search_path import added_folders


def analyse(library: Library, python: str | None, roots: list[str], start: Callable[[Reach], None]) -> tuple[Any, Any]:
    """The arguments for a CodeDigest, and the evidence that they rest on."""
    added: set[str] = set()
    evidence = None
    while True:  # each round may reach code that adds more folders to the path
        importer = Importer(library, python, roots, sorted(added))
        evidence = importer.evidence = evidence or importer.evidence
        reach = Reach(importer)
        start(reach)
        more = added_folders(reach) - added - set(roots)
        if not more:
            break
        added |= more
    disk = library.disk
    files = sorted({module.file for module in reach.reached if module.file})
    stamps = {file: disk.stamp(file) for file in files}
    stamps.update((path, ()) for name in importer.missing for path in _ways_to_provide(name, roots))
    unsettled = {file: library.contents[file] for file in files if disk.settled_stamp(file) is None}
    return (parts_of(reach), variables_of(reach), tuple(files), stamps, unsettled), evidence.answers()


def _ways_to_provide(module: str, roots: list[str]) -> list[str]:
    return [f"{root}/{module}{end}" for root in roots for end in (".py", "/__init__.py")]


def start_function(module: str, name: str, passed: bool, reach: Reach) -> None:
    for found in reach.importer.find(module):
        reach.start(found, name, called=not passed)


def start_script(path: str, name: str, reach: Reach) -> None:
    reach.start(reach.importer.script(path), name)


def start_module(module: str, reach: Reach) -> None:
    importer = reach.importer
    for found in importer.find(module):
        for program in importer.find(f"{module}.__main__") if found.folders else [found]:
            if program.file:
                reach.start(importer.script(program.file, program.package))


def redirect(library: Library, python: str | None, roots: list[str], module: str, name: str) -> tuple[str, Any] | None:
    """The name of a digest that many functions share, if `name` is one of them, and the evidence for that.

    It is "" for those that loading the module reaches anyway, and "*" for those that its source does not show.
    """
    importer = Importer(library, python, roots, [])
    for found in importer.find(module) if name not in ("", "*") else ():
        outline = found.outline
        statements = [outline.statements[at] for at in outline.bindings.get(name.partition(".")[0], ())]
        if not statements or "<" in name:
            return "*", importer.evidence.answers()
        if all(entry.inert_given is None and entry.kind in ("function", "class") for entry in statements):
            return None if outline.stars else ("", importer.evidence.answers())
    return None
