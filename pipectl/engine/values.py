"""Results as the scheduler holds them: a digest and a pickle, unpickled here only if they are plain data."""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from importlib import import_module
from typing import TYPE_CHECKING, Any

from blake3 import blake3

from pipectl.core.data import FilePath, Opaque, Pending
from pipectl.worker.shared import shared_value
from pipectl.worker.values import (
    LONGEST_READABLE_DIGEST,
    PLAIN_CLASSES,
    PRIVATE,
    LostValue,
    Shelf,
    identity,
    load_all,
    load_one,
)

if TYPE_CHECKING:
    from pipectl.engine.tasks.recipe import Recipe
    from pipectl.worker.protocol import CallJob, Saved

Classes = tuple[tuple[str, str], ...]

NOT_MADE = b""  # in place of the pickle of a task whose outputs were accepted: whoever needs the value has it made


class Lost(Pending):
    """A stored value is needed and cannot be loaded, so its task has to make it again."""

    def __init__(self, value: "Stored", cause: str) -> None:
        self.value = value
        self.cause = cause


class Value(Opaque):
    """Pickling one gives a recipe that a worker unpickles into the value itself."""

    __slots__ = ("classes", "digest", "private")

    files: Sequence[str] = ()  # the canonical paths of the results that it names
    digest: str
    private: str  # a salted digest that tells the secrets in it apart, if it holds any
    classes: Classes  # what it holds beyond plain data

    def __repr__(self) -> str:
        return self.digest

    def describe(self) -> str:
        return f"a {'.'.join(self.classes[0]).removeprefix('builtins.')}" if self.classes else "a value"

    def plain(self, shelf: Shelf) -> Any:
        """What an expression sees: the data, with a handle in place of whatever is not plain."""
        return self

    def leaves(self) -> Iterator["Value"]:
        yield self


class Stored(Value):
    """What a task gave. One that holds a secret has its `data` for this run only."""

    __slots__ = ("data", "files", "maker", "secret")

    def __init__(self, saved: "Saved", maker: Any = None) -> None:
        self.digest, self.data, self.classes, self.secret = saved
        self.maker = maker
        self.private, self.files = "", ()
        if self.secret:
            self.digest, _, self.private = self.digest.partition(PRIVATE)

    def __reduce__(self) -> tuple[Any, ...]:
        return load_one, (self.digest, self.data)

    def check(self) -> None:
        """Raises Lost if it is known not to be there."""
        if self.data == NOT_MADE:
            raise Lost(self, "its outputs were taken as they were found, and it has not run")
        if self.secret and self.data is None:
            raise Lost(self, "it held a secret, so it was not stored")

    @property
    def saved(self) -> "Saved":
        """The form that may be written to the state."""
        if self.secret:
            return f"{self.digest}{PRIVATE}{self.private}", None, self.classes, True
        return self.digest, self.data, self.classes, False

    def plain(self, shelf: Shelf) -> Any:
        self.check()
        if self.classes:
            return self
        try:
            return shelf.load(self.digest, self.data, _PlainUnpickler)
        except LostValue as error:
            raise Lost(self, f"{type(error.__cause__).__name__}: {error.__cause__}") from None


NONE = Stored(("None", pickle.dumps(None), (), False))


class Gathered(Value):
    """The values of a loop's items."""

    __slots__ = ("files", "members")

    def __init__(self, members: list[Value]) -> None:
        self.members = members
        self.summarise()

    def summarise(self) -> None:
        self.digest = shorten(f"[{', '.join([member.digest for member in self.members])}]")
        unusual = [member for member in self.members if member.classes or member.private or member.files]
        self.classes = tuple({found: None for member in unusual for found in member.classes})
        self.private = (private := "".join([member.private for member in unusual])) and hashed(private)
        self.files = [path for member in unusual for path in member.files]

    def __reduce__(self) -> tuple[Any, ...]:
        saved = [(member.digest, member.data) for member in self.members if type(member) is Stored]
        return (load_all, (saved,)) if len(saved) == len(self.members) else (list, (self.members,))

    def plain(self, shelf: Shelf) -> Any:
        return [member.plain(shelf) for member in self.members]

    def leaves(self) -> Iterator[Value]:
        for member in self.members:
            yield from member.leaves()


class Literal(Value):
    """Plain data from --set or from a pipeline's `value`, which may hold handles of the values in `taken`."""

    __slots__ = ("_data", "_taken", "files")

    def __init__(self, data: Any, taken: list[Value], digest: str, private: str = "") -> None:
        self.private = private
        self.files = ()
        self._data = data
        self._taken = taken
        self.digest = digest
        self.classes = tuple({found: None for value in taken for found in value.classes})

    def __reduce__(self) -> tuple[Any, ...]:
        return identity, (self._data,)

    def plain(self, shelf: Shelf) -> Any:
        return self._data

    def leaves(self) -> Iterator[Value]:
        for value in self._taken:
            yield from value.leaves()


class Shared(Value):
    """A value with `store = false`: the job that each worker runs to make its own."""

    __slots__ = ("job", "recipe", "taken")

    def __init__(self, recipe: "Recipe", job: "CallJob", taken: Sequence[Value]) -> None:
        self.recipe = recipe
        self.digest = f"#{recipe.key().hex()}"
        self.private = hashed(repr(recipe.secret)) if recipe.secret else ""
        self.classes = ()
        self.job = job
        self.taken = taken

    def __reduce__(self) -> tuple[Any, ...]:
        return shared_value, (self.digest, self.job)

    def describe(self) -> str:
        return "a value with `store = false`"

    def leaves(self) -> Iterator[Value]:
        yield self
        for value in self.taken:
            yield from value.leaves()


def spell(value: Any) -> str:
    """A text that differs whenever the value does."""
    kind = type(value)
    if kind is str:
        return repr(value)
    if kind is date:
        return value.isoformat()  # type: ignore[no-any-return]
    try:
        text = repr(value)
        return _spell_sets(value) if "{" in text and _holds_set(value) else text
    except ValueError:  # a number too long to print
        return pickle.dumps(value).hex()


def _holds_set(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        members = value.values() if isinstance(value, dict) else value
        return any(_holds_set(member) for member in members if type(member) is not str)
    return isinstance(value, set | frozenset)


def _spell_sets(value: Any) -> str:
    """A set's own order differs from one process to the next."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_spell_sets(entry)}' for key, entry in value.items())}}}"
    if isinstance(value, set | frozenset):
        return f"{type(value).__name__}({', '.join(sorted(map(_spell_sets, value)))})"
    if isinstance(value, list | tuple):
        return f"{type(value).__name__}({', '.join(map(_spell_sets, value))})"
    return repr(value)


def shorten(text: str) -> str:
    return text if len(text) <= LONGEST_READABLE_DIGEST else hashed(text)


def hashed(text: str) -> str:
    return f"#{blake3(text.encode('utf-8', 'surrogatepass')).hexdigest(16)}"


class _PlainUnpickler(pickle.Unpickler):
    """Imports nothing of the user's, and gives the types that expressions know."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in PLAIN_CLASSES:
            raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
        return _STAND_INS.get(name) or getattr(import_module(module), name)


def _path(*parts: str) -> FilePath:
    return FilePath(os.path.join("", *parts) or ".")


_STAND_INS: dict[str, Callable[..., Any]] = {
    "Path": _path,
    "PosixPath": _path,
    "Counter": dict,
    "OrderedDict": dict,
    "defaultdict": lambda *_: {},
}
