"""The statements that can run, or be read, once some code starts."""

from collections.abc import Callable, Iterator
from typing import Any

from pipectl.code.importer import Importer, Module
from pipectl.code.locate import absolute_name
from pipectl.code.outline import Statement
from pipectl.code.references import FRAME_GLOBALS, OWN_NAME, Import, Use

_OWN_NAMESPACE = {"builtins.globals", "builtins.locals", "builtins.vars", "doctest.testmod", "fire.Fire"}
_MODULE_BY_NAME = {"importlib.import_module", "builtins.__import__", "importlib.__import__", "sys.modules"}
_ANY_CODE = {
    *(f"builtins.{name}" for name in ("eval", "exec", "__builtins__", "__path__", *FRAME_GLOBALS)),
    *("importlib.machinery", "importlib.util", "inspect.getmodule", "pydoc.locate", "sys.meta_path"),
    *("__main__", "imp", "pkgutil", "runpy", "zipimport"),
}
_UNPICKLERS = {
    *(f"{module}.{name}" for module in ("pickle", "cloudpickle", "dill") for name in ("load", "loads", "Unpickler")),
    *("joblib.load", "pandas.read_pickle", "shelve.open", "torch.load"),
}
_ENVIRONMENT = {"os.environ", "os.environb", "os.getenv", "os.getenvb"}
_PATH_EDITS = {"sys.path", "site.addsitedir"}


class Reach:
    """Steps wait in a list and each is taken once, so cycles and long chains of imports are no problem."""

    def __init__(self, importer: Importer) -> None:
        self.importer = importer
        self.reached: dict[Module, set[int]] = {}  # positions of statements, for every module that is loaded
        self.documented: set[tuple[Module, int]] = set()  # functions whose docstring can be read
        self.importers: dict[Module, set[Module]] = {}
        self.imported_by_code: set[Module] = set()  # by something other than a plain top-level import
        self.variables: set[str] = set()
        self.reads_any_variable = False
        self.edits_path = False
        self._exposed: set[str] = set()
        self._children: dict[str, list[Module]] = {}
        self._taken: set[tuple[Any, ...]] = set()
        self._pending: list[tuple[Any, ...]] = []

    def start(self, module: Module, name: str = "", called: bool = True) -> None:
        """Loads `module` and reaches `name` in it: nothing more for "", and everything for "*"."""
        for parent in self.importer.with_parents(module.package):
            self._later(self._load, parent)
        self._later(self._load, module)
        if name == "*":
            self._later(self._expose, module)
        elif name:
            self._later(self._look_up, module, (tuple(name.split(".")), called, ""))
        while self._pending:
            step, *arguments = self._pending.pop()
            step(*arguments)

    def statements(self) -> Iterator[tuple[Module, Statement]]:
        for module, positions in self.reached.items():
            yield from ((module, module.outline.statements[position]) for position in positions)

    def loaded_by(self, module: Module, entry: Import) -> list[Module]:
        _, level, name, attribute = entry
        name = absolute_name(module.package, level, name)
        loaded = list(self.importer.with_parents(name))
        for package in [found for found in self.importer.find(name) if found.folders]:
            listed = package.outline.bindings.get("__all__", []) if attribute == "*" else []
            children = [text for position in listed for text in package.outline.statements[position].strings]
            for child in filter(str.isidentifier, [attribute, *children]):
                loaded += self.importer.find(f"{name}.{child}")
        return loaded

    def _later(self, step: Callable[..., None], *arguments: object) -> None:
        call = step, *arguments
        if call not in self._taken:
            self._taken.add(call)
            self._pending.append(call)

    def _load(self, module: Module) -> None:
        outline = module.outline
        self.reached.setdefault(module, set())
        parent = module.name.rpartition(".")[0]
        self._children.setdefault(parent, []).append(module)
        if parent in self._exposed:
            self._later(self._expose, module)
        distrusted = [at for name, group in outline.trusting.items() if self.importer.is_shadowed(name) for at in group]
        for position in [*outline.effects, *distrusted]:
            self._later(self._reach, module, position)
        for position in outline.imports:
            for entry in outline.statements[position].imports:
                self._import(module, entry)
                if self._would_fail(module, entry):
                    self._later(self._reach, module, position)

    def _import(self, module: Module, entry: Import) -> None:
        for loaded in self.loaded_by(module, entry):
            self.importers.setdefault(loaded, set()).add(module)
            self._later(self._load, loaded)

    def _would_fail(self, module: Module, entry: Import) -> bool:
        """Whether `entry` asks the project for something that is not there, which breaks all of `module`."""
        _, level, name, attribute = entry
        name = absolute_name(module.package, level, name)
        sources = self.importer.find(name)
        if not sources:
            return bool(level or self.importer.find(name.rpartition(".")[0]))
        if not attribute or any(attribute in source.outline.bindings or source.outline.stars for source in sources):
            return False
        return not self.importer.find(f"{name}.{attribute}")

    def _reach(self, module: Module, position: int) -> None:
        self.reached.setdefault(module, set()).add(position)
        statement = module.outline.statements[position]
        own: dict[str, list[Import]] = {}
        for entry in statement.imports:
            self._import(module, entry)
            if statement.kind != "import":
                self.imported_by_code.update(self.loaded_by(module, entry))
            own.setdefault(entry[0], []).append(entry)
            if entry[0] == "*":
                self._follow(module, entry, (("__all__",), False, ""))
            elif entry[0] and statement.kind == "class":  # it may become an attribute of the class
                self._follow(module, entry, ((entry[0],), False, ""))
        for use in statement.uses:
            name = use[0][0]
            for entry in own.get(name, ()):
                self._follow(module, entry, use)
            self._later(self._look_up, module, use)
            if name not in module.outline.bindings and name not in own:
                self._notice(module, "builtins", use)

    def _look_up(self, module: Module, use: Use) -> None:
        """Reaches whatever may give `module` the attribute that `use` starts with."""
        (name, *rest), called, literal = use
        outline = module.outline
        for position in outline.bindings.get(name, ()):
            self._later(self._reach, module, position)
            if rest or not called:
                self.documented.add((module, position))
            for entry in outline.statements[position].imports:
                if entry[0] == name:
                    self._follow(module, entry, use)
        for entry in outline.stars:
            self._follow(module, entry, use)
        if name in ("__dict__", "__getattribute__"):
            self._later(self._expose, module)
        elif name not in outline.bindings and "__getattr__" in outline.bindings:
            self._later(self._look_up, module, (("__getattr__",), True, ""))
        if module.folders:
            for child in self.importer.find(f"{module.name}.{name}"):
                self._enter(child, (tuple(rest), called, literal))

    def _follow(self, module: Module, entry: Import, use: Use) -> None:
        """Carries `use` through the import that bound its first name."""
        _, level, name, attribute = entry
        chain, called, literal = use
        if attribute != "*":
            chain = (attribute, *chain[1:]) if attribute else chain[1:]
        name = absolute_name(module.package, level, name)
        self._notice(module, name, (chain, called, literal))
        for source in self.importer.find(name):
            self._enter(source, (chain, called, literal))

    def _enter(self, module: Module, use: Use) -> None:
        self._later(self._load, module)
        if use[0]:
            self._later(self._look_up, module, use)
        else:
            self._later(self._expose, module)

    def _expose(self, module: Module) -> None:
        """The module is handed around as a value, so any of its names can be taken."""
        self._exposed.add(module.name)
        self._later(self._load, module)
        for name in module.outline.bindings:
            self._later(self._look_up, module, ((name,), False, ""))
        for _, level, name, _ in module.outline.stars:
            for source in self.importer.find(absolute_name(module.package, level, name)):
                self._later(self._expose, source)
        for child in self._children.get(module.name, ()):
            self._later(self._expose, child)

    def _notice(self, module: Module, source: str, use: Use) -> None:
        """Acts on a use of the few outside names that read variables or find code in ways that source does not show."""
        chain, _, literal = use
        names = [*source.split("."), *chain]
        head = ".".join(names[:2])
        if head in _ENVIRONMENT or names == ["os", "path", "expandvars"]:
            if literal not in ("", OWN_NAME) and head in _ENVIRONMENT:
                self.variables.add(literal)
            else:
                self.reads_any_variable = True
        elif head in _OWN_NAMESPACE or (head in _MODULE_BY_NAME and literal == OWN_NAME):
            self._later(self._expose, module)
        elif head in _MODULE_BY_NAME and literal not in ("", "__main__"):
            # `__import__` gives the top package and can be told to load submodules, so nothing narrower is safe.
            if head.endswith("__import__") and any(found.folders for found in self.importer.with_parents(literal)):
                self._later(self._expose_project)
            self._import(module, ("", 0, literal, ""))
            for found in self.importer.find(literal):
                self._later(self._expose, found)
        elif names == ["importlib", "util", "find_spec"] and literal:
            self.importer.find(literal)  # only asks whether it is installed
        elif head in _MODULE_BY_NAME or head == "importlib" or head in _ANY_CODE or names[0] in _ANY_CODE:
            self._later(self._expose, module)
            self._later(self._expose_project)
        elif head in _UNPICKLERS:
            self._later(self._reach_classes)
        elif head in _PATH_EDITS:
            self.edits_path = True

    def _expose_project(self) -> None:
        self.importer.count_every_package()
        for module in self.importer.every_module():
            self._later(self._expose, module)
            for position in module.outline.main_blocks:
                self._later(self._reach, module, position)

    def _reach_classes(self) -> None:
        """A pickle can hold an instance of any class, whether or not the code that loads it imports that."""
        for module in self.importer.every_module():
            for statement in module.outline.statements:
                if statement.kind == "class":
                    self._enter(module, ((statement.label,), False, ""))
