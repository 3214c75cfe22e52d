"""The difference between two recipes, in words.

A recipe maps the name of each thing that can affect a result to its fingerprint. A short plain value is its own
fingerprint, so that a reason can show it; any other begins with `#`.
"""

from collections.abc import Mapping

Parts = dict[str, str]

UNKNOWN = "#?"  # in a plan: the fingerprint of a result that is not there yet
INPUT = "input "
SCRIPT = "script "
INPUT_LIST = "the list of inputs"
OUTPUT_LIST = "the list of outputs"
_MOST_REASONS = 10


def differences(then: Mapping[str, str], now: Mapping[str, str], now_is_complete: bool = True) -> list[str]:
    changed = [_changed(part, then[part], new) for part, new in now.items() if then.get(part, new) != new != UNKNOWN]
    added = [f"{part} {_words(part)[0]}" for part, new in now.items() if part not in then and new != UNKNOWN]
    removed = [f"{part} {_words(part)[1]}" for part in then if part not in now] if now_is_complete else []
    reasons = changed + added + removed
    if any(reason.startswith(INPUT) for reason in added + removed):
        reasons = [reason for reason in reasons if not reason.startswith(INPUT_LIST)]
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS - 1 :] = [f"{len(reasons) - _MOST_REASONS + 1:,} more changes"]
    return reasons


def _changed(part: str, old: str, new: str) -> str:
    return f"{part} changed" if old.startswith("#") or new.startswith("#") else f"{part}: {old} -> {new}"


def _words(part: str) -> tuple[str, str]:
    """A package that leaves a recipe has not been uninstalled."""
    return ("is now used", "is no longer used") if part.startswith("package ") else ("was added", "was removed")
