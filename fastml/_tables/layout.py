"""Works out how a text table is laid out, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

DELIMITERS = ("\t", "::", ";", "|", ",")  # the first wins a tie
SPACES = " "  # stands for any run of spaces and tabs
MAX_TITLE_ROWS, MAX_FULL_TITLE_ROWS = 30, 2
NUMERIC = re.compile(r"[-+\u2212]?[.,]?\d[\d.,:/TZ+\-eE ]*")  # numbers, dates and times
BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "?")
STAND_IN = "\x1f"  # for a delimiter of several characters, which `csv` cannot take

Row = list[str]


class Record(NamedTuple):
    """A row that has something in it, and its first and last lines, from 1."""

    cells: Row
    line: int
    last_line: int


class Layout(NamedTuple):
    """`names` is None without a header. The data begin after `n_skipped` lines."""

    delimiter: str
    n_skipped: int
    width: int
    names: Row | None
    sample: list[Row]
    n_titles: int


def is_numeric(cell: str) -> bool:
    """Tell whether a cell looks like a number or a date."""
    return bool(NUMERIC.fullmatch(cell))


def is_blank(cell: str) -> bool:
    """Tell whether a cell stands for no number."""
    return cell.lower() in BLANKS


def records(lines: Iterable[str], delimiter: str, quotes: bool = True) -> Iterator[Record]:
    """Split lines into cells, without the spaces around them."""
    mark = delimiter if len(delimiter) == 1 else STAND_IN
    if delimiter == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    lines = (line.replace(delimiter, mark) for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=True, quoting=quoting)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield Record(cells, line, reader.line_num)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} is not a row of a table: {error}") from None


def _usual_width(rows: list[Record]) -> int:
    widths = Counter(len(row.cells) for row in rows[len(rows) // 3 :])
    return max(widths, key=lambda width: (widths[width], width), default=0)


class _Sample:
    """The first lines, which are split at most once at each delimiter."""

    def __init__(self, lines: list[str]) -> None:
        self.text = "".join(lines)
        self.rows = cache(lambda delimiter: list(records(lines, delimiter)))


def _fit(sample: _Sample, delimiter: str) -> float:
    """Score a delimiter: it should give rows of one width, with no other delimiter left inside."""
    marks = {SPACES: (SPACES, "\t"), "::": ("::", STAND_IN)}.get(delimiter, (delimiter,))
    if not any(map(sample.text.__contains__, marks)):
        return 0
    try:
        rows = sample.rows(delimiter)
    except ValueError:
        return 0
    if (width := _usual_width(rows)) < 2:
        return 0
    cells = [cell for row in rows if len(row.cells) == width for cell in row.cells]
    if not any(map("".join(cells).__contains__, DELIMITERS)):
        return len(cells) / width
    others = re.compile(r"\t|::|;|\||(?<!\d),|,(?!\d)|,\d+,")
    return sum(0.1 if others.search(cell) else 1 for cell in cells) / width


def _find_delimiter(sample: _Sample) -> str:
    fits = {delimiter: _fit(sample, delimiter) for delimiter in DELIMITERS}
    best = max(fits, key=fits.__getitem__)
    # A decimal comma, or a comma in a title, may be all that there is of the others.
    return SPACES if _fit(sample, SPACES) > (1 if best == "," else 3) * fits[best] else best


def _is_header(row: Row, below: list[Record]) -> bool:
    """Tell whether a row has words above a column of numbers."""
    if row[0] and any(map(is_numeric, row)):
        return False
    for column, cell in enumerate(row):
        under = [own.cells[column] for own in below if column < len(own.cells)]
        under = [cell for cell in under if not is_blank(cell)]
        is_word = not (is_blank(cell) or is_numeric(cell))
        if is_word and under and all(map(is_numeric, under)):
            return True
    return bool(below) and not row[0] and all(own.cells[0] for own in below)


def _first_row(rows: list[Record], width: int) -> int:
    """Return the first row that is no title. A spreadsheet pads a title with empty cells."""
    filled = sorted(sum(map(bool, row.cells)) for row in rows)[len(rows) // 2]
    for place, row in enumerate(rows[:MAX_TITLE_ROWS]):
        cells = row.cells
        is_data = len(cells) > 1 and all(map(is_numeric, filter(None, cells[-2:]))) and cells[1]
        is_full = len(cells) == width and sum(map(bool, cells)) >= filled - (not cells[0])
        if (is_full or is_data) and not (cells[0].startswith("#") and not is_full):
            return place
    return 0


def _is_gappy_row(row: Row, width: int) -> bool:
    """Tell a row of data with blanks from a title, where no header parts the two."""
    return len(row) == width and any(map(is_numeric, row)) and not row[0].startswith("#")


def _is_gappy_header(row: Row, below: list[Record], width: int) -> bool:
    """Tell a header with unnamed columns from a title or a comment."""
    n_names = sum(map(bool, row))
    has_names = n_names > 1 and (2 * n_names >= width or not row[0])
    is_remark = row[0].startswith("# ") or row[0].endswith(":")
    return len(row) == width and has_names and not is_remark and _is_header(row, below)


def find_layout(
    lines: list[str], delimiter: str | None, header: bool | None, is_known: Callable[[Row], bool]
) -> Layout:
    """Return the layout. `is_known` tells a header by its names."""
    top = _Sample(lines)
    delimiter = delimiter or _find_delimiter(top)
    if not (rows := top.rows(delimiter)):
        raise ValueError("it is empty")
    width = _usual_width(rows)
    full = (i for i, row in enumerate(rows[:MAX_TITLE_ROWS]) if sum(map(bool, row.cells)) == width)
    reach = next(islice(full, MAX_FULL_TITLE_ROWS + 1, None), MAX_TITLE_ROWS)
    known = (i for i, row in enumerate(rows[:reach]) if is_known(row.cells))
    first = None if header is False else next(known, None)
    if first is None:
        first = _first_row(rows, width)
        is_header = _is_header(rows[first].cells, rows[first + 1 :])
        may_be_above = first and not is_header and header is not False
        if may_be_above and _is_gappy_header(rows[first - 1].cells, rows[first:], width):
            first, is_header = first - 1, True
        header = is_header if header is None else header
        if not header:
            while first and _is_gappy_row(rows[first - 1].cells, width):
                first -= 1
            sample = [row.cells for row in rows[first:]]
            return Layout(delimiter, rows[first].line - 1, width, None, sample, first)
    names, body = rows[first].cells, rows[first + 1 :]
    if not body:
        raise ValueError("it has a header and no rows")
    width = _usual_width(body)
    if len(names) != width and (
        any(names[width:]) or any(any(row.cells[len(names) :]) for row in body)
    ):
        odd = next(row for row in body if len(row.cells) == width)
        raise ValueError(
            f"its header has {len(names)} columns, and line {odd.line} has {width} (split at "
            f"{delimiter!r})"
        )
    names = (names + [""] * width)[:width]
    return Layout(
        delimiter, rows[first].last_line, width, names, [row.cells for row in body], first
    )
