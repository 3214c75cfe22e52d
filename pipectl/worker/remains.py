"""What a call leaves behind in a warm worker, and a process of its own would have tidied by exiting."""

from __future__ import annotations

import gc
import io
import logging
import os
import stat
from _io import _IOBase  # as io.IOBase, and many times quicker to test for
from contextlib import suppress
from fcntl import F_GETFL, fcntl
from itertools import chain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def restore_logging(handlers: list[logging.Handler], level: int) -> None:
    """`basicConfig` does nothing while the root logger has a handler, and that one would take later calls' lines."""
    for handler in [handler for handler in logging.root.handlers if handler not in handlers]:
        logging.root.removeHandler(handler)
        handler.close()
    logging.root.setLevel(level)


class OpenOutputs:
    def __init__(self) -> None:
        # Less the listing's own descriptor, which is closed by now, and is the one that a call will get.
        self._own = {name for name in os.listdir("/dev/fd") if os.path.exists(f"/dev/fd/{name}")}

    def settle(self, outputs: Sequence[str], close: bool) -> None:
        """Write out what file objects still hold of the absolute `outputs`, which are about to be read."""
        if not (descriptors := self._open_for_writing(outputs)):
            return
        # Those in dead cycles too: the collector may close a descriptor before its buffer, and so lose the data.
        files = [each for each in gc.get_objects() if issubclass(type(each), _IOBase)]
        files = sorted((file for file in files if _descriptor_of(file) in descriptors), key=_depth)
        if close:
            _remove_handlers(files)
        for file in files:
            if not file.closed:
                (file.close if close else file.flush)()

    def _open_for_writing(self, outputs: Sequence[str]) -> set[int]:
        found = set()
        for descriptor in map(int, set(os.listdir("/dev/fd")) - self._own):
            with suppress(OSError):  # one of them was the listing's own
                info = os.fstat(descriptor)
                is_written = stat.S_ISREG(info.st_mode) and fcntl(descriptor, F_GETFL) & os.O_ACCMODE != os.O_RDONLY
                if is_written and any(_is_or_holds(output, info) for output in outputs):
                    found.add(descriptor)
        return found


def _is_or_holds(output: str, info: os.stat_result) -> bool:
    inside = (os.path.join(folder, name) for folder, _, names in os.walk(output) for name in names)
    for path in chain([output], inside):
        with suppress(OSError):
            if os.path.samestat(os.stat(path), info):
                return True
    return False


def _descriptor_of(file: _IOBase) -> int | None:
    try:
        return file.fileno()
    except Exception:  # it is closed, or has none; a library's own class may raise anything
        return None


def _depth(file: _IOBase) -> tuple[bool, bool, bool]:
    """Text wraps a compressor, which wraps a buffer, which wraps the descriptor. Each writes into the next."""
    return isinstance(file, io.RawIOBase), not isinstance(file, io.TextIOBase), type(file).__module__ == "_io"


def _remove_handlers(files: list[_IOBase]) -> None:
    """A handler would open its file again for a later call."""
    for logger in (logging.root, *logging.root.manager.loggerDict.values()):
        for handler in list(getattr(logger, "handlers", ())):
            if any(getattr(handler, "stream", None) is file for file in files):
                logger.removeHandler(handler)  # type: ignore[union-attr]  # a placeholder has no handlers
                handler.close()
