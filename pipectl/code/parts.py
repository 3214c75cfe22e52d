"""Turns reached statements into named digests."""

import builtins
import re
import sys

from pipectl.code.disk import short_digest
from pipectl.code.importer import Module
from pipectl.code.outline import Statement
from pipectl.code.reach import Reach


def parts_of(reach: Reach) -> dict[str, str]:
    stateful = _stateful_modules(reach)
    digests: dict[str, list[str]] = {}
    for module, positions in reach.reached.items():
        own: dict[str, list[str]] = {}
        for position in sorted(positions):
            statement = module.outline.statements[position]
            if label := statement.label:
                name = f"{label} in {module.title}" if module.name == "__main__" else f"{module.title}.{label}"
                docstring = statement.docstring if (module, position) in reach.documented else ""
                own.setdefault(name, []).append(statement.digest + docstring)
        if module in stateful and (order := _load_order(reach, module, stateful)):
            own[f"{module.title} (top-level code)"] = order
        for name, found in own.items():
            digests.setdefault(name, []).append(_combine(found))
    # One name has several digests where an edited `sys.path` offers several modules of that name.
    parts = {name: _combine(sorted(found)) for name, found in digests.items()}
    return dict(sorted((parts | reach.importer.versions).items()))


def variables_of(reach: Reach) -> frozenset[str]:
    """Where a variable's name is not written at the place that reads it, any word that the code holds may be one."""
    strings = [text for _, found in reach.statements() for text in found.strings] if reach.reads_any_variable else []
    words = {word for text in strings for word in [text, *re.findall(r"\$\{?(\w+)", text)]}
    return frozenset(reach.variables | {word for word in words if word.isidentifier() and word != "_"})


def _combine(digests: list[str]) -> str:
    return short_digest("\n".join(digests))


def _keeps_its_place(module: Module, statement: Statement) -> bool:
    """Whether moving `statement` past its neighbours could change what they do."""
    outline = module.outline
    if statement.inert_given is None or outline.stars:
        return True
    return any(len(outline.bindings[name]) > 1 or name in vars(builtins) for name in statement.binds)


def _stateful_modules(reach: Reach) -> set[Module]:
    """The modules for which it matters when they load, and those that import them."""
    pending = list({module for module, statement in reach.statements() if _keeps_its_place(module, statement)})
    stateful = set(pending)
    while pending:
        importers = reach.importers.get(pending.pop(), set()) - stateful
        stateful |= importers
        pending += importers
    return stateful


def _load_order(reach: Reach, module: Module, stateful: set[Module]) -> list[str]:
    """The steps of loading `module` whose order matters. Between two of them, statements may come in any order."""
    order: list[str] = []
    between: set[str] = set()
    loaded = {module}
    reached = reach.reached[module]
    for position in sorted({*reached, *module.outline.imports}):
        statement = module.outline.statements[position]
        steps = []
        for entry in statement.imports if statement.kind == "import" else ():
            targets = reach.loaded_by(module, entry)
            steps += [f"import {target.name}" for target in targets if target in stateful and target not in loaded]
            loaded.update(targets)
            if not targets and entry[2].partition(".")[0] not in sys.stdlib_module_names:
                between.add(f"import {entry[2]}")
        is_fixed = position in reached and _keeps_its_place(module, statement)
        if is_fixed:
            steps.append(statement.label or statement.digest)
        if steps:
            order += [*sorted(between), *(f"then {step}" for step in steps)]
            between.clear()
        if position in reached and not is_fixed:
            between.add(statement.label)
    return order
