"""Spans of time, as in `500ms`, `90s` and `1h30m`."""

import re
from datetime import timedelta

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "": 1}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_PART = rf"({_NUMBER}) *(ms|[smhdw]) *"
PATTERN = f"^(?:{_NUMBER}|(?:{_PART})+)$"


def parse_duration(value: object) -> timedelta:
    """`value` as a span of zero or more; a bare number counts seconds. Raises ValueError."""
    try:
        if isinstance(value, str) and re.match(PATTERN, text := value.strip()):
            parts = re.findall(_PART, text) or [(text, "")]
            value = sum(float(number) * _SECONDS[unit] for number, unit in parts)
        if isinstance(value, int | float) and not isinstance(value, bool):
            value = timedelta(seconds=value)
    except OverflowError:
        raise ValueError("too long a duration") from None
    if not isinstance(value, timedelta) or value.days < 0:
        raise ValueError("not a duration")
    return value
