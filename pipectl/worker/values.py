"""Saving and loading Python values. Small ones travel inline; large ones go to a file named by their digest."""

from __future__ import annotations

import io
import os
import pickle
from hashlib import sha256
from zlib import crc32

from pipectl.worker.protocol import PICKLE_PROTOCOL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, BinaryIO, TypeVar

    from pipectl.worker.protocol import Saved

    _Bytes = TypeVar("_Bytes", bytes, memoryview)

LONGEST_READABLE_DIGEST = 60  # a value whose repr is no longer is its own digest, so that reasons can show it
PRIVATE = "~"  # parts the digest of a value that holds a secret: without the secret, then with it
_LARGEST_INLINE = 16_384
_MUTABLE = frozenset((list, dict, set))
_SCALARS = frozenset((bool, int, float, str))

PLAIN_CLASSES = frozenset(
    (module, name)
    for module, names in {
        "builtins": "dict float int list range set str",
        "collections": "Counter OrderedDict defaultdict",
        "datetime": "date datetime time timedelta timezone",
        "pathlib": "Path PosixPath",
        "pathlib._local": "Path PosixPath",
    }.items()
    for name in names.split()
)


class LostValue(Exception):
    """A saved value cannot be loaded. The argument is its digest."""


class Shelf:
    """Where the values of a run are kept."""

    current: Shelf  # in a worker; pickled arguments reach it through `load_all`

    def __init__(self, folder: str, scratch: str, secrets: Sequence[bytes]) -> None:
        self.folder = folder
        self._scratch = scratch
        self._secrets = secrets

    def save(self, value: object, refer: Callable[[object], object] | None = None) -> Saved:
        """`refer` may stand in for parts of the value, as a pickle's persistent ID does."""
        if type(value) in _SCALARS and not self._secrets:
            data = pickle.dumps(value, PICKLE_PROTOCOL)
            if len(data) < 200 and len(text := repr(value)) <= LONGEST_READABLE_DIGEST:
                return text, data, (), False

        # Nothing may reach the disk before it is known to hold no secret.
        spool = _Spool(None if self._secrets else self._scratch)
        try:
            pickler = _NotingPickler(spool, refer)
            pickler.dump(value)
            own = type(value).__module__, type(value).__qualname__  # first, as messages name the value by it
            classes = tuple(sorted(pickler.named - PLAIN_CLASSES, key=lambda name: (name != own, name)))
            if self._secrets:
                data = bytes(spool.memory)
                if any(secret in data for secret in self._secrets):
                    public = _digest(value, lambda part: self._masked(part) or (refer and refer(part)), spool)
                    return f"{public}{PRIVATE}{sha256(data).hexdigest()}", data, classes, True
            digest = _digest(value, refer, spool)
            if spool.size <= _LARGEST_INLINE:
                return digest, bytes(spool.memory), classes, False
            os.replace(spool.close_file(self._scratch), self.path(digest))
            return digest, None, classes, False
        finally:
            spool.discard()

    def _masked(self, part: object) -> tuple[bytes] | None:
        """Text without its secrets, so that a digest can tell a change of secret from any other."""
        if type(part) is not str:
            return None
        masked = text = part.encode("utf-8", "surrogatepass")
        for number, secret in enumerate(self._secrets):
            masked = masked.replace(secret, b"\0%d" % number)
        return None if masked == text else (masked,)

    def path(self, digest: str) -> str:
        return os.path.join(self.folder, digest[1:])

    def load(self, digest: str, data: bytes | None, unpickler: Callable[[Any], pickle.Unpickler] | None = None) -> Any:
        try:
            if data is not None:
                return unpickler(io.BytesIO(data)).load() if unpickler else pickle.loads(data)
            with open(self.path(digest), "rb") as file:
                checked = _CheckedReader(file)
                value = (unpickler or pickle.Unpickler)(checked).load()
                checked.verify()
                return value
        except (LostValue, MemoryError):
            raise
        except Exception as error:
            raise LostValue(digest) from error


def load_one(digest: str, data: bytes | None) -> Any:
    return Shelf.current.load(digest, data)


def load_all(saved: list[tuple[str, bytes | None]]) -> list[Any]:
    load = Shelf.current.load
    return [load(digest, data) for digest, data in saved]


def identity(value: object) -> object:
    return value


class _CheckedReader:
    """A value's file ends in its CRC-32, since a changed byte would otherwise unpickle into a wrong value."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self._sum = 0

    def read(self, size: int) -> bytes:
        return self._noted(self._file.read(size))

    def readline(self) -> bytes:
        return self._noted(self._file.readline())

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto(buffer)
        self._noted(memoryview(buffer)[:size])
        return size

    def verify(self) -> None:
        if self._file.read() != self._sum.to_bytes(4, "big"):
            raise ValueError("its file is damaged")

    def _noted(self, data: _Bytes) -> _Bytes:
        self._sum = crc32(data, self._sum)
        return data


class ResolvingUnpickler(pickle.Unpickler):
    def __init__(self, resolve: Callable[[Any], object], file: BinaryIO) -> None:
        self.persistent_load = resolve  # type: ignore[method-assign]
        super().__init__(file)


class _NotingPickler(pickle.Pickler):
    """Notes the classes and functions that the pickle names, because their code is part of what a receiver runs."""

    def __init__(self, file: Any, refer: Callable[[object], object] | None) -> None:
        if refer:
            self.persistent_id = refer  # type: ignore[method-assign]
        super().__init__(file, PICKLE_PROTOCOL)
        self.named: set[tuple[str, str]] = set()

    def reducer_override(self, value: Any) -> Any:
        named = value if callable(value) and hasattr(value, "__qualname__") else type(value)
        self.named.add((getattr(named, "__module__", None) or "builtins", named.__qualname__))
        return NotImplemented


class _Spool:
    """Collects a pickle in memory, and in a file once it is large."""

    def __init__(self, folder: str | None) -> None:
        self.memory = bytearray()
        self.size = self._sum = 0
        self._folder = folder
        self._file: BinaryIO | None = None

    def write(self, data: Any) -> None:
        data = _flat(data)
        self.size += len(data)
        self._sum = crc32(data, self._sum)
        if self._folder and self.size > _LARGEST_INLINE:
            self._open(self._folder).write(data)
        else:
            self.memory += data

    def close_file(self, folder: str) -> str:
        file = self._open(folder)
        file.seek(0, os.SEEK_END)
        file.write(self._sum.to_bytes(4, "big"))
        file.close()
        self._file = None
        return file.name

    def discard(self) -> None:
        if self._file:
            os.unlink(self._file.name)
            self._file.close()

    def digest(self) -> Any:
        hashed = sha256(self.memory)
        if self._file:
            self._file.seek(0)
            while data := self._file.read(1 << 20):
                hashed.update(data)
        return hashed

    def _open(self, folder: str) -> BinaryIO:
        if not self._file:
            self._file = open(os.path.join(folder, f"{os.urandom(8).hex()}.value"), "w+b")  # noqa: SIM115
            self._file.write(self.memory)
            self.memory = bytearray()
        return self._file


class _Hasher:
    def __init__(self, budget: int) -> None:
        self.hashed = sha256()
        self._budget = budget

    def write(self, data: Any) -> None:
        data = _flat(data)
        self._budget -= len(data)
        if self._budget < 0:
            raise OverflowError
        self.hashed.update(data)


class _StructurePickler(pickle.Pickler):
    """Writes equal values alike: a plain pickle also records which objects are shared, and the order of sets."""

    def __init__(self, file: _Hasher, refer: Callable[[object], object] | None) -> None:
        super().__init__(file, PICKLE_PROTOCOL)
        self.fast = True
        self._refer = refer
        self._met: dict[int, tuple[int, object]] = {}  # held, so that an ID is not given to another

    def persistent_id(self, value: Any) -> Any:
        if type(value) in _MUTABLE:  # for these it matters: a change through one place shows in the other
            if id(value) in self._met:
                return self._met[id(value)][0]
            self._met[id(value)] = len(self._met), value
        if type(value) is set or type(value) is frozenset:
            return type(value).__name__, sorted(pickle.dumps(member, PICKLE_PROTOCOL) for member in value)
        return self._refer(value) if self._refer else None


def _digest(value: object, refer: Callable[[object], object] | None, pickled: _Spool) -> str:
    hasher = _Hasher(budget=8 * pickled.size + (1 << 22))
    try:
        _StructurePickler(hasher, refer).dump(value)
        hashed = hasher.hashed
    except Exception:
        # Cycles and heavy sharing cannot be written out in full. The pickle errs only towards a rerun.
        hashed = pickled.digest()
    return f"#{hashed.hexdigest()[:32]}"


def _flat(data: Any) -> Any:
    return data.raw() if type(data) is pickle.PickleBuffer else data
