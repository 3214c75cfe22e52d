"""What every part of a run, a plan or an `accept` works with."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from blake3 import blake3

from pipectl.core.events import Listener, Record
from pipectl.core.secrets import Secrets
from pipectl.engine.ledger import Ledger
from pipectl.engine.setting import Checked, Setting
from pipectl.engine.unknowns import Unknowns
from pipectl.graph.nesting import secret_names
from pipectl.spec.params import secret_texts
from pipectl.store.checkpoints import Checkpoints
from pipectl.store.database import Database
from pipectl.worker.protocol import stamp
from pipectl.worker.values import PRIVATE, Shelf
from pipectl.workspace.digests import Digests

if TYPE_CHECKING:
    from pipectl.code.index import CodeIndex
    from pipectl.worker.protocol import Saved


class Context:
    def __init__(self, setting: Setting, checked: Checked, database: Database, listener: Listener) -> None:
        # The surroundings.
        self.setting = setting
        self.project = setting.project
        self.environ = setting.environ
        self.database = database
        self.checkpoints = Checkpoints(database, setting.key)
        self.digests = Digests(self.project, database.cache)
        self.secrets = Secrets()
        self.secrets.add(secret_texts(setting.spec, checked.params, also=secret_names(checked.graph)))
        self._listener = listener

        # Which run this is.
        self.run_id = self.scratch = ""
        self.run_number = 0
        self.shelf = Shelf(os.path.join(setting.state_dir, "values"), self.scratch, self.secrets.encoded)
        self.previewing = False  # nothing runs
        self.earlier: Mapping[str, Record] | None = None  # in a resumed run, what happened before
        self.leaves_out_work = False  # it is resumed for only some of its targets
        self.was_forced_alike = False  # so what it has finished need not be forced again

        # What has happened in it.
        self.task_count = 0
        self.ledger = Ledger()
        self.unknowns = Unknowns(self.project)
        self.roots: dict[str, None] = {}  # the folders that its stages import from
        self.unsuccessful: set[str] = set()  # the names of tasks
        self.failures: list[dict[str, Any]] = []  # for `run.failures`
        self.status: Callable[[], str] = lambda: "succeeded"  # for `run.status`
        self.code_is_stale = False  # a task has written files since the code was looked at

        # What other runs are doing.
        self.version = 0  # of the state, which moves when another run writes to it
        self.is_contended = False  # another run has been at work
        self.other_writer: Callable[[list[str]], int | None] = lambda patterns: None  # the run that is writing them

        # What is worked out once.
        self.layers: dict[object, Any] = {}  # of code, by CodeDigest and the variables that the task sets itself
        self.programs: dict[tuple[str, str, str], str | None] = {}  # where each was found, by PATH and folder
        self.outside_params: dict[str, dict[str, Any]] = {}  # of called specs, as a resumed run keeps them
        self._tables: dict[str, tuple[object, Any]] = {}

    def begin(self, run_id: str, number: int, earlier: Mapping[str, Record] | None) -> None:
        self.run_id, self.run_number, self.earlier = run_id, number, earlier
        self.scratch = os.path.join(self.setting.state_dir, "scratch", run_id)
        self.shelf = Shelf(self.shelf.folder, self.scratch, self.secrets.encoded)

    @cached_property
    def _code(self) -> "CodeIndex":
        from pipectl.code.index import CodeIndex

        return CodeIndex(self.project.root, self.database.cache)

    @property
    def code(self) -> "CodeIndex":
        if self.code_is_stale:
            self.code_is_stale = False
            self._code.refresh()
        return self._code

    def note(self, text: str, warning: bool = False) -> None:
        self._listener.note(self.secrets.mask(text), warning)

    def warn(self, text: str) -> None:
        self.note(text, warning=True)

    def describe(self, error: OSError) -> str:
        place = f": {self.project.canonical('/', os.fsdecode(error.filename))}" if error.filename else ""
        return f"{error.strerror or error}{place}"

    def salted(self, text: str | None) -> str:
        """A fingerprint that cannot be looked up in a table of likely texts."""
        return f"#{blake3(repr(text).encode(), key=self.database.salt).hexdigest(16)}"

    def with_safe_digest(self, saved: "Saved") -> "Saved":
        """A worker's digest of a value that holds a secret is salted before it is stored."""
        digest, data, classes, is_secret = saved
        return (PRIVATE.join(map(self.salted, digest.split(PRIVATE))), data, classes, True) if is_secret else saved

    def read_table(self, full: str, shown: str) -> Any:
        """Each item of a loop may read the same table."""
        from pipectl.lang.tables import read_file

        now = stamp(full)
        if now is None or self._tables.get(full, (None,))[0] != now:
            self._tables[full] = now, read_file(full, shown)
        return self._tables[full][1]

    def forget_tables(self) -> None:
        """A task may have rewritten one within a tick of the file system's clock."""
        self._tables.clear()

    def save_caches(self) -> None:
        self.digests.save()
        if "_code" in vars(self):
            self._code.save()
