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
    """Also those in text for a shell. Where a name is not written at the place that reads it, any word may be one."""
    strings = [text for _, found in reach.statements() for text in found.strings]
    words = {word for text in strings if "$" in text for word in re.findall(r"\$\{?(\w+)", text)}
    if reach.reads_any_variable:
        words.update(strings)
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
    """The modules in which the order of statements or of imports matters."""
    stateful = {module for module, statement in reach.statements() if _keeps_its_place(module, statement)}
    if stateful:
        stateful |= reach.imported_by_code
    pending = list(stateful)
    while pending:
        importers = reach.importers.get(pending.pop(), set()) - stateful
        stateful |= importers
        pending += importers
    return stateful


def _load_order(reach: Reach, module: Module, stateful: set[Module]) -> list[str]:
    """The steps of loading `module` whose order matters. Between two of them, the rest may come in any order."""
    order: list[str] = []
    between: set[str] = set()
    seen = {module}
    reached = reach.reached[module]
    for position in sorted({*reached, *module.outline.imports}):
        statement = module.outline.statements[position]
        steps: list[str] = []
        if statement.kind == "import":
            steps, passive = _first_loads(reach, module, statement, stateful, seen)
            between |= passive
        is_fixed = position in reached and _keeps_its_place(module, statement)
        if is_fixed:
            steps.append(statement.label or statement.digest)
        if steps:
            order += [*sorted(between), *(f"then {step}" for step in steps)]
            between.clear()
        if position in reached and not is_fixed:
            between.add(statement.label)
    # Names after the last step have parts of their own; what loads there can still precede another module's step.
    return order + sorted(entry for entry in between if entry.startswith("import "))


def _first_loads(
    reach: Reach, module: Module, statement: Statement, stateful: set[Module], seen: set[Module]
) -> tuple[list[str], set[str]]:
    """What an import loads beyond `seen`: stateful modules in order, and others that may copy state as they load."""
    active: list[str] = []
    passive: set[str] = set()
    pending = [(module, entry) for entry in statement.imports]
    for importer, entry in pending:
        targets = reach.loaded_by(importer, entry)
        if not targets and entry[2].partition(".")[0] not in sys.stdlib_module_names:
            passive.add(f"import {entry[2]}")
        for target in targets:
            if target in seen:
                continue
            seen.add(target)
            if target in stateful:
                active.append(f"import {target.name}")
                continue
            if reach.reached[target]:
                passive.add(f"import {target.name}")
            outline = target.outline
            pending += [(target, inner) for at in outline.imports for inner in outline.statements[at].imports]
    return active, passive
