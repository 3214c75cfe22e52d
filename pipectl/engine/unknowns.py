"""In a plan: the files that would be written, and whose content is therefore not known. A run leaves it empty."""

from collections.abc import Iterable, Iterator

from pipectl.core.patterns import overlaps, touches
from pipectl.workspace.paths import Project, ancestors


class Unknowns:
    """Each answer is the name of a writer. Paths are canonical, and patterns absolute."""

    def __init__(self, project: Project) -> None:
        self.files: dict[str, str] = {}  # the outputs of tasks that would run; with a `/`, the folders that hold those
        self.patterns: list[tuple[str, str]] = []  # all that their stages write
        self._unopened: list[tuple[str, str]] = []  # of those, the ones whose outputs are not known one by one
        self._project = project

    def add_outputs(self, task: str, outputs: Iterable[str]) -> None:
        for path in outputs:
            self.files[path] = task
            self.files |= {f"{folder}/": task for folder in (".", *ancestors(path))}

    def add_stage(self, stage: str, writes: Iterable[str], is_opened: bool) -> None:
        patterns = [(pattern, stage) for pattern in writes]
        self.patterns += patterns
        if not is_opened:
            self._unopened += patterns

    def writer_of(self, path: str) -> str | None:
        """Of the path itself, of a part of it, or of a folder that holds it."""
        for form in self._spellings(path):
            for candidate in (form, f"{form}/", *ancestors(form)):
                if candidate in self.files:
                    return self.files[candidate]
        full = self._project.full(path)
        return next((name for pattern, name in self._unopened if touches(pattern, full)), None)

    def writers_within(self, pattern: str) -> Iterator[str]:
        return (name for written, name in self.patterns if overlaps(pattern, written))

    def _spellings(self, path: str) -> Iterator[str]:
        yield path
        for real in self._project.real_forms(path):
            if (form := real.removeprefix(self._project.prefix)) != path:
                yield form
