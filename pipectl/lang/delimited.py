"""CSV and TSV as people save them. What could be read in two ways is refused, with the line that shows it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from pipectl.core.problem import TaskError

_SEPARATORS = (",", ";", "\t", "|")
_SAMPLE = 50  # rows that decide the separator
_TITLE_HINT = "the first row must name the columns: remove any title or comment above it"

Row = tuple[int, list[str]]  # its line, and its cells


def parse_table(text: str, usual_separator: str, shown: str) -> list[dict[str, str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    if declared := re.match(r'(?i)"?sep=(.)"?[,;\t]*(?=[\r\n])', text):
        text, separator = text[declared.end() :], declared[1]
    else:
        separator = _find_separator(text, usual_separator, shown)
    rows = _rows(text, separator, shown)
    header_line, header = next(rows, (0, []))
    names = [name.strip() for name in header]
    _check_names(names, f"{shown}, line {header_line}")
    # Spreadsheets add empty columns at the right, and R and pandas leave the column of row labels unnamed.
    unnamed = [index for index, name in enumerate(names) if not name and index]
    table = []
    for line, cells in rows:
        if len(cells) != len(names) or unnamed:
            _check_width(names, cells, unnamed, f"{shown}, line {line}", header_line)
        row = dict(zip(names, cells, strict=False))
        if unnamed:
            row.pop("", None)
            if not names[0] and cells[0]:
                row = {"": cells[0], **row}
        table.append(row)
    if names and not names[0] and not any(row.get("") for row in table):
        for row in table:
            row.pop("", None)
    return table


def _rows(text: str, separator: str, shown: str) -> Iterator[Row]:
    """The rows that are not blank."""
    # As in `a, b`, but not `"a, b"`.
    spaced = separator != "\t" and bool(re.match(rf'\s*+(?:"[^"]*+"|[^"\r\n])*?{re.escape(separator)} ', text))
    # Programs write TSV with no quoting at all, and spreadsheets quote whole cells.
    literal_quotes = separator == "\t" and re.search(r'(?m)(?:^|\t)"(?:[^"]|"")*+(?:"[^\t\r\n]|\Z)', text)
    reader = csv.reader(
        io.StringIO(text, newline=None),
        delimiter=separator,
        skipinitialspace=spaced,
        quoting=csv.QUOTE_NONE if literal_quotes else csv.QUOTE_MINIMAL,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        hint = 'close each quoted cell, and write a quote inside one as `""`'
        raise TaskError(f"{shown}, line {line}: the quotes do not pair up ({error})", hint) from None


def _find_separator(text: str, usual: str, shown: str) -> str:
    """The one that splits the header, and the rows under it into as many cells."""
    widths = {}
    for separator in dict.fromkeys((usual, *_SEPARATORS)):
        try:
            sample = list(islice(_rows(text, separator, shown), _SAMPLE))
        except TaskError:
            continue
        widths[separator] = counts = [len(cells) for _, cells in sample]
        if not counts or (counts[0] > 1 and len(set(counts)) == 1):
            return separator
    splitting = [separator for separator, counts in widths.items() if counts[0] > 1]
    if splitting:
        return max(splitting, key=lambda separator: widths[separator][0])
    for separator, counts in widths.items():
        if len(counts) > 2 and counts[-1] == counts[-2] > 1 and counts.count(counts[-1]) * 2 >= len(counts):
            hint = f"{_TITLE_HINT}; if there is only one column, put its cells in quotes"
            raise TaskError(f"{shown}: the first row has one cell, but {separator!r} splits the rows under it", hint)
    return usual


def _check_names(names: list[str], place: str) -> None:
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise TaskError(f"{place}: two columns are named `{name}`", "rename one of them")
        seen.add(name)


def _check_width(names: list[str], cells: list[str], unnamed: list[int], place: str, header_line: int) -> None:
    looks_like_title = sum(map(bool, names)) == 1
    for index in (*unnamed, *range(len(names), len(cells))):
        if index < len(cells) and cells[index].strip():
            hint = (
                _TITLE_HINT
                if looks_like_title
                else "name every column in that one row, and quote cells with a separator"
            )
            raise TaskError(f"{place}: cell {index + 1} has no column name in line {header_line}", hint)
    if any(names[len(cells) :]):
        raise TaskError(
            f"{place}: the row ends after {len(cells)} of the {len(names)} columns named in line {header_line}",
            "give each row a cell for every column, even if empty, and remove any notes or totals",
        )
