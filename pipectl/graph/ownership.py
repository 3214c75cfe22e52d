"""Refuses outputs that would take over something that is not theirs, where the paths are known before the run."""

from collections.abc import Iterable, Iterator, Mapping

from pipectl.core.patterns import UNKNOWN, lies_in, split_fixed
from pipectl.core.problem import Problem
from pipectl.graph.draft import Draft, Use
from pipectl.graph.files import OutputIndex, Writer

_CLEARED = "outputs are cleared before each attempt"


def check_ownership(
    drafts: Mapping[str, Draft], index: OutputIndex, protected: Iterable[tuple[str, str]], state_dir: str, root: str
) -> Iterator[Problem]:
    """`protected` gives paths that no output may be or hold, each with what it is. `drafts` are in graph order."""
    _spread_conditions(drafts)
    refused = set()  # one problem for each entry of `outputs` is enough
    for (draft, use), cause, hint in _faults(drafts, index, protected, state_dir, root):
        if (draft, use.keys) not in refused:
            refused.add((draft, use.keys))
            yield draft.problem(use.keys, f"the output `{use.shown(root)}` of `{draft.stage.name}` {cause}", hint)


def _spread_conditions(drafts: Mapping[str, Draft]) -> None:
    """Find every stage that a sound run may skip. Such stages may take turns at one output."""
    for draft in drafts.values():
        for edge in draft.edges.values():
            skips_along = edge.on == "success" and drafts[edge.source].conditional and not draft.settings.allow_skipped
            draft.conditional = draft.conditional or edge.on == "failure" or skips_along


def _faults(
    drafts: Mapping[str, Draft], index: OutputIndex, protected: Iterable[tuple[str, str]], state_dir: str, root: str
) -> Iterator[tuple[Writer, str, str]]:
    for path, what in (*protected, (state_dir, "the state folder")):
        for writer in index.holding(path):
            yield writer, f"{_relation(writer[1], path)} {what}", f"{_CLEARED}; write to a path of its own"
    for path, writers in index.plain.items():
        if lies_in(path, state_dir):
            yield writers[0], "lies in the state folder", "write somewhere else; that folder is pipectl's"
        if len(owners := index.holding(path)) > 1:
            yield from _shared(writers, [owner for owner in owners if _is_sure(owner)], path, root)
    for draft in drafts.values():
        if draft.writes:
            yield from _own_inputs(draft, index, root)
        if draft.count is not None and draft.count > 1 and draft.settings.when:
            yield from _shared_by_items(draft)


def _shared(writers: list[Writer], owners: list[Writer], path: str, root: str) -> Iterator[tuple[Writer, str, str]]:
    """The faults of the `writers` of `path`, given all `owners` of it or of a folder above."""
    for writer in filter(_is_sure, writers):
        other = next((owner for owner in owners if owner[0] is not writer[0]), None)
        if other is None:
            continue
        if _path(other[1]) != path:
            cause = f"lies in `{other[1].shown(root)}`, an output of `{other[0].stage.name}`"
            yield writer, cause, f"{_CLEARED}; give each stage its own folder, or list the files one by one"
        elif owners[0][0] is not writer[0]:
            yield writer, f"is also an output of `{other[0].stage.name}`", "give each stage outputs of its own"


def _own_inputs(draft: Draft, index: OutputIndex, root: str) -> Iterator[tuple[Writer, str, str]]:
    if draft.settings.in_place or "in_place" in draft.later:
        return
    for read in draft.reads:
        if read.role == "declared":
            # A glob leaves out the task's own outputs, so it is at fault only when all of it lies in one.
            fixed, wild = split_fixed(read.pattern)
            path = fixed.rpartition("/")[0] if wild else fixed.rstrip("/")
            for writer in index.holding(path):
                if writer[0] is draft and writer[1].role == "declared" and _same_task(read, writer[1]):
                    relation = "holds" if wild else _relation(writer[1], path)
                    cause = f"{relation} its own input `{read.shown(root)}`"
                    yield writer, cause, f"{_CLEARED}; write to another path, or set `in_place = true`"


def _shared_by_items(draft: Draft) -> Iterator[tuple[Writer, str, str]]:
    first_item: dict[str, int] = {}
    for use in draft.writes:
        if not use.certain or UNKNOWN in use.pattern:
            continue
        if use.item is None:
            cause = f"is the same for all of its {draft.count} items"
            yield (draft, use), cause, "make the path depend on the item, as in `out/${{ item }}.txt`"
        elif (first := first_item.setdefault(use.pattern, use.item)) != use.item:
            cause = f"is the same for items {first + 1} and {use.item + 1}"
            yield (draft, use), cause, "put all that tells the items apart in the path"


def _same_task(read: Use, write: Use) -> bool:
    """One item may well read what another writes."""
    return write.item is None or (write.certain and read.item in (None, write.item))


def _is_sure(writer: Writer) -> bool:
    return writer[1].certain and not writer[0].conditional


def _path(use: Use) -> str:
    return split_fixed(use.pattern)[0].rstrip("/")


def _relation(output: Use, path: str) -> str:
    return "is" if _path(output) == path else "holds"
