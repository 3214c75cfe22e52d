"""Recipes: everything that can affect a task's result, as named fingerprints."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from blake3 import blake3

from pipectl.core.reasons import INPUT, UNKNOWN, Parts
from pipectl.engine.context import Context
from pipectl.engine.values import Value, hashed, spell
from pipectl.worker.values import LONGEST_READABLE_DIGEST

if TYPE_CHECKING:
    from pipectl.code.index import CodeDigest

# Set for each task or by the shell itself, so what pipectl inherited says nothing about them.
_NOT_INHERITED = frozenset(("PWD", "OLDPWD", "PIPECTL_REPORT", "SHLVL", "_"))


class Recipe:
    """Parts that many tasks share are a layer: a Recipe of its own, hashed and stored once."""

    secret: Parts | None = None  # kept out of the key, since a resumed run may be given other secrets
    files: dict[str, str | None] | None = None  # the canonical paths that are read, with their digests
    code: "CodeDigest | None" = None
    layers: tuple["Recipe", ...] = ()
    other_roots: tuple[str, ...] = ()  # the folders of other specs, from which its values' classes come
    reads_files = False  # itself or through a layer
    digest = ""  # once it is a layer
    is_noted = False  # as a layer: its files are in the ledger
    _base = ""  # the digests of its layers
    waits_for: str | None = None  # in a plan: a task whose result is needed to finish this recipe

    def __init__(self) -> None:
        self.parts: Parts = {}

    def key(self) -> bytes:
        return blake3(f"{self.parts!r}{self._base}".encode()).digest(16)

    def sealed(self) -> "Recipe":
        self.digest = self.key().hex()
        self._stack = (*self.layers, self)
        return self

    def add_layer(self, layer: "Recipe") -> None:
        if not self.layers:
            self.layers, self._base = layer._stack, layer.digest
        elif layer not in self.layers:
            self.layers += layer._stack
            self._base += layer.digest
        if layer.reads_files:
            self.reads_files = True
        if layer.other_roots:
            self.other_roots += layer.other_roots
        if layer.secret:
            self.secret = {**(self.secret or {}), **layer.secret}
        if layer.waits_for:
            self.waits_for = layer.waits_for

    def flat(self) -> Parts:
        return {name: mark for recipe in (*self.layers, self) for name, mark in recipe.parts.items()}

    def add(self, context: Context, name: str, value: Any) -> None:
        text = spell(value)
        if context.secrets.texts and context.secrets.found_in(text):
            self.parts[name] = hashed(context.secrets.mask(text))
            self.add_secret(name, context.salted(text))
        else:
            self.parts[name] = text if len(text) <= LONGEST_READABLE_DIGEST else hashed(text)

    def add_secret(self, name: str, mark: str) -> None:
        self.secret = {**(self.secret or {}), name: mark}

    def add_value(self, name: str, value: Value) -> None:
        self.parts[name] = value.digest
        if value.private:
            self.add_secret(name, value.private)

    def add_unknown(self, name: str, source: str) -> None:
        self.parts[name] = UNKNOWN
        self.waits_for = source

    def add_file(self, context: Context, path: str, without: Collection[str] = (), kind: str = INPUT) -> bool:
        """Whether there is anything at `path`, or in a plan may be. Raises SlowDigest and OSError."""
        name = kind + (context.secrets.mask(path) if context.secrets.texts else path)
        if context.unknowns.patterns and (writer := context.unknowns.writer_of(path)):
            self.add_unknown(name, writer)
            return True
        digest = context.digests.of(path, True, without)
        if self.files is None:
            self.files, self.reads_files = {}, True
        self.files[path] = digest
        if digest:
            self.parts[name] = digest
        return digest is not None

    def add_variables(self, context: Context, variables: Collection[str], own: Collection[str]) -> None:
        """Variables often hold credentials, so no value is kept. Those in `own` the task sets for itself."""
        for name in sorted(variables):
            if name not in own and name not in _NOT_INHERITED and (text := context.environ.get(name)) is not None:
                if context.secrets.found_in(text):
                    self.add_secret(f"variable {name}", context.salted(text))
                else:
                    self.parts[f"variable {name}"] = context.salted(text)

    def add_code(self, context: Context, code: "CodeDigest", own_variables: tuple[str, ...]) -> None:
        layer = context.layers.get((code, own_variables))
        if layer is None:
            layer = context.layers[code, own_variables] = Recipe()
            layer.code = code
            # A package's version is worth showing; a digest is not.
            layer.parts = {
                name: f"#{mark}" if len(mark) == 20 and mark.isalnum() else mark for name, mark in code.parts.items()
            }
            layer.add_variables(context, code.variables, own_variables)
            layer.sealed()
        if context.unknowns.patterns:
            for file in code.files:
                if writer := context.unknowns.files.get(context.project.canonical("/", file)):
                    self.waits_for = writer
        self.add_layer(layer)
